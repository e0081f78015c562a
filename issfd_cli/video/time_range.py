"""The part of a source that an output or an unfinished job covers."""

from typing import NamedTuple, Self

from issfd_cli.video.options import VideoOptions

MICROSECONDS = 1_000_000  # per second


class TimeRange(NamedTuple):
    """`start` and `end` in microseconds, so that `--end` and `--duration` give equal values.

    end: 0 is the end of the source.
    frame_period: 1 / `--fps` in microseconds, or 0. It decides which frames the times select.
    """

    start: int = 0
    end: int = 0
    frame_period: int = 0

    @classmethod
    def from_options(cls, options: VideoOptions) -> Self:
        if not options.trimmed:
            return cls()
        end = 0 if options.length is None else (options.start + options.length) * MICROSECONDS
        return cls(
            round(options.start * MICROSECONDS),
            max(1, round(end)) if end else 0,
            round(MICROSECONDS / options.fps) if options.fps else 0,
        )

    @property
    def is_whole(self) -> bool:
        return not (self.start or self.end)

    def contains(self, other: "TimeRange | None") -> bool:
        """`other` is None if it is unknown; only the whole source is certain to contain that."""
        if self.is_whole:
            return True
        if other is None or self.frame_period != other.frame_period or self.start > other.start:
            return False
        return not self.end or 0 < other.end <= self.end

    def __str__(self) -> str:
        """For file names and messages: "0.4s-0.6s" or "90s-end"."""
        return f"{_format_seconds(self.start)}-{_format_seconds(self.end) if self.end else 'end'}"


def _format_seconds(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, MICROSECONDS)
    return f"{seconds}.{fraction:06}".rstrip("0").rstrip(".") + "s"
