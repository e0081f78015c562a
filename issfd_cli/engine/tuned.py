"""The network on its device, on the tuned path."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from issfd_cli.engine.device import Device, is_out_of_memory
from issfd_cli.engine.graphs import Replayed
from issfd_cli.model.network import Network
from issfd_cli.model.sgrd.semantic import Held, Semantic
from issfd_cli.model.state import MergedFrames
from issfd_cli.model.tone import relight

SMALLEST_TILE = 64


class TunedNetwork:
    """`load_clip` gives the CLIP of a network that has none yet, once a frame needs it."""

    def __init__(
        self, network: Network, device: Device, load_clip: Callable[[], Semantic] | None = None
    ) -> None:
        self.device = torch.device(device.name)
        self.network = network.eval().requires_grad_(False)
        network.precision = device.dtype
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._load_clip = load_clip
        self.advance = Replayed(network.advance)
        self.relight = Replayed(relight)
        self._restore = Replayed(network.restore)
        overlaps = self.device.type == "cpu" and torch.get_num_threads() > 1
        self._helper = ThreadPoolExecutor(1) if overlaps else None

    def complete(self) -> None:
        """Load CLIP, which well-lit, clean footage never needs."""
        if self._load_clip and not self.network.clip:
            clip = self._load_clip().to(self.device, self.network.precision)
            self.network.clip = clip.to(memory_format=torch.channels_last)

    def submit[R](self, work: Callable[[], R]) -> Future[R]:
        """Start work that the next frame does not wait for.

        On a CPU it gets a thread of its own, which fills the cores while the flow and the small
        operations use only one. A GPU has its own queue.
        """
        if self._helper:
            return self._helper.submit(work)
        done: Future[R] = Future()
        done.set_result(work())
        return done

    def restore(self, merged: MergedFrames, held: Held) -> Tensor:
        """`Network.restore`, in smaller tiles for as long as the device runs out of memory."""
        self.complete()
        while True:
            try:
                # A CUDA graph replays the same work for every frame, so it can hold nothing over.
                return self._restore(merged, None if self.device.type == "cuda" else held)
            except RuntimeError as error:
                tile = min(self.network.tile, max(merged.stack.frames.shape)) // 2
                if tile < SMALLEST_TILE or not is_out_of_memory(error):
                    raise
            self.network.tile = tile
            self._restore.forget()
            if self.device.type != "cpu":
                torch.get_device_module(self.device).empty_cache()
