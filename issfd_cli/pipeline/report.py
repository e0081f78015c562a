"""What a job tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.pipeline.journal import ENTRY, Entries
from issfd_cli.treatment import Treatment

NEEDED_NOTHING = "the picture needed nothing, so it was only encoded again"


@dataclass(frozen=True)
class Progress:
    """Frames finished, of about `total`. `resumed` of them were finished by an earlier run."""

    done: int
    total: int | None
    resumed: int = 0


@dataclass(frozen=True)
class Result:
    """output is None for a stream. notices: damage met, and what was converted or dropped.

    skipped: an earlier run had finished the output, so no frames were enhanced.
    gain, noise, untouched: the means of the frames' `Treatment`s, or None if it was skipped.
    """

    output: Path | None
    frames: int
    notices: tuple[Notice, ...]
    skipped: bool = False
    gain: float | None = None
    noise: float | None = None
    untouched: float | None = None
    journal: Entries | None = field(default=None, repr=False, compare=False)


class Reporter:
    """Counts frames, collects their journal entries, and passes each notice on once."""

    def __init__(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        on_notice: Callable[[Notice], None] | None = None,
    ) -> None:
        self.notices: list[Notice] = []
        self.journal = bytearray()
        self._on_progress, self._on_notice = on_progress, on_notice
        self._progress = Progress(0, None)

    def notice(self, *texts: Notice) -> None:
        for text in texts:
            if text not in self.notices:
                self.notices.append(text)
                if self._on_notice:
                    self._on_notice(text)

    def expect(self, total: int | None, resumed: int = 0) -> None:
        self._show(Progress(resumed, total, resumed))

    def advance(self, frames: int = 1) -> None:
        now = self._progress
        done = now.done + frames
        self._show(Progress(done, now.total and max(now.total, done), now.resumed))

    def finish(self, frames: int) -> None:
        """The total was an estimate until now."""
        if (self._progress.done, self._progress.total) != (frames, frames):
            self._show(Progress(frames, frames, self._progress.resumed))

    def result(self, output: Path | None, frames: int) -> Result:
        journal = np.frombuffer(bytes(self.journal), ENTRY)
        if len(journal) != frames:  # Segments of version 1 have no entries.
            return Result(output, frames, tuple(self.notices))
        gain, noise, untouched = (
            float(journal[name].mean(dtype=float)) for name in Treatment._fields
        )
        if untouched == 1:
            self.notice(Notice(NEEDED_NOTHING, NoticeKind.UNCHANGED))
        return Result(output, frames, tuple(self.notices), False, gain, noise, untouched, journal)

    def _show(self, progress: Progress) -> None:
        self._progress = progress
        if self._on_progress:
            self._on_progress(progress)
