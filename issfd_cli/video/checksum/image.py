"""An image's record: base 64 at the end of its Software tag.

The encoder writes PLACEHOLDER there, and the record replaces it at the same length. The digest is
that of the file with the placeholder.
"""

import base64
import hashlib
import re
import zlib
from dataclasses import replace
from pathlib import Path

from issfd_cli.video.checksum.record import DIGEST_SIZE, Integrity, Record, Verification
from issfd_cli.video.stills.read import is_whole_still

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# A decoder may accept a file that lacks these last bytes: PNG's IEND chunk and JPEG's EOI marker.
_TERMINATORS = (b"\0\0\0\0IEND\xaeB`\x82", b"\xff\xd9")


def _encode_record(record: Record) -> bytes:
    return b" #" + base64.urlsafe_b64encode(bytes(record)).rstrip(b"=")


PLACEHOLDER = _encode_record(Record()).decode()
RECORD_PATTERN = rf" #[\w-]{{{len(PLACEHOLDER) - 2}}}"


def split_software_tag(software: str) -> tuple[str, Record | None]:
    """Return the tag without its record, and the record."""
    if not (match := re.search(rf"{RECORD_PATTERN}\Z", software, re.ASCII)):
        return software, None
    return software[: match.start()], Record.from_bytes(
        base64.urlsafe_b64decode(f"{match[0][2:]}=")
    )


def embed_record(data: bytes, record: Record) -> bytes:
    """`data` is an encoded image whose Software tag ends with PLACEHOLDER."""
    digest = hashlib.sha256(data).digest()[:DIGEST_SIZE]
    completed = replace(record, file_size=len(data), digest=digest)
    return _substitute_text(data, PLACEHOLDER.encode(), _encode_record(completed))


def verify_image(path: Path, record: Record) -> Verification:
    """`record` is the one in the image's Software tag."""
    data = path.read_bytes()
    missing_count = record.file_size - len(data)
    if not missing_count and _matches_record(data, record):
        return Verification(Integrity.INTACT, record)
    endings = (each[-missing_count:] for each in _TERMINATORS if missing_count <= len(each))
    truncated = missing_count > 0 and (
        any(_matches_record(data + ending, record) for ending in endings)
        or not is_whole_still(path)
    )
    return Verification(Integrity.INCOMPLETE if truncated else Integrity.EDITED, record)


def _matches_record(data: bytes, record: Record) -> bool:
    original = _substitute_text(data, _encode_record(record), PLACEHOLDER.encode())
    return hashlib.sha256(original).digest()[:DIGEST_SIZE] == record.digest


def _substitute_text(data: bytes, old: bytes, new: bytes) -> bytes:
    """Replace the first `old` with `new`, of the same length, and update a PNG chunk's CRC."""
    offset = data.find(old)
    if offset < 0:
        return data
    result = bytearray(data)
    result[offset : offset + len(new)] = new
    if data.startswith(_PNG_SIGNATURE):
        chunk_start = len(_PNG_SIGNATURE)
        while (
            end := chunk_start + 8 + int.from_bytes(data[chunk_start : chunk_start + 4])
        ) < offset:
            chunk_start = end + 4
        result[end : end + 4] = zlib.crc32(result[chunk_start + 4 : end]).to_bytes(4)
    return bytes(result)
