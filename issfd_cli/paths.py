"""Names that users give. Standard library only."""

import os
import re
from pathlib import Path

from issfd_cli.errors import SettingsError


def local_path(name: str | os.PathLike[str]) -> Path:
    """Refuses what Path would take for something else: "" for ".", or a URL for a folder."""
    text = os.fspath(name)
    if not text:
        raise SettingsError("a file's name is empty")
    if re.match(r"[A-Za-z][\w+.-]+://", text):
        raise SettingsError(f"{text} is a URL; issfd takes local files, or a stream through a pipe")
    return Path(text)
