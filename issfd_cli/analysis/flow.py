"""Optical flow between brightened grey frames: OpenCV's DIS on the CPU, Lucas-Kanade elsewhere."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.analysis.lucas_kanade import lucas_kanade
from issfd_cli.model.cells import CELL, blur, cell_luma, resize, shrink, unpack
from issfd_cli.model.warp import sample

PATCH = 8  # The side of what is matched, in a guide's pixels.
# The flow counts as it lowers the error by these factors, over so many patches a side. Following
# noise lowers it a little too, and would smear the faint detail of a still scene.
MOVING, STILL_WINDOW = (1.04, 1.13), 9
MEMORY = 0.7  # The past's share of a reference.


def guide(luma: Tensor) -> Tensor:
    """Luma (batch, 1, h, w) brought to one brightness, so that a change of light is not motion.

    Thin bands that span the frame are taken out too. They come from the sensor and the mains, and
    the flow would follow them as they roll.
    """
    rows = luma.mean(3, keepdim=True)
    luma = luma - (rows - blur(blur(rows, 5), 5))
    level = luma / (2 * luma.mean((2, 3), keepdim=True).clamp(min=2e-3))
    return level * (1 + level * level).rsqrt()


def grey(means: Tensor, pixels: Callable[[], Tensor], most_pixels: int) -> Tensor:
    """Luma, halved until it has few enough pixels, and smoothed so that the flow ignores noise.

    `means` is the luma of each cell. Only a small frame needs its packed `pixels`.
    """
    rows, columns = means.shape[-2:]
    height, width = CELL * rows, CELL * columns
    while height * width > most_pixels:
        height, width = (height + 1) // 2, (width + 1) // 2
    if height <= rows:
        return shrink(means.contiguous(), (height, width))
    luma = unpack(pixels())[0][:, None]
    return (
        blur(luma, 3).lerp_(luma, 0.2) if height == CELL * rows else shrink(luma, (height, width))
    )


def estimate(now: Tensor, before: Tensor, patch: int = PATCH) -> Tensor:
    """Flow (batch, 2, h, w) between guides, in their pixels: now(p) is before(p + flow)."""
    patch = min(patch, min(now.shape[-2:]) // 4)  # DIS needs room at its coarsest level.
    if patch < PATCH:
        return now.new_zeros(len(now), 2, *now.shape[-2:])
    if now.is_cpu:
        return dense_inverse_search(now, before, patch)
    return lucas_kanade(now, before, patch // PATCH)


def track(now: Tensor, reference: Tensor, patch: int = PATCH) -> tuple[Tensor, Tensor]:
    """The flow to the last frame, and the reference for the next. A scene's first is its guide.

    A reference is a running mean of aligned guides, so only one side of a match is noisy.
    """
    flow = estimate(now, reference, patch)
    moved = sample(reference, flow, "bicubic")
    errors = (torch.cat([reference, moved], 1) - now).square_()
    errors = blur(F.avg_pool2d(errors, patch, ceil_mode=True), STILL_WINDOW)
    unmoved_error, error = errors.split(1, 1)
    ratio = (unmoved_error + 1e-6) / (error + 1e-6)
    moving = resize(((ratio - MOVING[0]) / (MOVING[1] - MOVING[0])).clamp_(0, 1), now.shape[-2:])
    return flow * moving, now.lerp(reference.lerp(moved, moving), MEMORY)


class Tracker:
    """The flow from each frame of a scene to the one before it, on at most `most_pixels`.

    `accelerate` wraps a function of tensors, as the engine does with CUDA graphs.
    """

    def __init__(
        self, most_pixels: int, accelerate: Callable[[Any], Any] = lambda function: function
    ) -> None:
        self.most_pixels, self.step = most_pixels, accelerate(_step)
        self.reference: Tensor | None = None

    def forget(self) -> None:
        self.reference = None

    def follow(self, pixels: Tensor) -> Tensor:
        """For the next packed frame, (batch, 2, rows, columns) in the frame's own pixels."""
        field, self.reference = self.step(pixels, self.reference, self.most_pixels)
        return field


def _step(
    pixels: Tensor, reference: Tensor | None, most_pixels: int
) -> tuple[Tensor, Tensor | None]:
    """`track` for a packed frame."""
    batch, _, rows, columns = pixels.shape
    now = guide(grey(cell_luma(pixels), lambda: pixels, most_pixels)) if most_pixels else None
    if now is None or reference is None:
        return pixels.new_zeros(batch, 2, rows, columns), now
    height, width = now.shape[2:]
    # A guide at the frame's own size has all of its noise, so its patches are larger.
    field, reference = track(now, reference, PATCH * (2 if height == CELL * rows else 1))
    scaled = field[:, :1] * (CELL * columns / width), field[:, 1:] * (CELL * rows / height)
    return torch.cat([resize(each, (rows, columns)) for each in scaled], 1), reference


def reverse(flow: Tensor) -> Tensor:
    """A `Tracker`'s flow in the other direction."""
    return -sample(flow, sample(flow, flow / -CELL) / -CELL)


def dense_inverse_search(now: Tensor, before: Tensor, patch: int) -> Tensor:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setPatchSize(patch)
    search.setPatchStride(max(6, patch // 2))
    search.setGradientDescentIterations(6)
    # Three times the usual smoothness, or the flow follows the noise.
    search.setVariationalRefinementAlpha(60)
    search.setVariationalRefinementIterations(4)
    pairs = (torch.cat([now, before], 1) * 255).clamp_(0, 255).byte().contiguous().numpy()
    flows = np.stack([search.calc(a, b, None) for a, b in pairs])  # type: ignore[call-overload]
    return torch.from_numpy(flows).permute(0, 3, 1, 2)
