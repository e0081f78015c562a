"""The paper's recipe: Eq. 5-10 on dark footage alone, with its optimiser and settings."""

import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.model.cells import CODE
from issfd_cli.model.gie.estimator import log_luma
from issfd_cli.model.gie.memory import similarity
from issfd_cli.model.network import below_white
from issfd_cli.model.state import Stack
from issfd_cli.training import losses
from issfd_cli.training.examples import Batch
from issfd_cli.training.pooled import PooledRecipe, denoise

WEIGHT_DECAY = 3e-4


class Paper(PooledRecipe):
    def optimisers(self) -> list[torch.optim.Optimizer]:
        learnt = [p for p in self.network.parameters() if p.requires_grad]
        return [torch.optim.Adam(learnt, self.values.rate, weight_decay=WEIGHT_DECAY)]

    def schedule(self, step: int, done: float) -> float:
        return 1.0

    def losses(self, step: int) -> dict[str, Tensor]:
        batch = self.draw()
        past, future = self.stacks(batch)
        output = denoise(self.network, batch["pixels"], batch["gain"], past, future)
        self.show(batch, output)
        return self.pair_losses(batch, output, past, future) | self._light_losses(batch)

    def pair_losses(
        self, batch: Batch, whole: Tensor, past: Stack, future: Stack | None
    ) -> dict[str, Tensor]:
        """Eq. 6 and 7. `whole` is the output for the third of IPD's pairs, the full-size one."""
        halves, gain = losses.image_pair(batch["pixels"]), F.avg_pool2d(batch["gain"], 2)
        futures = _pair(future) if future else (None, None)
        first, second = (
            denoise(self.network, half, gain, before, after)
            for half, before, after in zip(halves, _pair(past), futures, strict=True)
        )
        weight = below_white(gain, (halves[0] + halves[1]) / 2) ** 2
        return {
            "residual": losses.residual((first, second), halves, weight),
            "consistency": losses.consistency(whole, (first, second), weight),
        }

    def _light_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 8, 9, 10 and 5, on GIE-Net's grid."""
        both = torch.cat([batch["thumbnail"], batch["last_thumbnail"]])
        with self.network.mixed_precision(both):
            light, last_light = self.network.estimate_light(both).log_light.exp().chunk(2)
        luma = batch["thumbnail"][:, :1]
        alpha = 0.5 / luma.mean((2, 3), keepdim=True).clamp(min=CODE)
        levels = log_luma(both[:, 0]).cpu().numpy()
        alike = similarity(levels[len(luma) :], levels[: len(luma)], self.network.config.scales)
        return {
            "global": losses.global_adjustment(light, alpha),
            "pixel": losses.pixel_adjustment(light, luma, alpha),
            "smooth": losses.smoothness(light, batch["thumbnail"] * alpha),
            "temporal": losses.temporal(
                torch.from_numpy(alike).to(light)[:, None], light, last_light
            ),
        }


def _pair(stack: Stack) -> tuple[Stack, Stack]:
    first, second = losses.image_pair(stack.pixels)
    frames = F.avg_pool2d(stack.frames, 2)
    return Stack(first, frames), Stack(second, frames)
