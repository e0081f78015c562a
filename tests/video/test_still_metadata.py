"""PNG colour keys, AVIF properties, and the allow-list of --strip-metadata for photographs."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from issfd_cli import VideoOptions, enhance_video
from issfd_cli.video.pixels import interleave
from issfd_cli.video.stills.icc import strip_profile
from issfd_cli.video.stills.read import read_still

pytestmark = pytest.mark.usefixtures("standin")
SECRET = "Elm Street"


def read_pixels(path):
    return interleave(read_still(path).frame)


def build_png(color_type, bit_depth, values, chunks):
    """One row of `values`."""
    bits = "".join(f"{value:0{bit_depth}b}" for value in values)
    row = int(bits, 2).to_bytes(len(bits) // 8)
    header = struct.pack(">IIBB3x", 8, 1, bit_depth, color_type)
    chunks = [b"IHDR" + header, *chunks, b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


@pytest.mark.parametrize(
    ("color_type", "bit_depth"),
    [(0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (2, 8), (2, 16), (3, 2), (3, 8)],
)
def test_a_png_colour_key_becomes_alpha(tmp_path, color_type, bit_depth):
    channel_count = 3 if color_type == 2 else 1
    chunks = [b"tRNS" + b"\0\1" * channel_count]
    if color_type == 3:
        chunks = [b"PLTE" + bytes(range(6)), b"tRNS\xff\0"]
    values = np.repeat([0, 1] * 4, channel_count)
    (tmp_path / "a.png").write_bytes(build_png(color_type, bit_depth, values, chunks))
    pixels = read_pixels(enhance_video(tmp_path / "a.png").output)
    assert pixels[0, :, -1].tolist() == [65535 if bit_depth == 16 else 255, 0] * 4


def build_box(kind, body):
    return (len(body) + 8).to_bytes(4) + kind + body


def rebuild_avif(data, properties=(), item_types=()):
    """Add essential properties to a one-item AVIF's item, and further items without data."""

    def get_payload(kind):
        start = data.index(kind)
        return data[start + 4 : start - 4 + int.from_bytes(data[start - 4 : start])]

    associations, coded = get_payload(b"ipma")[11:], get_payload(b"mdat")
    associations += bytes(0x81 + len(associations) + index for index in range(len(properties)))
    ipma = struct.pack(">4xIHB", 1, 1, len(associations)) + associations
    entries = b"".join(
        build_box(b"infe", struct.pack(">B3xH2x4sx", 2, index, kind))
        for index, kind in enumerate([b"av01", *item_types], 1)
    )
    ipco = build_box(b"ipco", get_payload(b"ipco") + b"".join(properties))

    def build_header(offset):
        boxes = {kind: get_payload(kind) for kind in (b"hdlr", b"pitm")}
        boxes[b"iloc"] = get_payload(b"iloc")[:-8] + struct.pack(">II", offset, len(coded))
        boxes[b"iinf"] = struct.pack(">4xH", 1 + len(item_types)) + entries
        boxes[b"iprp"] = ipco + build_box(b"ipma", ipma)
        meta = bytes(4) + b"".join(map(build_box, boxes, boxes.values()))
        return build_box(b"ftyp", get_payload(b"ftyp")) + build_box(b"meta", meta)

    return build_header(len(build_header(0)) + 8) + build_box(b"mdat", coded)


def encode_avif(channel_count, bit_depth):
    """The lossless file, and its pixels as `read_still` must scale them."""
    dtype = np.uint8 if bit_depth == 8 else np.uint16
    samples = np.random.default_rng(0).integers(0, 2**bit_depth, (16, 24, channel_count), dtype)
    data = imagecodecs.avif_encode(samples, 100, bitspersample=bit_depth, speed=10)
    return bytes(data), (samples * (np.iinfo(dtype).max / (2**bit_depth - 1))).round()


@pytest.mark.parametrize(("channel_count", "bit_depth"), [(1, 10), (2, 10), (3, 10), (4, 12)])
def test_deep_avif_is_decoded_without_opencv(tmp_path, monkeypatch, channel_count, bit_depth):
    monkeypatch.setattr("cv2.imdecode", lambda *arguments: None)
    data, expected = encode_avif(channel_count, bit_depth)
    (tmp_path / "a.avif").write_bytes(data)
    assert np.array_equal(read_pixels(tmp_path / "a.avif"), expected)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_limited_range_avif_is_expanded(tmp_path, channel_count):
    samples = np.full((16, 16, channel_count), 64 + 876 // 4, np.uint16)
    options = {"pixelformat": "yuv420", "matrix": 1} if channel_count == 3 else {}
    data = bytearray(imagecodecs.avif_encode(samples, 99, bitspersample=10, **options))
    data[data.index(b"nclx") + 10] = 0  # full_range_flag
    (tmp_path / "a.avif").write_bytes(data)
    assert read_pixels(tmp_path / "a.avif").mean() == pytest.approx(65535 / 4, abs=100)


@pytest.mark.parametrize("bit_depth", [8, 10])
def test_avif_crop_and_rotation(tmp_path, bit_depth):
    data, expected = encode_avif(3, bit_depth)
    clap = build_box(b"clap", struct.pack(">8i", 12, 1, 8, 1, -4, 1, 2, 1))
    (tmp_path / "a.avif").write_bytes(rebuild_avif(data, [clap, build_box(b"irot", b"\3")]))
    still = read_still(tmp_path / "a.avif")
    assert np.array_equal(interleave(still.frame), expected[6:14, 2:14])
    assert still.exif == {0x112: 6}


def test_an_avif_gain_map_is_named(tmp_path):
    data, _ = encode_avif(3, 8)
    (tmp_path / "a.avif").write_bytes(data)
    (tmp_path / "b.avif").write_bytes(rebuild_avif(data, item_types=[b"tmap"]))
    assert "dropped: a gain map" not in enhance_video(tmp_path / "a.avif").notices
    assert "dropped: a gain map" in enhance_video(tmp_path / "b.avif").notices


def make_profile():
    """Adobe RGB, with SECRET in its copyright tag, in its header, and after its last tag."""
    profile = bytearray(imagecodecs.cms_profile("adobergb")) + SECRET.encode().ljust(12)
    entry = profile.index(b"cprt", 132)
    start = int.from_bytes(profile[entry + 4 : entry + 8]) + 8
    profile[start : start + 20] = SECRET.encode("utf-16-be")
    profile[100:110] = SECRET.encode()
    return len(profile).to_bytes(4) + bytes(profile[4:])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_strip_metadata_keeps_only_the_allow_list(tmp_path, suffix):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({0x10E: SECRET, 0x8769: {0xA431: SECRET}, 0x8825: {2: (1.0, 2.0, 3.0)}})
    text.add_text("Location", SECRET)
    source, profile = tmp_path / f"a{suffix}", make_profile()
    metadata = {"exif": exif.tobytes(), "xmp": f"<a>{SECRET}</a>".encode(), "comment": SECRET}
    Image.new("RGB", (16, 16), (9, 9, 9)).save(
        source, icc_profile=profile, pnginfo=text, **metadata
    )
    result = enhance_video(source, options=VideoOptions(strip_metadata=True))
    with Image.open(result.output) as image:
        data = result.output.read_bytes() + image.info["icc_profile"]
        assert not image.getexif().get_ifd(0x8825)
    assert SECRET.encode() not in data and SECRET.encode("utf-16-be") not in data
    (notice,) = (notice for notice in result.notices if "--strip-metadata" in notice)
    assert "EXIF" in notice and "ICC profile text" in notice


@pytest.mark.parametrize("major_version", [2, 4])
def test_a_stripped_profile_gives_the_same_colours(major_version):
    profile = bytearray(make_profile())
    profile[8] = major_version
    stripped = strip_profile(bytes(profile))
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8))
    before, after = (
        ImageCms.profileToProfile(image, io.BytesIO(each), ImageCms.createProfile("sRGB"))
        for each in (profile, stripped)
    )
    assert before.tobytes() == after.tobytes() != image.tobytes()
    assert ImageCms.getProfileDescription(io.BytesIO(stripped)).strip() == "Embedded profile"
    assert strip_profile(stripped) == stripped
    assert strip_profile(bytes(profile[:300])) is None and strip_profile(SECRET.encode()) is None
