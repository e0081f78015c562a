"""The plot of `--report`: brightness before and after, over time or from file to file."""

import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from issfd_cli.errors import OutputError
from issfd_cli.pipeline.job import Job, list_file_descriptors
from issfd_cli.pipeline.journal import Entries
from issfd_cli.pipeline.names import name_key
from issfd_cli.pipeline.picture_file import PictureFile
from issfd_cli.video.outputs import is_edited, software_of
from issfd_cli.video.stamp import PLOT_STAMP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 12  # With more clips than this, each is a point in one panel, as a photograph is.
_MOST_NAMES = 30
_COLOURS = {"before": "#555555", "after": "#d97706"}
Named = tuple[str, Entries]


class Plot:
    """Make it before the jobs run. It replaces an unedited plot, even without `overwrite`."""

    def __init__(
        self, name: Path, jobs: Sequence[Job], overwrite: bool, weights_files: Sequence[Path] = ()
    ) -> None:
        used = {name_key(path) for job in jobs for path in (job.source.path, job.output)}
        if used & {name_key(name), name_key(name.parent)}:  # The parent may be a folder of frames.
            raise OutputError(f"{name} belongs to an input or an output; name another report")
        streams = (job.destination for job in jobs if not isinstance(job.destination, Path))
        protected = itertools.chain(  # Lazy, since it is read only if `name` exists.
            weights_files,
            (file for job in jobs for file in job.source.list_files()),
            (descriptor for stream in streams for descriptor in list_file_descriptors(stream)),
        )
        is_own_plot = software_of(name) == PLOT_STAMP and not is_edited(name)
        self._file = PictureFile(name, protected, overwrite or is_own_plot)
        self._files: list[Named] = []
        self._left_out = 0

    def add(self, source: Path, entries: Entries | None) -> None:
        """A file that was skipped, or that failed, has no entries."""
        if entries is None or not len(entries):
            self._left_out += 1
        else:
            self._files.append((str(source).encode(errors="replace").decode(), entries))

    def save(self) -> bool:
        """False, and nothing is written, if no file was enhanced."""
        if self._files:
            files = sorted(self._files, key=lambda named: named[0])
            self._file.save(_draw(files, self._left_out), PLOT_STAMP)
        return bool(self._files)


def _draw(files: list[Named], left_out: int) -> Image.Image:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    clips = [named for named in files if len(named[1]) > 1]
    points = [named for named in files if len(named[1]) == 1]
    if len(clips) > MOST_PANELS:
        clips, points = [], files
    panels = len(clips) + bool(points)
    figure = Figure(figsize=(10, 0.6 + 2.8 * panels), layout="constrained")
    all_axes = figure.subplots(panels, squeeze=False)[:, 0]
    for axes, named in zip(all_axes, clips, strict=False):
        _over_time(axes, *named)
    if points:
        _by_file(all_axes[-1], points)
    for axes in all_axes:
        axes.set_ylim(bottom=0)
        axes.set_ylabel("mean luma, 0-255")
        axes.grid(alpha=0.3)
    figure.legend(handles=all_axes[0].lines, loc="outside upper right", ncols=2)
    if left_out:
        figure.supxlabel(f"Not shown, since this run did not enhance them: {left_out} of the files")
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore"):  # of each letter in a name that the font lacks
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _over_time(axes: "Axes", name: str, entries: Entries) -> None:
    for series, colour in _COLOURS.items():
        axes.plot(entries["seconds"], entries[series], color=colour, linewidth=1, label=series)
    axes.set_title(_shortened(name, 100), loc="left", fontsize=10, parse_math=False)
    axes.set_xlabel("seconds into the input")


def _by_file(axes: "Axes", files: list[Named]) -> None:
    numbers = range(1, len(files) + 1)
    for series, colour in _COLOURS.items():
        means = [entries[series].mean() for _, entries in files]
        axes.plot(numbers, means, "o", color=colour, markersize=4, label=series)
    if len(files) <= _MOST_NAMES:
        names = [_shortened(name, 24) for name, _ in files]
        axes.set_xticks(numbers, names, rotation=25, ha="right", fontsize=8, parse_math=False)
    else:
        axes.set_xlabel("files, in order of name")


def _shortened(name: str, length: int) -> str:
    return name if len(name) <= length else f"...{name[3 - length :]}"
