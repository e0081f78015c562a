"""The files of a run's directory, and which of the files there belong to the user."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from issfd_cli.errors import TrainingError
from issfd_cli.training import checkpoint
from issfd_cli.training.report import CARD
from issfd_cli.weights.manifest import MODEL_FILE

LOG_FILE, PREVIEW_DIRECTORY = "log.jsonl", "previews"
_PREVIEW_NAME = re.compile(r"\d{7,}\.jpg")


def get_preview_path(run_directory: Path, step: int) -> Path:
    return run_directory / PREVIEW_DIRECTORY / f"{step:07}.jpg"


def is_preview(path: Path) -> bool:
    """Whether it is named as a preview of a run. Those of issfd 0.2.0 have no provenance tag."""
    return (
        path.parent.name == PREVIEW_DIRECTORY
        and _PREVIEW_NAME.fullmatch(path.name) is not None
        and any((path.parents[1] / name).is_file() for name in (checkpoint.FILE, MODEL_FILE))
    )


def check_run_directory(directory: Path, is_resuming: bool) -> None:
    """Raise TrainingError if a run would replace, or append to, a file that is not its own."""
    if not is_resuming and any(os.path.lexists(directory / name) for name in (MODEL_FILE, CARD)):
        raise TrainingError(f"{directory} already holds a model or a README; choose another --out")
    log, previews, conflicts = directory / LOG_FILE, directory / PREVIEW_DIRECTORY, []
    if os.path.lexists(log) and not _is_training_log(log):
        conflicts.append(log)
    if os.path.lexists(previews) and not previews.is_dir():
        conflicts.append(previews)
    if not is_resuming:  # A run writes its first preview after its first checkpoint.
        conflicts += sorted(p for p in previews.glob("*") if _PREVIEW_NAME.fullmatch(p.name))
    if conflicts:
        raise TrainingError(f"{conflicts[0]} exists and is not from this run; choose another --out")


def _is_training_log(path: Path) -> bool:
    """A run that was killed before its first checkpoint leaves a log, which may be empty."""
    if path.is_file():
        with suppress(ValueError, TypeError), path.open("rb") as file:
            line = file.readline(4096)
            return not line or {"step", "seconds", "waited"} <= set(json.loads(line))
    return False
