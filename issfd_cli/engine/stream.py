"""One clip on its way through the engine: the look-ahead, the scenes and the network's state."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile

import torch
from torch import Tensor

from issfd_cli.analysis.exposure import Exposure, expose
from issfd_cli.analysis.flow import Tracker
from issfd_cli.analysis.observer import Observation, Observer
from issfd_cli.engine.canvas import Canvas, Collect
from issfd_cli.engine.device import is_out_of_memory
from issfd_cli.engine.graphs import Replayed
from issfd_cli.engine.passes import frame_inputs, futures
from issfd_cli.engine.tuned import TunedNetwork
from issfd_cli.errors import DeviceError
from issfd_cli.model.ramp import ramp
from issfd_cli.model.sgrd.semantic import Held
from issfd_cli.model.state import FrameInputs, Stack
from issfd_cli.picture import Picture
from issfd_cli.settings import CONTEXT_AFTER, CONTEXT_BEFORE, Look
from issfd_cli.video.sample_depth import expand_samples

WARM_UP = 20  # Skipped frames that still pass through the state.
# The future is gathered backwards for a run of frames at once, starting a margin beyond it.
RUN, MARGIN = 12, 6
OPENING = 10  # With no look-ahead, so many frames still help each other at the start of a scene.
THOROUGH_FLOW_PIXELS = 240_000
# Speeds, in frame widths a frame, over which a frame's own mean becomes truer than an average's.
PAN = 0.003, 0.008


@dataclass
class _Waiting:
    """The flow and the future are worked out only once the frame is known to need them."""

    canvas: Canvas
    observation: Observation
    flow: Tensor | None = None
    future: Stack | None = None


class Stream:
    """The first `skip` pictures only give context. `depth` is the bit depth to deliver.

    on_exposure: gets the exposure of each picture that is to be delivered, in order and before it.
    thorough: for a still. Merge all of the look-ahead by a fine flow, whatever the model does.
    """

    def __init__(
        self,
        tuned: TunedNetwork,
        look: Look,
        skip: int = 0,
        depth: int | None = None,
        on_exposure: Callable[[Exposure], None] | None = None,
        thorough: bool = False,
    ) -> None:
        self.tuned, self.config, self.look = tuned, tuned.network.config, look
        self.skip, self.depth = skip, depth
        self.on_exposure, self.thorough = on_exposure, thorough
        self.observer = Observer(tuned.network.estimate_light, Replayed)
        flow_pixels = self.config.flow_pixels
        if thorough and flow_pixels:
            flow_pixels = max(flow_pixels, THOROUGH_FLOW_PIXELS)
        self.tracker = Tracker(flow_pixels, Replayed)
        # A GPU gets a frame's time to finish its work, before the host asks for the result.
        self.lag = int(tuned.device.type == "cuda")
        self.layout: object = None
        self.arriving: deque[tuple[Canvas, Callable[[], Observation]]] = deque()
        self.waiting: deque[_Waiting] = deque()
        self.scene: deque[Observation] = deque(maxlen=CONTEXT_BEFORE)
        self.stack: Stack | None = None
        self.held = Held()
        self.finishing: deque[Future[Collect]] = deque()

    def run(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        """A whole clip, lazily."""
        for picture in pictures:
            yield from self.push(picture)
        yield from self.drain()

    def push(self, picture: Picture) -> Iterator[Picture]:
        if self.look.exposure == "auto":
            picture = expand_samples(picture)
        with self._guarded():
            canvas = Canvas(picture, self.tuned.device)
            new_scene, self.layout = canvas.layout != self.layout, canvas.layout
            observe = self.observer.start(
                canvas.means(), canvas.pixels, canvas.opacity(), new_scene
            )
            self.arriving.append((canvas, observe))
        return self.drain(CONTEXT_AFTER)

    def drain(self, keep: int = 0) -> Iterator[Picture]:
        """Finished pictures, until only `keep` are waiting."""
        while len(self.arriving) > min(self.lag, keep):
            canvas, observe = self.arriving.popleft()
            with self._guarded():
                self.waiting.append(_Waiting(canvas, observe()))
        while len(self.waiting) > keep:
            with self._guarded():
                finish = self._advance()
            self.scene.append(self.waiting.popleft().observation)
            self.skip = max(self.skip - 1, 0)
            if finish:
                self.finishing.append(self.tuned.submit(self._guarded()(finish)))
            if len(self.finishing) > 1:  # The newest goes on while the next frame is prepared.
                yield self.finishing.popleft().result()()
        while self.finishing and not keep:
            yield self.finishing.popleft().result()()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with torch.inference_mode():
                yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise DeviceError(
                "the GPU is out of memory; use --model fast or --device cpu"
            ) from error

    def _advance(self) -> Callable[[], Collect] | None:
        """Step the state past the oldest waiting frame. Returns the work that makes its picture."""
        item = self.waiting[0]
        if item.observation.cut:
            self.scene.clear()
            self.stack = None
        if self.skip > WARM_UP:
            return None
        ahead = [item, *takewhile(lambda w: not w.observation.cut, islice(self.waiting, 1, None))]
        window = [*self.scene, *(each.observation for each in ahead)]
        exposure = expose(window, len(self.scene), self.look, self.config)
        if self.on_exposure and not self.skip:
            self.on_exposure(exposure)
        if not exposure.denoising:
            self.stack = None
            return None if self.skip else partial(self._relit, item.canvas, None, exposure)

        if self.stack is None:
            self.held = Held()
            if item.flow is None:
                self.tracker.forget()
        looks_ahead = self.config.look_ahead or self.thorough
        if not self.skip and item.future is None and (looks_ahead or self.stack is None):
            reach = RUN + MARGIN if looks_ahead else OPENING
            self._gather(ahead if self.thorough else ahead[:reach], exposure)
        frame = self._inputs(item, 0, exposure)
        merged = self.tuned.advance(frame, self.stack)
        self.stack, held = merged.stack, self.held
        if self.skip:
            return None
        anchoring = torch.full_like(merged.level, ramp(item.observation.motion, *PAN))
        noisy = frame.pixels if exposure.denoising < 1 else None

        def finish() -> Collect:
            future = item.future and Stack(item.future.pixels.float(), item.future.frames)
            clean = self.tuned.restore(merged._replace(future=future, anchoring=anchoring), held)
            clean = clean if noisy is None else noisy.lerp(clean, exposure.denoising)
            return self._relit(item.canvas, clean, exposure)

        return finish

    def _relit(self, canvas: Canvas, clean: Tensor | None, exposure: Exposure) -> Collect:
        if exposure.changes_nothing:
            return partial(canvas.untouched, self.depth)
        pixels = canvas.pixels() if clean is None else clean
        lit = self.tuned.relight(pixels, exposure.tone(pixels.device))
        return canvas.finish(lit, self.depth, 1 - exposure.denoising)

    def _inputs(self, item: _Waiting, offset: int, exposure: Exposure) -> FrameInputs:
        """`item` is `offset` frames after the one that `exposure` belongs to."""
        pixels, index = item.canvas.pixels(), len(self.scene) + offset
        if item.flow is None:
            item.flow = self.tracker.follow(pixels)
        return frame_inputs(pixels, item.flow, item.observation, exposure.log_lights, index)

    def _gather(self, ahead: list[_Waiting], exposure: Exposure) -> None:
        """Give each frame of a run the stack of the frames that follow it."""
        if len(ahead) == 1:
            return
        for item in ahead:
            if item.flow is None:
                item.flow = self.tracker.follow(item.canvas.pixels())
        offsets = range(len(ahead))[::-1]
        last_first = (self._inputs(ahead[offset], offset, exposure) for offset in offsets)
        for offset, future in zip(offsets, futures(self.tuned.advance, last_first), strict=True):
            if offset < RUN:  # A run of these is the most that the engine holds, hence the half.
                ahead[offset].future = Stack(future.pixels.half(), future.frames)
