"""One call for a file, and one for a moment of it."""

import os
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from issfd_cli.errors import SettingsError
from issfd_cli.notices import Notice
from issfd_cli.paths import local_path
from issfd_cli.pipeline.job import Job, Kind, Source
from issfd_cli.pipeline.names import make_default_job
from issfd_cli.pipeline.plan import adopt_unsuffixed_output
from issfd_cli.pipeline.plot import Plot
from issfd_cli.pipeline.report import Progress, Reporter, Result
from issfd_cli.pipeline.run import run_job
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.still import Moment, make_still
from issfd_cli.settings import EngineSettings
from issfd_cli.video.options import VideoOptions

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer

Place = str | os.PathLike[str] | BinaryIO


def enhance_video(
    source: Place,
    destination: Place | None = None,
    *,
    enhancer: "Enhancer | EngineSettings | None" = None,
    options: VideoOptions | None = None,
    overwrite: bool = False,
    report: str | os.PathLike[str] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[Notice], None] | None = None,
) -> Result:
    """Enhance a video, a photograph or a folder of frames, resuming it if it was interrupted.

    destination: NAME.enhanced.EXT beside the source by default, or NAME.START-END.enhanced.EXT
        for a range. A binary stream gets Matroska.
    enhancer: one to reuse, or the settings to load one from once the files have been checked.
    report: a picture to plot the brightness in. It is not written if the job is skipped.
    The callbacks run on the calling thread; an exception raised in one stops the job.
    """
    options, origin = options or VideoOptions(), Source(_place(source))
    runner = _runner(enhancer)
    if destination is not None:
        job = Job(origin, _place(destination), options, overwrite)
    elif origin.kind is Kind.PIPE:
        raise SettingsError("a stream needs a destination")
    else:
        job = adopt_unsuffixed_output(make_default_job(origin, options, overwrite), runner)
    plot = None
    if report is not None:
        plot = Plot(local_path(report), [job], overwrite, runner.weights_files)
    result = run_job(job, runner, Reporter(on_progress, on_notice))
    if plot:
        plot.add(origin.path, result.journal)
        plot.save()
    return result


def enhance_still(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str] | None = None,
    *,
    at: float,
    region: Sequence[int] | None = None,
    enhancer: "Enhancer | EngineSettings | None" = None,
    depth: int = Moment.depth,
    fps: Fraction | None = None,
    overwrite: bool = False,
) -> Result:
    """Save the clearest picture of the frame that a clip shows `at` so many seconds.

    region: x, y, width and height in the upright picture, to crop to, expose for and follow.
    destination: NAME.SECONDSs.png beside the source by default. depth: 8 or 16 bits.
    """
    moment, origin = Moment(at, region, depth, fps), Source(local_path(source))
    name = None if destination is None else local_path(destination)
    return make_still(origin, name, moment, _runner(enhancer), Reporter(), overwrite)


def _runner(enhancer: "Enhancer | EngineSettings | None") -> Runner:
    if enhancer is None or isinstance(enhancer, EngineSettings):
        return Runner(enhancer or EngineSettings())
    return Runner.around(enhancer)


def _place(place: Place) -> Path | BinaryIO:
    return local_path(place) if isinstance(place, str | os.PathLike) else place
