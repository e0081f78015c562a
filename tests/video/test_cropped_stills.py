"""`still` and `preview` apply the container's cropping, as a player does."""

from functools import partial

import numpy as np
import pytest
from clips import fast, invoke
from PIL import Image
from test_cropping import write_cropped_video

from issfd_cli import SettingsError, enhance_still
from issfd_cli.pipeline import preview

ONE = 1 << 16
ROTATION = 0, ONE, 0, -ONE, 0, 0, 0, 0, 1 << 30  # 90 degrees clockwise
write_video = partial(write_cropped_video, codec="ffv1", frame_count=2)


def read_still(source, **arguments):
    result = enhance_still(source, at=0, enhancer=fast(), overwrite=True, **arguments)
    return np.asarray(Image.open(result.output))


@pytest.mark.parametrize(("matrix", "box"), [(None, (8, 4, 54, 38)), (ROTATION, (6, 8, 38, 54))])
def test_a_still_and_its_region_exclude_the_cropped_pixels(tmp_path, matrix, box):
    source = write_video(tmp_path / "a.mkv", matrix=matrix)
    uncropped = write_video(tmp_path / "b.mkv", matrix=matrix, crop=(0, 0, 0, 0))
    left, top, width, height = box
    expected = read_still(uncropped)[top : top + height, left : left + width]
    assert np.array_equal(read_still(source), expected)
    expected = read_still(uncropped, region=(left + 2, top + 4, 24, 16))
    assert np.array_equal(read_still(source, region=(2, 4, 24, 16)), expected)
    with pytest.raises(SettingsError, match=f"which is {width}x{height}"):
        read_still(source, region=(1, 0, width, height))


def test_a_preview_excludes_the_cropped_pixels(tmp_path, monkeypatch):
    rows, draw_sheet = [], preview.draw_sheet
    monkeypatch.setattr(
        preview, "draw_sheet", lambda shown: rows.extend(shown) or draw_sheet(shown)
    )
    for name, crop in (("a.mkv", (4, 6, 8, 2)), ("b.mkv", (0, 0, 0, 0))):
        source = write_video(tmp_path / name, crop=crop)
        assert invoke("preview", source, "--at", 0).exit_code == 0
    cropped, uncropped = (np.asarray(row.before) for row in rows)
    assert np.array_equal(cropped, uncropped[4:-6, 8:-2])
