"""A long clip is enhanced in segments, each saved as a file that is whole or absent."""

import bisect
import itertools
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from issfd_cli.atomic import atomic_path
from issfd_cli.pipeline.runners import Advance
from issfd_cli.pipeline.spans import Span, encoded, enhanced, noting
from issfd_cli.video.clip import Clip, Frame
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.reader import open_clip
from issfd_cli.video.snapshot import Snapshot, changed
from issfd_cli.video.write.codecs import Encoding
from issfd_cli.video.write.encoder import Encoder
from issfd_cli.video.write.packets import is_usable, write_packets

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer

SEGMENT_SECONDS = 10
FEWEST_FRAMES = 10  # keeps a time-lapse from becoming a segment a frame


@dataclass(frozen=True)
class Segment:
    """`frames` is an estimate for progress; the span alone says what belongs to it."""

    span: Span
    frames: int

    def path(self, folder: Path) -> Path:
        return folder / f"{self.span.start}_{self.span.end}.segment"


def plan_segments(clip: Clip, span: Span) -> list[Segment]:
    """Spans that tile `span` exactly, however rough the clip's idea of its times."""
    length = clip.info.ticks(SEGMENT_SECONDS)
    segments, start, opened, count = [], span.start, 0, 0
    for time in clip.times(*span):
        if count >= FEWEST_FRAMES and time - opened >= length:
            segments.append(Segment(Span(start, time), count))
            start, count = time, 0
        opened = opened if count else time
        count += 1
    return [*segments, Segment(Span(start, span.end), count)]


@dataclass(frozen=True)
class SegmentTask:
    """Neighbouring segments, enhanced in one pass. `written` is that of the plan's snapshot."""

    source: Path
    written: list[tuple[int, int]]
    seekable: bool
    options: VideoOptions
    encoding: Encoding
    parameters: bytes
    segments: tuple[Segment, ...]
    folder: Path
    threads: int | None

    @property
    def frames(self) -> int:
        return sum(segment.frames for segment in self.segments)

    def unfinished(self) -> tuple[Segment, ...]:
        """From a listing: NFS remembers for a minute that a name which was looked up is absent."""
        present = set(self.folder.iterdir())
        paths = ((segment, segment.path(self.folder)) for segment in self.segments)
        return tuple(
            s for s, path in paths if not (path in present and is_usable(path, self.parameters))
        )

    def split(self, longest: int) -> list["SegmentTask"]:
        """Tasks of at most so many segments, with no gap inside any."""
        runs: list[list[Segment]] = []
        for segment in self.segments:
            if not runs or len(runs[-1]) == longest or runs[-1][-1].span.end != segment.span.start:
                runs.append([])
            runs[-1].append(segment)
        return [replace(self, segments=tuple(run)) for run in runs]

    def run(self, enhancer: "Enhancer", advance: Advance) -> None:
        if not (missing := self.unfinished()):  # A worker that died may have finished some.
            return
        todo = self.segments[self.segments.index(missing[0]) :]
        span, starts = (
            Span(todo[0].span.start, todo[-1].span.end),
            [s.span.start or 0 for s in todo[1:]],
        )
        with closing(open_clip(self.source, self.options.fps, self.threads)) as clip:
            clip.seekable, empty = self.seekable, set(todo)
            with closing(
                enhanced(clip, span, enhancer, self.options, self.encoding, advance)
            ) as frames:
                parts = itertools.groupby(frames, lambda pair: bisect.bisect(starts, pair[0].pts))
                for index, own in parts:
                    self._save(todo[index], own, clip, enhancer.device)
                    empty.remove(todo[index])
            for segment in empty:
                self._save(segment, [], clip, enhancer.device)

    def _save(
        self, segment: Segment, frames: Iterable[tuple[Frame, bytes]], clip: Clip, device: str
    ) -> None:
        encoder, journal = Encoder(self.encoding, self.threads, device), bytearray()
        with atomic_path(segment.path(self.folder)) as part, part.open("wb") as file:
            packets = encoded(noting(frames, journal), encoder)
            write_packets(file, encoder.parameters, packets, clip.damage, journal)
            if Snapshot(self.source).written != self.written:
                raise changed(self.source)
