"""`issfd preview`."""

from pathlib import Path

import click

from issfd_cli.cli.look import as_options, variants_of
from issfd_cli.cli.options import PATH, engine_options, overwrite_option, parse_time, quiet_option
from issfd_cli.cli.text import printable
from issfd_cli.errors import SettingsError
from issfd_cli.process import collector_paused
from issfd_cli.settings import EngineSettings
from issfd_cli.video.options import VideoOptions

MOMENTS, MOST_MOMENTS = 3, 12


@click.command()
@click.argument("source", type=PATH, metavar="INPUT")
@click.option("-o", "--output", type=PATH, help="The sheet. [default: NAME.preview.png]")
@click.option(
    "--moments",
    type=click.IntRange(1, MOST_MOMENTS),
    help=f"How many to show, spread over the clip. [default: {MOMENTS}; 1 with --variants]",
)
@click.option(
    "--at",
    type=parse_time,
    multiple=True,
    metavar="TIME",
    help="Show this moment: seconds or HH:MM:SS. Repeatable.",
)
@click.option("--variants", is_flag=True, help="Show a few looks, each labelled with its options.")
@engine_options
@overwrite_option
@quiet_option
def preview(
    source: Path,
    output: Path | None,
    moments: int | None,
    at: tuple[float, ...],
    variants: bool,
    settings: EngineSettings,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Show a few moments before and after, and estimate the time."""
    from issfd_cli.cli.console import bars
    from issfd_cli.pipeline.job import Source
    from issfd_cli.pipeline.names import naming
    from issfd_cli.pipeline.preview import make_preview
    from issfd_cli.pipeline.runners import Runner
    from issfd_cli.pipeline.sheet import clock

    if at and moments:
        raise SettingsError("give --at or --moments, not both")
    if len(at) > MOST_MOMENTS:
        raise SettingsError(f"a sheet shows at most {MOST_MOMENTS} moments")
    chosen = at or moments or (1 if variants else MOMENTS)
    looks = variants_of(settings.look) if variants else [settings.look]
    labelled = {as_options(look) or "Default": look for look in looks}
    origin = Source(source)
    beside = naming(origin, VideoOptions())
    output = output or beside.folder / f"{beside.stem}.preview.png"
    with bars(quiet) as shown:
        shown.add(source.name, "")
        runner = Runner(settings, shown.download, collector_paused)
        result = make_preview(origin, output, runner, chosen, labelled, overwrite)
    click.echo(f"Wrote {printable(output)}")
    click.echo(
        f"Estimated time for all {result.frames} frames on {runner.enhancer.device}:"
        f" {clock(max(1, round(result.seconds)))}"
    )
