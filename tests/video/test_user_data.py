"""SEI user data stays with its frame, or is named when it is dropped."""

import io
import re
from datetime import datetime
from fractions import Fraction

import av
import pytest
from clips import dark_frame, read_video
from hypothesis import given
from hypothesis import strategies as st

from issfd_cli import NoticeKind, VideoOptions, enhance_video
from issfd_cli.video import sei
from issfd_cli.video.clip import packet_of

pytestmark = pytest.mark.usefixtures("standin")
UUID = bytes(range(1, 17))
MDPM = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
NOTICE = "dropped: per-frame camera data (SEI)"


def make_telemetry(index):
    return UUID + b"frame=%03d;" % index


def write_video(path, get_payload, codec="h264", frame_count=12, rate=25, payload_type=5):
    """Write a clip with B-frames. Frame `index` has the SEI payload `get_payload(index)`."""
    encoder, header = {"h264": ("libx264", b"\6"), "hevc": ("libx265", b"\x4e\1")}[codec]
    options = {"x265-params": "log-level=none"} if codec == "hevc" else {}
    slice_start = b"\0\0\1[\x01\x41\x65]" if codec == "h264" else b"\0\0\1[\0-\x2b]"
    with av.open(str(path), "w") as output:
        stream = output.add_stream(encoder, rate, options, time_base=Fraction(1, rate))
        stream.codec_context.width, stream.codec_context.height = 64, 48
        packets = []
        for index in range(frame_count):
            frame = av.VideoFrame.from_ndarray(dark_frame(index), format="yuv420p")
            frame.pts = index
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            data = bytes(packet)
            if payload := get_payload(packet.pts):
                offset = re.search(slice_start, data).start()
                unit = b"\0\0\1" + header + bytes([payload_type, len(payload)]) + payload + b"\x80"
                data = data[:offset] + unit + data[offset:]
            copy = packet_of(data)
            copy.stream, copy.time_base = stream, packet.time_base
            copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
            output.mux(copy)
    return path


def read_frame_indices(path):
    """Return the indices in the telemetry that FFmpeg's decoder finds in each frame."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    payloads = (b"".join(map(bytes, frame.side_data.values())) for frame in frames)
    return [list(map(int, re.findall(rb"frame=(\d+);", payload))) for payload in payloads]


def list_warnings(result):
    return [notice for notice in result.notices if notice.is_warning]


@pytest.mark.parametrize(
    ("name", "codec", "output_name", "output_codec"),
    [
        ("a.mp4", "h264", "b.mp4", None),
        ("a.ts", "h264", "b.mkv", "hevc"),
        ("a.h264", "h264", "b.mov", None),
        ("a.mkv", "hevc", "b.mp4", None),
        ("a.ts", "hevc", "b.mp4", "hevc"),
    ],
)
def test_telemetry_stays_with_its_frame(tmp_path, name, codec, output_name, output_codec):
    source = write_video(tmp_path / name, lambda index: index > 2 and make_telemetry(index), codec)
    result = enhance_video(source, tmp_path / output_name, options=VideoOptions(output_codec))
    assert read_frame_indices(result.output) == [[]] * 3 + [[index] for index in range(3, 12)]
    assert read_video(result.output)[0] == pytest.approx([index / 25 for index in range(12)])
    assert list_warnings(result) == []


def test_telemetry_survives_segments_a_range_and_a_pipe(tmp_path):
    source = write_video(tmp_path / "a.mkv", make_telemetry, frame_count=50, rate=2)
    for origin in (source, io.BytesIO(source.read_bytes())):
        options = VideoOptions(start=2)
        output = enhance_video(origin, tmp_path / "b.mp4", options=options, overwrite=True).output
        assert read_frame_indices(output) == [[index] for index in range(4, 50)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (VideoOptions("ffv1"), f"{NOTICE}, which only h264 and hevc hold"),
        (VideoOptions(strip_metadata=True), NOTICE),
    ],
)
def test_a_resumed_job_names_telemetry_that_it_dropped_earlier(tmp_path, options, expected):
    def interrupt(progress):
        if progress.done == 30:
            raise KeyboardInterrupt

    source = write_video(
        tmp_path / "a.mp4", lambda index: index == 5 and make_telemetry(index), "h264", 50, 2
    )
    with pytest.raises(KeyboardInterrupt):
        enhance_video(source, tmp_path / "b.mkv", options=options, on_progress=interrupt)
    result = enhance_video(source, tmp_path / "b.mkv", options=options)
    assert NoticeKind.RESUMED in [notice.kind for notice in result.notices]
    assert [(text, text.kind) for text in list_warnings(result)] == [(expected, NoticeKind.DROPPED)]
    assert b"frame=" not in result.output.read_bytes()


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_an_encoder_version_is_neither_copied_nor_named(tmp_path, codec):
    source = write_video(tmp_path / "a.ts", lambda index: None, codec)
    assert list_warnings(enhance_video(source, options=VideoOptions("ffv1"))) == []
    data = enhance_video(source, tmp_path / "b.mp4").output.read_bytes()
    assert (data.count(b"x264 - core"), data.count(b"x265 (build")) == (1, 0)


def test_private_messages_are_copied_and_late_captions_are_named(tmp_path):
    source = write_video(tmp_path / "a.mp4", make_telemetry, payload_type=100)
    data = enhance_video(source).output.read_bytes()
    assert all(make_telemetry(index) in data for index in range(12))
    captions = b"\xb5\0\x31GA94\3\x41\xff\xfc\x94\x2c\xff"
    source = write_video(tmp_path / "b.mp4", lambda index: index == 9 and captions, payload_type=4)
    expected = ["dropped: closed captions inside the picture stream"]
    assert list_warnings(enhance_video(source)) == expected


@pytest.mark.parametrize(
    ("zone", "offset", "codec"), [("02", "+01:00", "h264"), ("27", "-03:30", "prores")]
)
def test_an_avchd_date_becomes_the_creation_time(tmp_path, zone, offset, codec):
    payload = MDPM + bytes.fromhex(f"02 18 {zone} 2019 06 19 15 12 34 56")
    source = write_video(tmp_path / "a.mts", lambda index: payload)
    with av.open(str(enhance_video(source, options=VideoOptions(codec)).output)) as container:
        date = datetime.fromisoformat(container.metadata["creation_time"])
    assert date == datetime.fromisoformat(f"2019-06-15T12:34:56{offset}")
    options = VideoOptions(strip_metadata=True)
    result = enhance_video(source, tmp_path / "b.mp4", options=options)
    assert b"MDPM" not in result.output.read_bytes()
    with av.open(str(result.output)) as container:
        assert "creation_time" not in container.metadata


@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, 3, 128, 255]), max_size=600).map(bytes)),
    st.sampled_from(sei.SEI_CODECS),
)
def test_any_payload_survives_insertion_and_parsing(payloads, codec):
    messages = [(5, UUID + payload) for payload in payloads]
    packet = packet_of(b"\0\0\0\1\1\1slice")
    packet.time_base = Fraction(1, 25)
    packet = sei.insert_messages(packet, messages, codec)
    assert sei.parse_messages(memoryview(packet), codec, b"") == messages
