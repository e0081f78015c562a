"""Well-lit photos and clips to draw from at random, decoded once where memory allows."""

from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from issfd_cli.engine.samples import rgb_image
from issfd_cli.errors import InputError
from issfd_cli.training.footage import read_run
from issfd_cli.training.scenes import Frames

CHUNK = 72  # Frames of a video that are decoded and cached together.
CACHE_BYTES = 2**31  # For each process that makes examples.


class Library:
    """A source of n frames is drawn n ** `clip_bias` times as often as a photo."""

    def __init__(self, sources: dict[Path, int], longest_side: int, clip_bias: float) -> None:
        self.sources, self.longest_side = sources, longest_side
        self.cache: OrderedDict[tuple[Path, int], Frames] = OrderedDict()
        weights = np.array(list(sources.values())) ** clip_bias
        self.paths, self.bounds = list(sources), weights.cumsum()

    def draw(self, rng: Generator) -> Frames:
        path = self.paths[np.searchsorted(self.bounds, rng.random() * self.bounds[-1])]
        key = path, int(rng.integers(max(1, self.sources[path] // CHUNK))) * CHUNK
        if key not in self.cache:
            images = [self._fit(rgb_image(picture)) for picture in read_run(*key, CHUNK)]
            if not images:
                raise InputError(f"{path} holds no readable frame")
            self.cache[key] = np.stack(images)
            while sum(frames.nbytes for frames in self.cache.values()) > CACHE_BYTES:
                self.cache.popitem(last=False)
        return self.cache[key]

    def _fit(self, image: Tensor) -> Frames:
        codes = (image * 255).round_().byte().numpy()
        scale = self.longest_side / max(codes.shape)
        if scale >= 1:
            return codes
        return np.asarray(cv2.resize(codes, None, None, scale, scale, cv2.INTER_AREA), np.uint8)
