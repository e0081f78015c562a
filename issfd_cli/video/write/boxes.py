"""The parts of an MP4, MOV or AVI that FFmpeg does not read: camera headers, GPS logs and more.

Those that hold wherever they lie are copied into an MP4 or MOV. Every other one is named.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from issfd_cli.errors import OutputError
from issfd_cli.video import riff

_LARGEST = 64 << 20  # bytes; a larger box is named and not copied
_PADDING = (b"free", b"skip", b"wide")
CHECKSUM_SIGNATURE = b"issfd3"  # Starts the `free` box that holds an output's own checksum.
_TAGS = (b"udta", b"meta")
_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_SPHERICAL = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")  # FFmpeg reads it as side data.
_VIDEO_ENTRY = 78  # bytes of a video sample entry before its boxes
# What the muxer writes anew, at each level.
_FILE = b"ftyp moov mdat moof mfra sidx ssix styp pdin prft pnot".split()
_MOVIE = b"mvhd iods trak mvex".split()
_TRACK = b"tkhd edts mdia tref tapt load".split()
_ENTRY = (
    b"avcC hvcC av1C vpcC vvcC esds glbl d263 pasp colr btrt fiel clap gama chrm st3d sv3d mdcv"
    b" clli amve SmDm CoLL dvcC dvvC"
).split()
# What FFmpeg reads from `udta` as tags and chapters, beside the names that begin with ©.
_READ_AS_TAGS = b"meta loci chpl HMMT name titl cprt kind hnti hinf".split()
_AVI = ("hdrl", "movi", "idx1", "JUNK", "INFO", "indx", "odml")


@dataclass(frozen=True)
class Box:
    """Positions in a file: of the box, of what it holds, and of its end."""

    type: bytes
    start: int
    body: int
    end: int

    def read(self, file: BinaryIO, most: int | None = None) -> bytes:
        """What it holds."""
        file.seek(self.body)
        return file.read(min(self.end - self.body, most or self.end))

    def copy(self, file: BinaryIO) -> bytes:
        return _box(self.type, self.read(file))

    def children(self, file: BinaryIO, skip: int = 0) -> list["Box"]:
        return list(iterate_boxes(file, self.body + skip, self.end))

    def __str__(self) -> str:
        return self.type.decode("latin-1").strip()


@dataclass
class Boxes:
    """Whole boxes to copy, by where they go, and the names of those that are lost.

    gps_blocks: a Novatek dashcam's fixes, which lie among the frames and have an index in `moov`.
    """

    movie: list[bytes] = field(default_factory=list)
    user_data: list[bytes] = field(default_factory=list)
    video_track: list[bytes] = field(default_factory=list)
    trailing: list[bytes] = field(default_factory=list)
    gps_blocks: list[bytes] = field(default_factory=list)
    gps_version: bytes = b""
    lost: list[str] = field(default_factory=list)

    @property
    def room(self) -> int:
        """Bytes that `moov` must have to spare, in a `udta` that will be replaced."""
        size = sum(map(len, self.movie + self.user_data + self.video_track))
        size += 8 * len(self.gps_blocks)
        return size + 64 if size else 0

    def add_to(self, path: Path) -> None:
        """Put them into a finished file. `moov` keeps its size, so no frame moves."""
        if not (self.room or self.trailing):
            return
        with path.open("rb+") as file:
            end = file.seek(0, 2)
            moov = next(box for box in iterate_boxes(file, 0, end) if box.type == b"moov")
            if self.room:
                movie = self._movie(file, moov, end)
                spare = moov.end - moov.start - len(movie)
                if spare < 8:
                    raise OutputError("the muxer left no room for the camera's metadata")
                file.seek(moov.start)
                file.write(movie + _box(b"free", bytes(spare - 8)))
            file.seek(end)
            file.writelines(self.gps_blocks + self.trailing)

    def _movie(self, file: BinaryIO, moov: Box, end: int) -> bytes:
        parts, user_data, added = [], list(self.user_data), b"".join(self.video_track)
        for box in moov.children(file):
            if box.type == b"udta":  # Of the muxer's own, only the chapters are wanted.
                user_data += [own.copy(file) for own in box.children(file) if own.type == b"chpl"]
            elif box.type == b"trak" and added:  # The picture is the first track.
                kept = (own.copy(file) for own in box.children(file) if own.type not in _TAGS)
                parts.append(_box(b"trak", b"".join(kept) + added))
                added = b""
            else:
                parts.append(box.copy(file))
        if self.gps_blocks and end + sum(map(len, self.gps_blocks)) < 1 << 32:
            index = self.gps_version + len(self.gps_blocks).to_bytes(4)
            for block in self.gps_blocks:
                index += struct.pack(">II", end, len(block))
                end += len(block)
            parts.append(_box(b"gps ", index))
        return _box(b"moov", b"".join([*parts, _box(b"udta", b"".join(user_data)), *self.movie]))


def plan_boxes(path: Path, video_index: int, can_copy: bool, trimmed: bool) -> Boxes:
    """can_copy: the output is MP4 or MOV. trimmed: times from the start no longer hold."""
    plan = Boxes()
    with path.open("rb") as file:
        if file.read(4) == b"RIFF":
            plan.lost = [f"AVI chunk {name}" for name in riff.chunk_names(file) if name not in _AVI]
            return plan
        for place, box, destination in _unread(file, video_index, plan):
            timed = box.type in (b"sefd", b"HMMT")
            fits = box.end - box.body <= _LARGEST and not (trimmed and timed)
            if can_copy and fits and destination is not None:
                destination.append(box.copy(file))
            elif (
                can_copy and place == "moov/" and box.type == b"gps " and _take_gps(file, box, plan)
            ):
                continue
            elif not _is_read(place, box, file):
                plan.lost.append(f"box {place}{box}")
    return plan


def ends_with_a_whole_box(file: BinaryIO) -> bool:
    """Whether an MP4 or MOV has its frames and is not cut short."""
    size = file.seek(0, 2)
    top = list(iterate_boxes(file, 0, size))
    return any(box.type == b"mdat" for box in top) and top[-1].end == size


def _unread(
    file: BinaryIO, video_index: int, plan: Boxes
) -> Iterator[tuple[str, Box, list[bytes] | None]]:
    """Each box that the muxer does not write anew, with its parents and where a copy would go."""
    size = file.seek(0, 2)
    top = list(iterate_boxes(file, 0, size))
    for box in _other_than(_FILE, top, file):
        movable = box.type in (*_PADDING, *_TAGS, b"sefd") or box.read(file, 16) == _XMP
        # A top-level `meta` may point at items elsewhere in the file.
        yield "", box, plan.trailing if movable and box.type != b"meta" else None
    end = top[-1].end if top else size
    rest = Box(b"", end, end, size).read(file, 4096)
    if len(rest.strip(b"\0")) > 8 and rest[4:8] not in _FILE:  # not padding, nor a cut box
        plan.lost.append(f"{size - end} bytes after the last box")
    moov = next((box for box in top if box.type == b"moov"), None)
    inside = moov.children(file) if moov else []
    for box in _other_than(_MOVIE, inside, file):
        if box.type == b"udta":
            children = _other_than([b"chpl"], box.children(file), file)
            yield from (("moov/udta/", child, plan.user_data) for child in children)
        else:
            yield "moov/", box, plan.movie if box.type in (b"meta", *_PADDING) else None
    for index, track in enumerate(box for box in inside if box.type == b"trak"):
        main = index == video_index
        for box in _other_than(_TRACK, track.children(file), file):
            yield "moov/trak/", box, plan.video_track if main and box.type in _TAGS else None
        if main:
            yield from (
                ("stsd/", box, None) for box in _other_than(_ENTRY, _entry(file, track), file)
            )


def _other_than(types: list[bytes], boxes: list[Box], file: BinaryIO) -> Iterator[Box]:
    for box in boxes:
        head = box.read(file, 4096) if box.type in _PADDING else None
        blank = head is not None and (
            not head.strip(b"\0\xff ") or head.startswith(CHECKSUM_SIGNATURE)
        )
        if box.type not in types and not blank:
            yield box


def _entry(file: BinaryIO, track: Box) -> list[Box]:
    """The boxes inside a video track's first sample entry."""
    found = [track]
    for name in (b"mdia", b"minf", b"stbl", b"stsd"):
        found = [box for parent in found for box in parent.children(file) if box.type == name]
    entries = [entry for box in found for entry in box.children(file, skip=8)]
    return entries[0].children(file, _VIDEO_ENTRY) if entries else []


def _is_read(place: str, box: Box, file: BinaryIO) -> bool:
    """Whether FFmpeg reads it, so that it reaches the output in another form."""
    if box.type == b"udta":
        return all(_is_read("udta/", child, file) for child in box.children(file))
    if place.endswith("udta/"):
        return box.type.startswith(b"\xa9") or box.type in _READ_AS_TAGS
    return (bool(place) and box.type == b"meta") or box.read(file, 16) == _SPHERICAL


def _take_gps(file: BinaryIO, index: Box, plan: Boxes) -> bool:
    """The index is a version, a count, and then the position and size of each block."""
    data, blocks, total = index.read(file, _LARGEST), [], 0
    for position, size in struct.iter_unpack(">II", data[8 : len(data) // 8 * 8]):
        if (total := total + size) > _LARGEST:
            return False
        file.seek(position)
        if (block := file.read(size))[4:12] == b"freeGPS ":
            blocks.append(_box(b"free", block[8:]))
    plan.gps_version, plan.gps_blocks = data[:4], blocks
    return bool(blocks)


def iterate_boxes(file: BinaryIO, start: int, end: int) -> Iterator[Box]:
    """The boxes between two positions, as far as they are well formed."""
    while start + 8 <= end:
        file.seek(start)
        header = file.read(16)
        size, kind = struct.unpack_from(">I4s", header)
        body = start + (16 if size == 1 else 8)
        size = int.from_bytes(header[8:]) if size == 1 else size or end - start
        if not (body <= start + size <= end and kind.decode("latin-1").isprintable()):
            return
        yield Box(kind, start, body, start + size)
        start += size


def _box(kind: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + kind + body
