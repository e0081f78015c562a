import cv2
import numpy as np
import pytest
import torch
from scenes import MODELS, enhancer, filmed, photo, planar, psnr

from issfd_cli.analysis.observer import Observer
from issfd_cli.engine.canvas import Canvas
from issfd_cli.model.cells import unpack
from issfd_cli.model.gie.estimator import even_light
from issfd_cli.picture import Colour


def pan(count=6):
    """Fine texture that moves by parts of a pixel."""
    wide = photo("chelsea", (200, 300))
    moves = (np.float32([[1, 0, -1.3 * t], [0, 1, -0.4 * t]]) for t in range(count))
    return [cv2.warpAffine(wide, move, (256, 176), flags=cv2.INTER_CUBIC) for move in moves]


@pytest.mark.parametrize("deviation", [0, 3, 8])
@pytest.mark.parametrize("level", [0.3, 1])
def test_noise_is_told_from_moving_texture_at_any_brightness(deviation, level):
    rng, observer = np.random.default_rng(0), Observer(even_light)
    for image in pan(3):
        luma = 16 + (219 / 255) * (
            255 * level * image[..., 1] + rng.normal(0, deviation, (176, 256))
        )
        pixels = Canvas(planar(luma), torch.device("cpu")).pixels()
        found = 255 * observer.observe(pixels, None, new_scene=False).noise
    assert 0.5 * deviation <= found <= 1.4 * deviation + 0.8


@pytest.mark.parametrize("deviation", [0, 5])
def test_noise_is_found_beside_strong_texture_that_fills_most_of_the_frame(deviation):
    rng, observer = np.random.default_rng(0), Observer(even_light)
    windows = np.kron(rng.choice((40.0, 220.0), (44, 64)), np.ones((4, 4)))
    windows[:44] = 70
    for _ in range(3):
        pixels = Canvas(planar(rng.normal(windows, deviation)), torch.device("cpu")).pixels()
        found = 219 * observer.observe(pixels, None, new_scene=False).noise
    assert 0.7 * deviation <= found <= 1.4 * deviation + 0.5


def test_light_is_estimated_seldom_but_at_once_when_it_changes():
    calls = []
    observer = Observer(lambda thumbnail: calls.append(1) or even_light(thumbnail))
    counts = []
    for level in [60] * 14 + [30]:
        picture = planar(16 + level * photo(size=(64, 96))[..., 1])
        observer.observe(Canvas(picture, torch.device("cpu")).pixels(), None, new_scene=False)
        counts.append(len(calls))
    assert counts[-2:] == [4, 5]


@pytest.mark.parametrize("model", MODELS)
def test_bright_noisy_footage_is_cleaned_and_bright_clean_footage_is_copied(model):
    clean, noisy = filmed(pan(), 0), filmed(pan(), 0.04)
    out = list(enhancer(model).frames(noisy))
    assert psnr(out, clean) > psnr(noisy, clean) + 6
    assert np.mean(out) == pytest.approx(np.mean(clean), abs=1)
    assert np.array_equal(list(enhancer(model).frames(clean)), clean)


def test_a_small_static_noisy_scene_does_not_jitter():
    frames = filmed([photo(size=(64, 96)) * 0.12] * 30, 0.02)
    out = np.mean(list(enhancer().frames(frames)), (1, 2, 3))
    filmed_means = np.mean(frames, (1, 2, 3))
    assert np.diff(out).std() < np.diff(filmed_means).std() * out.mean() / filmed_means.mean()


def test_rounding_leaves_no_bands_in_a_gradient():
    ramp = np.tile(np.linspace(100, 102, 256), (16, 1))
    canvas = Canvas(planar(4 * ramp, Colour(depth=10)), torch.device("cpu"))
    out = canvas.finish([plane[0] for plane in unpack(canvas.pixels())], 8, 0)().planes[0]
    assert np.abs(cv2.blur(out - ramp, (4, 4)))[4:-4, 4:-4].max() < 0.2
