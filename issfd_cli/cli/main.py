"""The `issfd` command. Commands import what is heavy only when they run."""

import atexit
import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from types import FrameType
from typing import Any

import click

from issfd_cli.cli.check import check
from issfd_cli.cli.enhance import enhance
from issfd_cli.cli.evaluate import evaluate
from issfd_cli.cli.info import info
from issfd_cli.cli.pipes import discard_output
from issfd_cli.cli.preview import preview
from issfd_cli.cli.sample import sample
from issfd_cli.cli.still import still
from issfd_cli.cli.text import explain, printable
from issfd_cli.cli.train import train
from issfd_cli.cli.weights import weights
from issfd_cli.errors import SettingsError
from issfd_cli.process import ignore_repeated_hangup, list_stop_signals, reuse_memory, spare_cores

FAILED, USAGE, INTERRUPTED = 1, 2, 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        """Every failure ends as one line. ISSFD_TRACEBACK=1 shows where it came from."""
        try:
            return super().invoke(ctx)
        except click.MissingParameter:
            raise
        except click.BadParameter as error:  # The usage text would add nothing to it.
            click.echo(f"Error: {printable(error.format_message())}", err=True)
            ctx.exit(USAGE)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except BrokenPipeError:
            discard_output(sys.stdout.fileno())
            ctx.exit(0)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except Exception as error:
            if os.environ.get("ISSFD_TRACEBACK"):
                raise
            click.echo(f"Error: {printable(explain(error))}", err=True)
            ctx.exit(USAGE if isinstance(error, SettingsError) else FAILED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="issfd", message="issfd %(version)s")
def cli() -> None:
    """Brighten, denoise and deflicker dark video, and change nothing but the picture."""


cli.add_command(enhance)
cli.add_command(preview)
cli.add_command(still)
cli.add_command(info)
cli.add_command(check)
cli.add_command(sample)
cli.add_command(train)
cli.add_command(evaluate)
cli.add_command(weights)


class _BestEffortFile(io.FileIO):
    """Discards what cannot be written: a hung-up terminal or a full log must not stop a job."""

    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind as Ctrl-C does, so that unfinished files are removed."""
    ignore_repeated_hangup(number)
    sys.exit(128 + number)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def _leave(statuses: list[int]) -> None:
    """Spare the exit the taking apart of torch's objects, which takes most of a second."""
    for status in statuses:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(status)


def main() -> None:
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # It runs after the handlers of every later import.
    reuse_memory()
    spare_cores()
    warnings.showwarning = _show_warning
    for number in list_stop_signals():
        if number != signal.SIGINT:
            signal.signal(number, _terminate)
    if os.name == "posix" and sys.stderr:
        stream = io.BufferedWriter(_BestEffortFile(sys.stderr.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(
            stream, sys.stderr.encoding, sys.stderr.errors, line_buffering=True
        )
    try:
        cli(prog_name="issfd")
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise
