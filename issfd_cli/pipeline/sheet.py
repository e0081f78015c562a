"""Lay out a preview sheet: a row a moment, whole pictures and then crops at full size.

With several looks, a moment is a grid of whole pictures instead.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

CELL = (640, 400)
LOOKS_ACROSS = 3
MARGIN = 8
CAPTION = 26
BACKGROUND, INK, OUTLINE = (24, 24, 24), (235, 235, 235), (255, 200, 0)
Cell = tuple[str, Image.Image]  # A caption, and the picture under it.


@dataclass(frozen=True)
class Shown:
    """One moment, or a photograph. `after` has a picture for each look, by its label."""

    seconds: float | None
    before: Image.Image
    after: dict[str, Image.Image]


def clock(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def draw_sheet(moments: Sequence[Shown]) -> Image.Image:
    rows = [row for moment in moments for row in _rows(moment)]
    font = _font()
    widths = [
        MARGIN
        + max(
            max(image.width, round(font.getlength(caption)))
            for caption, image in filter(None, column)
        )
        for column in itertools.zip_longest(*rows)
    ]
    height = max(image.height for _, image in rows[0]) + CAPTION + MARGIN
    sheet = Image.new("RGB", (sum(widths) + MARGIN, height * len(rows)), BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    for row, cells in enumerate(rows):
        for column, (caption, image) in enumerate(cells):
            left, top = MARGIN + sum(widths[:column]), row * height
            pen.text((left, top + 4), caption, INK, font)
            sheet.paste(image, (left, top + CAPTION))
    return sheet


def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own would join an option's two hyphens into one dash."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 15)


def _rows(moment: Shown) -> list[list[Cell]]:
    when = ""
    if moment.seconds is not None:
        whole, hundredths = divmod(round(100 * max(moment.seconds, 0)), 100)
        when = f" {clock(whole)}.{hundredths:02}"
    if len(moment.after) > 1:
        images = {f"Before{when}": moment.before} | moment.after
        cells = [(caption, _small(image)) for caption, image in images.items()]
        return [cells[start : start + LOOKS_ACROSS] for start in range(0, len(cells), LOOKS_ACROSS)]
    (after,) = moment.after.values()
    box, pair = _busiest(after), {"Before": moment.before, "After": after}
    wholes = [(name + when, _overview(image, box)) for name, image in pair.items()]
    return [wholes + [(f"{name}, 100%", image.crop(box)) for name, image in pair.items()]]


def _small(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail(CELL, Image.Resampling.LANCZOS)
    return small


def _overview(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    small = _small(image)
    scale = small.width / image.width
    ImageDraw.Draw(small).rectangle([edge * scale for edge in box], outline=OUTLINE)
    return small


def _busiest(image: Image.Image) -> tuple[int, int, int, int]:
    """The crop with the most detail, of a few spread over the picture."""
    side = min(CELL[1], *image.size)
    edges = np.asarray(image.convert("L").filter(ImageFilter.FIND_EDGES))
    lefts, tops = (np.linspace(0, length - side, 7)[1:-1].astype(int) for length in image.size)
    corners = [(int(left), int(top)) for left in lefts for top in tops]
    left, top = max(corners, key=lambda c: edges[c[1] : c[1] + side, c[0] : c[0] + side].mean())
    return left, top, left + side, top + side
