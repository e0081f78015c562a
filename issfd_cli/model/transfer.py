"""Copies between the host and a device. With CUDA, neither waits for the other's queue."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Arrays = list[NDArray[Any]]


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """On the CPU, the result may share the array's memory."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":  # A copy from ordinary memory would wait for all queued work.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def later(compute: Callable[[], Sequence[Tensor]], device: torch.device) -> Callable[[], Arrays]:
    """A function that gives the tensors of `compute` as arrays, to be called once at most.

    With CUDA the work and the copies are queued now, so they are ready a frame later. Elsewhere
    nothing is done until they are asked for.
    """
    if device.type != "cuda":
        return lambda: [tensor.cpu().numpy() for tensor in compute()]
    copies = [tensor.to("cpu", non_blocking=True) for tensor in compute()]
    copied = torch.cuda.current_stream(device).record_event()

    def collect() -> Arrays:
        copied.synchronize()
        return [copy.numpy().copy() for copy in copies]  # Pinned memory is scarce, so it goes back.

    return collect
