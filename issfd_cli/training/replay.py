"""Plays clips through the network's state, and keeps single frames to learn from.

Learning from a shuffled pool of frames, each with the stacks that it would have met in use, gives
long histories and independent samples without backpropagation through time.
"""

import torch
from torch import Tensor

from issfd_cli.engine.passes import futures
from issfd_cli.model.cells import PLANES, channels_last
from issfd_cli.model.network import Network
from issfd_cli.model.state import FrameInputs, Stack
from issfd_cli.training.examples import Batch


def flatten(prefix: str, stack: Stack) -> Batch:
    return {f"{prefix}.{name}": value for name, value in stack._asdict().items()}


def stack_of(prefix: str, batch: Batch) -> Stack:
    return Stack(*(batch[f"{prefix}.{name}"] for name in Stack._fields))


def frames_of(network: Network, clips: Batch) -> list[FrameInputs]:
    """`clips` has each field of `FrameInputs`, with time as its second axis."""
    fields = (map(channels_last, clips[name].unbind(1)) for name in FrameInputs._fields)
    frames = [FrameInputs(*each) for each in zip(*fields, strict=True)]
    return frames if network.config.flow_pixels else [f._replace(flow=f.flow * 0) for f in frames]


@torch.no_grad()
def play(network: Network, frames: list[FrameInputs]) -> list[Batch]:
    """For each moment: `pixels`, `gain`, `past` and, if the network looks ahead, `future`."""
    stack, moments = None, []
    for frame in frames:
        stack, past, *_ = network.advance(frame, stack)
        moments.append({"pixels": frame.pixels, "gain": frame.gain} | flatten("past", past))
    if network.config.look_ahead:
        for moment, future in zip(
            moments[::-1], futures(network.advance, frames[::-1]), strict=True
        ):
            moment |= flatten("future", future)
    return moments


class Pool:
    """A ring of frames on the device, in half precision."""

    def __init__(self, capacity: int, generator: torch.Generator) -> None:
        self.capacity, self.generator, self.added = capacity, generator, 0
        self.stores: Batch = {}

    def add(self, batch: Batch) -> None:
        size = len(batch["pixels"])
        places = torch.arange(self.added, self.added + size) % self.capacity
        for name, value in batch.items():
            value = value.movedim(1, -1).half()
            if name not in self.stores:
                self.stores[name] = value.new_empty(self.capacity, *value.shape[1:])
            self.stores[name][places] = value
        self.added += size

    def draw(self, size: int) -> Batch:
        places = torch.randint(min(self.added, self.capacity), (size,), generator=self.generator)
        return {name: store[places].float().movedim(-1, 1) for name, store in self.stores.items()}


def turned(x: Tensor, way: int) -> Tensor:
    """One of the 8 flips and transpositions of a packed frame or a map, less its last cells.

    Dropping a row and a column leaves the size that the denoiser's padding rounds up from.
    """

    def turn(t: Tensor) -> Tensor:
        t = t.flip([axis for axis, bit in ((-1, 1), (-2, 2)) if way & bit])
        return t.transpose(-1, -2) if way & 4 else t

    if x.shape[1] > 1:
        order = [turn(torch.arange(c.start, c.stop).view(s, s)).flatten() for c, s in PLANES]
        swap = torch.eye(x.shape[1], device=x.device)[:, torch.cat(order)]
        x = (x.permute(0, 2, 3, 1) @ swap).permute(0, 3, 1, 2)
    return channels_last(turn(x)[..., :-1, :-1])
