"""Notice that frames are missing, where FFmpeg skips damage or takes a cut for the end.

Three signs serve every format: the file is shorter than its header says; the picture's clock
jumps just where bytes were skipped; or the file ends in bytes that belong to no packet.
"""

import struct
import uuid
from collections import deque
from pathlib import Path

import av
from av.container import InputContainer

from issfd_cli.video.clip import AnyPacket, stream_of

CUT_SHORT = "the file is cut short; its readable part was enhanced"
UNREADABLE = "a stretch of the file is damaged; what is readable was enhanced"

_SLACK = 0.15  # seconds by which a header's length may be off
_LOOK_BACK = 6  # frames; with B-frames the clock jumps a little after the skipped bytes
_PACKET_HEADER = 40  # bytes; the most that a format in _TIGHT spends on a packet
_TIGHT = ("matroska", "flv", "nut")  # Formats that put next to nothing between packets.
_LEAST_SKIPPED = 512  # bytes
_LONG_RUN = 4096  # bytes of zeros; more than ASF pads its packets of 3200 bytes with
_LARGEST_PAGE = 1 << 16  # bytes
_MOST_SEARCHED = 64 << 20  # bytes
_AVI_UNKNOWN = 1 << 30  # frames; what FFmpeg states when it writes to a pipe
_TS_PACKET_SIZES = (188, 192, 204)
_ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le


class LossWatch:
    """Sees every packet of one pass over a file, and adds what it finds to `damage`."""

    def __init__(self, container: InputContainer, path: Path | None, damage: set[str]) -> None:
        self._container, self._path, self._damage = container, path, damage
        self._format = container.format.name.split(",")[0]
        self._video: int | None = None
        self._reached = self._picture_reached = self._last_length = 0.0  # seconds
        self._end_position = 0
        self._accounted = 0  # bytes in packets and their headers so far
        self._recent: deque[tuple[int, int]] = deque(maxlen=_LOOK_BACK)  # position, _accounted
        self._last_dts: int | None = None

    def see(self, packet: AnyPacket) -> None:
        tick = float(packet.time_base)
        time = packet.dts if packet.pts is None else packet.pts
        end = ((time or 0) + (packet.duration or 0)) * tick
        self._reached = max(self._reached, end)
        self._end_position = max(self._end_position, (packet.pos or 0) + packet.size)
        if self._video is None and stream_of(packet).type == "video":
            self._video = packet.stream_index
        if packet.stream_index == self._video:
            self._picture_reached = max(self._picture_reached, end)
            self._see_frame(packet, tick)
        self._accounted += packet.size + _PACKET_HEADER
        self._accounted += sum(side.data_size for side in packet.iter_sidedata())

    def end(self) -> None:
        if not self._reached:
            return
        if self._is_cut():
            self._damage.add(CUT_SHORT)
        elif self._lacks_last_frames():
            self._damage.add(UNREADABLE)

    def _see_frame(self, packet: AnyPacket, tick: float) -> None:
        if self._format in ("h264", "hevc"):  # These have no clock, and no runs of zeros.
            if bytes(_LEAST_SKIPPED) in bytes(packet):
                self._damage.add(UNREADABLE)
            return
        if packet.dts is None:
            return
        since = 0 if self._last_dts is None else (packet.dts - self._last_dts) * tick
        length = (packet.duration or 0) * tick
        jumped = since > 1.5 * (length or self._last_length)
        self._last_dts, self._last_length = packet.dts, length or since
        if self._format in ("mov", "avi"):  # Their clocks do not jump where bytes are lost.
            return
        if jumped and packet.pos and self._skipped_before(packet.pos):
            self._damage.add(UNREADABLE)
        if packet.pos and not (self._recent and self._recent[-1][0] == packet.pos):  # Ogg, ASF
            self._recent.append((packet.pos, self._accounted))

    def _skipped_before(self, position: int) -> bool:
        """A recording may pause; only with skipped bytes does a jump mean lost frames."""
        start, accounted = self._recent[0] if self._recent else (position, self._accounted)
        if self._format in ("asf", "ogg"):  # A position is that of a page, which packets span.
            return self._has_zeros(start, position + _LARGEST_PAGE)
        skipped = position - start - (self._accounted - accounted)
        if skipped < _LEAST_SKIPPED:
            return False
        dense = self._format in _TIGHT and skipped > (position - start) / 8
        return dense or self._has_zeros(start, position)

    def _is_cut(self) -> bool:
        size = self._container.size or 0
        unread = size - self._end_position
        if self._format == "mov":
            return 0 < size < self._indexed_end()
        if self._format == "yuv4mpegpipe":
            return unread > 0
        if self._format == "mpegts" and all(size % unit for unit in _TS_PACKET_SIZES):
            return True
        if self._format == "ogg":  # Bit 2 of its sixth byte marks the last page.
            _, found, page = self._read(max(0, size - _LARGEST_PAGE), size).rpartition(b"OggS\0")
            return bool(self._path) and not (found and page and page[0] & 4)
        if stated := self._stated_seconds():
            return self._reached + max(_SLACK, 2 * self._last_length) < stated
        if self._format == "matroska":  # Written live, with neither a length nor an index.
            return unread > _PACKET_HEADER
        return unread >= _LONG_RUN and self._read(size - _LONG_RUN, size) == bytes(_LONG_RUN)

    def _lacks_last_frames(self) -> bool:
        """A loss too small for `_is_cut`, or one that no later frame shows."""
        video, size = self._container.streams.video[0], self._container.size or 0
        if self._format == "mov":  # FFmpeg stops at the first fragment that is damaged.
            rest = b"" if video.frames else self._read(self._indexed_end(), size)
            return b"moof" in rest or bytes(_LONG_RUN) in rest
        if self._last_dts is None:
            return False
        if self._format == "avi":  # Its clock counts the frames that were found.
            return any(self._last_dts < last.timestamp for last in video.index_entries[-1:])
        if self._format == "mpegts":  # It states no length, but has a sync byte in every packet.
            return bool(self._recent) and self._has_zeros(self._recent[0][0], size)
        early = self._picture_reached + 1.5 * self._last_length < (self._stated_seconds() or 0)
        return (early or self._format == "ogg") and (
            self._skipped_before(self._end_position) or self._has_zeros(self._end_position, size)
        )

    def _indexed_end(self) -> int:
        indexes = (stream.index_entries for stream in self._container.streams)
        return max((index[-1].pos + index[-1].size for index in indexes if len(index)), default=0)

    def _stated_seconds(self) -> float | None:
        """FFmpeg alters or withholds the duration of an AVI or ASF whose size is wrong."""
        container = self._container
        if self._format == "avi":
            video = container.streams.video[0]
            return float(video.frames * video.time_base) if video.frames < _AVI_UNKNOWN else None
        if self._format == "asf":
            _, _, header = self._read(0, 1 << 20).partition(_ASF_FILE_PROPERTIES)
            length, _, preroll = struct.unpack_from("<3Q", header.ljust(72, b"\0"), 48)
            return max(0, length / 1e7 - preroll / 1e3)
        if container.duration_estimation_method == "stream" and self._format != "ogg":
            return (container.duration or 0) / av.time_base
        return None

    def _has_zeros(self, start: int, end: int) -> bool:
        return bytes(_LONG_RUN if self._format == "asf" else _LEAST_SKIPPED) in self._read(
            max(0, start), end
        )

    def _read(self, start: int, end: int) -> bytes:
        """Nothing from a stream, which cannot be read again."""
        if self._path is None or end <= start:
            return b""
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(min(end - start, _MOST_SEARCHED))
