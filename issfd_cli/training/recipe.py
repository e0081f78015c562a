"""What every recipe has: its examples, the optimisers and the schedule."""

import time
from collections.abc import Iterator

import torch
from torch import Tensor

from issfd_cli.model.network import Network
from issfd_cli.training.examples import Batch, Examples
from issfd_cli.training.muon import Muon
from issfd_cli.training.settings import TrainSettings


class Recipe:
    def __init__(
        self, network: Network, examples: Examples, settings: TrainSettings, workers: int
    ) -> None:
        self.network, self.examples, self.workers = network, examples, workers
        self.values = settings.recipe_values
        self.device = next(network.parameters()).device
        self.examples_at_once = self.values.batch
        self.stream: Iterator[Batch] = iter(())
        self.waited = 0.0
        """Seconds spent waiting for examples."""
        self.shown: list[Tensor] = []
        """Rows of packed frames from the last step, for the preview picture."""

    def begin(self, step: int) -> None:
        self.stream = self.examples.batches(self.examples_at_once, self.workers, step)

    def next_examples(self) -> Batch:
        asked = time.perf_counter()
        batch = {name: value.to(self.device) for name, value in next(self.stream).items()}
        self.waited += time.perf_counter() - asked
        return batch

    def losses(self, step: int) -> dict[str, Tensor]:
        raise NotImplementedError

    def conclude(self) -> str | None:
        """Called once after the last step. May return a line for the user and the model card."""
        return None

    def optimisers(self) -> list[torch.optim.Optimizer]:
        learnt = [p for p in self.network.parameters() if p.requires_grad]
        kernels = [p for p in learnt if p.ndim > 2 and min(len(p), p[0].numel()) > 4]
        rest = [p for p in learnt if not any(p is kernel for kernel in kernels)]
        rate = self.values.rate
        return [Muon(kernels, rate, 0.02), torch.optim.Adam(rest, rate, (0.9, 0.99))]

    def schedule(self, step: int, done: float) -> float:
        """The share of the full learning rate: a short rise, a plateau and a long fall."""
        return min((step + 1) / 50, 1, (1 - done) / 0.7 + 0.005)
