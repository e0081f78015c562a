"""Noise for training, and what a camera's own denoiser makes of it.

It is a wide family of correlated random fields and no model of one sensor, so that the network
can't lean on any camera's habits. Images are RGB, with a clip's frames one above the other.
"""

import cv2
import numpy as np
from numpy.random import Generator

from issfd_cli.model.ramp import Floats
from issfd_cli.training.scenes import spread


def sensor_noise(
    clean: Floats, level: float, deviation: float, rng: Generator, length: int, softness: float
) -> Floats:
    """Noise of about `deviation` where `clean` is at `level`. `softness` scales its grain."""
    height, side, _ = clean.shape

    def grain(channels: int, blur: float, coarse: int = 1) -> Floats:
        x: Floats = rng.standard_normal((height // coarse, side // coarse, channels), np.float32)
        if blur > 0.3:
            x = cv2.GaussianBlur(x, (0, 0), blur)
        if coarse > 1:
            x = cv2.resize(x, (side, height), interpolation=cv2.INTER_CUBIC)
        return np.asarray(x / x[:side].std(), np.float32).reshape(height, side, channels)

    coloured = rng.uniform(0.15, 1) if rng.random() < 0.9 else 0.0
    noise = grain(3, rng.uniform(0.25, 1) * softness) * (coloured**0.5 * spread(rng, 0.8, 1.3))
    noise *= np.exp(rng.normal((0.1, -0.1, 0.1), 0.15)).astype(np.float32)
    noise += grain(1, rng.uniform(0.1, 0.9) * softness) * (1 - coloured) ** 0.5
    noise += (noise * noise - 1) * rng.uniform(-0.08, 0.15)  # Few photons make noise lopsided.
    if rng.random() < 0.3:
        noise += grain(3, 0.5, int(rng.choice((2, 4, 8, 16)))) * rng.uniform(0, 0.35)
    if rng.random() < 0.12:  # Rows that are read out with their own offsets
        rows = rng.standard_normal((height, 1, rng.choice((1, 3))), np.float32)
        noise += rows * rng.uniform(0, 0.4)
    if rng.random() < 0.1:  # A fixed pattern
        noise += np.tile(grain(3, 0.5)[:side], (length, 1, 1)) * rng.uniform(0, 0.4)
    growth = cv2.pow(np.minimum(clean * (0.8 / level) + 0.2, 2), rng.uniform(-0.25, 0.55))
    return np.asarray(noise * growth * deviation, np.float32)


def smear(noisy: Floats, deviation: float, rng: Generator, length: int) -> Floats:
    """A cheap denoiser's work: an edge-keeping blur, a running mean, and then sharpening."""
    blurred = cv2.bilateralFilter(noisy, 5, deviation * spread(rng, 2, 8), rng.uniform(0.7, 2))
    frames = blurred.reshape(length, -1, *noisy.shape[1:])
    lag = rng.uniform(0, 0.7)
    for frame, last in zip(frames[1:], frames, strict=False):
        change = last - frame
        frame += lag * change / (1 + (change / (2 * deviation)) ** 2)
    sharpening = rng.uniform(0, 0.6)
    soft = cv2.GaussianBlur(blurred, (0, 0), 1)
    return np.asarray(blurred + sharpening * (blurred - soft)).clip(0, 1)
