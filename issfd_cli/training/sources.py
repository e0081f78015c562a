"""Select the footage that a run trains on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from issfd_cli import datasets
from issfd_cli.errors import InputError
from issfd_cli.training import checkpoint
from issfd_cli.training.examples import LENGTH
from issfd_cli.training.footage import count_frames, fingerprint
from issfd_cli.training.run_directory import PREVIEW_DIRECTORY, is_preview
from issfd_cli.training.settings import TrainSettings
from issfd_cli.video.kinds import JPEG_ALIAS_SUFFIXES, list_frames
from issfd_cli.video.outputs import is_output

_WELL_LIT_RECIPES = ("synthetic", "light")


def gather_sources(settings: TrainSettings, note: Callable[[str], None]) -> dict[Path, int]:
    """Each usable source with its number of frames. A broken file costs only itself.

    Runs' previews and issfd's outputs are excluded, unless a stored run was started with them.
    """
    found = datasets.find(settings.data, references=settings.recipe in _WELL_LIT_RECIPES)
    items = [item for item in found if not _matches_item(is_preview, item)]
    # A data set that holds nothing but issfd's outputs was chosen for them.
    originals = [item for item in items if not _matches_item(is_output, item)] or items
    notes = []
    if len(originals) < len(items):
        notes.append(f"Leaving out {len(items) - len(originals)} of issfd's own outputs")
    sources = _select_sources(originals, settings, notes.append)
    if (path := settings.out / checkpoint.FILE).exists():
        identity = checkpoint.read_identity(path)
        legacy_items = [item for item in found if _is_legacy_source(item, settings.out)]
        if legacy_items != originals and not _matches_identity(sources, identity):
            legacy_notes: list[str] = []
            legacy_sources = _select_sources(legacy_items, settings, legacy_notes.append)
            if _matches_identity(legacy_sources, identity):
                sources, notes = legacy_sources, legacy_notes
    for text in notes:
        note(text)
    if not sources:
        raise InputError(f"found nothing to train on in {settings.data}: {datasets.LAYOUTS}")
    return sources


def _matches_item(predicate: Callable[[Path], bool], item: datasets.Item) -> bool:
    """Apply `predicate` to the item's file, or to each of its frames."""
    return all(map(predicate, list_frames(item.path) if item.path.is_dir() else [item.path]))


def _is_legacy_source(item: datasets.Item, run_directory: Path) -> bool:
    """Whether issfd 0.2.0 took it for footage when it started the run in `run_directory`."""
    own_previews = (run_directory / PREVIEW_DIRECTORY).resolve()
    return not _matches_item(
        lambda path: (
            path.suffix.lower() in JPEG_ALIAS_SUFFIXES
            or (is_preview(path) and path.parent.resolve() == own_previews)
        ),
        item,
    )


def _matches_identity(sources: dict[Path, int], identity: dict[str, Any]) -> bool:
    """A checkpoint of format 1 has no fingerprint."""
    current = describe_sources(sources)
    return all(identity.get(key, value) == value for key, value in current.items())


def _select_sources(
    items: list[datasets.Item], settings: TrainSettings, note: Callable[[str], None]
) -> dict[Path, int]:
    synthetic = settings.recipe in _WELL_LIT_RECIPES
    if any(item.is_reference for item in items):  # Of a paired set, only these are well lit.
        items = [item for item in items if item.is_reference]
    kept = [item.path for item in items if item.is_training]
    if len(kept) < len(items):
        note(f"Leaving out {len(items) - len(kept)} clips that are not in the training split")
    sources = {}
    for path in kept:
        try:
            sources[path] = count_frames(path)
        except InputError as error:
            note(f"Skipping: {error}")
    if not synthetic and sources:
        length = min(LENGTH, max(sources.values()))
        clips = {path: count for path, count in sources.items() if count >= max(length, 2)}
        if len(clips) < len(sources):
            note(f"Leaving out {len(sources) - len(clips)} photos or very short clips")
        sources = clips
    return sources


def describe_sources(sources: dict[Path, int]) -> dict[str, Any]:
    """The entries of a run's identity that depend on its footage."""
    return {"data": [len(sources), sum(sources.values())], "footage": fingerprint(sources)}
