"""What reading a stream needs, since it can be read only once."""

import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from typing import IO, Any, BinaryIO, cast

from av.stream import Stream

from issfd_cli.video.clip import AnyPacket, packet_of, stream_of

MOST_HELD = 8 << 20  # bytes of packets in memory
_PACKET_COST = 1000  # bytes that a packet takes beside its data


class InterruptibleStream:
    """A stream for PyAV, which swallows some exceptions that are raised inside `read`.

    Any exception is stored and appears to FFmpeg as the end of the file, so the data before it
    is decoded. `error` is the first one that is not an interrupt.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self.error: Exception | None = None
        self._stream, self._read = stream, _get_read_method(stream)
        self._interrupt: BaseException | None = None
        self._is_at_error = False

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._stream, name)
        return self._seek if name == "seek" else attribute

    def read(self, size: int) -> bytes:
        try:
            if not (self._interrupt or self._is_at_error):
                return self._read(size)
        except (KeyboardInterrupt, SystemExit) as interrupt:
            self._interrupt = interrupt
        except Exception as error:
            self.error, self._is_at_error = self.error or error, True
        return b""

    def _seek(self, offset: int, whence: int = 0) -> int:
        """Return -1 on failure. A decompressor reads in order to seek, so it fails as in `read`."""
        position = self._stream.tell()
        try:
            result = self._stream.seek(offset, whence)
        except Exception:
            with suppress(Exception):
                self._stream.seek(position)
            return -1
        self._is_at_error = False
        return result

    def raise_interrupt(self) -> None:
        if self._interrupt:
            raise self._interrupt from None


def _get_read_method(stream: BinaryIO) -> Callable[[int], bytes]:
    """Prefer `read1`: a buffered `read` discards the bytes that it has gathered when it fails.

    A subclass that overrides only `read` must still have it called.
    """
    read_name, read1_name = (
        getattr(getattr(type(stream), name, None), "__qualname__", "") for name in ("read", "read1")
    )
    return cast(BufferedIOBase, stream).read1 if read1_name == f"{read_name}1" else stream.read


class PacketSpool:
    """A queue between two threads that overflows to a temporary file.

    Other tracks wait here for the picture, and sound may go on for hours after its last frame.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: deque[AnyPacket] = deque()
        self._held_bytes = 0
        self._file: IO[bytes] | None = None  # Its packets are later than all that are held.
        self._read_up_to = 0
        self._streams: dict[int, Stream] = {}

    def put(self, packet: AnyPacket) -> None:
        with self._lock:
            if self._file is None and self._held_bytes < MOST_HELD:
                self._held.append(packet)
                self._held_bytes += packet.size + _PACKET_COST
                return
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._streams[packet.stream_index] = stream_of(packet)
            facts = packet.pts, packet.dts, packet.duration, packet.is_keyframe
            self._file.seek(0, 2)
            pickle.dump((packet.stream_index, bytes(packet), facts), self._file)

    def take(self) -> AnyPacket | None:
        with self._lock:
            if self._held:
                self._held_bytes -= self._held[0].size + _PACKET_COST
                return self._held.popleft()
            if self._file is None:
                return None
            self._file.seek(self._read_up_to)
            index, data, facts = pickle.load(self._file)
            self._read_up_to = self._file.tell()
            if self._read_up_to == self._file.seek(0, 2):
                self._drop_file()
        packet = packet_of(data)
        packet.stream, packet.time_base = self._streams[index], self._streams[index].time_base
        packet.pts, packet.dts, packet.duration, packet.is_keyframe = facts
        return packet

    def close(self) -> None:
        with self._lock:
            self._drop_file()

    def _drop_file(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._read_up_to = None, 0
