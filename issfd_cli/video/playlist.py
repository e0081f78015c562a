"""Find the local files that an HLS playlist or an ffconcat script refers to."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# FFmpeg selects its demuxer by these signatures, whatever the file's extension.
_HLS_SIGNATURE, _CONCAT_SIGNATURE = b"#EXTM3U", b"ffconcat version 1.0"
_HLS_URI_ATTRIBUTE = re.compile(rb'[:,]\s*URI=(?:"([^"]*)"|([^,\s]+))')
_CONCAT_FILE_DIRECTIVE = re.compile(rb"file\s+(\S+)")


class PlaylistLine(NamedTuple):
    """`references`: the files that this line is the first to refer to, directly or indirectly."""

    text: bytes
    references: list[Path]


def read_playlist(path: Path) -> list[PlaylistLine]:
    """Return an empty list for any other kind of file. Missing references are omitted."""
    return _read_lines(path, {os.path.realpath(path)})


def _read_lines(path: Path, visited: set[str]) -> list[PlaylistLine]:
    with path.open("rb") as file:
        signature = file.read(len(_CONCAT_SIGNATURE))
        if not signature.startswith((_HLS_SIGNATURE, _CONCAT_SIGNATURE)):
            return []
        lines = [PlaylistLine(text, []) for text in (signature + file.read()).splitlines(True)]
    for text, references in lines:
        for uri in _parse_uris(text.strip(), is_hls=signature.startswith(_HLS_SIGNATURE)):
            reference = path.parent / uri.decode(errors="surrogateescape").removeprefix("file:")
            readable = os.path.isfile(reference) and os.access(reference, os.R_OK)  # noqa: PTH113
            if readable and (real_path := os.path.realpath(reference)) not in visited:
                visited.add(real_path)
                references.append(reference)
                for nested in _read_lines(reference, visited):
                    references += nested.references
    return lines


def _parse_uris(line: bytes, is_hls: bool) -> Iterator[bytes]:
    if not is_hls:
        # The demuxer's safe mode accepts no whitespace, quote or backslash within a name.
        if directive := _CONCAT_FILE_DIRECTIVE.match(line):
            yield directive[1].translate(None, b"'\\")
    elif line.startswith(b"#EXT"):  # An initialization segment, a key or a rendition.
        yield from (quoted or bare for quoted, bare in _HLS_URI_ATTRIBUTE.findall(line))
    elif line and not line.startswith(b"#"):
        yield line
