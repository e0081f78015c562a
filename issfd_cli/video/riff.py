"""The chunks of a RIFF file, which AVI and WebP are."""

import struct
from collections.abc import Iterator
from typing import BinaryIO


def chunk_names(file: BinaryIO) -> Iterator[str]:
    """The top-level chunks and those after them. A list goes by its type."""
    position = 0
    file.seek(0)
    while len(header := file.read(12)) >= 8:
        name, size = struct.unpack_from("<4sI", header)
        if not name.replace(b" ", b"").replace(b"_", b"").isalnum():
            return
        if name != b"RIFF":
            yield (header[8:] if name == b"LIST" else name).decode("latin-1").strip()
        position += 12 if name == b"RIFF" else 8 + size + size % 2
        file.seek(position)
