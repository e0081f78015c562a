"""The frame count and time range of a clip's video track.

`ClipInfo.duration` is the container's, which is that of its longest track.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from issfd_cli.video.clip import Clip
from issfd_cli.video.read.source import VideoSource

# Packets that are counted in a seekable file. A longer track is extrapolated to its last packet.
MAX_COUNTED_PACKETS = 2000


@dataclass(frozen=True)
class Extent:
    """start, end: seconds as a player shows them; `end` includes the last frame's duration.

    timestamps: of every frame, in seconds; empty if `frame_count` is extrapolated.
    """

    frame_count: int
    start: float
    end: float
    timestamps: Sequence[float] = ()

    def get_timestamp(self, fraction: float) -> float:
        """The time in seconds by which `fraction` of the frames (0 <= fraction < 1) are shown."""
        if self.timestamps:
            return self.timestamps[int(fraction * self.frame_count)]
        return self.start + fraction * (self.end - self.start)


def measure_extent(clip: Clip) -> Extent:
    """Reads packets and decodes none. `clip` must not be piped."""
    info, interval = clip.info, float(1 / clip.info.rate)
    can_seek = isinstance(clip, VideoSource) and not (clip.demuxer.raw or clip.demuxer.resets)
    limit = MAX_COUNTED_PACKETS if can_seek and info.duration else None
    counted = list(islice(clip.times(0), limit)) or [info.start]
    timestamps = [max(0.0, info.seconds(pts)) for pts in counted]
    if len(counted) != limit:
        return Extent(len(counted), timestamps[0], timestamps[-1] + interval, timestamps)
    first, last = timestamps[0], info.seconds(_find_last_pts(clip, counted[-1]))
    mean_interval = (timestamps[-1] - first) / (len(counted) - 1)
    if mean_interval and not math.isclose(mean_interval, interval, rel_tol=0.01):
        interval = mean_interval  # The frame rate is variable.
    return Extent(round((last - first) / interval) + 1, first, last + interval)


def _find_last_pts(clip: Clip, known_pts: int) -> int:
    """Search back from the container's end, in growing steps, as far as the frame `known_pts`."""
    info = clip.info
    start, step = info.start + info.ticks(info.duration or 0), info.ticks(2)
    while start > known_pts:
        start, step = max(start - step, known_pts), 4 * step
        if last := deque(clip.times(start), 1):
            return last[0]
    return known_pts
