"""The frame times in a SER file's trailer become the output's timestamps."""

import io
import struct
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
from clips import read_video

from issfd_cli import VideoOptions, enhance_video

pytestmark = pytest.mark.usefixtures("standin")
DATE = datetime(2024, 8, 12, 23, 30, tzinfo=UTC)
FIRST_TICK = (DATE - datetime(1, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 10
TIMES = np.cumsum([0, *np.random.default_rng(1).integers(2000, 4000, 119)]) / 10_000


def encode_times(seconds):
    return b"".join(struct.pack("<q", FIRST_TICK + round(time * 1e7)) for time in seconds)


def write_ser(path, trailer, colour_id=0, depth=8):
    """Write 120 frames of 32x16. Every sample of frame `index` is 100 + `index` of 255."""
    frame_size = 32 * 16 * (3 if colour_id == 100 else 1) * depth // 8
    header = b"LUCAM-RECORDER" + struct.pack("<7i", 0, colour_id, 0, 32, 16, depth, len(TIMES))
    frames = b"".join(bytes([100 + index]) * frame_size for index in range(len(TIMES)))
    path.write_bytes(header + bytes(136) + frames + trailer)
    return path


@pytest.mark.parametrize(("colour_id", "depth"), [(0, 8), (8, 16), (100, 8)])
def test_frame_times_and_the_date_are_kept(tmp_path, colour_id, depth):
    source = write_ser(tmp_path / "a.ser", encode_times(TIMES), colour_id, depth)
    result = enhance_video(source, options=VideoOptions(depth=8))
    assert read_video(result.output)[0] == pytest.approx(TIMES, abs=1e-5)
    assert not [notice for notice in result.notices if notice.is_warning]
    with av.open(str(result.output)) as container:
        assert datetime.fromisoformat(container.metadata["creation_time"]) == DATE


def test_a_range_selects_frames_by_their_recorded_times(tmp_path):
    source = write_ser(tmp_path / "a.ser", encode_times(TIMES))
    output = enhance_video(source, options=VideoOptions("ffv1", start=30, end=33)).output
    (indices,) = np.nonzero((TIMES >= 30) & (TIMES < 33))
    times, lumas = read_video(output)
    assert times == pytest.approx(TIMES[indices] - TIMES[indices[0]], abs=1e-3)
    assert list(lumas.mean(axis=(1, 2))) == list(100 + indices)


@pytest.mark.parametrize(
    ("trailer", "is_piped", "warning_count"),
    [
        (b"", False, 0),
        (bytes(8 * len(TIMES)), False, 0),
        (encode_times(TIMES[:50]), False, 1),
        (encode_times(TIMES[::-1]), False, 1),
        (encode_times(TIMES), True, 1),
    ],
    ids=["absent", "zeros", "truncated", "reversed", "piped"],
)
def test_unusable_times_are_named(tmp_path, trailer, is_piped, warning_count):
    source = write_ser(tmp_path / "a.ser", trailer)
    result = enhance_video(
        io.BytesIO(source.read_bytes()) if is_piped else source, tmp_path / "b.mp4"
    )
    assert read_video(result.output)[0] == pytest.approx(np.arange(len(TIMES)) / 25)
    warnings = [notice for notice in result.notices if notice.is_warning]
    assert [text.startswith("dropped: SER frame times") for text in warnings] == [
        True
    ] * warning_count
