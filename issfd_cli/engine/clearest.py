"""The clearest picture of one frame, from the frames on both sides of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from issfd_cli.engine.display import shown_rgb
from issfd_cli.engine.follow import Window, cut_out, follow, shift
from issfd_cli.picture import MAX_SIDE, Picture
from issfd_cli.treatment import Treatment

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer

_OFFSET = 2  # Pixels: half of a block of the denoiser's, and one sample of 4:2:0 chroma.
# The denoiser is weakest at a picture's edges, which are much of a small one. A mirrored margin
# moves them away, and brings in no lamp from outside the window.
_MARGIN = 16
Rgb = NDArray[np.float32]  # (height, width, 3), from 0 to 1


def clearest(
    enhancer: "Enhancer", pictures: Sequence[Picture], index: int, window: Window | None = None
) -> tuple[Rgb, Treatment]:
    """`pictures[index]`, or a window of it.

    It is the mean of two passes. The second runs backwards in time with its blocks in other
    places, so that the two make different errors.
    """
    margin = across = down = 0
    if window:
        # A corner on a chroma sample leaves the frame's own pixels as they are.
        margin, across, down = _MARGIN, window.left % 2, window.top % 2
        grown = Window(*np.add(window, (-across, -down, across, down)).tolist())
        past, future = (
            _held_still(side, grown) for side in (pictures[index::-1], pictures[index:])
        )
        pictures, index = past[::-1] + future[1:], len(past) - 1
    rgb, treatment = _one_pass(enhancer, pictures, index, margin)
    if not treatment.untouched:
        other, _ = _one_pass(enhancer, pictures[::-1], len(pictures) - 1 - index, margin + _OFFSET)
        rgb = (rgb + other) / 2
    return rgb[down:, across:], treatment


def _held_still(pictures: Sequence[Picture], window: Window) -> list[Picture]:
    """The first picture's window, and the same content in the others for as long as it is seen."""
    placements = shift(window.left, window.top), *follow(pictures, window)
    pairs = zip(pictures, placements, strict=False)
    return [cut_out(picture, placement, window[2:]) for picture, placement in pairs]


def _one_pass(
    enhancer: "Enhancer", pictures: Sequence[Picture], index: int, margin: int
) -> tuple[Rgb, Treatment]:
    height, width = pictures[index].planes[0].shape
    if max(height, width) + 2 * margin > MAX_SIDE:
        margin = 0
    size = width + 2 * margin, height + 2 * margin
    padded = (cut_out(picture, shift(-margin, -margin), size) for picture in pictures)
    treatments: list[Treatment] = []
    (done,) = enhancer.pictures(
        padded, skip=index, count=1, depth=16, thorough=True, on_treatment=treatments.append
    )
    return shown_rgb(done)[margin : margin + height, margin : margin + width], treatments[0]
