"""What the recipes for SGRD-Net share: they learn from a pool of played frames."""

import math

import torch
from torch import Tensor

from issfd_cli.model.network import Network, below_white
from issfd_cli.model.state import FrameInputs, Stack
from issfd_cli.training.examples import LENGTH, Batch, Examples
from issfd_cli.training.recipe import Recipe
from issfd_cli.training.replay import Pool, frames_of, play, stack_of, turned
from issfd_cli.training.settings import TrainSettings

CLIPS_AT_ONCE = 8
POOL_PIXELS = 8192 * 128 * 128
CROPPED = ("pixels", "gain", "clean", "past", "future", "other")


class PooledRecipe(Recipe):
    def __init__(
        self, network: Network, examples: Examples, settings: TrainSettings, workers: int
    ) -> None:
        super().__init__(network, examples, settings, workers)
        self.examples_at_once, self.reuse = CLIPS_AT_ONCE, settings.reuse
        self.generator = torch.Generator()
        self.pool = Pool(POOL_PIXELS // self.values.crop**2, self.generator)
        self.drawn = 0

    def begin(self, step: int) -> None:
        super().begin(step)
        self.generator.manual_seed(hash((*self.examples.seed, step)) % 2**63)

    def annotate(self, frames: list[FrameInputs], moments: list[Batch]) -> None:
        """Add to each moment whatever else the losses need."""

    def refill(self, pool: Pool) -> int:
        """Play fresh clips into a pool; returns the number of frames."""
        clips = self.next_examples()
        frames = frames_of(self.network, clips)
        moments = play(self.network, frames)
        for time, moment in enumerate(moments):
            moment |= {k: v[:, time] for k, v in clips.items() if k not in FrameInputs._fields}
        self.annotate(frames, moments)
        for moment in moments:
            pool.add(moment)
        return len(moments) * CLIPS_AT_ONCE

    def draw(self, transpose: bool = True) -> Batch:
        """A batch of frames, flipped and perhaps transposed."""
        # Reuse starts low, or the first few clips would be seen over and over.
        reuse = min(self.reuse, 1 + self.pool.added / (16 * CLIPS_AT_ONCE * LENGTH))
        self.drawn += self.values.batch
        while self.drawn > 0:
            self.drawn -= round(self.refill(self.pool) * reuse)
        batch = self.pool.draw(self.values.batch)
        way = int(torch.randint(8 if transpose else 4, (), generator=self.generator))
        return {
            name: turned(value, way) if name.split(".")[0] in CROPPED else value
            for name, value in batch.items()
        }

    def chance(self, probability: Tensor | float) -> Tensor:
        """1 or 0 for each frame of a batch."""
        draws = torch.rand(self.values.batch, 1, 1, 1, generator=self.generator)
        return (draws.to(self.device) < probability).float()

    def stacks(self, batch: Batch, still: Tensor | float = 0) -> tuple[Stack, Stack | None]:
        """The past and the future, emptied where `still` is 1."""

        def stack(name: str) -> Stack:
            pixels, frames = stack_of(name, batch)
            return Stack(pixels, frames * (1 - still))

        return stack("past"), stack("future") if self.network.config.look_ahead else None

    def show(self, batch: Batch, *frames: Tensor) -> None:
        gain = below_white(batch["gain"][:4], batch["pixels"][:4])
        self.shown = [each[:4].detach() * gain for each in (batch["pixels"], *frames)]


def denoise(
    network: Network, pixels: Tensor, gain: Tensor, past: Stack, future: Stack | None
) -> Tensor:
    """SGRD-Net on a batch, which goes through as one mosaic.

    On small crops alone, the coarse scales and CLIP see mostly padding, and what is learnt there
    fails on a whole frame.
    """
    size, _, height, width = pixels.shape
    rows = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)

    def joined(x: Tensor) -> Tensor:
        tiles = x.unflatten(0, (rows, -1)).permute(0, 3, 1, 4, 2)
        return tiles.reshape(1, rows * height, -1, x.shape[1]).permute(0, 3, 1, 2)

    merged = network.merge_past(joined(pixels), joined(gain), Stack(*map(joined, past)))
    mosaic = network.restore(merged._replace(future=future and Stack(*map(joined, future))))
    tiles = mosaic[0].permute(1, 2, 0).unflatten(0, (rows, height)).unflatten(2, (-1, width))
    return tiles.transpose(1, 2).flatten(0, 1).permute(0, 3, 1, 2)
