"""A file of encoded packets that waits to be joined into an output. This is version 2.

It is a run of records: a header of kind, pts, dts, duration and size, and then the data. Version 1
has no JOURNAL record, and is read in the same way.
"""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from issfd_cli.video.clip import AnyPacket, packet_of

_HEADER = struct.Struct("<BqqqI")


class _Kind(IntEnum):
    PARAMETERS = 0
    KEY_FRAME = 1
    FRAME = 2
    DAMAGE = 3
    END = 4
    JOURNAL = 5


def write_packets(
    file: BinaryIO,
    parameters: bytes,
    packets: Iterable[AnyPacket],
    damage: set[str],
    journal: bytearray,
) -> None:
    """`damage` and `journal` are read after the last packet, since making those adds to them."""
    file.write(_record(_Kind.PARAMETERS, parameters))
    for packet in packets:
        pts = packet.pts or 0
        times = pts, pts if packet.dts is None else packet.dts, packet.duration or 0
        file.write(
            _record(_Kind.KEY_FRAME if packet.is_keyframe else _Kind.FRAME, bytes(packet), times)
        )
    file.writelines(_record(_Kind.DAMAGE, text.encode()) for text in damage.copy())
    file.write(_record(_Kind.JOURNAL, bytes(journal)))
    file.write(_record(_Kind.END, b""))


def is_usable(path: Path, parameters: bytes) -> bool:
    """Whether it is from an encoder with these parameters, and a power cut has spared its end."""
    first, last = _record(_Kind.PARAMETERS, parameters), _record(_Kind.END, b"")
    with path.open("rb") as file:
        if file.read(len(first)) != first:
            return False
        file.seek(-len(last), 2)
        return file.read() == last


def read_packets(
    path: Path, time_base: Fraction, damage: set[str], journal: bytearray
) -> Iterator[AnyPacket]:
    """Adds to `damage` and `journal` what was stored of them."""
    with path.open("rb") as file:
        while header := file.read(_HEADER.size):
            kind, pts, dts, duration, size = _HEADER.unpack(header)
            data = file.read(size)
            if kind == _Kind.DAMAGE:
                damage.add(data.decode())
            elif kind == _Kind.JOURNAL:
                journal += data
            elif kind in (_Kind.KEY_FRAME, _Kind.FRAME):
                packet = packet_of(data)
                packet.pts, packet.dts, packet.duration = pts, dts, duration
                packet.time_base, packet.is_keyframe = time_base, kind == _Kind.KEY_FRAME
                yield packet


def _record(kind: _Kind, data: bytes, times: tuple[int, ...] = (0, 0, 0)) -> bytes:
    return _HEADER.pack(kind, *times, len(data)) + data
