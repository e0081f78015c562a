"""`issfd weights`."""

from pathlib import Path

import click

from issfd_cli.cli.options import PATH, model_option, quiet_option
from issfd_cli.cli.text import printable


@click.group()
def weights() -> None:
    """List, download and export weights."""


@weights.command("list")
def list_weights() -> None:
    """Show each known file, its licence, and where it is."""
    from issfd_cli.weights.catalogue import listing

    for entry in listing():
        click.echo(f"{entry.name}: {entry.size / 1e6:.1f} MB, {entry.licence}, {entry.source}")
        click.echo(f"  sha256 {entry.sha256}")
        click.echo(f"  {printable(entry.path or 'not downloaded')}")


@weights.command()
@model_option
@quiet_option
def download(model: str, quiet: bool) -> None:
    """Fetch and check all that a model needs, so that later runs need no network."""
    from issfd_cli.cli.console import bars
    from issfd_cli.weights.loading import fetch

    with bars(quiet) as shown:
        paths = fetch(model, shown.download)
    _show(paths, quiet)


@weights.command()
@click.argument("folder", type=PATH)
@model_option
@quiet_option
def export(folder: Path, model: str, quiet: bool) -> None:
    """Write FOLDER with only the tensors in use, for --model on a machine with no network."""
    from issfd_cli.cli.console import bars
    from issfd_cli.weights import loading

    with bars(quiet) as shown:
        paths = loading.export(model, folder, shown.download)
    _show(paths, quiet)


def _show(paths: list[Path], quiet: bool) -> None:
    for path in [] if quiet else paths:
        click.echo(printable(path))
