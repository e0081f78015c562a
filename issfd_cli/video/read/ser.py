"""Read the frame times in the trailer of a SER file, which FFmpeg's demuxer ignores."""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from issfd_cli.video.options import DEFAULT_FPS, MAX_FPS, MAX_SECONDS, MIN_FPS

SER_TIME_BASE = Fraction(1, 100_000)  # With finer ticks, a long pause overflows MP4's durations.
# Colour ID, width, height, bit depth and frame count, within the 178-byte header.
_HEADER = struct.Struct("<18xi4x4I136x")
_FIRST_RGB_COLOUR_ID = 100
_TICKS_PER_SECOND = 10**7
_EPOCH = datetime(1, 1, 1, tzinfo=UTC)
_TICK_MASK = (1 << 62) - 1  # .NET's DateTime has flags in the top two bits.


@dataclass(frozen=True, eq=False)
class FrameTimes:
    """ticks: each frame's time since the first, in units of 100 ns, in non-decreasing order."""

    ticks: NDArray[np.int64]
    date: datetime | None

    def get_seconds(self, index: int) -> Fraction:
        """Return the time of frame `index`, or the end of the last frame for an index past it."""
        if index < len(self.ticks):
            return Fraction(int(self.ticks[index]), _TICKS_PER_SECOND)
        return self.get_seconds(len(self.ticks) - 1) + 1 / self.estimate_rate()

    def find_index(self, seconds: Fraction) -> int:
        """Return the index of the last frame at or before `seconds`, or 0."""
        count = np.searchsorted(self.ticks, int(seconds * _TICKS_PER_SECOND), "right")
        return max(int(count) - 1, 0)

    def estimate_rate(self) -> Fraction:
        """Use the median interval, or the mean if a coarse clock repeats its values."""
        intervals = np.diff(self.ticks)
        if not intervals.any():
            return DEFAULT_FPS
        interval = np.median(intervals) if intervals.all() else intervals.mean()
        rate = Fraction(_TICKS_PER_SECOND / float(interval)).limit_denominator(1001)
        return min(max(rate, MIN_FPS), Fraction(MAX_FPS))


def read_frame_times(path: Path) -> FrameTimes | None:
    """Return None if the file records no times. Raise ValueError if its times are unusable."""
    with path.open("rb") as file:
        colour_id, width, height, depth, frame_count = _HEADER.unpack(file.read(_HEADER.size))
        pixel_size = (3 if colour_id >= _FIRST_RGB_COLOUR_ID else 1) * (2 if depth > 8 else 1)
        offset = _HEADER.size + frame_count * width * height * pixel_size
        size = min(8 * frame_count, path.stat().st_size - offset)
        if size <= 0:
            return None
        file.seek(offset)
        ticks = np.frombuffer(file.read(size), "<i8", size // 8) & _TICK_MASK
    if not ticks.any():
        return None
    if len(ticks) < frame_count:
        raise ValueError(f"the trailer has {len(ticks)} times for {frame_count} frames")
    # A clock adjustment may step back; `Clock` separates the frames that then share a time.
    relative = np.maximum.accumulate(ticks - ticks[0])
    is_stalled = 2 * len(np.unique(ticks)) > frame_count > 2 * len(np.unique(relative))
    if is_stalled or relative[-1] > MAX_SECONDS * _TICKS_PER_SECOND:
        raise ValueError("the trailer's times are out of order or out of range")
    if frame_count > 1 and not relative.any():
        raise ValueError("the trailer's times do not advance")
    elapsed = timedelta(microseconds=int(ticks[0]) // 10)
    is_date = timedelta(days=365 * 1970) < elapsed < timedelta(days=365 * 9000)
    return FrameTimes(relative, _EPOCH + elapsed if is_date else None)
