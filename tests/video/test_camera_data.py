"""What cameras put beside the picture is kept, or named when it is lost."""

import io
import struct

import av
import numpy as np
import pytest
import tifffile
from clips import clicks, enhance, make_clip, read_video
from PIL import Image, PngImagePlugin

from issfd_cli import VideoOptions

STRIP = VideoOptions(strip_metadata=True)
GPS = b"$GPRMC,221320.00,A,4851.50400,N,00217.67000,E"
IPTC = b"\x1c\x02\x00\x00\x02\x00\x04\x1c\x02\x19\x00\x08lanterns"


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, kind) + body


def with_boxes(path, after=b"", **inside):
    """A clip with bytes added to its end, and to the end of `moov`, `trak` or `avc1`."""
    data = bytearray(make_clip(path, 30).read_bytes())
    start = data.rindex(b"moov") - 4
    data[data.rindex(b"udta") : data.rindex(b"udta") + 4] = b"free"
    data[data.rindex(b"free") + 4 :] = bytes(len(data) - data.rindex(b"free") - 4)
    chain = [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"]
    for name, added in inside.items():
        places = [data.index(kind, start) - 4 for kind in chain[: chain.index(name.encode()) + 1]]
        end = places[-1] + int.from_bytes(data[places[-1] : places[-1] + 4])
        data[end:end] = added
        for place in places:
            data[place : place + 4] = (
                int.from_bytes(data[place : place + 4]) + len(added)
            ).to_bytes(4)
    path.write_bytes(data + after)
    return path


KEYS = box(
    b"meta",
    box(b"hdlr", bytes(8), b"mdta", bytes(13)),
    box(b"keys", struct.pack(">II", 0, 1), box(b"mdta", b"com.android.capture.fps")),
    box(b"ilst", box(b"\0\0\0\1", box(b"data", struct.pack(">IIf", 23, 0, 240)))),
)
PLACE = box(b"\xa9xyz", b"\x00\x12\x15\xc7+48.8584+002.2945/")
HEADER = box(b"GPMF", b"DEVC\0\x01\0\x14MINFc\x0b\0\x01HERO8 Black\0")
LENS = box(b"udta", box(b"lens", b"wide angle"))
LOG = box(b"free", box(b"gps ", GPS))
RANGES = box(b"sefd", b"SlowMotion_Data50:200:3")


@pytest.fixture
def camera(tmp_path):
    moov = box(b"udta", PLACE, HEADER) + KEYS
    return with_boxes(tmp_path / "a.mp4", LOG + RANGES, trak=LENS, moov=moov)


@pytest.mark.parametrize("name", ["b.mp4", "b.mov"])
def test_a_cameras_boxes_are_copied(camera, name):
    result = enhance(camera, camera.with_name(name))
    data = result.output.read_bytes()
    assert result.notices == ()
    assert [data.count(part) for part in (PLACE, HEADER, KEYS, LENS, LOG)] == [1] * 5
    assert data.endswith(RANGES) and data.index(b"moov") < data.index(b"mdat")
    with av.open(str(result.output)) as container:
        assert container.metadata["location"] == "+48.8584+002.2945/"
        assert float(container.metadata["com.android.capture.fps"]) == 240
        assert "comment" not in container.metadata
    assert len(read_video(result.output)[0]) == 30
    assert clicks(result.output) == pytest.approx(clicks(camera))
    assert enhance(camera, result.output).skipped


def test_boxes_are_named_where_they_cannot_go_and_stripped_on_request(camera):
    assert set(enhance(camera, camera.with_name("b.mkv")).notices) == {
        f"dropped: box {name}" for name in ("free", "sefd", "moov/udta/GPMF", "moov/trak/udta")
    }
    assert enhance(camera, options=VideoOptions(start=0.2)).notices == ("dropped: box sefd",)
    data = enhance(camera, options=STRIP).output.read_bytes()
    assert not [part for part in (GPS, b"48.85", b"HERO8", b"wide angle", b"Slow") if part in data]


def test_any_other_box_is_named(tmp_path):
    odd = box(b"abcd", b"data")
    after = box(b"free", bytes(99)) + box(b"uuid", bytes(range(20))) + b"\xff" * 50
    result = enhance(with_boxes(tmp_path / "a.mp4", after, avc1=odd, trak=odd, moov=odd))
    names = ["box uuid", "box moov/abcd", "box moov/trak/abcd", "box stsd/abcd"]
    assert set(result.notices) == {f"dropped: {n}" for n in (*names, "50 bytes after the last box")}


def test_the_checksum_of_an_earlier_output_is_neither_copied_nor_named(tmp_path):
    source = with_boxes(tmp_path / "a.mp4", box(b"free", b"issfd3 earlier"))
    assert b"earlier" not in enhance(source).output.read_bytes()
    assert enhance(source, tmp_path / "b.mkv").notices == ()


def test_an_avi_chunk_is_named(tmp_path):
    source = make_clip(tmp_path / "a.avi", sound=None)
    source.write_bytes(source.read_bytes() + b"gps0" + struct.pack("<I", 4) + b"here")
    assert enhance(source).notices == ("dropped: AVI chunk gps0",)


def test_gps_blocks_move_with_their_index(tmp_path):
    block = box(b"free", b"GPS ", GPS)
    position = with_boxes(tmp_path / "a.mp4").stat().st_size + 24 + 8
    index = box(b"gps ", struct.pack(">4I", 0x101, 1, position, len(block)))
    source = with_boxes(tmp_path / "a.mp4", box(b"mdat", block), moov=index)
    result = enhance(source)
    data = result.output.read_bytes()
    version, count, position, size = struct.unpack_from(">4I", data, data.index(b"gps ") + 4)
    assert (version, count, data[position : position + size]) == (0x101, 1, block)
    assert result.notices == ()


def side_data(path):
    with av.open(str(path)) as container:
        return container.streams.video[0].codec_context.coded_side_data


@pytest.fixture
def sphere(tmp_path):
    projection = box(b"proj", box(b"prhd", bytes(16)), box(b"equi", bytes(20)))
    boxes = [
        box(b"st3d", bytes(4), b"\1"),
        box(b"sv3d", box(b"svhd", bytes(5)), projection),
        box(b"amve", struct.pack(">IHH", 3140000, 15635, 16450)),
        box(b"clli", struct.pack(">HH", 1000, 400)),
        box(b"dvvC", bytes([1, 0, 16, 53, 64]), bytes(19)),
    ]
    return with_boxes(tmp_path / "a.mp4", avc1=b"".join(boxes))


@pytest.mark.parametrize(
    ("name", "codec"), [("b.mp4", None), ("b.mp4", "hevc"), ("b.mov", "prores"), ("b.webm", None)]
)
def test_360_stereo_and_hdr_data_are_kept_by_any_codec(sphere, name, codec):
    result = enhance(sphere, sphere.with_name(name), options=VideoOptions(codec))
    before, after = side_data(sphere), side_data(result.output)
    lost = {"dovi_conf": "Dolby Vision metadata"}
    if name == "b.mov":
        lost["stereo_3d"] = "stereoscopic layout"
    if name == "b.webm":
        lost["ambient_viewing_environment"] = "HDR viewing environment"
    assert before.keys() - after.keys() == lost.keys()
    assert [after[key][:8] for key in before if key in after] == [
        value[:8] for key, value in before.items() if key in after
    ]
    assert {n for n in result.notices if n.is_warning} == {f"dropped: {n}" for n in lost.values()}
    assert len(read_video(result.output)[0]) == 30
    again = enhance(result.output, sphere.with_name("c.mp4"), options=STRIP).output
    assert after.keys() <= side_data(again).keys()


def test_a_comparison_is_no_sphere(sphere):
    result = enhance(sphere, options=VideoOptions(compare=True))
    assert not {"spherical", "stereo_3d"} & side_data(result.output).keys()
    assert "dropped: 360-degree projection" in result.notices


def segment(code, body):
    return struct.pack(">BBH", 0xFF, code, len(body) + 2) + body


def jpeg(**options):
    file = io.BytesIO()
    Image.new("RGB", (24, 16), (20, 10, 5)).save(file, "JPEG", **options)
    return file.getvalue()


def warnings(result):
    return tuple(notice for notice in result.notices if notice.is_warning)


def test_iptc_and_comments_are_kept_and_other_segments_named(tmp_path):
    photoshop = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC
    extra = (
        segment(0xED, photoshop) + segment(0xFE, b"a comment") + segment(0xE4, b"FLIR\0\xff\xd9")
    )
    source = tmp_path / "a.jpg"
    source.write_bytes(jpeg(extra=extra, progressive=True))
    result = enhance(source)
    with Image.open(result.output) as image:
        assert (image.info["photoshop"][0x404], image.info["comment"]) == (IPTC, b"a comment")
    assert warnings(result) == ("dropped: JPEG segment APP4 (FLIR)",)
    assert {"dropped: IPTC", "dropped: JPEG comment"} < set(
        enhance(source, tmp_path / "b.png").notices
    )
    data = enhance(source, options=STRIP).output.read_bytes()
    assert b"lanterns" not in data and b"comment" not in data


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_a_motion_photo_is_named_and_its_xmp_points_at_nothing(tmp_path, suffix):
    xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="rdf"><r:Description
      xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" xmlns:xmp="xap" xmp:Rating="4"
      xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1" GCamera:MotionPhoto="1"
      xmlns:C="http://ns.google.com/photos/1.0/container/"><C:Directory><r:li>GainMap</r:li>
      </C:Directory></r:Description></r:RDF></x:xmpmeta>"""
    source = tmp_path / "a.jpg"
    source.write_bytes(jpeg(xmp=xmp) + jpeg() + make_clip(tmp_path / "a.mp4").read_bytes())
    result = enhance(source, tmp_path / f"b{suffix}")
    (notice,) = warnings(result)
    assert "gain map" in notice and "motion video" in notice
    data = result.output.read_bytes()
    assert b'xmp:Rating="4"' in data
    assert not [word for word in (b"MotionPhoto", b"GainMap", b"hdrgm") if word in data]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiff_keeps_iptc_and_names_other_tags(tmp_path, dtype):
    tags = [
        (33723, "I", len(IPTC) // 4, np.frombuffer(IPTC, np.uint32), True),
        (33550, "d", 1, 1.0, True),
    ]
    tifffile.imwrite(tmp_path / "a.tif", np.full((16, 16, 3), 9, dtype), extratags=tags)
    result = enhance(tmp_path / "a.tif")
    assert IPTC in result.output.read_bytes()
    assert warnings(result) == ("dropped: TIFF tag ModelPixelScaleTag",)


def test_a_png_keeps_its_gamma_and_names_other_chunks(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    chunks.add(b"caBX", b"a signature")
    Image.new("RGB", (16, 16), (9, 9, 9)).save(tmp_path / "a.png", pnginfo=chunks)
    result = enhance(tmp_path / "a.png")
    assert Image.open(result.output).info["gamma"] == 1
    assert warnings(result) == ("dropped: PNG chunk caBX",)
