"""The work on a photograph: one span of one frame."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from issfd_cli.pipeline.journal import entry
from issfd_cli.pipeline.plan import Plan
from issfd_cli.pipeline.report import Reporter
from issfd_cli.pipeline.runners import Advance
from issfd_cli.treatment import Treatment
from issfd_cli.video.checksum.image import PLACEHOLDER, embed_record
from issfd_cli.video.checksum.record import Record
from issfd_cli.video.geometry import compose
from issfd_cli.video.stamp import Stamp
from issfd_cli.video.stills.write import StillContents, plan_still

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer


@dataclass(frozen=True)
class PhotoTask:
    """Its result is the output file's bytes, and its journal entry."""

    contents: StillContents
    compare: bool
    stamp: Stamp
    record: Record
    frames: int = 1

    def run(self, enhancer: "Enhancer", advance: Advance) -> tuple[bytes, bytes]:
        still = self.contents.still
        before, depth = still.frame.picture, self.contents.depth
        treatments: list[Treatment] = []
        (picture,) = enhancer.pictures([before], depth=depth, on_treatment=treatments.append)
        advance(1)
        frame = compose(still.frame, picture, self.compare, still.display_matrix)
        data = self.contents.encode(frame, f"{self.stamp}{PLACEHOLDER}")
        return embed_record(data, self.record), entry(0, before, picture, *treatments)


class PhotoWork:
    def __init__(self, plan: Plan, reporter: Reporter) -> None:
        self._plan, self._reporter = plan, reporter
        self.contents = plan_still(plan.job.source.path, plan.job.output, plan.job.options)

    def enhance(self, workspace: object) -> Generator[bytes]:
        self._reporter.expect(1)
        plan = self._plan
        task = PhotoTask(self.contents, plan.job.options.compare, plan.stamp, plan.record)
        for data, noted in plan.runner.run([task], self._reporter.advance):
            self._reporter.journal += noted
            yield data

    def join(self, pieces: Iterator[bytes], target: Path) -> int:
        target.write_bytes(next(pieces))
        return 1

    def close(self) -> None:
        """The photograph was read whole."""
