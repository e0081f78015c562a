"""The fields of the checksum record, which accompanies a version 3 stamp."""

import struct
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from issfd_cli.video.time_range import TimeRange

DIGEST_SIZE, WEIGHTS_DIGEST_SIZE = 12, 4  # bytes of SHA-256
_LAYOUT = struct.Struct(f">Q{DIGEST_SIZE}sIQQI{WEIGHTS_DIGEST_SIZE}sI?")
RECORD_SIZE = _LAYOUT.size


@dataclass(frozen=True)
class Record:
    """It holds no path, date or tag, so `--strip-metadata` has nothing to remove from it.

    time_range: the part of the source that the output covers.
    weights: the digest of a `--model` that is not shipped; zeros for a shipped one.
    frame_number: the position in a directory of frames, from 1; otherwise 0.
    interrupted: the job failed, and the output holds the frames before the failure.
    file_size, digest: of the file that holds the record, excluding the record's own value.
    header_size: the number of leading bytes that `digest` takes last instead of first.
    """

    time_range: TimeRange = TimeRange()  # noqa: RUF009 (immutable)
    weights: bytes = bytes(WEIGHTS_DIGEST_SIZE)
    frame_number: int = 0
    interrupted: bool = False
    file_size: int = 0
    digest: bytes = bytes(DIGEST_SIZE)
    header_size: int = 0

    def __bytes__(self) -> bytes:
        checksum = self.file_size, self.digest, self.header_size
        job = *self.time_range, self.weights, self.frame_number, self.interrupted
        return _LAYOUT.pack(*checksum, *job)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        size, digest, header_size, *times, weights, number, interrupted = _LAYOUT.unpack(data)
        return cls(TimeRange(*times), weights, number, interrupted, size, digest, header_size)


class Integrity(Enum):
    INTACT = auto()
    INCOMPLETE = auto()
    EDITED = auto()


class Verification(NamedTuple):
    """`record` is None if the file has lost it, or is older than version 3."""

    integrity: Integrity
    record: Record | None = None
