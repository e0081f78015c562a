"""Matches each reference with the dark clip, or the finished output, that goes with it."""

from pathlib import Path
from typing import NamedTuple

from issfd_cli import datasets
from issfd_cli.datasets import Item, Protocol
from issfd_cli.errors import InputError
from issfd_cli.video.kinds import list_frames


class Pair(NamedTuple):
    name: str
    source: Path
    reference: Path
    protocol: Protocol | None


def find_pairs(data: Path, outputs: Path | None = None) -> list[Pair]:
    """Of SDSD and DID, the official test clips. With `outputs`, `data` may be references alone."""
    items = datasets.find(data, references=True)
    references = [item for item in items if item.is_reference] or (items if outputs else [])
    if not references:
        raise InputError(f"found no GT folder in {data}: {datasets.LAYOUTS}")
    references = [item for item in references if item.is_test or not item.protocol]
    if not references:
        raise InputError(f"{data} holds none of its data set's official test clips")
    sources = datasets.find(outputs) if outputs else [i for i in items if not i.is_reference]
    candidates = [(_key(item, outputs or data), item.path) for item in sources]
    pairs = []
    for reference in references:
        key = _key(reference, data)
        found = [path for own, path in candidates if own == key]
        if outputs and not found:  # Outputs may have been made from a folder further up or down.
            found = [path for own, path in candidates if _shares_end(own, key)]
        if len(found) != 1:
            amount, kind = "more than one" if found else "no", "output" if outputs else "input"
            raise InputError(f"found {amount} {kind} for {reference.path}")
        name = "/".join(key) or reference.path.name
        pairs.append(Pair(name, found[0], reference.path, reference.protocol))
    return pairs


def list_input_files(data: Path, pairs: list[Pair]) -> list[Path]:
    """Every file of `pairs`, and of the `input` and `GT` directories, scored or not."""
    paths = [item.path for item in datasets.find(data, references=True) if item.root]
    paths += [path for pair in pairs for path in (pair.source, pair.reference)]
    return [
        file
        for path in dict.fromkeys(paths)
        for file in (list_frames(path) if path.is_dir() else [path])
    ]


def _key(item: Item, top: Path) -> tuple[str, ...]:
    """The path below `top`, less its extension and the `input` or `GT` folder in it."""
    parts = list(item.path.relative_to(datasets.absolute(top)).parts)
    if item.path.is_file():
        parts[-1] = item.path.stem
    sides = (*datasets.DARK, datasets.REFERENCE)
    return tuple(part.removesuffix(".enhanced") for part in parts if part.lower() not in sides)


def _shares_end(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    length = min(len(a), len(b))
    return length > 0 and a[-length:] == b[-length:]
