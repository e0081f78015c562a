"""Batches of clips, made in this process or by workers."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from issfd_cli.errors import IssfdError

_Message = dict[str, NDArray[Any]] | IssfdError


class _Messages(IterableDataset[_Message]):
    """What a worker sends back.

    Arrays go through a pipe, where tensors would take shared memory, of which a container has
    64 MB. An error is sent as a value, since the loader would put a traceback in its message.
    """

    def __init__(self, clips: Iterable[dict[str, Tensor]], size: int) -> None:
        self.clips, self.size = clips, size

    def __iter__(self) -> Iterator[_Message]:
        clips = iter(self.clips)
        try:
            while batch := list(islice(clips, self.size)):
                arrays = [{name: value.numpy() for name, value in clip.items()} for clip in batch]
                yield {name: np.stack([clip[name] for clip in arrays]) for name in arrays[0]}
        except IssfdError as error:
            yield error


def _unchanged(message: Any) -> Any:
    """In place of the loader's default, which turns arrays back into tensors in the worker."""
    return message


def load_batches(
    clips: Iterable[dict[str, Tensor]], size: int, workers: int
) -> Iterator[dict[str, Tensor]]:
    """Stack `size` clips at a time. Each worker iterates over its own copy of `clips`."""
    loader = DataLoader(
        _Messages(clips, size),
        batch_size=None,
        collate_fn=_unchanged,
        num_workers=workers,
        # Workers are spawned: forking after FFmpeg has started threads can hang.
        multiprocessing_context="spawn" if workers else None,
    )
    for message in loader:
        if isinstance(message, IssfdError):
            raise message
        yield {name: torch.from_numpy(array) for name, array in message.items()}
