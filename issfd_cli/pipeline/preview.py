"""A before and after sheet of a few moments, and an estimate of the time for the whole clip."""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from issfd_cli.errors import SettingsError
from issfd_cli.picture import Picture
from issfd_cli.pipeline.job import Kind, Source
from issfd_cli.pipeline.picture_file import PictureFile
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.sheet import Shown, draw_sheet
from issfd_cli.settings import CONTEXT_AFTER, CONTEXT_BEFORE, Look
from issfd_cli.treatment import Treatment
from issfd_cli.video import geometry
from issfd_cli.video.geometry import compose
from issfd_cli.video.options import VideoOptions, check_time
from issfd_cli.video.read.excerpt import Excerpt, read_excerpt
from issfd_cli.video.read.extent import Extent, measure_extent
from issfd_cli.video.reader import open_clip
from issfd_cli.video.stamp import PREVIEW_STAMP
from issfd_cli.video.stills.read import read_still
from issfd_cli.video.write.codecs import choose_encoding
from issfd_cli.video.write.containers import MP4
from issfd_cli.video.write.encoder import Encoder

TIMED = 12  # Frames after the one that is shown. The engine does some of its work for 12 at once.
Costs = dict[bool, float]  # The seconds that a frame takes, by whether it is left as it is.


@dataclass(frozen=True)
class Preview:
    """seconds: the estimated time to load the model and enhance all with the default encoder."""

    frames: int
    seconds: float


def make_preview(
    source: Source,
    destination: Path,
    runner: Runner,
    moments: int | Sequence[float],
    looks: Mapping[str, Look],
    overwrite: bool = False,
) -> Preview:
    """moments: how many to spread over the clip, or their times in seconds.

    looks: by their labels. The time is estimated for the first.
    """
    file = PictureFile(destination, [*source.snapshot().files, *runner.weights_files], overwrite)
    if source.kind is not Kind.STILL:
        shown, frames, seconds = _from_clip(source.path, runner, moments, looks)
    elif isinstance(moments, int):
        shown, frames, seconds = _from_photo(source.path, runner, looks)
    else:
        raise SettingsError(f"{source.path} is a photograph, which has no moments to choose from")
    file.save(draw_sheet(shown), PREVIEW_STAMP)
    return Preview(frames, runner.seconds_to_load + seconds)


def _from_photo(
    source: Path, runner: Runner, looks: Mapping[str, Look]
) -> tuple[list[Shown], int, float]:
    still, enhancer = read_still(source).resolve_sample_depth()[0], runner.enhancer
    before, matrix, began = still.frame.picture, still.display_matrix, time.perf_counter()
    after = {
        label: _image(next(enhancer.pictures([before], look=look)), matrix)
        for label, look in looks.items()
    }
    seconds = (time.perf_counter() - began) / len(looks)
    return [Shown(None, _image(before, matrix), after)], 1, seconds


def _from_clip(
    source: Path, runner: Runner, moments: int | Sequence[float], looks: Mapping[str, Look]
) -> tuple[list[Shown], int, float]:
    """What to show, the clip's number of frames, and the seconds that they will take."""
    with closing(open_clip(source)) as clip:
        geometry.shown_size(clip.info)  # Validates the pixel aspect ratio before any decoding.
        extent = measure_extent(clip)
    frames = extent.frame_count
    shown: dict[float, Shown] = {}
    known: Costs = {}
    costs, preparing = [], 0.0
    for excerpt in _excerpts(source, moments, extent, runner.settings.threads):
        if excerpt.seconds not in shown:
            preparing += _prepare(runner)
            shown[excerpt.seconds], cost = _show(excerpt, runner, looks, known)
            costs.append(cost)
    seconds = preparing + frames * statistics.mean(costs)
    return [shown[key] for key in sorted(shown)], frames, seconds


def _prepare(runner: Runner) -> float:
    """The seconds of loading that would otherwise be taken for a frame's."""
    enhancer, began = runner.enhancer, time.perf_counter()
    enhancer.prepare()
    return time.perf_counter() - began


def _excerpts(
    source: Path, moments: int | Sequence[float], extent: Extent, threads: int | None
) -> Iterator[Excerpt]:
    """Each has all the context that a whole run would give it, so the two agree."""
    if isinstance(moments, int):
        times: Sequence[float] = [
            extent.get_timestamp((index + 0.5) / moments) for index in range(moments)
        ]
    else:
        times = sorted(moments, reverse=True)  # One that is past the end fails before any work.
    for seconds in times:
        check_time("the time", seconds)
        with closing(open_clip(source, threads=threads)) as clip:
            excerpt = read_excerpt(clip, seconds, CONTEXT_BEFORE, TIMED + CONTEXT_AFTER + 1)
        if not isinstance(moments, int):
            excerpt.check_reaches(seconds)
        yield excerpt


def _show(
    excerpt: Excerpt, runner: Runner, looks: Mapping[str, Look], known: Costs
) -> tuple[Shown, float]:
    """Also the seconds that a frame takes."""
    info, pictures = excerpt.info, [frame.picture for frame in excerpt.frames]
    first, *others = looks.values()
    timed, cost = _timed(excerpt, runner, first, known)
    results = [timed]
    for look in others:
        results += runner.enhancer.pictures(pictures, skip=excerpt.index, count=1, look=look)
    box, size = geometry.get_visible_box(info), geometry.shown_size(info)
    before, *after = (
        _image(picture, info.display_matrix).crop(box).resize(size)
        for picture in (pictures[excerpt.index], *results)
    )
    return Shown(excerpt.seconds, before, dict(zip(looks, after, strict=True))), cost


def _timed(excerpt: Excerpt, runner: Runner, look: Look, known: Costs) -> tuple[Picture, float]:
    """The enhanced picture of the moment, and the seconds that a frame takes.

    Only the first moment of each kind is timed, and its cost is added to `known`.
    """
    enhancer, encoding = runner.enhancer, choose_encoding(excerpt.info, MP4, VideoOptions())
    frames, index, depth = excerpt.frames, excerpt.index, encoding.layout.depth
    # Near the end too few frames follow, so the timing begins before the moment.
    start = max(0, min(index, len(frames) - 1 - TIMED))
    treated: list[Treatment] = []
    pictures = enhancer.pictures(
        (frame.picture for frame in frames),
        skip=start,
        count=TIMED + 1,
        depth=depth,
        look=look,
        on_treatment=treated.append,
    )
    done, times = [], [time.perf_counter()]
    for frame, picture in zip(frames[start:], pictures, strict=False):
        done.append(compose(frame, picture))
        times.append(time.perf_counter())
        if frame is frames[index] and treated[-1].untouched in known:
            return picture, known[treated[-1].untouched]
    # The first frame also waits for the context, which a whole run pays for only once.
    enhancing = statistics.mean(np.diff(times[1:] if len(done) > 1 else times))
    encoder, began = Encoder(encoding, runner.settings.threads), time.perf_counter()
    for each in (*done, None):
        encoder.encode(each)
    encoding_time = (time.perf_counter() - began) / len(done)
    overlap = max if enhancer.device != "cpu" else sum  # on the CPU they share the cores
    cost = known[treated[index - start].untouched] = overlap([enhancing, encoding_time])
    return done[index - start].picture, cost


def _image(picture: Picture, matrix: geometry.DisplayMatrix) -> Image.Image:
    from issfd_cli.engine.display import shown_rgb

    rgb = (shown_rgb(picture) * 255).round().astype(np.uint8)
    return Image.fromarray(geometry.turned(rgb, matrix))
