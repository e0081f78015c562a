"""Seeded pictures for tests of the real engine."""

from functools import cache

import cv2
import numpy as np
import pytest
import skimage.data
import torch

from issfd_cli import Enhancer, Look
from issfd_cli.analysis import flow
from issfd_cli.picture import Colour, Picture
from issfd_cli.weights.catalogue import listing

needs_clip = pytest.mark.skipif(
    not all(entry.path for entry in listing()), reason="run `issfd weights download` first"
)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
MODELS = ["fast", pytest.param("full", marks=needs_clip)]


@cache
def enhancer(model="fast", **look):
    return Enhancer(model, "cpu", look=Look(**look))


def scene(seed=0, size=(96, 128), mean=0.45):
    """Overlapping soft-edged boxes of muted colours, as RGB floats."""
    rng = np.random.default_rng(seed)
    image = np.full((*size, 3), 0.5, np.float32)
    for _ in range(size[0] * size[1] // 120):
        top, left = rng.integers(-8, size)
        height, width = rng.integers(6, 28, 2)
        colour = rng.uniform(0.12, 0.85) * rng.uniform(0.85, 1.15, 3)
        image[max(top, 0) : top + height, max(left, 0) : left + width] = colour
    image = cv2.GaussianBlur(image, (0, 0), 0.7)
    return (image * (mean / image.mean())).clip(0, 1)


def photo(name="coffee", size=(144, 216)):
    """A real, well-lit photo that no weights have seen, as RGB floats."""
    image = getattr(skimage.data, name)()
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def under(image, light):
    """An sRGB picture under a share of its light, which may be a map."""
    linear = np.where(image < 0.04045, image / 12.92, ((image + 0.055) / 1.055) ** 2.4) * light
    return np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def night(name="chelsea"):
    """A photo in the dark but for one pool of light, and how lit each place is, from 0 to 1."""
    image = photo(name)
    down, across = np.indices(image.shape[:2]) / image.shape[1]
    lit = np.minimum(1.5 / (1 + ((across - 0.3) ** 2 + (down - 0.3) ** 2) / 0.2**2) ** 4, 1)
    return under(image, 0.03 + 0.97 * lit[..., None]), lit


def filmed(images, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)
    noisy = (image + rng.normal(0, noise, image.shape) for image in images)
    return [(image.clip(0, 1) * 255).round().astype(np.uint8) for image in noisy]


def planar(luma, colour=None, **fields):
    """A grey 4:2:0 picture from luma codes."""
    colour = colour or Colour()
    luma = np.round(luma).astype(np.uint8 if colour.depth == 8 else np.uint16)
    chroma = np.full([(side + 1) // 2 for side in luma.shape], 2 ** (colour.depth - 1), luma.dtype)
    return Picture((luma, chroma, chroma), colour, **fields)


def gpu_flow(now, before, patch):
    return flow.lucas_kanade(now, before, patch // flow.PATCH)


def psnr(a, b, peak=255):
    error = np.mean((np.asarray(a, float) - np.asarray(b, float)) ** 2)
    return 10 * np.log10(peak**2 / max(error, 1e-12))
