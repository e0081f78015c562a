"""Options that several commands share. Defaults come from the settings classes."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from issfd_cli.cli.look import look_options
from issfd_cli.paths import local_path
from issfd_cli.settings import MAX_THREADS, EngineSettings, Look
from issfd_cli.video.options import CODECS, DEFAULT_FPS, DEPTHS, PROFILES, VideoOptions

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _LocalPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        local_path(value)
        return super().convert(value, param, ctx)


PATH = _LocalPath(path_type=Path, readable=False)
PATH_OR_PIPE = _LocalPath(allow_dash=True, readable=False)  # As text, with any "/" at its end.


def parse_time(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", str(text)):
        raise ValueError(f"{text!r} is not a number of seconds or HH:MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(str(text).split(":")[::-1]))


def _parse_rate(text: str) -> Fraction:
    # Fraction alone would work out every digit of 1e999999999.
    if not re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}|\d{1,9}\.?\d{0,20}|\.\d{1,20}", text):
        raise ValueError(f"{text!r} is not a rate such as 25, 29.97 or 30000/1001")
    return Fraction(text)


def _parse_pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, value


def _stack(command: Command, *decorators: Decorator) -> Command:
    return functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


model_option = click.option(
    "--model",
    default=EngineSettings.model,
    show_default=True,
    metavar="MODEL",
    help="full, fast (needs no download), a weights file, a training folder or hf://owner/repo.",
)
device_option = click.option(
    "--device",
    default=EngineSettings.device,
    show_default=True,
    metavar="DEVICE",
    help="auto, cpu, mps, cuda or cuda:N.",
)
fps_option = click.option(
    "--fps",
    type=_parse_rate,
    metavar="RATE",
    help=f"Rate of frames that have no timestamps. [default: as stated, or {DEFAULT_FPS}]",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing output.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")


def engine_options(command: Command) -> Command:
    """Adds the model's options, and passes them on as `settings: EngineSettings`."""

    @functools.wraps(command)
    def gather(model: str, device: str, look: Look, threads: int | None, **rest: Any) -> Any:
        return command(settings=EngineSettings(model, device, look, threads), **rest)

    return _stack(
        gather,
        model_option,
        look_options,
        device_option,
        click.option(
            "--threads",
            type=click.IntRange(1, MAX_THREADS),
            metavar="N",
            help="CPU threads; all by default.",
        ),
    )


def video_options(command: Command) -> Command:
    """Adds the options for reading and writing, and passes them on as `options: VideoOptions`."""

    @functools.wraps(command)
    def gather(**values: Any) -> Any:
        given = {field.name: values.pop(field.name) for field in fields(VideoOptions)}
        options = VideoOptions(
            **{name: value for name, value in given.items() if value is not None}
        )
        return command(options=options, **values)

    return _stack(
        gather,
        click.option(
            "--start", type=parse_time, metavar="TIME", help="Begin here: seconds or HH:MM:SS."
        ),
        click.option("--end", type=parse_time, metavar="TIME", help="Stop here."),
        click.option("--duration", type=parse_time, metavar="TIME", help="Enhance only this much."),
        click.option("--compare", is_flag=True, help="Write the input and result side by side."),
        click.option(
            "--codec",
            type=click.Choice(CODECS, case_sensitive=False),
            metavar="CODEC",
            help=f"{', '.join(CODECS)}. [default: h264 for 8 bits, hevc for more]",
        ),
        click.option(
            "--profile",
            type=str.lower,
            metavar="NAME",
            help=" ".join(f"For {codec}: {', '.join(names)}." for codec, names in PROFILES.items()),
        ),
        click.option("--crf", type=float, metavar="N", help="Quality: lower is better and larger."),
        click.option("--preset", metavar="NAME", help="Encoder effort, such as medium or slow."),
        click.option(
            "--depth",
            type=click.Choice(DEPTHS),
            help="Bits a sample to write. [default: the source's]",
        ),
        click.option(
            "-x",
            "--encoder-option",
            "encoder_options",
            type=_parse_pair,
            multiple=True,
            metavar="NAME=VALUE",
            help="An FFmpeg encoder option, such as tune=grain. Repeatable.",
        ),
        click.option(
            "--strip-metadata",
            is_flag=True,
            help="Keep only the video and audio: no tags, subtitles, chapters or other tracks.",
        ),
        click.option(
            "--frames",
            is_flag=True,
            help="Read a folder of numbered pictures as one clip, and write clips as such folders.",
        ),
        fps_option,
    )
