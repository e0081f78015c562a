"""A truncated output is made again, in every format. No other file is mistaken for one."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from clips import files, make_clip, statuses
from PIL import Image, ImageCms

from issfd_cli import OutputError, VideoOptions, enhance_video
from issfd_cli.video.checksum.record import Integrity
from issfd_cli.video.outputs import is_output, read_stamp, verify_output
from issfd_cli.video.stills.write import stamped_tiff

MAX_STAMP_END = 400  # bytes, in an image without other metadata


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(30, size=(48, 48, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("p.png")
    return make_clip(tmp_path / "n.mp4", 14, sound=None)


def assert_truncations_are_incomplete(path, min_size):
    data = path.read_bytes()
    for size in np.linspace(min_size, len(data) - 1, 25, dtype=int):
        path.write_bytes(data[:size])
        assert read_stamp(path), size
        assert verify_output(path).integrity is Integrity.INCOMPLETE, size


@pytest.mark.parametrize("name", ["o.webp", "o.tif", "o.png", "o.jpg"])
def test_a_truncated_photograph_is_made_again(name):
    output = enhance_video("p.png", name).output
    expected = output.read_bytes()
    assert_truncations_are_incomplete(output, MAX_STAMP_END)
    output.write_bytes(expected[: len(expected) // 2])
    assert "is incomplete" in enhance_video("p.png", name).notices[0]
    assert output.read_bytes() == expected


def test_a_webp_keeps_its_alpha_and_metadata_behind_the_stamp():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[271] = "camera"  # Make
    Image.new("RGBA", (9, 9), (9, 9, 9, 99)).save("a.png", icc_profile=profile, exif=exif)
    output = enhance_video("a.png", "o.webp").output
    assert output.read_bytes()[30:34] == b"EXIF"
    with Image.open(output) as image:
        assert (image.getexif()[271], image.info["icc_profile"]) == ("camera", profile)
        assert image.getchannel("A").getextrema() == (99, 99)


@pytest.mark.parametrize("codec", [None, "tiff"])
def test_a_directory_with_a_truncated_or_empty_frame_is_made_again(codec):
    options = VideoOptions(codec, frames=True, duration=0.2)
    directory = enhance_video("n.mp4", options=options).output
    expected, frames = files(directory), sorted(directory.iterdir())
    assert_truncations_are_incomplete(frames[1], MAX_STAMP_END)
    frames[0].write_bytes(b"")
    assert enhance_video("n.mp4", options=options).output == directory
    assert files(directory) == expected


def test_overwrite_replaces_a_directory_whose_only_frame_is_empty():
    options = VideoOptions(frames=True, duration=0.01)
    (frame,) = enhance_video("n.mp4", "out", options=options).output.iterdir()
    frame.write_bytes(b"")
    assert enhance_video("n.mp4", "out", options=options, overwrite=True).frames == 1


@pytest.mark.parametrize("shape", [(5, 7, 3), (1, 3, 4), (3, 1, 3)])
def test_stamping_a_tiff_frame_keeps_its_samples(shape):
    pixels = np.random.default_rng(0).integers(1 << 16, size=shape, dtype=np.uint16)
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb", planarconfig="contig")
    with tifffile.TiffFile(io.BytesIO(stamped_tiff(file.getvalue(), "stamp"))) as stamped:
        page = stamped.pages.first
        assert (page.software, page.extrasamples) == ("stamp", (2,) * (shape[2] - 3))
        np.testing.assert_array_equal(page.asarray(), pixels)


def test_a_truncated_stream_of_unknown_size_is_made_again():
    class UnseekableStream(io.BytesIO):
        def seekable(self):
            return False

    enhance_video("n.mp4", stream := UnseekableStream())
    data = stream.getvalue()
    (output := Path("o.mkv")).write_bytes(data)
    assert_truncations_are_incomplete(output, data.index(bytes.fromhex("1f43b675")) + 1)
    assert "is incomplete" in enhance_video("n.mp4", output).notices[0]
    for trailer in (b"another program's trailer", bytes(20), data):
        output.write_bytes(data + trailer)
        assert verify_output(output).integrity is Integrity.EDITED


def test_a_truncated_range_is_made_again_with_other_settings():
    output = enhance_video("n.mp4", options=VideoOptions(end=0.2)).output
    output.write_bytes(output.read_bytes()[:-100])
    result = enhance_video("n.mp4", options=VideoOptions(end=0.2, crf=30))
    assert (result.output, result.frames) == (output, 5)


@pytest.mark.parametrize("arguments", [".", "n.mp4 p.png -o out", "n.mp4", "p.png -o o.jpg"])
def test_an_empty_output_is_made_again(issfd, tmp_path, arguments):
    command, inputs = ("enhance", *arguments.split(), "--json"), files(tmp_path)
    expected_statuses = statuses(issfd(*command))
    expected_names = files(tmp_path).keys()
    for name in expected_names - inputs.keys():
        Path(name).write_bytes(b"")
    assert statuses(issfd(*command)) == expected_statuses
    assert files(tmp_path).keys() == expected_names
    assert all(is_output(Path(name)) for name in expected_names - inputs.keys())


def test_a_truncated_file_without_a_stamp_is_kept():
    Path("o.png").write_bytes(data := Path("p.png").read_bytes()[:500])
    with pytest.raises(OutputError, match="not made from this input"):
        enhance_video("p.png", "o.png")
    assert Path("o.png").read_bytes() == data


@pytest.mark.parametrize("pixels", [np.zeros((2, 8, 8), np.uint8), np.zeros((8, 8), np.float32)])
def test_a_smaller_tiff_that_issfd_cannot_decode_is_edited_and_not_truncated(pixels):
    output = enhance_video("p.png", "o.tif").output
    with tifffile.TiffFile(shutil.copy(output, "copy.tif")) as original:
        tifffile.imwrite(output, pixels, software=original.pages.first.software)
    with pytest.raises(OutputError, match="was edited"):
        enhance_video("p.png", output)
