"""`issfd still`."""

import re
from fractions import Fraction
from pathlib import Path

import click

from issfd_cli.cli.options import (
    PATH,
    engine_options,
    fps_option,
    overwrite_option,
    parse_time,
    quiet_option,
)
from issfd_cli.process import collector_paused
from issfd_cli.settings import EngineSettings


def _parse_region(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r" *\d{1,9}( *, *\d{1,9}){3} *", text):
        raise ValueError(f"{text!r} is not X,Y,W,H in pixels, such as 840,560,240,120")
    return tuple(map(int, text.split(",")))


@click.command()
@click.argument("source", type=PATH, metavar="CLIP")
@click.option(
    "--at", type=parse_time, required=True, metavar="TIME", help="The moment: seconds or HH:MM:SS."
)
@click.option("-o", "--output", type=PATH, help="The picture. [default: NAME.SECONDSs.png]")
@click.option(
    "--region",
    type=_parse_region,
    metavar="X,Y,W,H",
    help="Crop to this part, expose for it, and follow what is in it from frame to frame.",
)
@engine_options
@click.option(
    "--depth",
    type=click.Choice([8, 16]),
    default=8,
    show_default=True,
    help="Bits a sample to write.",
)
@fps_option
@overwrite_option
@quiet_option
def still(
    source: Path,
    at: float,
    output: Path | None,
    region: tuple[int, ...] | None,
    settings: EngineSettings,
    depth: int,
    fps: Fraction | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Save the clearest picture of one moment.

    It is merged from the frames on both sides. A region is in pixels from the top left corner of
    the picture that this command saves without one.
    """
    from issfd_cli.cli.console import bars, say
    from issfd_cli.cli.outcomes import show_notice, what_was_done
    from issfd_cli.pipeline.job import Source
    from issfd_cli.pipeline.report import Reporter
    from issfd_cli.pipeline.runners import Runner
    from issfd_cli.pipeline.still import Moment, make_still

    moment = Moment(at, region, depth, fps)
    reporter = Reporter(on_notice=lambda notice: show_notice(source, notice, quiet))
    with bars(quiet) as shown:
        shown.add(source.name, "")
        runner = Runner(settings, shown.download, collector_paused)
        result = make_still(Source(source), output, moment, runner, reporter, overwrite)
    if not quiet:
        say(f"Wrote {result.output}{what_was_done(result)}")
