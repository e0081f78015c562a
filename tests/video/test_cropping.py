"""Cropping in a Matroska header reaches every container."""

import struct

import av
import pytest
from clips import dark_frame

from issfd_cli import VideoOptions, enhance_video

pytestmark = pytest.mark.usefixtures("standin")
CROP = 4, 6, 8, 2  # top, bottom, left, right


def write_cropped_video(path, codec, size=(64, 48), matrix=None, crop=CROP, frame_count=25):
    """Overwrite the track's Colour element, which has 16 bytes, with four PixelCrop elements."""
    with av.open(
        str(path), "w", container_options={"write_crc32": "0", "allow_raw_vfw": "1"}
    ) as output:
        stream = output.add_stream(codec, 1)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = *size, "yuv420p"
        context.colorspace = context.color_range = context.color_trc = context.color_primaries = 1
        stream.set_display_matrix(matrix)
        for index in range(frame_count):
            frame = av.VideoFrame.from_ndarray(dark_frame(index), format="yuv420p")
            output.mux(stream.encode(frame.reformat(*size)))
        output.mux(stream.encode())
    data = path.read_bytes()
    start = data.index(b"\x55\xb0\x90")
    elements = [
        bytes([0x54, code, 0x81, size])
        for code, size in zip(b"\xbb\xaa\xcc\xdd", crop, strict=True)
    ]
    path.write_bytes(data[:start] + b"".join(elements) + b"\xec\x81\0" + data[start + 19 :])
    return path


def read_crop(path):
    with av.open(str(path)) as container:
        side_data = container.streams.video[0].codec_context.coded_side_data
        return struct.unpack("4I", side_data["frame_cropping"])


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("libx264", ".mp4"), ("libx264", ".mkv"), ("ffv1", ".webm"), ("rawvideo", ".mov")],
)
def test_cropping_is_kept_in_a_segmented_run(tmp_path, codec, suffix):
    source = write_cropped_video(tmp_path / "a.mkv", codec)
    result = enhance_video(source, tmp_path / f"b{suffix}")
    assert read_crop(source) == read_crop(result.output) == CROP
    assert not [notice for notice in result.notices if notice.is_warning]


@pytest.mark.parametrize("options", [VideoOptions(frames=True), VideoOptions(compare=True)])
def test_cropping_is_named_where_it_cannot_be_kept(tmp_path, options):
    source = write_cropped_video(tmp_path / "a.mkv", "libx264")
    assert "dropped: cropping" in enhance_video(source, options=options).notices


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
@pytest.mark.parametrize("source_suffix", [".mkv", ".mov"])
def test_padding_is_cropped_too(tmp_path, source_suffix, suffix):
    source = write_cropped_video(tmp_path / "a.mkv", "ffv1", (63, 47))
    if source_suffix == ".mov":  # ProRes 4444 is not padded.
        options = VideoOptions("prores", profile="4444")
        source = enhance_video(source, tmp_path / "a.mov", options=options).output
    assert read_crop(source) == CROP
    output = enhance_video(
        source, tmp_path / f"b{suffix}", options=VideoOptions("prores", profile="hq")
    )
    assert read_crop(output.output) == (4, 7, 8, 3)
