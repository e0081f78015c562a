"""The light recipe: GIE-Net, supervised, on well-lit pictures that were lit again as nights."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from issfd_cli.model.cells import pack
from issfd_cli.training.examples import Batch, Examples
from issfd_cli.training.library import Library
from issfd_cli.training.nights import night
from issfd_cli.training.recipe import Recipe


class Nights(Examples):
    def __init__(self, sources: dict[Path, int], seed: Sequence[int]) -> None:
        super().__init__(seed)
        self.library = Library(sources, 256, clip_bias=0.35)

    def make(self, rng: Generator) -> Batch:
        example = night(self.library.draw, rng)
        return {name: torch.from_numpy(value) for name, value in example._asdict().items()}


class Light(Recipe):
    def losses(self, step: int) -> dict[str, Tensor]:
        batch = self.next_examples()
        thumbnail, weight = batch["thumbnail"], batch["weight"]
        with self.network.mixed_precision(thumbnail):
            estimate = self.network.estimate_light(thumbnail)
        lights = torch.zeros_like(weight), estimate.log_light.detach(), batch["log_light"]
        self.shown = [_packed(thumbnail[:4] * (-light[:4]).exp()) for light in lights]

        error = estimate.log_light - batch["log_light"]
        level = (error * weight).sum((2, 3), True) / (weight.sum((2, 3), True) + 1)
        # An absolute error makes doubt come out as even light, which draws no halo.
        shape = F.smooth_l1_loss(error, level.expand_as(error), reduction="none", beta=0.03)
        down, across = error.diff(dim=2).abs(), error.diff(dim=3).abs()
        return {
            "shape": (shape * weight).mean(),
            "level": 0.25 * level.abs().mean(),
            "edges": (down * weight[:, :, 1:]).mean() + (across * weight[..., 1:]).mean(),
            "footage": 0.1 * F.binary_cross_entropy_with_logits(estimate.footage, batch["footage"]),
        }


def _packed(ycbcr: Tensor) -> Tensor:
    return pack([ycbcr[:, 0], *F.avg_pool2d(ycbcr[:, 1:], 2).unbind(1)])
