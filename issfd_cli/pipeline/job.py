"""What the user asked for. The kinds of its source and its target are decided here, once."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

from issfd_cli.errors import InputError
from issfd_cli.video.kinds import is_still
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.time_range import TimeRange
from issfd_cli.video.write.containers import FRAMES, is_video_name


class Kind(Enum):
    VIDEO = auto()
    STILL = auto()
    FRAMES = auto()
    PIPE = auto()


class Source:
    """`path` is "-" for a pipe."""

    def __init__(self, origin: Path | BinaryIO) -> None:
        self.origin, self.path, self.kind = origin, Path("-"), Kind.PIPE
        self._last: Snapshot | None = None
        if isinstance(origin, Path):
            file = Kind.STILL if is_still(origin) else Kind.VIDEO
            self.path, self.kind = origin, Kind.FRAMES if os.path.isdir(origin) else file  # noqa: PTH112 (Path's own may raise)

    def snapshot(self) -> Snapshot:
        """As it is now. Its bytes are not digested again while nothing touches it."""
        self._last = self._last.renewed() if self._last else Snapshot(self.path)
        return self._last

    def list_files(self) -> list[Path | int]:
        """The files that reading it opens; for a stream, the descriptor of the file behind it."""
        if not isinstance(self.origin, Path):
            return [*list_file_descriptors(self.origin)]
        with suppress(InputError):  # The job reports an unreadable source.
            return [self.path, *self.snapshot().files]
        return [self.path]

    def get_time_range(self, options: VideoOptions) -> TimeRange:
        return TimeRange() if self.kind is Kind.STILL else TimeRange.from_options(options)


def list_file_descriptors(stream: BinaryIO | TextIO) -> list[int]:
    """The stream's descriptor if a regular file backs it, and otherwise an empty list."""
    with suppress(AttributeError, OSError, ValueError):
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            return [stream.fileno()]
    return []


@dataclass(frozen=True, eq=False)
class Job:
    """named: the job is the command's only one, so `overwrite` may replace an unrelated file.

    default_name: issfd derived the destination's name, so an edited output there is never replaced.
    """

    source: Source
    destination: Path | BinaryIO
    options: VideoOptions = field(default_factory=VideoOptions)
    overwrite: bool = False
    named: bool = True
    default_name: bool = False

    @property
    def has_explicit_destination(self) -> bool:
        return self.named and not self.default_name

    @cached_property
    def output(self) -> Path:
        """The destination as the user knows it; "-" for a pipe."""
        return self.destination if isinstance(self.destination, Path) else Path("-")

    @cached_property
    def writes(self) -> Kind:
        if not isinstance(self.destination, Path):
            return Kind.PIPE
        if self.source.kind is Kind.STILL:
            return Kind.STILL
        as_frames = self.options.frames or self.options.codec in FRAMES.video
        return Kind.FRAMES if as_frames and not is_video_name(self.output) else Kind.VIDEO
