"""The frame count and time range of a video track, whatever the other tracks' length."""

from contextlib import closing
from fractions import Fraction

import pytest
from clips import entries, ffmpeg, make_clip, needs_ffmpeg
from PIL import Image

from issfd_cli.video.read import extent
from issfd_cli.video.reader import open_clip

LONG_AUDIO = "-f lavfi -i sine=r=8000:d=60 -map 0 -map 2"


def measure_file(path):
    with closing(open_clip(path)) as clip:
        return extent.measure_extent(clip)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_longer_audio_adds_no_frames(tmp_path, monkeypatch, suffix):
    source = ffmpeg(f"{LONG_AUDIO} -c:v mpeg4 -c:a ac3 -ar 32000", tmp_path / f"a{suffix}")
    for packet_limit in (2000, 5):  # Counted, then extrapolated.
        monkeypatch.setattr(extent, "MAX_COUNTED_PACKETS", packet_limit)
        result = measure_file(source)
        assert result.frame_count == 15
        assert result.end - result.start == pytest.approx(0.6, abs=0.05)


def test_timestamps_skip_a_gap(tmp_path):
    source = make_clip(tmp_path / "a.mkv", times=[0, 40, 80, 60000, 60040, 60080], sound=None)
    result = measure_file(source)
    assert result.frame_count == 6
    assert [result.get_timestamp(fraction) for fraction in (0.25, 0.75)] == [0.04, 60.04]


@needs_ffmpeg
def test_preview_counts_and_samples_only_the_video(issfd, tmp_path, standin):
    source = ffmpeg(LONG_AUDIO, tmp_path / "a.mkv")
    assert "all 15 frames" in issfd("preview", source).stdout
    issfd("preview", source, "--moments", 1, "-o", tmp_path / "one.png")
    with Image.open(tmp_path / "a.preview.png") as three, Image.open(tmp_path / "one.png") as one:
        assert three.height == 3 * one.height


@pytest.mark.parametrize("arguments", [["preview"], ["still", "--at", 0]])
def test_an_extreme_pixel_aspect_ratio_is_refused_before_enhancing(
    issfd, tmp_path, standin, arguments
):
    def set_aspect(output, video):
        video.codec_context.sample_aspect_ratio = Fraction(400)

    result = issfd(*arguments, make_clip(tmp_path / "a.mp4", size=(64, 480), setup=set_aspect))
    assert result.exit_code == 1 and len(result.stderr.splitlines()) == 1
    assert "pixel aspect ratio of 400" in result.stderr and "25600x480" in result.stderr
    assert entries(tmp_path) == ["a.mp4"] and not standin.exists()
