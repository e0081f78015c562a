"""`issfd check`."""

import click

from issfd_cli.cli.options import device_option
from issfd_cli.errors import DeviceError


@click.command()
@device_option
def check(device: str) -> None:
    """Try a device: each model's picture against the CPU's, speed, memory and a short training.

    It needs no footage and no download, and takes a few minutes at most.
    """
    from issfd_cli.selfcheck import findings

    failed = []
    for name, figure, passed in findings(device):
        click.echo(f"{name}: {figure}{'' if passed else ' (FAILED)'}")
        failed += [] if passed else [name]
    if failed:
        raise DeviceError(f"this device failed on {', '.join(failed)}; use --device cpu")
