"""Measures each frame as it arrives: its light, its noise, and its change from the last one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.analysis import flow
from issfd_cli.analysis.cuts import is_cut
from issfd_cli.analysis.flicker import Step, measure_step
from issfd_cli.analysis.metering import MOST_GAIN, Reading, meter
from issfd_cli.analysis.noise import measure_noise, sample_patches
from issfd_cli.model.cells import CODE, cell_means, shrink
from issfd_cli.model.gie.estimator import GRID, Estimate, even_light, log_luma
from issfd_cli.model.ramp import Floats
from issfd_cli.model.transfer import Arrays, later
from issfd_cli.model.warp import sample

COMPARED_PIXELS, COARSE_FLOW_PIXELS = 1500, 16_000
LEGIBLE, BLANK = 72 * CODE, 2 * CODE  # The dimmest text on a card; the range of an empty one.
STILL_NOISE = 0.6  # One frame can't tell grain from fine texture, so it counts for less.
MOTION_BLOCKS = (2, 3)  # Down and across the frame.
# Light and noise change slowly, so they are measured once in so many frames, unless the mean log
# luma moves by more than CHANGED. Neither number keeps step with a codec's pattern of frames.
EVERY, WELL_LIT_EVERY, CHANGED = 5, 11, 0.02


class Observation(NamedTuple):
    """level: log luma on GIE-Net's grid. motion: the flow's mean length over the longer side.

    The others may be those of a recent frame. gain: 1 / L on that grid. noise: luma's deviation.
    """

    level: Floats
    reading: Reading
    gain: Floats
    noise: float
    step: Step = Step()
    cut: bool = True
    motion: float = 0.0


class Observer:
    """It looks only a few frames back, so that a segment measures what an unbroken run does.

    `accelerate` wraps the functions of tensors, as the engine does with CUDA graphs.
    """

    def __init__(
        self,
        estimate_light: Callable[[Tensor], Estimate],
        accelerate: Callable[[Any], Any] = lambda function: function,
    ) -> None:
        self.glance, self.survey = accelerate(_glance), accelerate(partial(_survey, estimate_light))
        self.last: tuple[Tensor, Callable[[], Tensor]] | None = None  # `flow.grey`, and pixels.
        self.metered: Observation | None = None
        self.age = 0  # Of `metered`, in frames.

    def observe(self, pixels: Tensor, opacity: Tensor | None, new_scene: bool) -> Observation:
        """`pixels` is a packed frame, and `opacity` is from 0 to 1 for each of its cells."""
        return self.start(cell_means(pixels), lambda: pixels, opacity, new_scene)()

    def start(
        self, means: Tensor, pixels: Callable[[], Tensor], opacity: Tensor | None, new_scene: bool
    ) -> Callable[[], Observation]:
        """Begin `observe` on the device. Call the results in order; they end it on the host.

        Most frames are judged by their cell `means` alone, so `pixels` are made on demand.
        """
        seen = pixels if opacity is None else lambda: pixels() * opacity
        means = means if opacity is None else means * opacity
        grey = flow.grey(means[:, :1], seen, COARSE_FLOW_PIXELS)
        last, self.last = None if new_scene else self.last, (grey, seen)
        thumbnail, field, maps = self.glance(means, grey, last and last[0])

        def slow() -> list[Tensor]:
            return self.survey(thumbnail, means, opacity, seen(), last and last[1](), field)

        return partial(self._end, later(lambda: maps, means.device), later(slow, means.device))

    def _end(self, quick: Callable[[], Arrays], slow: Callable[[], Arrays]) -> Observation:
        level, *compared = quick()
        metered, step, cut, motion = self.metered, Step(), True, 0.0
        if metered is not None and compared:
            now, moved, _, inside, speed = compared[0]
            found = measure_step(now, moved, inside, np.exp(metered.reading.balance.log_gain))
            if not is_cut(compared[0][:3], found.log_ratio):
                step, cut, motion = found, False, float(speed.mean())
        self.age += 1
        if metered is None or cut or self._is_stale(metered, level):
            maps, patches, *last_patches = slow()
            grain = measure_noise(patches, None)
            noise = STILL_NOISE * grain if cut else measure_noise(patches, last_patches[0])
            gain = np.exp(-maps[3]).clip(1, 2 * MOST_GAIN)
            metered = Observation(level, meter(maps[:3], maps[3], maps[4], grain), gain, noise)
            self.metered, self.age = metered._replace(cut=cut), 0
        return metered._replace(level=level, step=step, cut=cut, motion=motion)

    def _is_stale(self, metered: Observation, level: Floats) -> bool:
        """A scene's first frame had no other to tell its noise by."""
        every = EVERY if metered.reading.balance.log_gain else WELL_LIT_EVERY
        return metered.cut or self.age >= every or abs((level - metered.level).mean()) > CHANGED


def _glance(
    means: Tensor, grey: Tensor, last_grey: Tensor | None
) -> tuple[Tensor, Tensor | None, list[Tensor]]:
    """For every frame: its thumbnail, its coarse flow, and its log luma with `_compare`'s maps."""
    thumbnail = shrink(means, GRID)
    level = log_luma(thumbnail[0, 0].clamp(max=1))
    if last_grey is None:
        return thumbnail, None, [level]
    compared, field = _compare(grey, last_grey)
    rows, columns = means.shape[-2:]
    scale = min(1, (COMPARED_PIXELS / (rows * columns)) ** 0.5)
    size = max(1, round(rows * scale)), max(1, round(columns * scale))
    return thumbnail, field, [level, shrink(compared, size)[0]]


def _survey(
    estimate_light: Callable[[Tensor], Estimate],
    thumbnail: Tensor,
    means: Tensor,
    opacity: Tensor | None,
    pixels: Tensor,
    last_pixels: Tensor | None,
    field: Tensor | None,
) -> list[Tensor]:
    """For a frame that is metered: five maps for `meter`, and patches of it and of the last."""
    log_light, footage = _without_unlit_cards(estimate_light(thumbnail), thumbnail, means)
    if opacity is not None:
        footage = footage * shrink(opacity, GRID)
    before = [] if last_pixels is None else [sample_patches(last_pixels, field)]
    return [torch.cat([thumbnail, log_light, footage], 1)[0], sample_patches(pixels), *before]


def _without_unlit_cards(
    estimate: Estimate, thumbnail: Tensor, means: Tensor
) -> tuple[Tensor, Tensor]:
    """Log light, and footage from 0 to 1.

    A plain, dark scene can look like a card. But a card is made to be read, so a picture with
    nothing legible in it is footage, unless it is blank. `means` is the frame's cell means.
    """
    darkest, brightest = means[:, 0].aminmax()
    illegible = (1 - brightest / LEGIBLE).mul(4).clamp(0, 1) * (brightest - darkest > BLANK)
    footage = estimate.footage.sigmoid()
    mistaken = illegible * (1 - footage) * (thumbnail[:, :1] > CODE)
    return estimate.log_light.lerp(even_light(thumbnail).log_light, mistaken), footage + mistaken


def _compare(grey: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """Five maps: this frame, the last one aligned and not, where the two overlap, and the speed.

    Also the flow.
    """
    field = flow.estimate(flow.guide(grey), flow.guide(last))
    moved = sample(F.pad(last, (0, 0, 0, 0, 0, 1), value=1), field, outside="zeros")
    moved, inside = moved.split(1, 1)
    # Noise makes a flow of its own, which cancels over a large part of the frame.
    speeds = shrink(field, MOTION_BLOCKS).square().sum(1).sqrt() / max(grey.shape[2:])
    speed = speeds.mean().expand_as(grey)
    maps = grey, moved / inside.clamp(min=1e-3), last, (inside > 0.4).float(), speed
    return torch.cat(maps, 1), field
