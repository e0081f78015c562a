"""The options that make up a `Look`. A new control needs an option here and nothing else."""

import functools
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import click

from issfd_cli.settings import EXPOSURES, MAX_SATURATION, MAX_SHADOWS, MAX_STOPS, Look

_FLAGS = {"neutral": "--light neutral", "deflicker": "--no-deflicker"}


def look_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them on as `look: Look`."""

    @click.option(
        "--exposure",
        type=click.Choice(EXPOSURES),
        default=Look.exposure,
        show_default=True,
        help="keep leaves the brightness as it was filmed, and only cleans.",
    )
    @click.option(
        "--brightness",
        default=Look.brightness,
        show_default=True,
        metavar="STOPS",
        help=f"Lift by so many stops more, or less, from -{MAX_STOPS} to {MAX_STOPS}.",
    )
    @click.option(
        "--shadows",
        default=Look.shadows,
        show_default=True,
        metavar="AMOUNT",
        help=f"How far dark areas are lifted beyond lit ones, up to {MAX_SHADOWS}."
        " 0 is one gain for the frame.",
    )
    @click.option(
        "--saturation",
        default=Look.saturation,
        show_default=True,
        metavar="AMOUNT",
        help=f"A factor on the colours, up to {MAX_SATURATION}. 0 is grey.",
    )
    @click.option(
        "--deflicker/--no-deflicker",
        default=Look.deflicker,
        show_default=True,
        help="Even out the light from frame to frame.",
    )
    @click.option(
        "--denoise",
        default=Look.denoise,
        show_default=True,
        metavar="0..1",
        help="How much of the noise to remove.",
    )
    @click.option(
        "--light",
        type=click.Choice(["keep", "neutral"]),
        default="neutral" if Look.neutral else "keep",
        show_default=True,
        help="Keep the colour of the light, or take it out.",
    )
    @functools.wraps(command)
    def gather(light: str, **rest: Any) -> Any:
        given = {field.name: rest.pop(field.name) for field in fields(Look) if field.name in rest}
        look = Look(neutral=light == "neutral", **given)
        return command(look=look, **rest)

    return gather


def as_options(look: Look) -> str:
    """What to type to get it; empty for the default."""
    words = []
    for field in fields(Look):
        if (value := getattr(look, field.name)) != field.default:
            text = f"{value:g}" if isinstance(value, float) else value
            words.append(_FLAGS.get(field.name, f"--{field.name} {text}"))
    return " ".join(words)


def variants_of(look: Look) -> list[Look]:
    """It, and then a few that each differ from it in one control."""
    return [
        look,
        replace(look, brightness=max(look.brightness - 1.0, -MAX_STOPS)),
        replace(look, brightness=min(look.brightness + 1.0, MAX_STOPS)),
        replace(look, shadows=0.0 if look.shadows else Look.shadows),
        replace(look, neutral=not look.neutral),
    ]
