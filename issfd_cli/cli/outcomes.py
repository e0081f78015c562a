"""Show a batch as it runs: bars and messages on stderr, plans and JSON on stdout."""

import json
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import click
from rich.progress import TaskID

from issfd_cli.batch.run import Outcome
from issfd_cli.cli.console import Bars, say
from issfd_cli.cli.pipes import discard_output
from issfd_cli.cli.text import explain, printable
from issfd_cli.errors import OutputError
from issfd_cli.notices import Notice
from issfd_cli.pipeline.job import Job, Kind
from issfd_cli.pipeline.report import Progress, Reporter, Result
from issfd_cli.pipeline.sheet import clock

_LOG_EVERY = 30  # seconds between lines of progress where there is no terminal to draw on


def _print(line: str) -> None:
    """The batch goes on if nobody reads its report, so that the exit status still tells."""
    try:
        click.echo(line)
    except BrokenPipeError:
        discard_output(sys.stdout.fileno())


def show_notice(source: Path | None, notice: Notice, quiet: bool) -> None:
    text = f"{source}: {notice}" if source else notice
    if notice.is_warning:
        say(f"Warning: {text}", "yellow")
    elif not quiet:
        say(f"Note: {text}")


class Display:
    def __init__(self, bars: Bars, files: int, batch: bool, as_json: bool, quiet: bool) -> None:
        self._bars, self._batch, self._as_json, self._quiet = bars, batch, as_json, quiet
        self._whole = bars.add("All", "files", files) if files > 1 else None
        self._open: dict[Job, TaskID] = {}
        self._resumed: dict[Job, int] = {}
        self._counts: Counter[str] = Counter()
        self._failures: list[str] = []
        self._logged = time.monotonic()

    def watch(self, job: Job) -> Reporter:
        label, progress = job.source.path.name, self._bars.progress

        def on_progress(now: Progress) -> None:
            if job not in self._open:
                self._open[job] = self._bars.add(label, "frames")
            if now.done == now.resumed:  # frames from an earlier run are not speed
                self._resumed[job] = now.resumed
                progress.reset(self._open[job], completed=now.done)
            progress.update(self._open[job], completed=now.done, total=now.total)
            if self._whole is not None and now.total and len(self._open) == 1:
                share = min(now.done / now.total, 0.999)
                progress.update(self._whole, completed=self._counts.total() + share)
            if (
                progress.disable
                and not self._quiet
                and time.monotonic() > self._logged + _LOG_EVERY
            ):
                self._logged = time.monotonic()
                say(f"{label}: {now.done} of {now.total or 'unknown'} frames")

        return Reporter(on_progress, partial(show_notice, job.source.path, quiet=self._quiet))

    def show(self, outcome: Outcome) -> None:
        job, error = outcome.job, outcome.error
        source, output = str(job.source.path), str(job.output)
        resumed = self._resumed.pop(job, 0)
        self._counts[outcome.status] += 1
        if job in self._open:
            self._bars.progress.remove_task(self._open.pop(job))
        if self._whole is not None:
            self._bars.progress.update(self._whole, completed=self._counts.total())
        if self._as_json:
            _print(json.dumps(_record(outcome)))
        if isinstance(error, BrokenPipeError) and job.writes is not Kind.PIPE:
            error = OutputError(
                f"cannot write {output}: {error.strerror}"
            )  # Only stdout may close.
        if error and not self._batch:
            raise error
        if error:
            reason = explain(error)
            self._failures.append(reason if source in reason else f"{source}: {reason}")
        elif outcome.status == "planned" and not self._as_json:
            _print(printable(f"{source} -> {output}"))
        elif outcome.status == "skipped" and not self._quiet:
            say(f"Skipped {source}: {output} is finished")
        elif outcome.status == "done" and not self._quiet and job.writes is not Kind.PIPE:
            took = clock(outcome.seconds) if outcome.seconds >= 60 else f"{outcome.seconds:.1f} s"
            frames = outcome.result.frames
            fps = (frames - resumed) / max(outcome.seconds, 1e-3)
            speed = f" ({frames} frames in {took}, {fps:.1f} fps)" if frames > 1 else ""
            say(f"Wrote {output}{speed}{what_was_done(outcome.result)}")

    def summarise(self) -> bool:
        """Whether every file succeeded."""
        for failure in self._failures:
            say(f"Error: {failure}", "red")
        if self._counts.total() > 1 and not self._quiet:
            say(", ".join(f"{count} {status}" for status, count in sorted(self._counts.items())))
        return not self._failures


def what_was_done(result: Result) -> str:
    """The end of a closing line."""
    if result.untouched is None:
        return ""
    text = f": gain {result.gain:+.1f} stops, noise {result.noise:.1f}"
    if result.frames == 1:
        return text
    percent = round(100 * result.untouched)
    if 0 < result.untouched < 1:  # 0% and 100% mean none and all.
        percent = min(max(percent, 1), 99)
    return f"{text}, {percent}% of frames left alone"


def _rounded(figure: float | None, digits: int) -> float | None:
    return None if figure is None else round(figure, digits)


def _record(outcome: Outcome) -> dict[str, object]:
    result = outcome.result
    return {
        "input": str(outcome.job.source.path),
        "output": str(outcome.job.output),
        "status": outcome.status,
        "frames": result.frames,
        "seconds": round(outcome.seconds, 3),
        "gain": _rounded(result.gain, 2),
        "noise": _rounded(result.noise, 2),
        "untouched": _rounded(result.untouched, 6),
        "notices": result.notices,
        "error": outcome.error and explain(outcome.error),
    }
