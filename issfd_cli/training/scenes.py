"""Short, clean, moving scenes cut from normal-light photos and clips."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Frames = NDArray[np.uint8]  # (time, height, width, RGB)
Draw = Callable[[Generator], Frames]
STRIPED = 0.08  # Photos hold few fences, blinds or facades, which would be taken for noise.


def spread(rng: Generator, low: float, high: float) -> float:
    """A number between two others, with every factor of two equally likely."""
    return float(low * (high / low) ** rng.random())


def scene(draw: Draw, rng: Generator, length: int, side: int) -> Frames:
    """`draw` gives one photo, or at least `length` frames of a clip."""
    source = draw(rng)
    if len(source) >= length:
        frames = _crop(source, rng, length, side)
    else:
        pace = 0.0 if rng.random() < 0.25 else spread(rng, 0.15, 7)
        frames = _film(source[0], rng, length, side, pace)
        for _ in range(rng.choice(3, p=(0.4, 0.4, 0.2))):
            _pass_in_front(frames, draw(rng)[0], rng)
    if rng.random() < 0.15:
        frames = frames[..., rng.permutation(3)]
    return np.ascontiguousarray(frames[:: rng.choice((-1, 1))])


def _crop(source: Frames, rng: Generator, length: int, side: int) -> Frames:
    step = min(int(rng.choice((1, 1, 2))), len(source) // length)
    _, height, width, _ = source.shape
    size = min(round(side * spread(rng, 1.1, 2.4)), height, width)
    first = rng.integers(len(source) - (length - 1) * step)
    top, left = rng.integers(height - size + 1), rng.integers(width - size + 1)
    chosen = source[first::step][:length, top : top + size, left : left + size]
    return np.stack([cv2.resize(f, (side, side), interpolation=cv2.INTER_AREA) for f in chosen])


def _film(photo: Frames, rng: Generator, length: int, side: int, pace: float) -> Frames:
    """A hand-held camera over a photo, moving about `pace` pixels a frame."""
    height, width, _ = photo.shape
    zoom = min(spread(rng, 1, 2.5), min(height, width) / side)
    reach = min(round((side + 2 * pace * length) * zoom), height, width)
    top, left = rng.integers(height - reach + 1), rng.integers(width - reach + 1)
    size = round(reach / zoom)
    region = photo[top : top + reach, left : left + reach]
    patch = cv2.resize(region, (size, size), interpolation=cv2.INTER_AREA)
    if rng.random() < STRIPED:
        patch = _striped(np.asarray(patch, np.uint8), rng)
    # Columns: across, down, degrees, scale. Velocity wanders, so that paths are not straight.
    speeds = rng.normal(size=4) + 0.25 * rng.normal(size=(length, 4))
    path = (speeds * pace * (0.7, 0.7, 0.05, 0.001)).cumsum(0)
    frames = []
    for across, down, angle, scale in path - path[length // 2]:
        matrix = cv2.getRotationMatrix2D((size / 2, size / 2), angle, 1 + scale)
        matrix[:, 2] += np.array([across, down]) - (size - side) // 2
        frames.append(
            cv2.warpAffine(patch, matrix, (side, side), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        )
    return np.stack(frames)


def _striped(image: Frames, rng: Generator) -> Frames:
    """Slightly curved stripes of any direction and strength, 3 to 16 pixels apart."""
    y, x = np.indices(image.shape[:2], np.float32)
    angle, bend = rng.uniform(0, np.pi), rng.normal(0, 0.3) / len(image)
    distance = x * np.cos(angle) + y * np.sin(angle) + bend * x * y
    wave = np.tanh(spread(rng, 1, 3) * np.sin(distance * (2 * np.pi / spread(rng, 3, 16))))
    return np.asarray(image * (1 + rng.uniform(0.2, 1) * wave[..., None])).clip(0, 255).astype("u1")


def _pass_in_front(frames: Frames, photo: Frames, rng: Generator) -> None:
    """Paint a textured ellipse that crosses the scene and turns, hiding what is behind it."""
    length, side = frames.shape[:2]
    texture = _film(photo, rng, 1, side, 0)[0]
    outline = np.zeros((side, side), np.uint8)
    axes = [round(side * spread(rng, 0.05, 0.42)) for _ in range(2)]
    cv2.ellipse(outline, (side // 2,) * 2, axes, rng.uniform(0, 180), 0, 360, 255, -1, cv2.LINE_AA)
    sprite = np.dstack([texture, outline])
    start, speed = rng.uniform(-0.4, 0.4, 2) * side, rng.normal(size=2) * spread(rng, 0.4, 9)
    spin = rng.normal() * spread(rng, 0.1, 2)
    for time, frame in enumerate(frames, -length // 2):
        matrix = cv2.getRotationMatrix2D((side / 2, side / 2), spin * time, 1)
        matrix[:, 2] += start + speed * time
        moved = cv2.warpAffine(sprite, matrix, (side, side), flags=cv2.INTER_CUBIC)
        cover = moved[..., 3] * np.float32(1 / 255)
        frame[:] = cv2.blendLinear(np.ascontiguousarray(moved[..., :3]), frame, cover, 1 - cover)
