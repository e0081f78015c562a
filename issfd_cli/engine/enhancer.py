"""The engine's public face."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from issfd_cli.analysis.exposure import GAMMA, Exposure
from issfd_cli.engine.arrays import to_picture
from issfd_cli.engine.device import choose, limit_threads
from issfd_cli.engine.stream import Stream
from issfd_cli.engine.tuned import TunedNetwork
from issfd_cli.picture import Picture
from issfd_cli.settings import CONTEXT_AFTER, EngineSettings, Look, OnDownload
from issfd_cli.treatment import Treatment
from issfd_cli.video import sample_depth
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.loading import find_clip
from issfd_cli.weights.manifest import sha256
from issfd_cli.weights.store import read_network


class Enhancer:
    """A loaded model. The arguments are those of `EngineSettings`.

    Frames are RGB (height x width x 3) or grey arrays or tensors of uint8, uint16 or floats from
    0 to 1, and come back in the same form. `on_download` gets a name, bytes done and bytes in all.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = EngineSettings.model,
        device: str = EngineSettings.device,
        *,
        look: Look = EngineSettings.look,
        threads: int | None = None,
        on_download: OnDownload | None = None,
    ) -> None:
        chosen = choose(device)
        limit_threads(threads)
        path = model_file(os.fspath(model), on_download)
        self.device, self.precision, self.look = chosen.name, chosen.precision, look
        self.fingerprint = sha256(path)
        network = read_network(path)
        clip = find_clip(path, on_download) if network.config.semantic else None
        self._tuned = TunedNetwork(network, chosen, clip)
        self.reset()

    @classmethod
    def from_settings(
        cls, settings: EngineSettings, on_download: OnDownload | None = None
    ) -> "Enhancer":
        return cls(**vars(settings), on_download=on_download)

    def prepare(self) -> None:
        """Finish loading now. Otherwise the first frame that needs denoising waits for that."""
        self._tuned.complete()

    def reset(self) -> None:
        """Forget the clip that was pushed, with the frames that had not come back yet."""
        self._pushed = _Arrays(Stream(self._tuned, self.look))

    def push[Image: (NDArray[Any], Tensor)](self, frame: Image) -> list[Image]:
        """Add a frame, and get those that are now ready: none at first, then one for each."""
        return list(self._pushed.push(frame))

    def flush(self) -> list[Any]:
        """End the pushed clip, and get its last frames."""
        rest = list(self._pushed.drain())
        self.reset()
        return rest

    def frames[Image: (NDArray[Any], Tensor)](self, frames: Iterable[Image]) -> Iterator[Image]:
        """Enhance a whole clip lazily: exactly one frame out for each one in."""
        clip = _Arrays(Stream(self._tuned, self.look))
        for frame in frames:
            yield from clip.push(frame)
        yield from clip.drain()

    def image[Image: (NDArray[Any], Tensor)](self, frame: Image) -> Image:
        """Enhance a still."""
        return next(self.frames([frame]))

    def pictures(
        self,
        pictures: Iterable[Picture],
        *,
        skip: int = 0,
        count: int | None = None,
        depth: int | None = None,
        look: Look | None = None,
        thorough: bool = False,
        on_treatment: Callable[[Treatment], None] | None = None,
    ) -> Iterator[Picture]:
        """`frames` for stored planes. The first `skip` are context only, `count` is the most
        that are yielded, and `depth` asks for another bit depth.

        look: in place of the enhancer's own. thorough: merge every frame that the engine can see.
        on_treatment: called for each picture, just before it is yielded.
        """
        exposures: deque[Exposure] = deque()
        stream = Stream(self._tuned, look or self.look, skip, depth, exposures.append, thorough)
        inferred_bits: deque[int | None] = deque()

        def record_bits() -> Iterator[Picture]:
            for index, picture in enumerate(pictures):
                if index >= skip:
                    inferred_bits.append(picture.inferred_bits)
                yield picture

        for picture in islice(stream.run(record_bits()), count):
            treatment = _treatment(exposures.popleft(), inferred_bits.popleft())
            if on_treatment:
                on_treatment(treatment)
            yield picture


def _treatment(exposure: Exposure, inferred_bits: int | None) -> Treatment:
    shift = 16 - inferred_bits if inferred_bits and exposure.look.exposure == "auto" else 0
    stops = max(float(exposure.log_gain), 0) * GAMMA / math.log(2) + shift * GAMMA
    return Treatment(stops, 255 * exposure.noise, exposure.changes_nothing and not shift)


class _Arrays:
    """A stream that remembers the form of each waiting frame."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.forms: deque[Callable[[Picture], Any]] = deque()
        self.depth: sample_depth.SampleDepth | None = None
        self.held: list[Picture] = []  # The first frames, while they decide `depth`.

    def push[Image: (NDArray[Any], Tensor)](self, frame: Image) -> Iterator[Any]:
        picture, restore = to_picture(frame)
        # The look-ahead is empty only before a clip's first frame.
        may_use_low_bits = not self.forms and "float" not in str(frame.dtype)
        if self.held or (may_use_low_bits and sample_depth.start_sample_depth([picture])):
            self.held.append(picture)
            ready = self._push_held() if len(self.held) == CONTEXT_AFTER else iter(())
        else:
            self.depth = sample_depth.update_sample_depth(self.depth, picture)
            ready = self.stream.push(sample_depth.apply_sample_depth(picture, self.depth))
        self.forms.append(restore)
        return (self.forms.popleft()(each) for each in ready)

    def drain(self) -> Iterator[Any]:
        ready = chain(self._push_held() if self.held else (), self.stream.drain())
        return (self.forms.popleft()(each) for each in ready)

    def _push_held(self) -> Iterator[Picture]:
        pictures, self.held = self.held, []
        self.depth = sample_depth.start_sample_depth(pictures)
        for picture in pictures:
            yield from self.stream.push(sample_depth.apply_sample_depth(picture, self.depth))
