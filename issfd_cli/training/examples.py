"""An endless, seeded stream of training examples."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from issfd_cli.training.loader import load_batches

Batch = dict[str, Tensor]
LENGTH = 10  # Frames in a clip of real footage.


class Examples(IterableDataset[Batch]):
    def __init__(self, seed: Sequence[int]) -> None:
        self.seed, self.step = seed, 0

    def make(self, rng: Generator) -> Batch:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(1)
        rng = np.random.default_rng([*self.seed, self.step, worker.id if worker else 0])
        while True:
            yield self.make(rng)

    def batches(self, size: int, workers: int, step: int) -> Iterator[Batch]:
        """The step is part of the seed, so that a resumed run does not see its examples again."""
        self.step = step
        return load_batches(self, size, workers)
