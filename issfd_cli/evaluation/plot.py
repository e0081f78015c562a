"""Brightness over time, a panel for each clip."""

import io
import warnings
from pathlib import Path

from matplotlib.figure import Figure

from issfd_cli.atomic import atomic_path
from issfd_cli.evaluation.run import Scored
from issfd_cli.video.checksum.image import PLACEHOLDER, embed_record
from issfd_cli.video.checksum.record import Record
from issfd_cli.video.failures import writing
from issfd_cli.video.stamp import PLOT_STAMP
from issfd_cli.video.stills.write import stamped_png

COLUMNS = 4


def plot_brightness(rows: list[Scored], path: Path, overwrite: bool = False) -> None:
    """The format follows the extension."""
    columns = min(COLUMNS, len(rows))
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(3.6 * columns, 2.2 * lines + 0.4), layout="constrained")
    for index, row in enumerate(rows, 1):
        axes = figure.add_subplot(lines, columns, index)
        for series, label in zip(row.brightness, ("output", "reference"), strict=True):
            axes.plot(series, ".-", label=label, markersize=3)
        axes.set_title(row.name.encode(errors="replace").decode(), fontsize=9, parse_math=False)
    figure.axes[0].legend()
    figure.supxlabel("frame")
    figure.supylabel("mean luma, 0-255")
    file, file_format = io.BytesIO(), path.suffix[1:].lower()
    with warnings.catch_warnings(action="ignore"):  # It warns of each glyph that its font lacks.
        figure.savefig(file, format=file_format)
    data = file.getvalue()
    if file_format == "png":
        data = embed_record(stamped_png(data, PLOT_STAMP + PLACEHOLDER), Record())
    with writing(path), atomic_path(path, overwrite) as temporary:
        temporary.write_bytes(data)
