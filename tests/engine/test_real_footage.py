"""The default model on real night clips and on hard cases, judged by code that is not ours."""

import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from clips import TOOLS
from scenes import enhancer

from issfd_cli.engine.samples import rgb_image
from issfd_cli.video.reader import read_pictures

pytestmark = pytest.mark.shared


@pytest.fixture(scope="module")
def enhanced(tmp_path_factory):
    """A hard case's planes before and after. Each plane is (frames, height, width)."""
    folder = tmp_path_factory.mktemp("hard")
    subprocess.run(["bash", TOOLS / "make_hard_cases.sh", folder], check=True)

    def planes(name):
        pictures = list(read_pictures(folder / name))
        clips = pictures, list(enhancer("full").pictures(pictures))
        grouped = (zip(*(picture.planes for picture in clip), strict=True) for clip in clips)
        return [[np.array(plane, float) for plane in clip] for clip in grouped]

    return planes


def test_the_hard_picture_cases(enhanced):
    def luma(name):
        return [planes[0] for planes in enhanced(f"{name}.mp4")]

    assert np.median(luma("stars")[1]) <= 70
    before, after = (x[:, 15::30, 12::24].mean((0, 2)) for x in luma("stars_1px"))
    assert (after >= before).all() and (np.diff(after) > 0).all()
    assert np.mean(enhanced("infrared_127.mp4")[1][1:], (1, 2, 3)) == pytest.approx(128, abs=3)
    flashes = np.diff(luma("lightning")[1].mean((1, 2)))
    assert flashes[9] >= 30 and flashes[19] >= 15
    assert np.abs(np.subtract(*luma("fade_out")).mean((1, 2))).max() <= 5
    assert np.median(luma("title_card")[1][10:], (1, 2)) == pytest.approx(36, abs=10)
    assert luma("white_bars")[1][..., 70:410].mean() >= 80
    assert np.quantile(luma("raised_black")[1], 0.01) <= 50
    twins = (np.array(enhanced(f"cutout_{hidden}.png")[1]) for hidden in ("white", "black"))
    assert abs(np.subtract(*twins)[..., 100:220, 180:300].mean()) <= 5


@pytest.mark.parametrize(
    ("name", "least_shadows"), [("arid_drink", 40), ("dashcam_truck", 25), ("phone_glowsticks", 25)]
)
def test_real_nights_open_up_and_keep_their_lamps_and_their_black(name, least_shadows, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(TOOLS)])
    from tone import judge

    pictures = list(islice(read_pictures(TOOLS.parent / f"data/real/{name}.mp4"), 8))
    pair = pictures[0], next(enhancer("full").pictures(pictures))
    shadows, highlights, tint = judge(*(rgb_image(picture).numpy() * 255 for picture in pair))
    assert shadows >= least_shadows
    assert not highlights < 0.8  # It is nan where nothing was lit.
    assert tint <= 15
