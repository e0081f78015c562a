"""Write under a temporary name and rename, so that a final name always holds a whole file."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden name beside `path`; it becomes `path` if the block ends without an error.

    The name ends in ".part", so a writer that goes by extension must be told its format.
    """
    temporary = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        yield temporary
        publish(temporary, path, overwrite)
    finally:
        temporary.unlink(missing_ok=True)


def publish(temporary: Path, path: Path, overwrite: bool = True) -> None:
    """Flush a finished file to the disk, then give it its name on the same file system.

    Raises FileExistsError if `path` is taken and `overwrite` is false.
    """
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    if not overwrite:
        # A hard link claims the name with no race; memory cards (FAT) have no links.
        with suppress(OSError):
            os.link(temporary, path)
            temporary.unlink()
            return
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    temporary.replace(path)
