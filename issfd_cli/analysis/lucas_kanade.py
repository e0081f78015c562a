"""Optical flow for a GPU, in fixed shapes with no read-back, so that a CUDA graph can hold it.

Its constants were chosen so that the engine scores as it does with DIS.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.model.cells import blur, resize
from issfd_cli.model.warp import sample

ITERATIONS = 2  # At each level of the pyramid.
WINDOW = 5  # In blocks of 2x2 pixels.
SURROUNDINGS = 0.5  # The say of a much wider window, which fills in where there is no texture.
# Both are in units of the frame's mean squared error, so that they follow its noise.
OUTLIER, DAMPING = 4.0, 0.25


def lucas_kanade(now: Tensor, before: Tensor, coarseness: int) -> Tensor:
    """As `flow.estimate`. `coarseness` multiplies the size of the windows at the finest level."""
    levels = [torch.cat([now, before], 1)]
    while min(levels[-1].shape[-2:]) >= 16:
        levels.append(F.avg_pool2d(blur(levels[-1], 3), 2, ceil_mode=True))
    flow = torch.zeros_like(levels[-1])
    for pair in reversed(levels):
        flow = 2 * resize(flow, pair.shape[-2:])
        block = 2 * coarseness if pair is levels[0] else 2
        for _ in range(ITERATIONS):
            flow = _refined(flow, pair[:, :1], sample(pair[:, 1:], flow, "bicubic"), block)
    return flow


def _refined(flow: Tensor, now: Tensor, moved: Tensor, block: int) -> Tensor:
    """Solve the normal equations of brightness constancy, once for each block of pixels.

    They are written for the whole flow and not for its update, so a window smooths the flow too.
    On maps this small a GPU's time goes by the number of operations, so each takes both axes.
    """
    both = F.pad(now + moved, (1, 1, 1, 1), mode="replicate") / 4
    across, down = (
        both[..., 1:-1, 2:] - both[..., 1:-1, :-2],
        both[..., 2:, 1:-1] - both[..., :-2, 1:-1],
    )
    error = now - moved
    error = error - blur(error, 9)
    total = error.addcmul(across, flow[:, :1]).addcmul_(down, flow[:, 1:])
    misfit = blur(error * error, 3)
    usual = misfit.mean((2, 3), keepdim=True) + 1e-6
    row = torch.cat([across, down, total], 1)
    slopes = row[:, :2] / (misfit / usual).div_(OUTLIER).add_(1)
    # The two equations, as six channels: xx, xy, xt, then yx, yy, yt.
    terms = (slopes[:, :, None] * row[:, None]).flatten(1, 2)
    near = blur(F.avg_pool2d(terms, block, ceil_mode=True), WINDOW)
    far = blur(blur(F.avg_pool2d(near, 2, ceil_mode=True), WINDOW), WINDOW)
    sums = near.add_(resize(far, near.shape[-2:]), alpha=SURROUNDINGS)

    last, damping = resize(flow, near.shape[-2:]), DAMPING * usual
    diagonal, xy, right = sums[:, ::4] + damping, sums[:, 1:2], sums[:, 2::3].addcmul(damping, last)
    determinant = (diagonal[:, :1] * diagonal[:, 1:]).addcmul_(xy, xy, value=-1)
    solved = (diagonal.flip(1) * right).addcmul_(xy, right.flip(1), value=-1)
    solved /= determinant.clamp_(min=damping * damping)
    return resize(blur(last + (solved - last).clamp_(-1, 1), 3), flow.shape[-2:])
