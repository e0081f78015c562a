"""What passes between the steps of `Network`. Pixels are packed, and at the level they were filmed.

Unless it is said otherwise, a tensor is (batch, channels, rows, columns), in cells of 4x4 pixels.
"""

from typing import NamedTuple

from torch import Tensor


class Stack(NamedTuple):
    """A mean of aligned frames (24 channels), and how many frames each cell is worth (1)."""

    pixels: Tensor
    frames: Tensor


class FrameInputs(NamedTuple):
    """One frame, and how it relates to the one that was stepped before it.

    pixels: 24 channels. gain: 1 / L, in 1 channel.
    flow: 2 channels, in pixels. The cell at p was at p + flow in that other frame.
    light_ratio: this frame's light over the other's, (batch, 1, 1, 1).
    """

    pixels: Tensor
    gain: Tensor
    flow: Tensor
    light_ratio: Tensor


class MergedFrames(NamedTuple):
    """What a frame is restored from.

    stack: the frame merged with `past`. It is also the state for the next step.
    past, future: the frames on either side, aligned to this one.
    gain: 1 / L, lowered where the frame times that would pass white.
    level: the frame's own mean reflectance, (batch, 1, 1, 1).
    anchoring: from 0 to 1, how far the result keeps that mean, which an average lags in a pan.
        At 0 it keeps the shading of `stack`. Training gives None, so that the loss sees it.
    """

    stack: Stack
    past: Stack
    gain: Tensor
    level: Tensor
    future: Stack | None = None
    anchoring: Tensor | None = None
