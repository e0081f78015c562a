"""Short training clips. Each has the fields of `FrameInputs`, with time as their first axis."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from issfd_cli.analysis.exposure import expose
from issfd_cli.analysis.flow import Tracker
from issfd_cli.analysis.observer import Observer
from issfd_cli.engine.canvas import Canvas
from issfd_cli.engine.passes import frame_inputs
from issfd_cli.errors import InputError
from issfd_cli.model.cells import CELL, cell_means, pack, shrink
from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.network import Network
from issfd_cli.model.state import FrameInputs
from issfd_cli.model.warp import sample
from issfd_cli.picture import Picture
from issfd_cli.settings import Look
from issfd_cli.training.camera import film
from issfd_cli.training.examples import LENGTH, Batch, Examples
from issfd_cli.training.footage import read_run
from issfd_cli.training.library import Library
from issfd_cli.training.scenes import scene

DARKENED_LENGTH = 16  # Long enough for the merge to reach the most frames that it keeps.
PHOTOS = 0.12
MISSED_CUTS = 0.03  # The engine may miss a cut, so the merge must cope with one.
MOST_FAILURES = 50


class DarkenedClips(Examples):
    """Well-lit sources filmed again, under a known light. Adds `clean` and `photo`."""

    def __init__(self, sources: dict[Path, int], side: int, seed: Sequence[int]) -> None:
        super().__init__(seed)
        self.library, self.side = Library(sources, 1024, clip_bias=0.6), side

    def make(self, rng: Generator) -> Batch:
        frames = scene(self.library.draw, rng, DARKENED_LENGTH, self.side)
        if rng.random() < MISSED_CUTS:
            cut = rng.integers(1, DARKENED_LENGTH)
            frames[cut:] = scene(self.library.draw, rng, DARKENED_LENGTH, self.side)[cut:]
        photo = rng.random() < PHOTOS
        filmed = film(frames, rng, photo)
        dark, clean = (pack(list(map(torch.from_numpy, planes))) for planes in filmed[:2])
        tracker = Tracker(self.side**2 // 4)
        return {
            "pixels": dark,
            "gain": shrink(torch.from_numpy(filmed.gain)[:, None], dark.shape[-2:]),
            "flow": torch.cat([tracker.follow(frame) for frame in dark.split(1)]),
            "light_ratio": torch.from_numpy(filmed.light_ratio).view(-1, 1, 1, 1),
            "clean": clean,
            "photo": torch.full((DARKENED_LENGTH, 1, 1, 1), float(photo)),
        }


class DarkClips(Examples):
    """Crops of real dark footage, measured as the engine would measure the whole frames.

    Adds each whole frame's `thumbnail`, and the `last_thumbnail` aligned to it.
    """

    def __init__(
        self, sources: dict[Path, int], side: int, seed: Sequence[int], network: Network
    ) -> None:
        super().__init__(seed)
        self.sources, self.side = sources, side
        self.length = min(LENGTH, *sources.values())
        self.network = Network(network.config).requires_grad_(False)
        self.network.light = copy.deepcopy(network.light).cpu().requires_grad_(False)
        self.ready: list[Batch] = []

    def make(self, rng: Generator) -> Batch:
        failure = "they are shorter than they claim to be"
        for _ in range(MOST_FAILURES):
            if self.ready:
                return self.ready.pop()
            try:
                self.ready = self._crops(rng)
            except InputError as error:  # Damage in one place must not end a long run.
                failure = str(error)
        raise InputError(f"cannot read {self.length} frames in a row from the clips: {failure}")

    def _crops(self, rng: Generator) -> list[Batch]:
        """Several from one read, since decoding and measuring cost more than the rest."""
        counts = np.array(list(self.sources.values()))
        index = rng.choice(len(counts), p=counts / counts.sum())
        first = int(rng.integers(counts[index] - self.length + 1))
        pictures = read_run(list(self.sources)[index], first, self.length)
        if len(pictures) < self.length or len({p.planes[0].shape for p in pictures}) > 1:
            return []
        whole = FrameInputs(*map(torch.cat, zip(*measure(self.network, pictures), strict=True)))
        cells, (rows, columns) = self.side // CELL, whole.pixels.shape[-2:]
        padding = 0, max(0, cells - columns), 0, max(0, cells - rows)
        maps = {
            name: F.pad(getattr(whole, name), padding, mode="replicate")
            for name in ("pixels", "gain", "flow")
        }
        shared = {"light_ratio": whole.light_ratio, **_thumbnails(whole)}
        count = min(max(rows * columns // cells**2, 1), 8)
        corners = rng.integers(np.array(maps["gain"].shape[-2:]) - cells + 1, size=(count, 2))
        return [
            {
                name: x[..., top : top + cells, left : left + cells].clone()
                for name, x in maps.items()
            }
            | shared
            for top, left in corners
        ]


@torch.no_grad()
def measure(network: Network, pictures: Sequence[Picture]) -> list[FrameInputs]:
    """The network's inputs for a short run of pictures of one size."""
    frames = [Canvas(picture, torch.device("cpu")).pixels() for picture in pictures]
    observer, tracker = Observer(network.estimate_light), Tracker(network.config.flow_pixels)
    window = [observer.observe(pixels, None, new_scene=False) for pixels in frames]
    log_lights = expose(window, len(window) // 2, Look(), network.config).log_lights
    return [
        frame_inputs(pixels, tracker.follow(pixels), window[index], log_lights, index)
        for index, pixels in enumerate(frames)
    ]


def _thumbnails(frames: FrameInputs) -> dict[str, Tensor]:
    means = cell_means(frames.pixels)
    last = sample(torch.cat([means[:1], means[:-1]]), frames.flow / CELL)
    return {"thumbnail": shrink(means, GRID), "last_thumbnail": shrink(last, GRID)}
