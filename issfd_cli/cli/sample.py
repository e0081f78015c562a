"""`issfd sample`."""

from pathlib import Path

import click

from issfd_cli.cli.options import PATH, overwrite_option
from issfd_cli.cli.text import printable
from issfd_cli.errors import OutputError


@click.command()
@click.option(
    "-o", "--output", type=PATH, default="sample.mp4", show_default=True, help="The copy."
)
@overwrite_option
def sample(output: Path, overwrite: bool) -> None:
    """Copy out a short dark clip to try the other commands on."""
    from importlib.resources import files

    from issfd_cli.atomic import atomic_path
    from issfd_cli.pipeline.plan import is_taken
    from issfd_cli.video.failures import writing

    clip = files("issfd_cli").joinpath("data/sample.mp4").read_bytes()
    output = output / "sample.mp4" if output.is_dir() else output
    if is_taken(output, []) and not overwrite:
        raise OutputError(f"{output} exists; --overwrite replaces it")
    with writing(output), atomic_path(output, overwrite) as temporary:
        temporary.write_bytes(clip)
    click.echo(f"Wrote {printable(output)}")
