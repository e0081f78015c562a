import cv2
import numpy as np
from scenes import enhancer, photo, planar, psnr

from issfd_cli import Enhancer, Look
from issfd_cli.training.loop import Callbacks, train
from issfd_cli.training.settings import TrainSettings


def banded(name, count):
    """A slow pan in the dark, clean and as filmed by a camera with rolling bands. Luma, 0-255."""
    wide, rng = photo(name, (128, 192))[..., 1] * 45, np.random.default_rng(0)
    clean = np.stack([wide[:, t : t + 160] for t in range(count)])
    bands = 2.5 * np.sin(0.9 * np.arange(128)[:, None] + 2.4 * np.arange(count)[:, None, None])
    return clean, (clean + bands + rng.normal(0, 1.5, clean.shape)).clip(0).round()


def test_adapting_to_rolling_bands_helps_on_another_scene_and_says_so(tmp_path):
    (tmp_path / "dark/clip").mkdir(parents=True)
    for index, frame in enumerate(banded("coffee", 12)[1]):
        cv2.imwrite(str(tmp_path / f"dark/clip/{index}.png"), frame.astype(np.uint8))
    settings = TrainSettings(tmp_path / "dark", tmp_path / "run", model="fast", steps=120, crop=64)
    verdicts = []
    train(settings, Callbacks(verdict=verdicts.append))
    assert verdicts[0].startswith("Training helped")

    clean, filmed = banded("astronaut", 14)
    pictures = [planar(16 + frame) for frame in filmed]
    engines = enhancer(exposure="keep"), Enhancer(settings.out, "cpu", look=Look(exposure="keep"))
    before, after = (psnr([p.planes[0] for p in e.pictures(pictures)], 16 + clean) for e in engines)
    assert after > before + 1
