"""`issfd evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from issfd_cli.cli.options import PATH, engine_options, overwrite_option, quiet_option
from issfd_cli.cli.text import printable
from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.settings import EngineSettings

if TYPE_CHECKING:
    from issfd_cli.evaluation.pairs import Pair

# Each score's heading and format.
COLUMNS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "alv": ("ALV", ".2f"),
    "mabd": ("MABD", ".2f"),
    "warp_error": ("Warp", ".5f"),
    "brightness": ("Luma", ".0f"),
}


@click.command()
@click.option(
    "--data", type=PATH, required=True, metavar="DIR", help="SDSD, DID, or input/ beside GT/."
)
@click.option(
    "--outputs", type=PATH, metavar="DIR", help="Score these finished files instead of a model."
)
@engine_options
@click.option("--lpips", is_flag=True, help="Add LPIPS. Needs the lpips extra and a download.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option(
    "--plot", type=PATH, metavar="FILE", help="Draw brightness over time: .png, .svg or .pdf."
)
@overwrite_option
@quiet_option
def evaluate(
    data: Path,
    outputs: Path | None,
    settings: EngineSettings,
    lpips: bool,
    as_json: bool,
    plot: Path | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Score a model, or finished outputs, against references."""
    from issfd_cli.cli.console import bars
    from issfd_cli.evaluation.pairs import find_pairs, list_input_files

    if plot:
        _check_plot(plot)
    pairs = find_pairs(data, outputs)
    if plot:
        inputs = [*list_input_files(data, pairs), Path(settings.model)]
        _protect_inputs(plot, inputs, pairs, overwrite)

    from issfd_cli.engine.device import choose
    from issfd_cli.engine.enhancer import Enhancer
    from issfd_cli.evaluation.perceptual import load_lpips
    from issfd_cli.evaluation.run import means, score_pair

    with bars(quiet) as shown:
        distance = load_lpips(choose(settings.device).name) if lpips else None
        enhancer = None if outputs else Enhancer.from_settings(settings, shown.download)
        clips, frames, rows = shown.add("Scoring", "clips", len(pairs)), shown.add("", "frames"), []
        for pair in pairs:
            rows.append(
                score_pair(pair, enhancer, distance, lambda: shown.progress.advance(frames))
            )
            shown.progress.advance(clips)
    scores = {row.name: row.scores for row in rows}
    if as_json:
        click.echo(json.dumps({"clips": scores, "means": means(rows)}))
    else:
        _print_table(scores | {f"mean of {group}": row for group, row in means(rows).items()})
    if plot:
        from issfd_cli.evaluation.plot import plot_brightness

        plot_brightness(rows, plot, overwrite)


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SettingsError("--plot must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise OutputError(f"there is no folder {path.parent}")


def _protect_inputs(path: Path, inputs: list[Path], pairs: "list[Pair]", overwrite: bool) -> None:
    """Raise if a plot at `path` would replace an input, or a file without `overwrite`."""
    from issfd_cli.pipeline.plan import is_taken

    clips = (clip for pair in pairs for clip in (pair.source, pair.reference))
    exists = is_taken(path, [file for file in inputs if file.exists()])
    if path.suffix.lower() == ".png" and any(map(path.parent.samefile, clips)):
        raise OutputError(f"{path} would become a frame of the input {path.parent}")
    if exists and not overwrite:
        raise OutputError(f"{path} exists; use --overwrite to replace it")


def _print_table(rows: dict[str, dict[str, float]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    shown = {key: form for key, form in COLUMNS.items() if any(key in row for row in rows.values())}
    headings = (Column(heading, justify="right", no_wrap=True) for heading, _ in shown.values())
    table = Table(Column("Clip", overflow="fold"), *headings, box=None)
    for name, row in rows.items():
        cells = (format(row[key], form) if key in row else "" for key, (_, form) in shown.items())
        table.add_row(printable(name), *cells)
    Console(markup=False, highlight=False, emoji=False).print(table)
