"""Scores a model, or finished outputs, clip by clip in constant memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from issfd_cli.datasets import Protocol
from issfd_cli.engine.arrays import to_picture
from issfd_cli.engine.enhancer import Enhancer
from issfd_cli.engine.samples import rgb_image
from issfd_cli.errors import InputError
from issfd_cli.evaluation.metrics import Distance, Frame, Tally
from issfd_cli.evaluation.pairs import Pair
from issfd_cli.picture import Picture
from issfd_cli.video.reader import read_pictures

SMALLEST = 32  # The flow for the warp error needs this much.


@dataclass(frozen=True)
class Scored:
    """`brightness` has a series for the output and one for the reference."""

    name: str
    group: str
    scores: dict[str, float]
    brightness: tuple[list[float], list[float]]


def score_pair(
    pair: Pair, enhancer: Enhancer | None, lpips: Distance | None, on_frame: Callable[[], None]
) -> Scored:
    """With no enhancer, the source is scored as it is."""
    outputs, tally = _read(pair.source, pair.protocol), Tally(lpips)
    if enhancer:
        outputs = enhancer.pictures(outputs)
    for output, reference in zip_longest(outputs, _read(pair.reference, pair.protocol)):
        if output is None or reference is None:
            raise InputError(f"{pair.source} and {pair.reference} differ in length")
        if output.planes[0].shape != reference.planes[0].shape:
            raise InputError(f"{pair.source} and {pair.reference} differ in size")
        if min(output.planes[0].shape) < SMALLEST:
            raise InputError(f"{pair.source} is too small to score: under {SMALLEST} pixels a side")
        tally.add(_frame(output), _frame(reference))
        on_frame()
    group = pair.protocol.name if pair.protocol else "all"
    return Scored(pair.name, group, tally.scores(), tally.brightness)


def means(rows: list[Scored]) -> dict[str, dict[str, float]]:
    """For each benchmark, the mean over its clips."""
    values: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        for name, value in row.scores.items():
            values.setdefault(row.group, {}).setdefault(name, []).append(value)
    return {group: {k: fmean(v) for k, v in each.items()} for group, each in values.items()}


def _read(path: Path, protocol: Protocol | None) -> Iterator[Picture]:
    for picture in islice(read_pictures(path), protocol.frames if protocol else None):
        if protocol and protocol.size and picture.planes[0].shape > protocol.size:
            yield to_picture(cv2.resize(_frame(picture), protocol.size[::-1]))[0]
        else:
            yield picture


def _frame(picture: Picture) -> Frame:
    return np.asarray(rgb_image(picture).mul_(255).round_().byte())
