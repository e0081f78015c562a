"""Work through jobs. A bad file costs only itself."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from issfd_cli.errors import OutputError, WeightsError
from issfd_cli.pipeline.job import Job
from issfd_cli.pipeline.plan import Found, Plan, adopt_unsuffixed_output, real_path
from issfd_cli.pipeline.report import Reporter, Result
from issfd_cli.pipeline.run import run_job
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.workspace import BusyError, Workspace

Watch = Callable[[Job], Reporter]
_MOST_FILES_AT_ONCE = 256
_NOTHING_MADE = Result(None, 0, ())


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Literal["done", "skipped", "failed", "planned"]
    result: Result = _NOTHING_MADE
    seconds: float = 0.0
    error: Exception | None = None


def run_batch(
    jobs: Sequence[Job], runner: Runner, watch: Watch, wait: bool = True, dry_run: bool = False
) -> Iterator[Outcome]:
    """Yield an outcome for each job as it ends. `watch` is called as each begins.

    wait: come back to the outputs that another run is writing, instead of failing them.
    """
    attempt = partial(_attempt, runner=runner, watch=watch, dry_run=dry_run)
    while jobs:
        busy = []
        for outcome in _each(jobs, attempt, runner):
            if wait and isinstance(outcome.error, BusyError):
                busy.append(outcome.job)
            else:
                yield outcome
        if jobs := busy:
            with suppress(OSError, OutputError), Workspace(real_path(busy[0].output)).claimed(True):
                pass


def _each(
    jobs: Sequence[Job], attempt: Callable[[Job], Outcome], runner: Runner
) -> Iterator[Outcome]:
    """With workers, several files are open at once, so that short ones keep them all busy."""
    if runner.in_process:
        yield from map(attempt, jobs)
        return
    pool = ThreadPoolExecutor(min(2 * runner.workers, _MOST_FILES_AT_ONCE))
    try:
        for future in as_completed([pool.submit(attempt, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _attempt(job: Job, runner: Runner, watch: Watch, dry_run: bool) -> Outcome:
    began = time.monotonic()
    try:
        job = adopt_unsuffixed_output(job, runner)
        if dry_run:
            finished = Plan(job, runner).examine() is Found.FINISHED
            return Outcome(job, "skipped" if finished else "planned")
        result = run_job(job, runner, watch(job))
    except Exception as error:
        # With no networks, every other file would fail in the same way.
        if runner.failed_to_load or isinstance(error, WeightsError):
            raise
        return Outcome(job, "failed", seconds=time.monotonic() - began, error=error)
    status: Literal["done", "skipped"] = "skipped" if result.skipped else "done"
    return Outcome(job, status, result, time.monotonic() - began)
