"""The default recipe: tune trained weights to a camera, from its dark footage alone.

Noise that the two halves of a frame share defeats Eq. 6-7, so the main teacher is the mean of
the next few frames, aligned and kept from the network. That in turn is misled by poor flow and by
codecs that repeat noise, so the starting weights anchor the run, and stay unless the result is
clearly better.
"""

import copy

import torch
from torch import Tensor

from issfd_cli.engine.passes import towards
from issfd_cli.model.cells import blur
from issfd_cli.model.network import Network, below_white
from issfd_cli.model.sgrd.merge import single
from issfd_cli.model.state import FrameInputs, Stack
from issfd_cli.model.warp import align
from issfd_cli.training.examples import Batch, Examples
from issfd_cli.training.losses import squared_error
from issfd_cli.training.paper import Paper
from issfd_cli.training.pooled import denoise
from issfd_cli.training.recipe import Recipe
from issfd_cli.training.replay import Pool, flatten, stack_of
from issfd_cli.training.settings import TrainSettings

ANCHOR, PAPER = 0.25, 0.02  # Weights beside the loss against the next frames.
TEACHERS = 3  # Frames. Rolling bands in one alone could be foretold, and would be learnt.
PAPER_EVERY = 4
TRIAL_FRAMES = 320
LEAST_GAIN = 0.03


class Adapt(Paper):
    optimisers = Recipe.optimisers
    schedule = Recipe.schedule

    def __init__(
        self, network: Network, examples: Examples, settings: TrainSettings, workers: int
    ) -> None:
        super().__init__(network, examples, settings, workers)
        self.start = copy.deepcopy(network).requires_grad_(False)

    def annotate(self, frames: list[FrameInputs], moments: list[Batch]) -> None:
        count = min(TEACHERS, len(frames) - 1)
        for time, moment in enumerate(moments[:-count]):
            sides = {"other": single(frames[time + count].pixels / count)}
            if self.network.config.look_ahead:  # The future then starts after the teachers.
                sides["future"] = stack_of("future", moments[time + count])
            for earlier in reversed(range(time, time + count)):
                pixels, _, flow, ratio = towards(frames[earlier], frames[earlier + 1])
                for name, stack in sides.items():
                    sides[name] = align(stack, flow, ratio)
                if earlier > time:
                    sides["other"].pixels.add_(pixels, alpha=1 / count)
            for name, stack in sides.items():
                moment |= flatten(name, stack)
        del moments[-count:]

    def losses(self, step: int) -> dict[str, Tensor]:
        batch = self.draw(transpose=False)  # A sensor's rows and columns have different noise.
        past, future = self.stacks(batch, self.chance(0.05))
        output, usual = self._both(batch, past, future)
        self.show(batch, usual, output)
        errors = self._errors(batch, output, usual)
        # Relative to each frame's own noise, so that the noisiest clips do not decide alone.
        scale = self._errors(batch, usual, usual) + 1e-4
        terms = {
            "neighbour": (errors / scale).mean(),
            "anchor": ANCHOR * (_distance(batch, output, usual).mean((1, 2, 3)) / scale).mean(),
        }
        if step % PAPER_EVERY == 0:
            pairs = self.pair_losses(batch, output, past, future)
            terms |= {name: PAPER * value / scale.mean() for name, value in pairs.items()}
        return terms

    @torch.no_grad()
    def conclude(self) -> str:
        """Try both weights on fresh crops. Keeping noise also predicts a compressed clip's next
        frame better, so the error must fall by more than the amount removed does."""
        pool, totals = Pool(TRIAL_FRAMES, self.generator), torch.zeros(4, device=self.device)
        while pool.added < TRIAL_FRAMES:
            self.refill(pool)
        for _ in range(rounds := TRIAL_FRAMES // self.values.batch or 1):
            batch = pool.draw(self.values.batch)
            outputs = self._both(batch, *self.stacks(batch))
            errors = [self._errors(batch, each, outputs[1]) for each in outputs]
            removed = [_distance(batch, each, batch["pixels"]).mean((1, 2, 3)) for each in outputs]
            totals += (torch.stack([*errors, *removed]) + 1e-4).log().mean(1) / rounds
        gain, more = (
            float(1 - (totals[0] - totals[1]).exp()),
            float((totals[2] - totals[3]).expm1()),
        )
        measured = f"error against the next frames {-gain:+.1%}, amount removed {more:+.1%}"
        if gain >= LEAST_GAIN and gain + more >= 2 * LEAST_GAIN:
            return f"Training helped, and the new weights were kept ({measured})."
        self.network.load_state_dict(self.start.state_dict())
        return f"Training did not help, so the starting weights were kept ({measured})."

    def _both(self, batch: Batch, past: Stack, future: Stack | None) -> tuple[Tensor, Tensor]:
        inputs = batch["pixels"], batch["gain"], past, future
        return denoise(self.network, *inputs), denoise(self.start, *inputs)

    def _errors(self, batch: Batch, output: Tensor, usual: Tensor) -> Tensor:
        """Each frame's error against the next ones, where they are aligned."""
        target, inside = stack_of("other", batch)
        # Noise that was clipped at black is brighter than what it hides; that is not to be learnt.
        target = target - (target - usual).mean((2, 3), keepdim=True)
        misfit = blur(_distance(batch, usual, target), 3)
        typical = misfit.flatten(1).median(1).values.view(-1, 1, 1, 1)
        mask = (misfit < 2 * typical) & (inside > 0.99)
        total = (_distance(batch, output, target) * mask).sum((1, 2, 3))
        return total / mask.sum((1, 2, 3)).clamp(min=1)


def _distance(batch: Batch, a: Tensor, b: Tensor) -> Tensor:
    """The squared difference of two frames as reflectances, for each cell."""
    return squared_error(a, b) * below_white(batch["gain"], batch["pixels"]) ** 2
