"""TIFF samples are interpreted as the file's tags specify."""

import io
import struct

import numpy as np
import pytest
import tifffile
from clips import ffmpeg, needs_ffmpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from issfd_cli import InputError, enhance_video
from issfd_cli.video.pixels import interleave
from issfd_cli.video.reader import read_pictures
from issfd_cli.video.stills.read import read_still

ORIENTATION = 0x112


def make_samples(channel_count, bit_depth=8, seed=0):
    dtype = np.uint8 if bit_depth <= 8 else np.uint16
    return np.random.default_rng(seed).integers(0, 2**bit_depth, (18, 22, channel_count), dtype)


def read_pixels(path):
    return interleave(read_still(path).frame)


def round_trip(directory, samples, **options):
    tifffile.imwrite(directory / "a.tif", samples, **options)
    return read_pixels(directory / "a.tif")


@settings(max_examples=150)
@given(
    photometric=st.sampled_from(["minisblack", "miniswhite", "rgb"]),
    has_alpha=st.booleans(),
    bit_depth=st.sampled_from([8, 16]) | st.integers(2, 16),
    is_planar=st.booleans(),
    byteorder=st.sampled_from("<>"),
    layout=st.sampled_from([{}, {"rowsperstrip": 5}, {"tile": (16, 16)}, {"bigtiff": True}]),
    compression=st.sampled_from([None, "lzw", "zlib", "packbits", "zstd"]),
)
def test_every_layout_gives_the_same_pixels(
    tmp_path_factory, photometric, has_alpha, bit_depth, is_planar, byteorder, layout, compression
):
    samples = make_samples((3 if photometric == "rgb" else 1) + has_alpha, bit_depth)
    maximum = np.iinfo(samples.dtype).max
    expected = (samples * (maximum / (2**bit_depth - 1))).round()
    if photometric == "miniswhite":
        expected[..., 0] = maximum - expected[..., 0]
    options = {"compression": compression} if bit_depth in (8, 16) else {"bitspersample": bit_depth}
    if samples.shape[2] > 1:
        options["planarconfig"] = "separate" if is_planar else "contig"
    actual = round_trip(
        tmp_path_factory.getbasetemp(),
        np.squeeze(np.moveaxis(samples, 2, 0) if is_planar else samples),
        photometric=photometric,
        extrasamples=["unassalpha"] * has_alpha,
        byteorder=byteorder,
        **layout,
        **options,
    )
    assert actual.dtype == samples.dtype and np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("1", None),
        ("P", "tiff_lzw"),
        ("PA", None),
        ("CMYK", None),
        ("YCbCr", "tiff_lzw"),
        ("YCbCr", "jpeg"),
        ("RGB", "jpeg"),
        ("L", "jpeg"),
    ],
)
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_colour_models_and_orientations_match_pillow(tmp_path, mode, compression, orientation):
    image = Image.fromarray(make_samples(3)[:3, :4]).resize((32, 24)).convert(mode)
    options = {"compression": compression} | ({"quality": 95} if compression == "jpeg" else {})
    image.save(tmp_path / "a.tif", tiffinfo={ORIENTATION: orientation}, **options)
    image = image.convert({"1": "L", "L": "L", "PA": "RGBA"}.get(mode, "RGB"))
    image.getexif()[ORIENTATION] = orientation
    expected = np.atleast_3d(ImageOps.exif_transpose(image)).astype(int)
    assert np.abs(read_pixels(tmp_path / "a.tif") - expected).mean() < (2 if compression else 0.1)


@needs_ffmpeg
def test_subsampled_limited_range_ycbcr(tmp_path):
    source = ffmpeg("-frames:v 1 -pix_fmt yuv420p", tmp_path / "a.tif")
    expected = read_pixels(ffmpeg("-frames:v 1", tmp_path / "a.png")).astype(int)
    assert np.abs(read_pixels(source) - expected).mean() < 3


def test_16_bit_cmyk_palette_and_associated_alpha(tmp_path):
    inks = np.full((4, 4, 4), (0, 65535, 32768, 13107), np.uint16)
    assert round_trip(tmp_path, inks, photometric="separated")[0, 0].tolist() == [52428, 0, 26214]
    colormap, indices = make_samples(3, 16).reshape(-1, 3)[:256], make_samples(1)[..., 0]
    assert np.array_equal(round_trip(tmp_path, indices, colormap=colormap.T), colormap[indices])
    premultiplied = np.full((4, 4, 4), (100, 200, 300, 13107), np.uint16)
    actual = round_trip(tmp_path, premultiplied, photometric="rgb", extrasamples=["assocalpha"])
    assert actual[0, 0].tolist() == [500, 1000, 1500, 13107]


def test_frames_in_a_directory(tmp_path):
    frames = [make_samples(3, 16, seed) for seed in range(2)]
    for index, frame in enumerate(frames):
        planes = np.moveaxis(frame, 2, 0)
        tifffile.imwrite(tmp_path / f"{index}.tif", planes, photometric="rgb", planarconfig=2)
    assert np.array_equal([np.dstack(each.planes) for each in read_pictures(tmp_path)], frames)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_16_bit_gray_with_alpha_is_written_and_other_channels_named(tmp_path, standin, suffix):
    samples, source = make_samples(3, 16), tmp_path / "a.tif"
    extra = {"extrasamples": ["unspecified", "unassalpha"], "resolution": (300, 300)}
    tifffile.imwrite(source, samples, photometric="minisblack", planarconfig="contig", **extra)
    result = enhance_video(source, tmp_path / f"b{suffix}")
    assert "dropped: 1 of the TIFF's 3 channels" in result.notices
    assert np.array_equal(read_pixels(result.output)[..., 1:], samples[..., 2:])
    assert read_still(result.output).dpi == pytest.approx((300, 300), abs=0.01)
    assert enhance_video(source, result.output).skipped


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.float32])
def test_other_sample_formats_are_refused(tmp_path, dtype):
    with pytest.raises(InputError, match="save it as 8 or 16-bit RGB"):
        round_trip(tmp_path, np.zeros((4, 4), dtype))


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_damaged_file_decodes_or_raises_input_error(tmp_path, capfd, compression):
    file, path, generator = io.BytesIO(), tmp_path / "a.tif", np.random.default_rng(0)
    tifffile.imwrite(file, make_samples(3, 16), compression=compression, rowsperstrip=5)
    data = file.getvalue()
    for size in (6, 40, 300, len(data) - 10):
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match=r"\A[^\n]*a\.tif[^\n]*\Z"):
            read_still(path)
    error_count = 0
    for _ in range(200):
        damaged = bytearray(data)
        damaged[generator.integers(4, 260)] = generator.integers(256)
        path.write_bytes(damaged)
        try:
            assert read_pixels(path).ndim == 3
        except InputError:
            error_count += 1
    assert error_count > 10 and not capfd.readouterr().err


def build_cmyk_profile():
    """A printer profile that maps black ink linearly from L* = 100 to L* = 0."""
    identity, ramp = struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16), bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + b"\xff\x80\x80\0\x80\x80" * 8 + ramp * 3
    header = struct.pack(
        ">I4x4s12s12x4s88x", 144 + len(table), b"\2\0\0\0", b"prtrCMYKLab ", b"acsp"
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_cmyk_is_converted_through_its_profile(tmp_path, dtype):
    maximum, inks = np.iinfo(dtype).max, np.zeros((2, 2, 4), dtype)
    inks[..., 3] = [[maximum // 2], [maximum]]
    actual = round_trip(tmp_path, inks, photometric="separated", iccprofile=build_cmyk_profile())
    assert actual.dtype == dtype and read_still(tmp_path / "a.tif").icc_profile is None
    assert actual.mean((1, 2)) * 255 / maximum == pytest.approx([119, 0], abs=1)
    with pytest.raises(InputError, match="ICC profile"):
        round_trip(tmp_path, inks, photometric="separated", iccprofile=b"damaged")


@pytest.mark.parametrize("compression", ["jpeg", None])
@pytest.mark.parametrize(
    ("photometric", "expected"), [("rgb", [100, 128, 178]), ("ycbcr", [170, 64, 100])]
)
def test_planar_jpeg_and_ycbcr(tmp_path, compression, photometric, expected):
    planes = np.multiply.outer([100, 128, 178], np.ones((16, 32))).astype(np.uint8)
    options = {"photometric": photometric, "compression": compression, "subsampling": (1, 1)}
    actual = round_trip(tmp_path, planes, planarconfig="separate", **options)
    assert actual.mean((0, 1)) == pytest.approx(expected, abs=1)
