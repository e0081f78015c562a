"""ProRes, DNxHR, their sound, and TIFF sequences."""

import av
import numpy as np
import pytest
import tifffile
from clips import clicks, entries, make_clip, psnr, read_video, statuses
from PIL import Image

from issfd_cli import VideoOptions, enhance_video
from issfd_cli.video.options import PROFILES

pytestmark = pytest.mark.usefixtures("standin")
SIZE = 256, 120
# The codec tag or profile that a reader finds, and the samples.
WRITTEN = {
    "prores": [
        *((tag, "yuv422p10le") for tag in ("apco", "apcs", "apcn", "apch")),
        *((tag, "yuv444p12le") for tag in ("ap4h", "ap4x")),
    ],
    "dnxhr": [
        *((f"DNXHR {name}", "yuv422p") for name in ("LB", "SQ", "HQ")),
        ("DNXHR HQX", "yuv422p10le"),
        ("DNXHR 444", "yuv444p10le"),
    ],
}


def written(path):
    with av.open(str(path)) as container:
        frame, context = next(container.decode(video=0)), container.streams.video[0].codec_context
        return context.codec_tag if context.name == "prores" else context.profile, frame.format.name


def luma(path):
    with av.open(str(path)) as container:
        return np.array([f.to_ndarray(format="gray") for f in container.decode(video=0)], float)


@pytest.mark.parametrize("codec", PROFILES)
def test_each_profile_is_what_it_says(tmp_path, codec):
    source = make_clip(tmp_path / "a.mp4", 2, size=SIZE)
    lossless = enhance_video(source, options=VideoOptions("ffv1")).output
    for profile, expected in zip(PROFILES[codec], WRITTEN[codec], strict=True):
        output = enhance_video(source, options=VideoOptions(codec, profile=profile)).output
        assert (output.name, written(output)) == ("a.enhanced.mov", expected)
        assert psnr(luma(output), luma(lossless)).min() > 35


@pytest.mark.parametrize(("depth", "profile"), [(None, "DNXHR HQX"), (8, "DNXHR HQ")])
def test_dnxhr_has_ten_bits_unless_asked(tmp_path, depth, profile):
    source, options = (
        make_clip(tmp_path / "a.mp4", 2, size=SIZE),
        VideoOptions("dnxhr", depth=depth),
    )
    assert written(enhance_video(source, options=options).output)[0] == profile


@pytest.mark.parametrize("codec", PROFILES)
@pytest.mark.parametrize("start", [0, 0.6])
@pytest.mark.parametrize(
    ("name", "sound", "pcm"),
    [("a.mp4", "aac", "s24le"), ("a.avi", "pcm_alaw", "s16le"), ("a.mov", "pcm_s16be", "s16be")],
)
def test_the_sound_is_pcm_and_in_step(tmp_path, codec, start, name, sound, pcm):
    source = make_clip(tmp_path / name, 12, 5, SIZE, sound)
    output = enhance_video(source, options=VideoOptions(codec, start=start)).output
    with av.open(str(output)) as container:
        assert container.streams.audio[0].codec_context.name == f"pcm_{pcm}"
    assert clicks(output) == pytest.approx(np.subtract(clicks(source), start), abs=0.003)


def test_a_tiff_sequence_is_deep_upright_and_known_again(issfd, tmp_path):
    source = make_clip(tmp_path / "a.mp4", 3, setup=lambda _, video: video.set_display_rotation(90))
    words, folder = ("enhance", source, "--codec", "tiff", "--json"), tmp_path / "a.enhanced"
    assert statuses(issfd(*words)) == {"a.mp4": "done"}
    assert entries(folder) == ["000001.tif", "000002.tif", "000003.tif"]
    png = enhance_video(source, tmp_path / "png", options=VideoOptions(frames=True)).output
    deep = tifffile.imread(folder / "000002.tif")
    assert (deep.dtype, deep.shape) == (np.uint16, (64, 48, 3)) and (deep % 257).any()
    assert np.abs(deep / 257 - np.asarray(Image.open(png / "000002.png"))).max() < 2.5
    assert statuses(issfd(*words)) == {"a.mp4": "skipped"}
    (folder / "000002.tif").unlink()
    assert statuses(issfd(*words)) == {"a.mp4": "done"} and len(entries(folder)) == 3


@pytest.mark.parametrize("algorithm", ["deflate", "lzw", "packbits"])
def test_tiff_frames_have_the_requested_compression(tmp_path, algorithm):
    source = make_clip(tmp_path / "a.mp4", 1)
    raw = enhance_video(source, tmp_path / "raw", options=VideoOptions("tiff")).output
    options = VideoOptions("tiff", encoder_options=(("compression_algo", algorithm),))
    compressed = enhance_video(source, tmp_path / "compressed", options=options).output
    with tifffile.TiffFile(compressed / "000001.tif") as file:
        assert algorithm.upper() in file.pages.first.compression.name
        assert np.array_equal(file.asarray(), tifffile.imread(raw / "000001.tif"))
    assert enhance_video(source, compressed, options=options).skipped


def test_end_is_the_start_and_the_duration(tmp_path):
    source = make_clip(tmp_path / "a.mp4", 60)
    by_end = enhance_video(
        source, tmp_path / "b.mp4", options=VideoOptions(crf=0, start=0.4, end=1.6)
    )
    by_length = enhance_video(source, options=VideoOptions(crf=0, start=0.4, duration=1.2))
    assert by_end.frames == 30 and clicks(by_end.output) == clicks(by_length.output)
    assert all(map(np.array_equal, read_video(by_end.output), read_video(by_length.output)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--start 2 --end 1", "after start"),
        ("--end 0", "after start"),
        ("--end 1 --duration 1", "not both"),
        ("--profile hq", "prores or dnxhr"),
        ("--codec prores --profile hqx", "one of proxy"),
        ("--codec dnxhr --profile lb --depth 10", "holds 8 bits"),
        ("--codec dnxhr", "at least 256x120"),
        ("--codec dnxhr -o b.mkv", "write to .mov"),
        ("--codec tiff -o b.mov", "name a folder"),
        ("--codec tiff -o -", "name a folder"),
        ("--codec tiff --depth 8", "holds 16 bits"),
    ],
)
def test_a_bad_value_is_one_line(issfd, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    result = issfd("enhance", make_clip(tmp_path / "a.mp4"), *words.split())
    assert result.exit_code and cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert entries(tmp_path) == ["a.mp4"]
