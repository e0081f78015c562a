"""Remembers the digests of large files, so that a later run need not read them through again.

An entry is a small file, named by all that shows its source to be untouched. Any may be deleted.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from issfd_cli.atomic import atomic_path

SMALLEST = 1 << 26  # bytes; a smaller file is read in a moment
SETTLED = 3  # seconds; FAT keeps times to 2 s, so a newer file could change and show no sign
_SAMPLE = 1 << 16  # bytes
_VERSION = 1


def remembered(path: Path, size: int, length: int, digest: Callable[[], bytes]) -> bytes:
    """The `length` bytes that `digest` gives for the file's first `size` bytes."""
    entry = _entry(path, size) if size >= SMALLEST else None
    with suppress(OSError):
        if entry and len(stored := entry.read_bytes()) == length:
            return stored
    fresh = digest()
    if entry and entry == _entry(path, size):
        with suppress(OSError):  # With no cache to write to, the file is read every time.
            entry.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(entry) as temporary:
                temporary.write_bytes(fresh)
    return fresh


def is_settled(status: os.stat_result) -> bool:
    """Whether any further write to the file would change its timestamps."""
    return min(abs(time.time() - each) for each in (status.st_mtime, status.st_ctime)) >= SETTLED


def _entry(path: Path, size: int) -> Path | None:
    """None for a file that has only just been written."""
    with suppress(OSError, RuntimeError), path.open("rb") as file:
        found = os.fstat(file.fileno())
        if not is_settled(found):
            return None
        facts = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        key = hashlib.sha256(ascii((_VERSION, os.path.realpath(path), size, facts)).encode())
        # A camera with no clock can give new footage an old file's name, size and times.
        for position in (0, size // 2, max(0, size - _SAMPLE)):
            file.seek(position)
            key.update(file.read(_SAMPLE))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "issfd" / "digests" / key.hexdigest()[:32]
    return None
