"""`issfd train`."""

from typing import Any

import click

from issfd_cli.cli.options import PATH, device_option, quiet_option
from issfd_cli.training.settings import RECIPES, SCRATCH, TrainSettings

PARTS = ("illumination", "denoiser", "semantic", "frequency", "attention", "look-ahead", "flow")
WHOLE = click.IntRange(1)


def _parse_scales(text: str) -> tuple[int, ...]:
    return tuple(sorted({int(scale) for scale in text.split(",")}))


@click.command()
@click.option("--data", type=PATH, required=True, metavar="DIR", help="The footage to learn from.")
@click.option(
    "--out",
    type=PATH,
    default=TrainSettings.out,
    show_default=True,
    metavar="DIR",
    help="Where the result goes. A run found there is resumed.",
)
@click.option(
    "--recipe",
    type=click.Choice(list(RECIPES)),
    default=TrainSettings.recipe,
    show_default=True,
    help="adapt: tune to dark footage. paper: as published. From well-lit footage, synthetic"
    " learns to denoise, and light to estimate the light.",
)
@click.option(
    "--model",
    default=TrainSettings.model,
    show_default=True,
    metavar="MODEL",
    help="full, fast, or other weights to go on from.",
)
@click.option("--init", metavar="MODEL", help=f"Start from these weights, or from {SCRATCH}.")
@click.option(
    "--teacher", metavar="MODEL", help="With synthetic, also learn from this model's results."
)
@click.option("--steps", type=WHOLE, metavar="N", help="Stop after this many steps.")
@click.option("--minutes", type=float, metavar="N", help="Stop after this long.")
@click.option("--epochs", type=float, metavar="N", help="Stop after N crops for each frame.")
@click.option("--batch", type=WHOLE, metavar="N", help="Crops a step, on each device.")
@click.option("--crop", type=WHOLE, metavar="N", help="Side of a crop: a multiple of 64.")
@click.option("--rate", type=float, metavar="X", help="Peak learning rate.")
@click.option(
    "--reuse",
    type=WHOLE,
    default=TrainSettings.reuse,
    show_default=True,
    metavar="N",
    help="Times that each prepared frame is used. Raise it if the GPU waits for data.",
)
@click.option(
    "--without",
    type=click.Choice(PARTS),
    multiple=True,
    metavar="PART",
    help=f"Leave a part out: {', '.join(PARTS)}. Repeatable.",
)
@click.option("--scales", type=_parse_scales, metavar="1,2,4", help="Scales of the similarity map.")
@click.option("--memory", type=WHOLE, metavar="K", help="Frames in the F-S memory.")
@click.option("--tau", type=float, metavar="X", help="The gate's threshold.")
@click.option(
    "--seed", type=click.IntRange(0), default=TrainSettings.seed, metavar="N", help="Random seed."
)
@device_option
@click.option("--threads", type=WHOLE, metavar="N", help="CPU threads. [default: all]")
@click.option(
    "--workers", type=click.IntRange(0), metavar="N", help="Processes that prepare clips."
)
@click.option(
    "--checkpoint-seconds",
    type=click.FloatRange(0),
    default=TrainSettings.checkpoint_seconds,
    show_default=True,
    metavar="N",
    help="Time between checkpoints.",
)
@quiet_option
def train(without: tuple[str, ...], quiet: bool, **options: Any) -> None:
    """Learn from footage, and write a folder that --model loads."""
    changes = {name: options.pop(name) for name in ("scales", "memory", "tau")}
    changes = {name: value for name, value in changes.items() if value is not None}
    for part in without:
        changes |= {"flow_pixels": 0} if part == "flow" else {part.replace("-", "_"): False}
    settings = TrainSettings(changes=changes, **options)

    from issfd_cli.cli.console import bars, say
    from issfd_cli.training import loop
    from issfd_cli.training.ranks import is_first

    quiet = quiet or not is_first()
    verdicts: list[str] = []
    with bars(quiet) as shown:
        task = shown.add("Preparing", "", 1)

        def progress(step: int, done: float, loss: float) -> None:
            shown.progress.update(task, completed=done, description=f"Step {step}, loss {loss:.4f}")

        out = loop.train(settings, loop.Callbacks(say, progress, shown.download, verdicts.append))
    if not quiet:
        say(f"Wrote {out}. Use it with --model.")
    for verdict in verdicts:
        say(verdict)
