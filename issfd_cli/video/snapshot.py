"""A source as it was at one moment: its size and digests, and whether it has changed since."""

import hashlib
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from issfd_cli.errors import InputError
from issfd_cli.video.digest_cache import remembered
from issfd_cli.video.failures import reading
from issfd_cli.video.kinds import list_frames
from issfd_cli.video.playlist import read_playlist

HEAD = 1 << 14  # bytes; recorders rewrite a file's header, which lies within these, as they finish
_BLOCK = 1 << 20
_HEAD_DIGEST, _BODY_DIGEST = 3, 5  # bytes
_REFERENCE_SIZE = 6 + _HEAD_DIGEST + _BODY_DIGEST  # bytes of a packed Content


class Content(NamedTuple):
    """A length in bytes, and short digests of the first HEAD of them and of all the rest."""

    size: int
    head: bytes
    body: bytes

    def __bytes__(self) -> bytes:
        return self.size.to_bytes(6) + self.head + self.body


NO_CONTENT = Content(0, bytes(_HEAD_DIGEST), bytes(_BODY_DIGEST))  # What a pipe has.


class Snapshot:
    """Of a file, a directory of frames or a playlist. `files` lists every file that is read.

    A directory is digested as each frame's name and bytes in turn. A playlist is digested as each
    line and the digests of the files that it refers to, so appended entries count as growth.
    follow_references: False treats a playlist as a plain file, as stamp version 2 did.
    """

    def __init__(self, path: Path, follow_references: bool = True) -> None:
        self.path = path
        with reading(path):
            self._playlist = read_playlist(path) if follow_references and path.is_file() else []
            self.references = [file for line in self._playlist for file in line.references]
            self.files = list_frames(path) if path.is_dir() else [path, *self.references]
            found = [file.stat() for file in self.files]
        if not all(stat.S_ISREG(each.st_mode) for each in found):
            raise InputError(f"{path} is not an ordinary file or a folder of them")
        self._names = [b"" if file == path else bytes(Path(file.name)) for file in self.files]
        self.size = sum(each.st_size for each in found) + sum(map(len, self._names))
        if self.references:
            self.size = found[0].st_size + _REFERENCE_SIZE * len(self.references)
        self.written = [(each.st_size, each.st_mtime_ns) for each in found]
        self._touched = [(each.st_ino, each.st_ctime_ns) for each in found]
        self._contents: dict[int, Content] = {}

    def content(self, size: int | None = None) -> Content:
        """Of the first `size` bytes, or of all. Every one is read, unless it is remembered."""
        size = self.size if size is None else size
        if size not in self._contents:
            digest = partial(self._digest, size)
            is_file = self.files == [self.path]
            both = (
                remembered(self.path, size, _HEAD_DIGEST + _BODY_DIGEST, digest)
                if is_file
                else digest()
            )
            self._contents[size] = Content(size, both[:_HEAD_DIGEST], both[_HEAD_DIGEST:])
        return self._contents[size]

    def renewed(self) -> "Snapshot":
        """One taken now; this one, with its digests, if nothing has touched the source."""
        now = Snapshot(self.path)
        untouched = (now.files, now.written, now._touched) == (
            self.files,
            self.written,
            self._touched,
        )
        return self if untouched else now

    def check_unchanged(self) -> None:
        """A new inode or owner alone proves nothing, so then the bytes are read again."""
        now = self.renewed()
        if now.written != self.written or now.content() != self.content():
            raise changed(self.path)

    def _digest(self, size: int) -> bytes:
        head, body, done = hashlib.sha256(), hashlib.sha256(), 0
        for block in self._read_blocks():
            split, end = max(0, min(HEAD, size) - done), size - done
            head.update(block[:split])
            body.update(block[split:end])
            if (done := done + len(block)) >= size:
                break
        return head.digest()[:_HEAD_DIGEST] + body.digest()[:_BODY_DIGEST]

    def _read_blocks(self) -> Iterator[bytes]:
        if self.references:
            for text, references in self._playlist:
                yield text
                for path in references:
                    yield bytes(Snapshot(path, follow_references=False).content())
            return
        for name, path in zip(self._names, self.files, strict=True):
            yield name
            with reading(path), path.open("rb") as file:
                yield from iter(partial(file.read, _BLOCK), b"")


def changed(path: Path) -> InputError:
    return InputError(f"{path} changed while it was being read; run this again once it is finished")
