"""A video's record: a padding element that is appended to the muxer's finished file.

It is a `free` box in MP4 and MOV, and a Void element in Matroska and WebM. A final `mdat` or
Segment is extended over it, so that losing just the record is a truncation. Players ignore the
element, and a remux drops it. The digest covers every other byte of the file.
"""

import gzip
import hashlib
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from issfd_cli.video.checksum.record import (
    DIGEST_SIZE,
    RECORD_SIZE,
    Integrity,
    Record,
    Verification,
)
from issfd_cli.video.digest_cache import remembered
from issfd_cli.video.write.boxes import CHECKSUM_SIGNATURE, Box, ends_with_a_whole_box

_PAYLOAD_SIZE = len(CHECKSUM_SIGNATURE) + RECORD_SIZE
_BOX_PREFIX = (8 + _PAYLOAD_SIZE).to_bytes(4) + b"free" + CHECKSUM_SIGNATURE
_VOID_PREFIX = bytes([0xEC, 0x80 | _PAYLOAD_SIZE]) + CHECKSUM_SIGNATURE
_SEGMENT_PREFIX = bytes.fromhex("1853806701")  # The ID, and the first byte of an 8-byte size.
_UNKNOWN_SIZE = b"\xff" * 7
_CLUSTER_ID = bytes.fromhex("1f43b675")
_BLOCK_SIZE = 1 << 20
_WRITTEN_BOX_TYPES = b"moov moof mdat free skip wide uuid udta sefd".split()
# Releases up to 0.2.0 require PyAV 18 or later, and so libavformat 62 or later.
_LEGACY_MUXER = re.compile(rb"Lavf(6[2-9]|[7-9]\d)\.")
_LEGACY_MUXING_APP = re.compile(rb"\x4d\x80." + _LEGACY_MUXER.pattern, re.DOTALL)


class _SizeField(NamedTuple):
    """The big-endian size of a top-level element, `width` bytes at `offset`."""

    offset: int
    width: int
    value: int
    element_end: int

    def encode(self, increment: int) -> bytes:
        return (self.value + increment).to_bytes(self.width)


def append_record(path: Path, record: Record) -> None:
    """If this raises, the file has the content that it had before."""
    with path.open("rb+", buffering=0) as file:
        size = offset = file.seek(0, os.SEEK_END)
        boxes = _list_boxes(file, size)
        if boxes and boxes[-1].type == b"sefd":  # Samsung's trailer is located from the file's end.
            offset = boxes[-1].start
        prefix = _BOX_PREFIX if boxes else _VOID_PREFIX
        length = len(prefix) + RECORD_SIZE
        field = _find_mdat_size(boxes[-1]) if boxes else _find_segment_size(_read_at(file, 0, 256))
        if field and field.element_end != size:
            field = None
        trailer = _read_at(file, offset, size - offset)
        try:
            if field:
                _write_at(file, field.offset, field.encode(length))
            digest = _compute_digest(file, [(0, size)])
            completed = replace(record, file_size=size + length, digest=digest)
            _write_at(file, offset, prefix + bytes(completed) + trailer)
        except BaseException:
            file.truncate(size)
            _write_at(file, offset, trailer)
            if field:
                _write_at(file, field.offset, field.encode(0))
            raise


class DigestingStream:
    """Digests the Matroska that a muxer writes to `stream`, which cannot be read back.

    If the stream is seekable, the muxer finally rewrites the header, that is, the bytes before
    the first Cluster. The header is therefore buffered, and digested last.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._header, self._header_complete = bytearray(), False
        self._digest = hashlib.sha256()
        self._position = self._size = 0
        self._is_seekable = _can_rewrite_header(stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def seekable(self) -> bool:
        return self._is_seekable

    def write(self, data: bytes) -> int:
        count = self._stream.write(data)
        start, self._position = self._position, self._position + len(data)
        self._size = max(self._size, self._position)
        if self._header_complete and start >= len(self._header):
            self._digest.update(data)
        else:
            self._header[start : self._position] = data
            self._header_complete |= self._header.find(_CLUSTER_ID, max(0, start - 3)) >= 0
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        self._position = self._stream.tell()
        return self._position

    def append_record(self, record: Record) -> None:
        """Call it once, after the muxer has closed. An empty stream stays empty."""
        if not self._size:
            return
        length = len(_VOID_PREFIX) + RECORD_SIZE
        if field := _find_segment_size(bytes(self._header[:256])):  # Only if it is seekable.
            self.seek(field.offset)
            self.write(field.encode(length))
            self.seek(self._size)
        self._digest.update(self._header)
        completed = replace(
            record,
            file_size=self._size + length,
            digest=self._digest.digest()[:DIGEST_SIZE],
            header_size=len(self._header),
        )
        self._stream.write(_VOID_PREFIX + bytes(completed))
        self._stream.flush()


def _can_rewrite_header(stream: BinaryIO) -> bool:
    """`seekable()` is also true for gzip, which seeks only forward, and in append mode."""
    if isinstance(stream, gzip.GzipFile) or "a" in str(getattr(stream, "mode", "")):
        return False
    if sys.platform != "win32":  # For a shell's `>>`, only the descriptor has the mode.
        import fcntl

        with suppress(AttributeError, OSError):
            if fcntl.fcntl(stream.fileno(), fcntl.F_GETFL) & os.O_APPEND:
                return False
    with suppress(AttributeError):
        return stream.seekable() and stream.tell() == 0
    return False


def verify_container(path: Path) -> Verification:
    """For a video with a version 3 stamp. Without a record, it was truncated or remuxed."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        record, start, end = _find_record(file, size)
        if record and record.file_size == size:
            extents = [(record.header_size, start), (end, size), (0, record.header_size)]
            compute = partial(_compute_digest, file, extents)
            if remembered(path, size - (end - start), DIGEST_SIZE, compute) == record.digest:
                integrity = Integrity.INCOMPLETE if record.interrupted else Integrity.INTACT
                return Verification(integrity, record)
        # Only a trailer that follows the record can be lost while the record remains.
        may_be_truncated = record is None or size < record.file_size
        truncated = may_be_truncated and check_structure(file) is Integrity.INCOMPLETE
    return Verification(Integrity.INCOMPLETE if truncated else Integrity.EDITED, record)


def check_structure(file: BinaryIO) -> Integrity:
    """Compare the file's size with the sizes that its top-level elements state.

    Appended data, and a stream that ends between two Clusters, are no proof of truncation, so
    they count as edits.
    """
    size = file.seek(0, os.SEEK_END)
    if boxes := _list_boxes(file, size):
        if ends_with_a_whole_box(file):
            return Integrity.INTACT
        box_type = _read_at(file, boxes[-1].end + 4, 4)
        truncated = len(box_type) < 4 or box_type in _WRITTEN_BOX_TYPES
        return Integrity.INCOMPLETE if truncated else Integrity.EDITED
    field = _find_segment_size(_read_at(file, 0, 256))
    if field is None:
        return Integrity.INCOMPLETE if _ends_within_element(file, size) else Integrity.EDITED
    if field.element_end < size:
        return Integrity.EDITED
    return Integrity.INTACT if field.element_end == size else Integrity.INCOMPLETE


def is_remuxed(file: BinaryIO) -> bool:
    """Whether a video with a version 1 or 2 stamp, and so no record, is certainly edited.

    Those releases wrote `moov` first, and the muxer named itself, unless the source's boxes
    replaced its tags and left a `free` box after `moov`.
    """
    size = file.seek(0, os.SEEK_END)
    if not (boxes := _list_boxes(file, size)):
        header = _read_at(file, 0, _BLOCK_SIZE)  # A title of any length precedes MuxingApp.
        field = _find_segment_size(header[:256])
        return not _LEGACY_MUXING_APP.search(header) or bool(field and field.element_end < size)
    types = [box.type for box in boxes]
    if b"mdat" not in types or b"moov" not in types:
        return False
    if b"moov" in types[types.index(b"mdat") :]:
        return True
    moov, following = boxes[types.index(b"moov") :][:2]
    if following.type == b"free" and following.end > following.body:
        return False
    user_data = (box.read(file) for box in moov.children(file) if box.type == b"udta")
    return not any(map(_LEGACY_MUXER.search, user_data))


def _list_boxes(file: BinaryIO, size: int) -> list[Box]:
    """The complete top-level boxes of an MP4 or MOV; an empty list for any other format."""
    return Box(b"", 0, 0, size).children(file) if _read_at(file, 4, 4) == b"ftyp" else []


def _find_mdat_size(box: Box) -> _SizeField | None:
    """None for another type of box, or if the record would overflow a 32-bit size."""
    size = box.end - box.start
    offset, width = (box.start, 4) if box.body - box.start == 8 else (box.start + 8, 8)
    fits = size + len(_BOX_PREFIX) + RECORD_SIZE < 1 << 8 * width
    return _SizeField(offset, width, size, box.end) if box.type == b"mdat" and fits else None


def _find_segment_size(header: bytes) -> _SizeField | None:
    """None if the size is unknown, as in an unseekable stream."""
    before, found, after = header.partition(_SEGMENT_PREFIX)
    if not found or after.startswith(_UNKNOWN_SIZE):
        return None
    offset, value = len(before) + len(found), int.from_bytes(after[:7])
    return _SizeField(offset, 7, value, offset + 7 + value)


def _ends_within_element(file: BinaryIO, size: int) -> bool:
    """Whether a Segment of unknown size ends within a Cluster or within its record."""
    before, found, _ = _read_at(file, 0, 256).partition(_SEGMENT_PREFIX + _UNKNOWN_SIZE)
    offset, header = len(before) + len(found) if found else size, b""
    while offset < size:
        header = _read_at(file, offset, 12)
        padded = header.ljust(12, b"\x80")
        id_width = 9 - padded[0].bit_length()  # Leading zero bits give an EBML integer's width.
        size_width = 9 - padded[id_width].bit_length()
        unknown_size = (1 << 7 * size_width) - 1
        length = int.from_bytes(padded[id_width : id_width + size_width]) & unknown_size
        if id_width > 4 or size_width > 8 or length == unknown_size:
            return False
        offset += id_width + size_width + length
    prefixes = _CLUSTER_ID, _VOID_PREFIX
    return offset > size and any(each.startswith(header[: len(each)]) for each in prefixes)


def _find_record(file: BinaryIO, size: int) -> tuple[Record | None, int, int]:
    """Return the record, and the start and end offsets of the element that holds it."""
    boxes = _list_boxes(file, size)
    prefix = _BOX_PREFIX if boxes else _VOID_PREFIX
    length = len(prefix) + RECORD_SIZE
    for end in [box.end for box in reversed(boxes[-2:])] or [size]:
        if end >= length and (element := _read_at(file, end - length, length)).startswith(prefix):
            return Record.from_bytes(element[len(prefix) :]), end - length, end
    return None, 0, 0


def _read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _write_at(file: BinaryIO, offset: int, data: bytes) -> None:
    file.seek(offset)
    while data:  # An unbuffered write may be partial.
        data = data[file.write(data) :]


def _compute_digest(file: BinaryIO, extents: list[tuple[int, int]]) -> bytes:
    digest = hashlib.sha256()
    for start, end in extents:
        file.seek(start)
        while start < end and (block := file.read(min(_BLOCK_SIZE, end - start))):
            digest.update(block)
            start += len(block)
    return digest.digest()[:DIGEST_SIZE]
