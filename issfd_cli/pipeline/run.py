"""The one route that every job takes: plan, enhance, join, publish."""

import secrets
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

from issfd_cli.errors import OutputError
from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.pipeline.clip import ClipWork
from issfd_cli.pipeline.job import Job, Kind
from issfd_cli.pipeline.photo import PhotoWork
from issfd_cli.pipeline.plan import Found, Plan
from issfd_cli.pipeline.report import Reporter, Result
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.workspace import Workspace
from issfd_cli.video.checksum.container import DigestingStream, append_record
from issfd_cli.video.failures import cause, writing
from issfd_cli.video.outputs import read_stamp


def run_job(job: Job, runner: Runner, reporter: Reporter) -> Result:
    """Nothing is written, and no network loaded, until the source and the encoder have passed."""
    plan, piped = Plan(job, runner), job.source.kind is Kind.PIPE
    workspace = Workspace(plan.path, job.output, piped) if plan.path else None
    if plan.examine() is Found.FINISHED and workspace:
        workspace.discard(plan.matches_resume_state)
        return Result(job.output, 0, (), skipped=True)
    with ExitStack() as stack:
        # Each has `contents`, `enhance`, `join` and `close`; what passes between them is its own.
        work: Any = (PhotoWork if job.source.kind is Kind.STILL else ClipWork)(plan, reporter)
        stack.callback(work.close)
        stack.enter_context(writing(job.output if workspace else "the output stream"))
        if workspace:
            stack.enter_context(workspace.claimed())
        found = plan.examine()
        if found is Found.FINISHED:  # by another run, just before the lock was ours
            return Result(job.output, 0, (), skipped=True)
        if found not in (Found.NOTHING, Found.OVERWRITTEN):
            reporter.notice(
                Notice(f"making {job.output} again: it {found.value}", NoticeKind.REDONE)
            )
        for path in workspace.list_recordings() if workspace else ():
            reporter.notice(Notice(f"{path} holds what an earlier run recorded from a pipe"))
        reporter.notice(*work.contents.changes())
        if workspace is None:
            frame_count = _write_stream(plan, work)
        elif piped:
            frame_count = _write_recording(plan, work, workspace, reporter)
        else:
            frame_count = _write_output(plan, work, workspace)
    return reporter.result(job.output if workspace else None, frame_count)


def _enhance_into(work: Any, workspace: Workspace | None, target: Path | BinaryIO) -> int:
    with closing(work.enhance(workspace)) as pieces:
        return int(work.join(pieces, target))


def _write_output(plan: Plan, work: Any, workspace: Workspace) -> int:
    frame_count = _enhance_into(work, workspace, workspace.unfinished)
    if plan.snapshot:
        plan.snapshot.check_unchanged()
    if plan.job.writes is Kind.VIDEO:  # An image gets its record when it is encoded.
        append_record(workspace.unfinished, plan.record)
    _publish(plan, workspace)
    return frame_count


def _write_stream(plan: Plan, work: Any) -> int:
    stream = DigestingStream(cast(BinaryIO, plan.job.destination))
    try:
        frame_count = _enhance_into(work, None, cast(BinaryIO, stream))
        if plan.snapshot:
            plan.snapshot.check_unchanged()
    except BaseException:
        with suppress(Exception):  # The first error is the one to report.
            stream.append_record(replace(plan.record, interrupted=True))
        raise
    stream.append_record(plan.record)
    return frame_count


def _write_recording(plan: Plan, work: Any, workspace: Workspace, reporter: Reporter) -> int:
    """A pipe cannot be read again, so whatever plays of it is published, whatever fails."""
    try:
        frame_count = _enhance_into(work, workspace, workspace.unfinished)
    except BaseException:
        if read_stamp(workspace.unfinished):
            _publish_recording(plan, workspace, interrupted=True)
            reporter.notice(Notice(f"{plan.job.output} holds the part that was enhanced"))
        else:
            workspace.remove_unfinished()
        raise
    _publish_recording(plan, workspace, interrupted=False)
    return frame_count


def _publish_recording(plan: Plan, workspace: Workspace, interrupted: bool) -> None:
    try:
        if plan.job.writes is Kind.VIDEO:
            with suppress(OSError):  # On a full disk, the recording is published without a record.
                append_record(workspace.unfinished, replace(plan.record, interrupted=interrupted))
    finally:
        try:
            _publish(plan, workspace)
        except (OutputError, OSError) as error:
            path = workspace.unfinished
            with suppress(OSError):
                stem = f"{workspace.path.stem}.{secrets.token_hex(3)}"
                path = path.rename(workspace.path.with_stem(stem))
            reason = "is taken now" if isinstance(error, OutputError) else f"failed: {cause(error)}"
            raise OutputError(f"{plan.job.output} {reason}; the output is {path}") from error


def _publish(plan: Plan, workspace: Workspace) -> None:
    """The destination is examined again, since a job may take hours."""
    workspace.publish(replace=plan.examine() is not Found.NOTHING)
