"""The work on a clip: one span that goes straight to the output, or segments that can resume."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from issfd_cli.errors import InputError, OutputError, SettingsError
from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.pipeline.job import Kind
from issfd_cli.pipeline.plan import Plan, container_of
from issfd_cli.pipeline.report import Reporter
from issfd_cli.pipeline.segments import SEGMENT_SECONDS, Segment, SegmentTask, plan_segments
from issfd_cli.pipeline.spans import Span, encoded, enhanced, noting, requested_span
from issfd_cli.pipeline.workspace import State, Workspace
from issfd_cli.video import stamp_v1
from issfd_cli.video.clip import AnyPacket, Frame
from issfd_cli.video.read.extent import measure_extent
from issfd_cli.video.reader import open_clip
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.write.contents import plan_contents
from issfd_cli.video.write.encoder import Encoder
from issfd_cli.video.write.frames import write_frames
from issfd_cli.video.write.packets import read_packets
from issfd_cli.video.write.writer import Writer


class ClipWork:
    def __init__(self, plan: Plan, reporter: Reporter) -> None:
        self._plan, self._reporter, self._job, self._runner = plan, reporter, plan.job, plan.runner
        settings, options = plan.runner.settings, plan.job.options
        self._device = settings.device if plan.runner.in_process else "cpu"
        self._failure: BaseException | None = None
        with ExitStack() as stack:
            self._clip = open_clip(plan.job.source.origin, options.fps, settings.threads)
            stack.callback(self._clip.close)
            self.contents = plan_contents(self._clip, container_of(plan.job), options, self._device)
            self.close = stack.pop_all().close

    def enhance(self, workspace: Workspace | None) -> Generator[AnyPacket]:
        """The picture's packets, in order."""
        info, options, snapshot = self._clip.info, self._job.options, self._plan.snapshot
        span = requested_span(info, options)
        short = info.duration is not None and info.duration <= SEGMENT_SECONDS
        # Reading the packets through is also what tells whether a seek can be trusted.
        if snapshot and (options.start or (workspace and not short)):
            self._reporter.expect(None)
            segments = plan_segments(self._clip, span)
        elif snapshot and short:
            segments = [Segment(span, sum(1 for _ in self._clip.times(*span)))]
        else:
            duration = info.duration
            if snapshot and duration:  # The container's duration includes longer audio.
                duration = measure_extent(self._clip).end
            seconds = min(filter(None, (duration, options.length)), default=0)
            segments = [Segment(span, round(seconds * info.rate))]
        if snapshot and workspace and (len(segments) > 1 or not self._runner.in_process):
            return self._in_segments(segments, snapshot, workspace)
        if not self._runner.in_process:
            raise SettingsError("a pipe cannot be shared between devices or machines")
        self._reporter.expect(sum(segment.frames for segment in segments) or None)
        return self._directly(span)

    def join(self, packets: Iterator[AnyPacket], target: Path | BinaryIO) -> int:
        """Write them with the source's other tracks, and return the number of frames."""
        stamp, record, frames = self._plan.stamp, self._plan.record, 0
        if (first := next(packets, None)) is not None:
            packets = itertools.chain([first], packets)
            if self._job.writes is Kind.FRAMES and isinstance(target, Path):
                frames = write_frames(
                    target, packets, self.contents.encoding.codec, self._clip, stamp, record
                )
            else:
                with Writer(target, self.contents, str(stamp), self._device) as writer:
                    frames = writer.write(packets)
        if self._failure:
            raise self._failure
        if self.contents.source:
            self.contents.source.demuxer.raise_stream_error()
        if not frames:
            raise InputError(f"{self._clip.info.name} has no frames between the times asked for")
        for text in sorted(self._clip.damage.copy()):
            kind = NoticeKind.DROPPED if text.startswith("dropped: ") else NoticeKind.DAMAGED
            self._reporter.notice(Notice(text, kind))
        self._reporter.finish(frames)
        return frames

    def _directly(self, span: Span) -> Generator[AnyPacket]:
        enhancer, encoding = self._runner.enhancer, self.contents.encoding
        encoder = Encoder(encoding, self._runner.settings.threads, self._device)
        options, advance = self._job.options, self._reporter.advance
        with closing(enhanced(self._clip, span, enhancer, options, encoding, advance)) as noted:
            frames = noting(noted, self._reporter.journal)
            piped = self._job.source.kind is Kind.PIPE
            yield from encoded(self._until_failure(frames) if piped else frames, encoder)

    def _until_failure(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Put a failure off until `join` has closed a playable file."""
        try:
            yield from frames
        except (Exception, KeyboardInterrupt, SystemExit) as failure:
            self._failure = failure

    def _in_segments(
        self, segments: list[Segment], snapshot: Snapshot, workspace: Workspace
    ) -> Generator[AnyPacket]:
        plan, encoding = self._plan, self.contents.encoding
        makers: State = {
            "weights": self._runner.weights_fingerprint,
            "software": f"issfd {version('issfd')}",
        }
        as_v1 = stamp_v1.resume_state(snapshot.path, plan.request, encoding.codec)
        folder, changed = workspace.resume(
            snapshot.path, plan.stamp, plan.time_range, makers, as_v1
        )
        if changed:
            text = f"starting over: the {' and '.join(changed)} changed"
            self._reporter.notice(Notice(text, NoticeKind.REDONE))
        task = SegmentTask(
            source=snapshot.path.absolute(),
            written=snapshot.written,
            seekable=self._clip.seekable,
            options=self._job.options,
            encoding=encoding,
            parameters=self.contents.parameters,
            segments=tuple(segments),
            folder=folder,
            threads=self._runner.settings.threads,
        )
        missing = replace(task, segments=task.unfinished())
        if resumed := task.frames - missing.frames:
            text = f"resuming: {resumed} of {task.frames} frames are already done"
            self._reporter.notice(Notice(text, NoticeKind.RESUMED))
        self._reporter.expect(task.frames or None, resumed)
        # Each task pays for its context and for reaching its start, so few are best where a
        # source cannot be entered midway or there is only this process.
        spread = self._clip.seekable and not self._runner.in_process
        longest = 1 if spread else -(-len(missing.segments) // self._runner.workers)
        list(self._runner.run(missing.split(longest), self._reporter.advance))
        if task.unfinished():
            raise OutputError(f"every worker must have the same version of PyAV, and see {folder}")
        for segment in segments:
            yield from read_packets(
                segment.path(folder),
                encoding.info.time_base,
                self._clip.damage,
                self._reporter.journal,
            )
