"""`issfd info`."""

from collections.abc import Iterator
from pathlib import Path

import click

from issfd_cli.cli.options import PATH, device_option, video_options
from issfd_cli.cli.text import printable
from issfd_cli.video.options import VideoOptions


@click.command()
@click.argument("source", type=PATH, required=False, metavar="[FILE]")
@click.option("-o", "--output", type=PATH, help="The output to plan for; nothing is written.")
@device_option
@video_options
def info(source: Path | None, output: Path | None, device: str, options: VideoOptions) -> None:
    """Show what this machine offers, or what would become of FILE.

    With no FILE: the device, its precision, the encoders that open and the weights at hand.
    With one: what `issfd enhance` would keep, convert and drop, given the same options.
    """
    from issfd_cli.pipeline.describe import describe
    from issfd_cli.pipeline.job import Job, Source
    from issfd_cli.pipeline.names import naming

    if source is None:
        lines = list(_machine(device))
    else:
        origin = Source(source)
        lines = describe(Job(origin, output or next(naming(origin, options).names()), options))
    for line in lines:
        label, _, text = printable(line).partition(": ")
        click.echo(f"{label + ':':<11}{text}")


def _machine(name: str) -> Iterator[str]:
    from importlib.metadata import version

    from issfd_cli.engine.device import choose
    from issfd_cli.pipeline.describe import usable_codecs
    from issfd_cli.weights.catalogue import listing

    device = choose(name)
    yield f"versions: {', '.join(f'{each} {version(each)}' for each in ('issfd', 'torch', 'av'))}"
    yield f"device: {device.name} ({device.description})"
    yield f"precision: {device.precision}"
    yield f"encoders: {', '.join(usable_codecs())}"
    for entry in listing():
        yield f"weights: {entry.name}, {entry.size / 1e6:.1f} MB, {entry.path or 'not downloaded'}"
