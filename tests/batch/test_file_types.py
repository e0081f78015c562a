"""Which file extensions a batch enhances, and how it reports the others."""

import numpy as np
import pytest
from clips import listing, make_clip, read_video, statuses
from PIL import Image

from issfd_cli import InputError, VideoOptions
from issfd_cli.batch.discovery import plan_jobs

pytestmark = pytest.mark.usefixtures("standin")


def collect_notices(inputs, **options):
    notices = []
    plan_jobs(inputs, None, VideoOptions(**options), False, notices.append)
    return notices


def test_aliases_of_supported_formats_are_enhanced_once(issfd, tmp_path):
    card, output_directory = tmp_path / "card", tmp_path / "out"
    make_clip(card / "a.mp4").rename(card / "a.insv")
    make_clip(card / "b.mp4").rename(card / "b.LRV")
    images = [Image.new("RGB", (32, 16), (level,) * 3) for level in (10, 20, 30)]
    for name in ("c.jfif", "d.jpe"):
        images[0].save(card / name, "JPEG")
    images[0].save(card / "e.gif", append_images=images[1:], duration=[100, 300, 100])
    images[0].save(card / "f.gif")
    arguments = "enhance", card, "-o", output_directory, "--json"
    assert list(statuses(issfd(*arguments)).values()) == ["done"] * 6
    assert listing(output_directory) == ["a.mp4", "b.mp4", "c.jfif", "d.jpe", "e.mp4", "f.png"]
    assert read_video(output_directory / "e.mp4")[0] == pytest.approx([0, 0.1, 0.4])
    with Image.open(output_directory / "c.jfif") as image:
        assert image.format == "JPEG" and np.mean(image) > 20
    assert list(statuses(issfd(*arguments)).values()) == ["skipped"] * 6


def test_unsupported_files_are_named_in_one_bounded_notice(tmp_path):
    make_clip(tmp_path / "a.mp4")
    (tmp_path / "a.txt").touch()
    (tmp_path / ".hidden").touch()
    (notice,) = collect_notices([tmp_path])
    assert notice == "ignored 1 file of unsupported type: a.txt" and not notice.is_warning
    for index in range(100):
        (tmp_path / f"{index}.braw").touch()
        (tmp_path / f"z.type{index}").touch()
    (notice,) = collect_notices([tmp_path, tmp_path])
    assert notice.is_warning and len(notice) < 200
    assert notice.startswith("ignored 201 files of unsupported type: 0.braw, 1.braw, 2.braw, 97 mo")
    assert notice.endswith(", 94 of other types")


def test_frames_and_explicit_inputs_are_not_reported_as_ignored(tmp_path):
    for name in ("1.png", "2.png"):
        Image.new("L", (8, 8)).save(tmp_path / name)
    for name in ("1.dng", "clip.bin"):
        (tmp_path / name).touch()
    notices = collect_notices([tmp_path, tmp_path / "clip.bin"], frames=True)
    assert notices == ["ignored 1 file of unsupported type: 1.dng"]


def test_the_error_for_no_media_names_the_unsupported_files(tmp_path):
    (tmp_path / "a.jxl").touch()
    with pytest.raises(InputError, match=r"no videos or pictures.*a\.jxl"):
        collect_notices([tmp_path])


def test_the_warning_changes_neither_json_nor_the_exit_status(issfd, tmp_path):
    Image.new("L", (8, 8), 9).save(tmp_path / "a.png")
    (tmp_path / "b.jxl").touch()
    result = issfd("enhance", tmp_path, "--json", "--quiet")
    assert (result.exit_code, statuses(result)) == (0, {"a.png": "done"})
    assert result.stderr == "Warning: ignored 1 file of unsupported type: b.jxl\n"
