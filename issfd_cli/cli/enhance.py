"""`issfd enhance`."""

import logging
import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from issfd_cli.cli.options import (
    PATH,
    PATH_OR_PIPE,
    engine_options,
    overwrite_option,
    quiet_option,
    video_options,
)
from issfd_cli.cli.pipes import PIPE, Recording
from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.settings import EngineSettings
from issfd_cli.video.options import VideoOptions

if TYPE_CHECKING:
    from issfd_cli.pipeline.job import Job


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=PATH_OR_PIPE, metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    type=PATH_OR_PIPE,
    help="A file, a folder, or - for Matroska on stdout. [default: NAME.enhanced.EXT]",
)
@engine_options
@video_options
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over a Dask cluster.")
@overwrite_option
@click.option("--dry-run", is_flag=True, help="Show the plan and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")
@click.option(
    "--report", type=PATH, metavar="FILE.png", help="Plot the brightness before and after."
)
@quiet_option
def enhance(
    inputs: tuple[str, ...],
    output: str | None,
    settings: EngineSettings,
    options: VideoOptions,
    scheduler: str | None,
    overwrite: bool,
    dry_run: bool,
    as_json: bool,
    report: Path | None,
    quiet: bool,
) -> None:
    """Enhance videos, pictures, or folders of them.

    An INPUT of - reads a stream from stdin. After an interruption, the same command carries on
    where it stopped. To share the work between GPUs, list them: --device cuda:0,cuda:1.
    """
    from issfd_cli.batch.discovery import plan_jobs
    from issfd_cli.batch.run import run_batch
    from issfd_cli.batch.workers import make_runner
    from issfd_cli.cli.console import bars, say
    from issfd_cli.cli.outcomes import Display, show_notice
    from issfd_cli.pipeline.job import Kind
    from issfd_cli.pipeline.plot import Plot

    logging.getLogger("distributed.client").disabled = True  # its failures reach us as errors
    with ExitStack() as stack:
        single = _single_job(inputs, output, options, overwrite, stack)
        if single and as_json and single.writes is Kind.PIPE:
            raise SettingsError("--json and the video cannot both go to stdout")
        shown = stack.enter_context(bars(quiet))
        looking = shown.add("Looking at the files", "")
        folder = Path(output) if output else None
        paths, on_notice = [*map(Path, inputs)], partial(show_notice, None, quiet=quiet)
        jobs = [single] if single else plan_jobs(paths, folder, options, overwrite, on_notice)
        shown.progress.remove_task(looking)
        display = Display(shown, len(jobs), single is None, as_json, quiet)
        runner = make_runner(settings, None if dry_run else scheduler, shown.download)
        stack.callback(runner.close)
        if as_json or dry_run:
            _check_stdout(jobs)
        plot = None
        if report and not dry_run:
            plot = Plot(report, jobs, overwrite, runner.weights_files)
        for outcome in run_batch(jobs, runner, display.watch, single is None, dry_run):
            display.show(outcome)
            if plot:
                plot.add(outcome.job.source.path, outcome.result.journal)
    succeeded = display.summarise()
    if plot and not plot.save():
        say(f"Warning: {report} was not written, since this run enhanced nothing", "yellow")
    elif plot and not quiet:
        say(f"Wrote {report}")
    if not succeeded:
        sys.exit(1)


def _check_stdout(jobs: "list[Job]") -> None:
    """Refuse to print a plan or JSON into an input that stdout is redirected to."""
    from issfd_cli.pipeline.job import list_file_descriptors
    from issfd_cli.pipeline.plan import shares_file

    inputs = (file for job in jobs for file in job.source.list_files())
    if shares_file(list_file_descriptors(sys.stdout), inputs):
        raise OutputError("stdout is the input, which is never overwritten")


def _single_job(
    inputs: tuple[str, ...],
    output: str | None,
    options: VideoOptions,
    overwrite: bool,
    stack: ExitStack,
) -> "Job | None":
    """The job, if the command names one source and one output and not a folder to fill."""
    from issfd_cli.pipeline.job import Job, Source
    from issfd_cli.pipeline.names import make_default_job
    from issfd_cli.video.write.containers import is_video_name

    path = Path(inputs[0])
    piped = inputs[0] == PIPE or path.is_fifo()
    if len(inputs) > 1 or (path.is_dir() and not (piped or options.frames)):
        if PIPE in (*inputs, output):
            raise SettingsError("a pipe carries one video, not several")
        return None
    source = Source(cast(BinaryIO, stack.enter_context(Recording(inputs[0]))) if piped else path)
    if output == PIPE or (piped and output is None):
        if sys.stdout.isatty():
            raise SettingsError("stdout is a terminal; pipe it somewhere, or name a file with -o")
        return Job(source, sys.stdout.buffer, options)
    if output is None:
        if path.is_dir():
            return None
        return make_default_job(source, options, overwrite)
    destination = Path(output)
    is_folder = destination.is_dir() or not destination.suffix or output.endswith(("/", os.sep))
    if not piped and (not is_video_name(destination) if path.is_dir() else is_folder):
        return None
    return Job(source, destination, options, overwrite)
