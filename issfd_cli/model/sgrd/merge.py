"""SGRD-Net's first stage: average aligned frames as far as they agree.

The state holds means of noisy frames, never the network's own output. So detail under the noise
adds up over time, and nothing that the network invents can feed on itself.
"""

from contextlib import AbstractContextManager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from issfd_cli.model.cells import (
    CHANNELS,
    LUMA,
    Mix,
    channels_last,
    log_in_place,
    mix,
    resize,
    times,
)
from issfd_cli.model.state import Stack

MOST_FRAMES = 12.0  # Bounds how long the past lingers, and so a segment's warm-up.
FILTERS = 8
ENERGY = 33  # Brings the filters' response to typical noise to about 1.


def empty(like: Tensor) -> Stack:
    return Stack(torch.zeros_like(like), torch.zeros_like(like[:, :1]))


def single(pixels: Tensor) -> Stack:
    return Stack(pixels, torch.ones_like(pixels[:, :1]))


class Merge(nn.Module):
    """A Kalman update whose mismatch, in units of the noise's variance, is predicted per cell."""

    def __init__(self, width: int, pool: int) -> None:
        super().__init__()
        self.pool = pool
        self.change = nn.Conv2d(CHANNELS, FILTERS, 1, bias=False)
        self.texture = nn.Conv2d(CHANNELS, FILTERS, 1, bias=False)
        self.trust = Mix(2, width)
        self.first = nn.Conv2d(2 * FILTERS, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=2, dilation=2)
        self.mismatch = Mix(width, 1)
        with torch.no_grad():
            self.change.weight[:2, :LUMA] = 1 / LUMA
            self.texture.weight -= self.texture.weight.mean(1, keepdim=True)
            self.texture.weight[0, :LUMA] = 1 / LUMA

    def forward(
        self, own: Stack, other: Stack, gain: Tensor, precision: AbstractContextManager[object]
    ) -> Stack:
        """`gain` is 1 / L for each cell: the frames are compared as reflectances.

        Only the 3x3 convolutions run in `precision`; the rest would lose more in converting.
        """
        # The change from `own` to `other` beside the texture of `own`, in one pass over each.
        change, texture = (each.weight.flatten(1) * ENERGY for each in (self.change, self.texture))
        energy = mix(other.pixels, F.pad(change, (0, 0, 0, FILTERS)))
        energy = energy.add_(mix(own.pixels, torch.cat([-change, texture])))
        energy = times(energy, gain).abs_()
        counts = channels_last(torch.cat([own.frames, other.frames], 1))
        if self.pool > 1:
            energy, counts = (F.avg_pool2d(x, self.pool, ceil_mode=True) for x in (energy, counts))
        with precision:
            x = self.first(log_in_place(energy.add_(0.1))).add_(self.trust((counts + 0.2).log()))
            mismatch = self.mismatch(self.second(x.relu_()).relu_())
        mismatch = (2 * mismatch.float() - 1).clamp(-8, 8)
        mismatch = resize(mismatch, gain.shape[-2:]).exp()
        added = other.frames / (1 + other.frames * mismatch)
        total = own.frames + added
        return Stack(own.pixels.lerp(other.pixels, added / total), total)


def bounded(stack: Stack) -> Stack:
    return Stack(stack.pixels, stack.frames.clamp(max=MOST_FRAMES))
