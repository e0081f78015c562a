"""Replays a function of tensors as a CUDA graph, which saves launching each kernel from Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate

# They warm cuDNN up, and spare a capture for a still or for the opening frames of a scene.
EAGER_CALLS = 12


class _Captured(NamedTuple):
    signature: object
    graph: torch.cuda.CUDAGraph
    inputs: list[torch.Tensor]
    result: Any


class Replayed[R]:
    """A plain call on other devices. Arguments and results are nested tuples.

    A graph serves one set of shapes and other values, and is replaced only when another lasts.
    """

    def __init__(self, function: Callable[..., R]) -> None:
        self.function = function
        self.forget()

    def forget(self) -> None:
        """Free the graph, as is needed when the function would now take another path."""
        self.signature: object = None
        self.calls = 0
        self.captured: _Captured | None = None

    def __call__(self, *arguments: Any) -> R:
        tensors = _tensors(arguments)
        if not tensors[0].is_cuda:
            return self.function(*arguments)
        signature = _map_tensors(lambda tensor: str(tensor.shape), arguments)
        self.calls = self.calls + 1 if signature == self.signature else 1
        self.signature = signature
        with torch.cuda.device(tensors[0].device):
            if not self.captured or self.captured.signature != signature:
                if self.calls <= EAGER_CALLS:
                    return self.function(*arguments)
                self.captured = None  # Its memory is needed for the new one.
                self.captured = self._capture(arguments)
            for static, tensor in zip(self.captured.inputs, tensors, strict=True):
                static.copy_(tensor)
            self.captured.graph.replay()
        result: R = _map_tensors(torch.clone, self.captured.result)
        return result

    def _capture(self, arguments: tuple[Any, ...]) -> _Captured:
        static, graph = _map_tensors(torch.clone, arguments), torch.cuda.CUDAGraph()
        # The decoder and the encoder may be using the GPU on their own threads.
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            result = self.function(*static)
        return _Captured(self.signature, graph, _tensors(static), result)


def _map_tensors(change: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    return map_aggregate(tree, lambda leaf: change(leaf) if torch.is_tensor(leaf) else leaf)


def _tensors(tree: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _map_tensors(found.append, tree)
    return found
