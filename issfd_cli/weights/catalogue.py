"""Turns what `--model` names into files on the disk. It imports no torch."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from issfd_cli.errors import WeightsError
from issfd_cli.settings import OnDownload
from issfd_cli.weights.manifest import (
    CLIP,
    CLIP_FILE,
    MODEL_FILE,
    PACKAGE,
    Listed,
    manifest,
    sha256,
)


@dataclass(frozen=True)
class Entry:
    """A listed file, and where it is on this machine if it is."""

    name: str
    source: str
    size: int
    sha256: str
    licence: str
    path: Path | None


def listing() -> list[Entry]:
    return [
        Entry(
            f.name, f"hf://{f.repo}" if f.repo else "bundled", f.size, f.sha256, f.licence, _at(f)
        )
        for f in manifest().values()
    ]


def fingerprint(model: str, on_download: OnDownload | None = None) -> str:
    return sha256(model_file(model, on_download))


def model_file(model: str, on_download: OnDownload | None = None) -> Path:
    """`model` is a listed name, a file, a folder that holds one, or hf://owner/repo[@revision]."""
    if (listed := manifest().get(model)) and not listed.repo:
        return listed.verify(PACKAGE / listed.file)
    if model.startswith("hf://"):
        from issfd_cli.weights import hub

        if not (match := re.fullmatch(r"hf://([^/@]+/[^/@]+)(?:@(.+))?", model)):
            raise WeightsError(f"{model} is not of the form hf://owner/repo[@revision]")
        place = match[1], match[2], MODEL_FILE
        return hub.cached(*place) or hub.download(*place, on_download)
    path = Path(os.path.expanduser(model))  # noqa: PTH111 (Path's own raises for unknown users)
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise WeightsError(f"{path} holds no {MODEL_FILE}")
        return path / MODEL_FILE
    if not path.is_file():
        raise WeightsError(
            f"no model {model!r}: use full, fast, a weights file, a folder or hf://owner/repo"
        )
    return path


def clip_file(beside: Path | None = None, on_download: OnDownload | None = None) -> Path:
    """An exported copy next to the weights file `beside`, or else the Hub's, fetched once."""
    if beside and beside.with_name(CLIP_FILE).is_file():
        return beside.with_name(CLIP_FILE)
    from issfd_cli.weights import hub

    listed = manifest()[CLIP]
    path = _at(listed)
    # Hashing 400 MB on every start would be slow, so a cached file only has to be the right size.
    if path and path.stat().st_size == listed.size:
        return path
    return listed.verify(
        path or hub.download(str(listed.repo), listed.revision, listed.file, on_download)
    )


def _at(listed: Listed) -> Path | None:
    if not listed.repo:
        return PACKAGE / listed.file
    from issfd_cli.weights import hub

    return hub.cached(listed.repo, listed.revision, listed.file)
