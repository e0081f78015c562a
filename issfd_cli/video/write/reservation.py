"""Reserve disk space for the index of an MP4 or MOV whose source is a pipe.

Such a file does not play without its index, which is written last. FFmpeg's `hybrid_fragmented`
mode is no alternative: it moves the timestamps of frames at fragment boundaries if a subtitle
track is present, hides trailing B-frames, and adds a broken track for cover art.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av.container import OutputContainer

from issfd_cli.atomic import atomic_path
from issfd_cli.video.write.boxes import Box, iterate_boxes

_PADDING = os.urandom(1 << 16)  # Random, since a file system may compress zeros to nothing.
# Upper bounds, in bytes.
_INDEX_SIZE_PER_PACKET = 48
_INDEX_SIZE_PER_TRACK = 1024
_COPY_BLOCK_SIZE = 1 << 20
_OFFSET_TYPES = {b"stco": ">u4", b"co64": ">u8"}
_SAMPLE_TABLE_PARENTS = (b"trak", b"mdia", b"minf", b"stbl")


class SpaceReservation:
    """Keeps the file padded beyond the muxer's position, so that the muxer only overwrites.

    A full disk or a size limit then makes `reserve_packet` raise, and the muxer can still close
    the file. Create this after the muxer has opened `path`.
    """

    def __init__(self, path: Path, output: OutputContainer, chapters: object) -> None:
        self._path, self._allocated_size = path, 0
        contexts = filter(None, (stream.codec_context for stream in output.streams))
        # The muxer stores some text twice.
        text = repr([output.metadata, chapters, *(stream.metadata for stream in output.streams)])
        # It adds a track for chapters. The last unit covers the file header and a timecode track.
        self._required_size = (
            _INDEX_SIZE_PER_TRACK * (len(output.streams) + bool(chapters) + 1)
            + sum(context.extradata_size for context in contexts)
            + 2 * len(text.encode())
        )

    def reserve_packet(self, size: int) -> None:
        """Call this before muxing a packet of `size` bytes. Raises OSError if it does not fit."""
        # A packet grows by a byte for each NAL unit whose start code becomes a length.
        self._required_size += size + size // 128 + _INDEX_SIZE_PER_PACKET
        if self._allocated_size < self._required_size:
            with self._path.open("ab", buffering=0) as file:
                while file.tell() < self._required_size:
                    file.write(_PADDING)
                self._allocated_size = file.tell()

    def release(self) -> None:
        """After the muxer has closed the file, cut off the padding and move the index first.

        `faststart` would rewrite the file in place, where a failure destroys it. This makes a copy,
        and if that fails the index stays at the end.
        """
        with self._path.open("rb+") as file:
            boxes = iterate_boxes(file, 0, file.seek(0, 2))
            ftyp, moov = next(boxes, None), next((b for b in boxes if b.type == b"moov"), None)
            if not (ftyp and moov):
                return
            file.truncate(moov.end)
        with suppress(OSError, OverflowError), atomic_path(self._path) as copy_path:
            _copy_with_index_first(self._path, copy_path, ftyp, moov)


def _copy_with_index_first(path: Path, copy_path: Path, ftyp: Box, moov: Box) -> None:
    with path.open("rb") as file, copy_path.open("wb") as copy:
        file.seek(moov.start)
        index = bytearray(file.read())
        for table in _find_offset_tables(file, moov):
            # The entries follow a version, flags and a count.
            entries = memoryview(index)[table.body + 8 - moov.start : table.end - moov.start]
            offsets = np.frombuffer(entries, _OFFSET_TYPES[table.type])
            if int(offsets.max(initial=0)) + len(index) > np.iinfo(offsets.dtype).max:
                raise OverflowError(f"a chunk offset exceeds the range of {table}")
            offsets += len(index)
        file.seek(0)
        copy.write(file.read(ftyp.end) + index)
        for position in range(ftyp.end, moov.start, _COPY_BLOCK_SIZE):
            copy.write(file.read(min(_COPY_BLOCK_SIZE, moov.start - position)))


def _find_offset_tables(file: BinaryIO, parent: Box) -> Iterator[Box]:
    for box in parent.children(file):
        if box.type in _OFFSET_TYPES:
            yield box
        elif box.type in _SAMPLE_TABLE_PARENTS:
            yield from _find_offset_tables(file, box)
