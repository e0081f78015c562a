"""Films a clean scene again, mostly in the dark: light, noise, a camera's processing and a codec.

Frames are stacked into one tall image, so that each OpenCV call serves them all.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from issfd_cli.model.cells import CODE
from issfd_cli.model.colour import TO_YCBCR
from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.ramp import Floats
from issfd_cli.training import lighting
from issfd_cli.training.codec import store
from issfd_cli.training.grain import sensor_noise, smear
from issfd_cli.training.scenes import Frames, spread


class Filmed(NamedTuple):
    """Y, Cb and Cr planes (time, height, width) with and without noise, and the light.

    gain: 1 / L on GIE-Net's grid, (time, *GRID). light_ratio: to the frame before, (time,).
    Both have errors like those of the engine's measurements.
    """

    dark: list[Floats]
    clean: list[Floats]
    gain: Floats
    light_ratio: Floats


def film(scene: Frames, rng: Generator, photo: bool = False) -> Filmed:
    """A `photo` has finer grain and is seldom compressed, like a still that was scaled down."""
    length, side = scene.shape[:2]
    level, deviation = _level_and_noise(rng)
    curve = (np.linspace(0, 1, 256) ** spread(rng, 0.85, 1.7 if level < 0.2 else 1.2)).astype("f4")
    clean: Floats = cv2.LUT(scene.reshape(-1, side, 3), curve)
    mean = float(clean.mean())
    if rng.random() < 0.1:  # A sky or a wall, where bands and blotches show.
        clean = mean + (clean - mean) * spread(rng, 0.02, 0.4)
    tint = np.exp(rng.normal(size=3) * rng.choice((0.04, 0.04, 0.2)))
    clean = cv2.transform(clean, np.diag(tint * level / (mean + 0.03)))
    lamps = _lamps(rng, level)
    flicker, patches = _changing_light(rng, length)
    light = np.exp(lamps + patches + flicker[:, None, None])
    clean *= np.concatenate([cv2.resize(one, (side, side)) for one in light])[..., None]
    if rng.random() < 0.15:
        clean += _points(rng, length, side, min(level, 0.15))[..., None]
    if rng.random() < 0.12:
        clean = clean + spread(rng, 1, 12) * CODE  # A sensor's floor
    clean = np.minimum(clean, 1)

    noisy = clean
    if deviation:
        noise = sensor_noise(clean, level, deviation, rng, length, softness=0.45 if photo else 1)
        noisy = np.clip(clean + noise, 0, 1)
        if rng.random() < 0.12:
            noisy = smear(noisy, deviation, rng, length)
    compressed = rng.random() < (0.2 if photo else 0.88 if deviation else 0.5)
    dark = store(_planes(noisy, length), rng, compressed, gently=not deviation)
    estimate = lamps * rng.uniform(0.6, 1) + 0.1 * lighting.random_field(rng, 4)
    gain = spread(rng, 0.25, 0.65) / level * np.exp(-estimate - flicker[:, None, None])
    steps = np.diff(flicker, prepend=flicker[0]) + rng.normal(size=length) * 0.002
    return Filmed(dark, _planes(clean, length), gain.clip(1, 24), np.exp(steps, dtype=np.float32))


def _level_and_noise(rng: Generator) -> tuple[float, float]:
    """The mean level of the clip, and its noise's deviation there."""
    kind = rng.random()
    if kind < 0.04:  # Clean footage must stay as it is.
        return spread(rng, 0.1, 0.6), 0.0
    if kind < 0.24:  # A camera that raised its ISO
        return spread(rng, 0.2, 0.65), spread(rng, 0.006, 0.06)
    level = spread(rng, 0.008, 0.03) if kind < 0.32 else spread(rng, 0.03, 0.2)
    share = spread(rng, 0.04, 0.6) if rng.random() < 0.92 else spread(rng, 0.01, 0.04)
    return level, min(level * share, 0.07)


def _lamps(rng: Generator, level: float) -> Floats:
    """Log light on the grid: nearly even, or with a part that is well lit."""
    if level > 0.2 or rng.random() < 0.8:
        return lighting.random_field(rng, 3) * rng.uniform(0, 0.35)
    lit = (lighting.pools, lighting.openings, lighting.patches)[rng.choice(3)](rng)
    return np.log1p(lit * min(0.4 / level, 8) ** lighting.GAMMA) / lighting.GAMMA


def _changing_light(rng: Generator, length: int) -> tuple[Floats, Floats]:
    """The log of the whole frame's light, (time,), and of the local light, (time, *GRID)."""
    flicker, patches = np.zeros(length, np.float32), np.zeros((length, *GRID), np.float32)
    kind = rng.random()
    if kind < 0.12:
        flicker += rng.normal(size=length) * spread(rng, 0.02, 0.12)
    elif kind < 0.17:  # A light is blocked for a while, or comes on.
        first = rng.integers(1, length)
        depth = rng.choice((-1, -1, 1)) * spread(rng, 0.15, 0.9)
        patches[first : first + rng.integers(1, 6)] = depth * lighting.patches(rng)
    elif kind < 0.21:  # One lamp flickers.
        patches += rng.normal(size=(length, 1, 1)) * spread(rng, 0.04, 0.2) * lighting.patches(rng)
    return flicker, patches


def _points(rng: Generator, length: int, side: int, level: float) -> Floats:
    """Stars and other lights of about a pixel, which stay or drift; or streaks of rain."""
    frames, brightness = np.zeros((length, side, side), np.float32), level * spread(rng, 0.5, 5)
    if rng.random() < 0.3:
        fall = np.array([rng.normal(0, 0.25), 1]) * spread(rng, 4, 30)
        for frame in frames:
            for start in rng.uniform(0, side, (rng.integers(3, 25), 2)):
                ends = start.astype(int), (start + fall).astype(int)
                cv2.line(frame, *ends, brightness * rng.uniform(0.1, 0.6))
    else:
        count, drift = int(spread(rng, 4, 80)), rng.normal(size=2) * rng.choice((0, 0, 0.4))
        places, lights = (
            rng.uniform(0, side, (count, 2)),
            brightness * 5 ** rng.uniform(-1, 1, count),
        )
        for time, frame in enumerate(frames):
            frame[tuple((places + drift * time).astype(int).T % side)] = lights
    return cv2.GaussianBlur(frames.reshape(-1, side), (0, 0), rng.uniform(0.1, 0.8))


def _planes(rgb: Floats, length: int) -> list[Floats]:
    ycbcr = cv2.transform(rgb, TO_YCBCR)
    half = cv2.resize(ycbcr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = ycbcr[..., 0], half[..., 1], half[..., 2]
    return [np.asarray(p, np.float32).reshape(length, -1, p.shape[1]) for p in planes]
