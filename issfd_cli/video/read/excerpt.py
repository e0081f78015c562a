"""The frames around one moment of a clip."""

import itertools
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from issfd_cli.errors import InputError
from issfd_cli.video.clip import SLACK, Clip, ClipInfo, Frame
from issfd_cli.video.read.source import VideoSource


@dataclass(frozen=True)
class Excerpt:
    """`frames[index]` is on the screen at the moment."""

    info: ClipInfo
    frames: list[Frame]
    index: int

    @property
    def seconds(self) -> float:
        """When that frame begins."""
        return self.info.seconds(self.frames[self.index].pts)

    def check_reaches(self, seconds: float) -> None:
        """Raise if the clip has ended by then."""
        last = self.frames[-1]
        end = self.info.seconds(last.pts + last.duration)
        if self.index == len(self.frames) - 1 and seconds > end + SLACK:
            raise InputError(f"{self.info.name} ends at {end:.2f} s, before {seconds:.2f} s")


def read_excerpt(clip: Clip, seconds: float, before: int, after: int) -> Excerpt:
    """With up to so many frames on either side. Past the end, it is the last frame's.

    `clip` must be newly opened.
    """
    info = clip.info
    later = info.start + int((seconds + SLACK) / info.time_base) + 1
    if isinstance(clip, VideoSource) and clip.demuxer.raw:
        clip.seekable = True  # Counting its packets is exact enough when nothing is to be joined.
    else:
        deque(clip.times(later, later), 0)  # This settles whether a seek can be trusted.
    past: deque[Frame] = deque(maxlen=before + 1)
    future: list[Frame] = []
    with closing(clip.frames(later, before + 1)) as frames:
        for frame in frames:
            if frame.pts >= later and past:
                future = list(itertools.islice(itertools.chain([frame], frames), after))
                break
            past.append(frame)
    if not past:
        raise InputError(f"{info.name} holds no picture that can be decoded")
    return Excerpt(info, [*past, *future], len(past) - 1)
