"""Several processes under `torchrun`, or one alone. Each has its own data and the same weights."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from issfd_cli.engine.device import Device, choose


@dataclass(frozen=True)
class Ranks:
    index: int
    count: int
    device: Device

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, in one message. The recipes call the network in parts, which DDP can't wrap."""
        if self.count > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors]) / self.count
            dist.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))


@contextmanager
def joined(device_name: str) -> Iterator[Ranks]:
    device, count = choose(device_name), int(os.environ.get("WORLD_SIZE", 1))
    on_cuda = device.name.startswith("cuda")
    if on_cuda:
        device = choose(f"cuda:{os.environ['LOCAL_RANK']}") if count > 1 else device
        torch.cuda.set_device(device.name)
    if count == 1:
        yield Ranks(0, 1, device)
        return
    dist.init_process_group("nccl" if on_cuda else "gloo")
    try:
        yield Ranks(dist.get_rank(), count, device)
    finally:
        dist.destroy_process_group()


def is_first() -> bool:
    return os.environ.get("RANK", "0") == "0"
