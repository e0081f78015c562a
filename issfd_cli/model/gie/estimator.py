"""Tells light from surface in one thumbnail of a frame.

The thumbnail has one size whatever the frame's, because light varies with the scene and not with
the sensor. That also lets the network see in use exactly what it saw in training.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from issfd_cli.model.cells import channels_last
from issfd_cli.model.residual import Residual

GRID = (64, 96)
WIDTHS = (24, 48, 64, 64)  # From half the grid's size down to a sixteenth.
LOG_OFFSET = 0.03  # Added to luma before a logarithm, so that noise near black is not contrast.


class Estimate(NamedTuple):
    """Both are (batch, 1, *GRID).

    log_light: log L in coded values. It is 0 where the scene is well lit, and less in the dark.
    footage: the logit of being filmed, as against bars, borders, captions and cards.
    """

    log_light: Tensor
    footage: Tensor


def log_luma(luma: Tensor) -> Tensor:
    return (luma.clamp(min=0) + LOG_OFFSET).log()


def even_light(thumbnail: Tensor) -> Estimate:
    """The paper's 1 / alpha everywhere: the light that takes the mean luma to one half."""
    luma = thumbnail[:, :1]
    log_light = log_luma(luma.mean((2, 3), keepdim=True)) - math.log(0.5 + LOG_OFFSET)
    return Estimate(log_light.expand_as(luma), torch.full_like(luma, 3))


class Estimator(nn.Module):
    """A U-Net. Each scale of its decoder is also told about the whole picture."""

    def __init__(self) -> None:
        super().__init__()
        steps, widest = list(pairwise(WIDTHS)), WIDTHS[-1]
        self.stem = nn.Conv2d(6, WIDTHS[0], 4, 2, 1)
        self.encoders = nn.ModuleList(Residual(width) for width in WIDTHS)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in steps)
        self.whole = nn.Sequential(nn.Conv2d(2 * widest, widest, 1), nn.ReLU())
        self.contexts = nn.ModuleList(nn.Conv2d(widest, width, 1) for width in WIDTHS)
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps)
        self.decoders = nn.ModuleList(Residual(width) for width in WIDTHS)
        self.head = nn.Conv2d(WIDTHS[0], 2 * 4, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, thumbnail: Tensor) -> Estimate:
        """`thumbnail` is Y, Cb and Cr as filmed, (batch, 3, *GRID)."""
        level = log_luma(thumbnail[:, :1])
        mean_level = log_luma(thumbnail[:, :1].mean((2, 3), keepdim=True))
        edges = level - F.avg_pool2d(F.pad(level, (1, 1, 1, 1), mode="replicate"), 3, 1)
        colour = thumbnail[:, 1:] / level.exp()
        flatness = (edges.abs() + 1e-3).log() + 4
        clues = [level + 1.5, level - mean_level, 8 * edges, flatness / 2, 3 * colour.clamp(-1, 1)]
        scales = [self.encoders[0](self.stem(channels_last(torch.cat(clues, 1))).relu_())]
        for down, encode in zip(self.downs, self.encoders[1:], strict=True):
            scales.append(encode(down(scales[-1]).relu_()))
        x = scales.pop()
        whole = self.whole(torch.cat([x.mean((2, 3), True), x.amax((2, 3), True)], 1))
        x = self.decoders[-1](x + self.contexts[-1](whole))
        for index in reversed(range(len(scales))):
            coarse = self.ups[index](x) + self.contexts[index](whole)
            x = self.decoders[index](scales[index] + F.interpolate(coarse, scale_factor=2.0))
        light, footage = F.pixel_shuffle(self.head(x).float(), 2).split(1, 1)
        start = even_light(thumbnail)
        return Estimate(start.log_light + light, start.footage + footage)
