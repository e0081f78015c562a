"""16-bit files whose data is in the low bits, Bayer mosaics, and the depth of each pixel format."""

import io
import re
import struct
from contextlib import closing

import av
import cv2
import numpy as np
import pytest
import tifffile
from clips import enhance, fast
from hypothesis import given
from hypothesis import strategies as st

import issfd_cli
from issfd_cli import Look, VideoOptions
from issfd_cli.picture import Colour, Picture
from issfd_cli.video import pixels
from issfd_cli.video.reader import open_clip
from issfd_cli.video.sample_depth import SampleDepth, estimate_sample_depth, expand_samples

FFV1 = VideoOptions("ffv1")
BAYER_IDS = {"rggb": 8, "grbg": 9, "gbrg": 10, "bggr": 11}


def make_scene(bits, count=3, peak=0.3, size=(48, 64)):
    """Noisy frames, (count, height, width), that reach about `peak` of the range of `bits`."""
    y, x = np.indices(size)
    scene = (0.15 + 0.8 * (x / size[1]) ** 3) * (0.8 + 0.2 * np.sin(y / 5))
    noise = np.random.default_rng(0).normal(0, 0.006, (count, *size))
    return np.rint((scene + noise).clip(0, 1) * peak * (2**bits - 1)).astype(np.uint16)


def write_video(path, frames, pixel_format="gray16le", codec="ffv1"):
    """`frames` are gray arrays, or tuples of planes."""
    with av.open(str(path), "w", options={"strict": "-1"}) as container:
        stream = container.add_stream(codec, 25, {"g": "1"})
        context = stream.codec_context
        context.pix_fmt = pixel_format
        for planes in frames:
            planes = planes if isinstance(planes, tuple) else (planes,)
            size = planes[0].shape
            if not context.is_open:
                context.height, context.width = size
            frame = av.VideoFrame(*size[::-1], pixel_format)
            for plane, values in zip(frame.planes, planes, strict=True):
                np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = values
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_ser(path, frames, bits=16, colour_id=0, flag=0, dtype="<u2"):
    count, height, width = frames.shape[:3]
    header = b"LUCAM-RECORDER" + struct.pack("<7i", 0, colour_id, flag, width, height, bits, count)
    path.write_bytes(header + bytes(136) + frames.astype(dtype).tobytes())
    return path


def write_directory(path, frames):
    path.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(path / f"{index}.png"), frame)
    return path


def read_pictures(source, start=None):
    with closing(open_clip(source)) as clip:
        return [frame.picture for frame in clip.frames(start)]


def read_levels(path):
    """The first plane of each frame, from 0 to 255."""
    pictures = read_pictures(path)
    zero, span = pictures[0].colour.levels()[0]
    return 255 * (np.array([picture.planes[0] for picture in pictures], float) - zero) / span


WRITERS = {
    "a.mkv": write_video,
    "a.nut": lambda path, frames: write_video(path, frames, codec="rawvideo"),
    "a.y4m": lambda path, frames: write_video(path, frames, codec="rawvideo"),
    "a.ser": write_ser,
    "frames": write_directory,
}


@pytest.mark.parametrize("name", WRITERS)
def test_ten_bits_in_sixteen_are_exposed_like_a_ten_bit_file(tmp_path, name):
    frames = make_scene(10)
    reference = enhance(write_video(tmp_path / "ten.mkv", frames, "gray10le"), options=FFV1)
    options = VideoOptions("ffv1", frames=name == "frames")
    result = enhance(WRITERS[name](tmp_path / name, frames), tmp_path / "b.mkv", options=options)
    expected = read_levels(reference.output)
    assert expected.mean() > 60 and np.abs(read_levels(result.output) - expected).mean() < 1
    assert any("only the low 10 bits" in notice for notice in result.notices)


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("peak", [0.15, 0.5, 1])
def test_arrays_of_any_depth_and_brightness_are_visible(bits, peak):
    assert 40 < fast().image(make_scene(bits, 1, peak)[0]).mean() / 257 < 150


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_photograph_is_scaled_and_reported(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), np.dstack(make_scene(10)))
    result = enhance(tmp_path / name)
    assert cv2.imread(str(result.output)).mean() > 60
    assert any("only the low 10 bits" in notice for notice in result.notices)


def test_a_directory_uses_the_depth_in_its_headers(tmp_path):
    for index, frame in enumerate(make_scene(12, peak=0.2)):
        tifffile.imwrite(tmp_path / f"{index}.tif", frame, extratags=[(281, "H", 1, 4095, True)])
    with closing(open_clip(tmp_path)) as clip:
        assert clip.info.sample_depth == SampleDepth(12, is_certain=True)


def test_keep_scales_only_a_certain_depth(tmp_path):
    frames = make_scene(12, peak=0.2)
    enhancer = issfd_cli.Enhancer("fast", "cpu", look=Look(exposure="keep", denoise=0))
    for bits, expected in (12, np.rint(frames * (65535 / 4095))), (16, frames):
        source = write_ser(tmp_path / f"{bits}.ser", frames, bits)
        output = issfd_cli.enhance_video(source, enhancer=enhancer, options=FFV1).output
        with av.open(str(output)) as container:
            assert np.array_equal([f.to_ndarray() for f in container.decode(video=0)], expected)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_neutral_chroma_gives_the_depth(tmp_path, bits):
    luma = make_scene(bits) + (16 << bits - 8)
    chroma = np.full((24, 32), 1 << bits - 1, np.uint16)
    source = write_video(tmp_path / "a.mkv", [(y, chroma, chroma) for y in luma], "yuv420p16le")
    for picture, expected in zip(read_pictures(source), luma, strict=True):
        assert np.array_equal(picture.planes[0], expected << 16 - bits)
        assert (picture.planes[1] == 1 << 15).all()


@pytest.mark.parametrize(
    "frames",
    [
        make_scene(16, peak=0.2),
        make_scene(16, peak=0.12),
        make_scene(8, peak=0.03) * 257,
        np.concatenate([make_scene(16, 30, 0.01), make_scene(16, 3, 0.6)]),
        np.zeros((2, 48, 64), np.uint16),
    ],
    ids=["dark", "very dark", "8 bits scaled", "dark start", "black"],
)
def test_sixteen_bit_data_is_read_as_stored(tmp_path, frames):
    pictures = read_pictures(write_video(tmp_path / "a.mkv", frames))
    assert np.array_equal([expand_samples(picture).planes[0] for picture in pictures], frames)


@pytest.mark.parametrize("colour_id", [0, 8])
def test_a_header_depth_does_not_scale_data_in_the_high_bits(tmp_path, colour_id):
    source = write_ser(tmp_path / "a.ser", make_scene(12, peak=0.055) << 4, 12, colour_id)
    assert all(picture.planes[0].max() < 4096 for picture in read_pictures(source))


@pytest.mark.parametrize("name", WRITERS)
def test_a_range_uses_the_depth_of_the_whole_clip(tmp_path, name):
    frames = np.concatenate([make_scene(12, 30, 0.1), make_scene(12, 10, 0.9)])
    source = WRITERS[name](tmp_path / name, frames)
    with closing(open_clip(source)) as clip:
        assert clip.info.sample_depth == SampleDepth(12)
        assert {f.picture.inferred_bits for f in clip.frames(clip.info.ticks(0.8))} == {12}


def test_a_pipe_raises_its_depth_when_frames_exceed_it(tmp_path):
    parts = [make_scene(bits, 24, 0.9) for bits in (10, 12, 10, 16, 10)]
    source = write_video(tmp_path / "a.mkv", np.concatenate(parts))
    with closing(open_clip(io.BytesIO(source.read_bytes()))) as clip:
        bits = [frame.picture.inferred_bits for frame in clip.frames()]
        assert bits[::24] == [10, 12, 12, None, None] and "more bits" in clip.damage.pop()


@pytest.mark.parametrize("first_gain", [0, 0.01])
def test_a_stream_that_fades_in_is_read_as_stored(tmp_path, first_gain):
    gains = np.linspace(first_gain, 1, 26)[:, None, None]
    frames = (make_scene(16, 26, 0.5, (32, 32)) * gains).astype(np.uint16)
    pictures = read_pictures(io.BytesIO(write_video(tmp_path / "a.mkv", frames).read_bytes()))
    assert np.array_equal([expand_samples(picture).planes[0] for picture in pictures], frames)
    # The depth of float frames is never inferred.
    expected = np.stack(list(fast().frames(frames / np.float32(65535)))) * 65535
    assert np.abs(np.stack(list(fast().frames(frames))) - expected).max() < 1


def test_low_bit_arrays_are_returned_with_the_usual_delay():
    enhancer, frames = fast(), make_scene(10, 28, size=(32, 32))
    enhancer.reset()
    batches = [enhancer.push(frame) for frame in frames] + [enhancer.flush()]
    assert list(map(len, batches)) == [0] * 25 + [1] * 3 + [25]
    assert all(frame.mean() > 60 * 257 for batch in batches for frame in batch)


@given(st.sampled_from([10, 12, 14]), st.integers(0, 65535), st.booleans())
def test_a_frame_that_exceeds_its_depth_neither_clips_nor_wraps(bits, peak, is_highlight):
    plane = make_scene(bits, 1)[0]
    count = 8 if is_highlight else plane.size
    plane.flat[:count] = np.linspace(0, peak, count)
    picture = Picture((plane,), Colour("bt709", True, 16), inferred_bits=bits)
    result = expand_samples(picture).planes[0]
    _, indices = np.unique(plane, return_index=True)
    assert (np.diff(result.flat[indices].astype(int)) > 0).all()
    if is_highlight:  # The rest of the frame keeps its level.
        assert np.allclose(result[1:], plane[1:] * (65535 / (2**bits - 1)), atol=0.5)


def test_a_light_that_exceeds_the_depth_leaves_the_rest_of_the_frame_at_its_level():
    plane = make_scene(12, 1)[0]
    plane[:10] = 60_000
    picture = Picture((plane,), Colour("bt709", True, 16), inferred_bits=12)
    result = expand_samples(picture).planes[0]
    assert np.allclose(result[10:], plane[10:] * (65535 / 4095), atol=0.5)


@pytest.mark.parametrize(("noise", "bits"), [(2, 10), (40, 12)])
def test_only_clean_data_is_scaled_to_a_well_lit_level(noise, bits):
    plane = np.linspace(150, 800, 64) + np.random.default_rng(0).normal(0, noise, (48, 64))
    picture = Picture((plane.clip(0).astype(np.uint16),), Colour("bt709", True, 16))
    assert estimate_sample_depth([picture]) == SampleDepth(bits)


def test_a_bias_level_is_not_scaled_to_gray():
    plane = np.random.default_rng(0).integers(490, 510, (48, 64)).astype(np.uint16)
    assert estimate_sample_depth([Picture((plane,), Colour("bt709", True, 16))]).bits == 12


@pytest.mark.parametrize("pattern", BAYER_IDS)
@pytest.mark.parametrize(("flag", "dtype"), [(0, "<u2"), (1, ">u2"), (0, ">u2"), (1, "<u2")])
@pytest.mark.parametrize("size", [(16, 32), (17, 33)])
def test_bayer_keeps_sixteen_bits(tmp_path, pattern, flag, dtype, size):
    y, x = np.indices(size)
    rgb = np.array([20_001, 30_002, 40_003])[:, None, None] + 7 * y
    channels = np.array(["rgb".index(letter) for letter in pattern])[y % 2 * 2 + x % 2]
    mosaic = rgb[channels, y, x][None]
    source = write_ser(tmp_path / "a.ser", mosaic, 16, BAYER_IDS[pattern], flag, dtype)
    (picture,) = read_pictures(source)
    error = np.abs(np.array(picture.planes) - rgb)
    assert picture.colour.depth == 16 and error.max() <= 14 and not error[:, 2:-3, 2:-3].any()


def test_a_bayer_recording_is_written_with_twelve_bits(tmp_path, standin):
    source = write_ser(tmp_path / "a.ser", make_scene(16), colour_id=8)
    assert read_pictures(issfd_cli.enhance_video(source).output)[0].colour.depth == 12


def test_a_single_row_of_a_mosaic_is_read(tmp_path):
    source = write_ser(tmp_path / "a.ser", np.full((1, 1, 5), 30_000), colour_id=8)
    assert np.array_equal(read_pictures(source)[0].planes, np.full((3, 1, 5), 30_000))


def test_each_pixel_format_gets_a_layout_that_holds_its_depth():
    """The expected depth comes from the format's name, not from FFmpeg's descriptor."""
    depths = {"48|64|96|128|f16|32": 16, "^(x2|v30|xv30|nv20)": 10, "xv36": 12}
    for name in av.video.format.names:
        pixel_format = av.VideoFormat(name)
        if not pixel_format.components:  # A hardware surface.
            continue
        match = re.search(r"(9|1[0246])(msb)?[lb]e$", name)
        bits = next(
            (v for k, v in depths.items() if re.search(k, name)), int(match[1]) if match else 8
        )
        layout = pixels.layout_of(pixel_format)
        assert layout.depth == {9: 10, 14: 16}.get(bits, bits), name
        assert layout.pixel_format in av.video.format.names, name
