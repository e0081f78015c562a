"""Open a container and read its packets on one unbroken timeline."""

import math
from collections.abc import Generator, Iterable, Iterator
from enum import Flag
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.codec.hwaccel import HWAccel
from av.error import BlockingIOError, FFmpegError, InvalidDataError
from av.format import Flags
from av.stream import Discard, Disposition, Stream

from issfd_cli.errors import InputError
from issfd_cli.video.clip import AnyPacket, stream_of
from issfd_cli.video.failures import cause, reading
from issfd_cli.video.read.loss import UNREADABLE, LossWatch
from issfd_cli.video.read.pipe import InterruptibleStream
from issfd_cli.video.read.timeline import LONGEST_GAP, Splicer

Origin = Path | BinaryIO
PIPED_MP4 = " (an MP4 can be piped only if its index comes first)"
_LOOK_FURTHER = {"analyzeduration": "300000000", "probesize": "200000000"}  # for late sound
_MOST_FAILURES = 50_000  # in a row


def name_of(origin: Origin | InterruptibleStream) -> str:
    return str(origin) if isinstance(origin, Path) else "the input stream"


def _bit(flag: Flag) -> int:
    return int(flag.value)


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def is_mute(stream: Stream) -> bool:
    """An audio track that is declared, but in which no sound has been found."""
    context = stream.codec_context if isinstance(stream, av.AudioStream) else None
    return context is not None and not (context.sample_rate and context.layout.nb_channels)


class Demuxer:
    """raw: the format has no timestamps. resets: its clock may jump.

    origin: seconds to subtract from every track. A start within a second of zero is kept.
    """

    def __init__(self, origin: Origin, hardware: HWAccel | None = None) -> None:
        self.name = name_of(origin)
        self._path = origin if isinstance(origin, Path) else None
        self._file = origin if isinstance(origin, Path) else InterruptibleStream(origin)
        self.container = _open(self._file, hardware, {})
        if isinstance(origin, Path) and any(map(is_mute, self.container.streams)):
            self.container.close()
            self.container = _open(origin, hardware, _LOOK_FURTHER)
        self.container.flags &= ~_bit(av.container.Flags.gen_pts)
        self.format = self.container.format.name.split(",")[0]
        self.raw = bool(self.container.format.flags & _bit(Flags.no_timestamps))
        self.resets = bool(self.container.format.flags & _bit(Flags.ts_discont)) and not self.raw
        self.start = Fraction(0 if self.raw else self.container.start_time or 0, av.time_base)
        self.origin = self.start if self.resets or abs(self.start) > 1 else Fraction(0)
        self.splicer = Splicer()
        self._delays: dict[int, int] = {}  # ticks from decoding to showing, by track
        self.damage: set[str] = set()

    def seek(self, seconds: Fraction, stream: Stream) -> bool:
        """Go to about the last key frame before a time on the output's timeline, if possible."""
        try:
            ticks = math.floor((seconds + self.origin) / (stream.time_base or 1))
            self.container.seek(ticks, stream=stream)
        except FFmpegError:
            return False
        self.splicer = Splicer()
        return True

    def packets(self, streams: Iterable[Stream]) -> Generator[AnyPacket]:
        wanted = {stream.index for stream in streams}
        if self.format == "mov":  # its index lets the other tracks' bytes go unread
            for stream in self.container.streams:
                if stream.index not in wanted:
                    stream.discard = Discard.all
        watch = LossWatch(self.container, self._path, self.damage)
        with reading(self.name):
            for packet in self._readable_packets():
                watch.see(packet)
                if self.resets:
                    self._splice(packet)
                if packet.stream_index in wanted:
                    yield packet
            watch.end()
        if error := self.stream_error:
            self.damage.add(f"{_describe_error(error)}; its readable part was enhanced")

    @property
    def stream_error(self) -> Exception | None:
        """The exception that ended a piped source, if any."""
        return self._file.error if isinstance(self._file, InterruptibleStream) else None

    def raise_stream_error(self) -> None:
        """Raise InputError if a piped source failed. An EOFError is only a truncation."""
        if (error := self.stream_error) and not isinstance(error, EOFError):
            raise InputError(_describe_error(error)) from error

    def _readable_packets(self) -> Iterator[AnyPacket]:
        """Read on past damage. Each attempt skips some bytes: 64 kB in MPEG-TS and Ogg."""
        failures = 0
        while failures < _MOST_FAILURES:
            try:
                for packet in self.container.demux():
                    if packet.size:
                        failures = 0
                        yield packet
                return
            except (InvalidDataError, BlockingIOError):
                self.damage.add(UNREADABLE)
                failures += 1

    def _splice(self, packet: AnyPacket) -> None:
        tick, offset = packet.time_base, self.splicer.latest
        if packet.dts is not None and stream_of(packet).type in ("video", "audio"):
            length = (packet.duration or 0) * tick
            offset = self.splicer.offset(packet.stream_index, packet.dts * tick, length)
            if self.splicer.closed_a_pause:
                self.damage.add("the clock jumps ahead by over an hour; that pause was left out")
            if packet.pts is not None:
                # With B-frames, the first frames after a jump are decoded before it.
                if (packet.pts - packet.dts) * tick > LONGEST_GAP:
                    packet.pts = packet.dts + self._delays.get(packet.stream_index, 0)
                self._delays[packet.stream_index] = packet.pts - packet.dts
        if offset:
            shift = round(offset / tick)
            packet.pts = None if packet.pts is None else packet.pts + shift
            packet.dts = None if packet.dts is None else packet.dts + shift


def _describe_error(error: Exception) -> str:
    if isinstance(error, EOFError):
        return f"the input stream is cut short ({cause(error) or 'EOFError'})"
    return f"cannot read the input stream: {cause(error) or type(error).__name__}"


def _open(
    origin: Path | InterruptibleStream, hardware: HWAccel | None, options: dict[str, str]
) -> av.container.InputContainer:
    name = name_of(origin)
    on_disk = isinstance(origin, Path)
    # FFmpeg takes a relative name with a colon in it for a protocol.
    file = str(origin.absolute()) if isinstance(origin, Path) else origin
    with reading(name):
        if isinstance(origin, Path) and not origin.stat().st_size:
            raise InputError(f"{name} is empty")
        try:
            container = av.open(
                file,
                "r",
                # A playlist must not make us fetch anything.
                container_options={"protocol_whitelist": "file" if on_disk else "none", **options},
                hwaccel=hardware,
            )
        except FFmpegError as error:
            if isinstance(file, InterruptibleStream) and file.error:
                raise InputError(_describe_error(file.error)) from file.error
            if isinstance(error, OSError):
                raise
            raise InputError(f"{name} {_diagnose(origin)}") from error
        finally:
            if isinstance(file, InterruptibleStream):
                file.raise_interrupt()
    if container.format.name == "tty":  # FFmpeg offers to draw text files
        raise InputError(f"{name} is not a video")
    return container


def _diagnose(origin: Path | InterruptibleStream) -> str:
    if isinstance(origin, Path):
        with origin.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                return "has no readable index (moov atom): its recording or copy did not finish"
        return "is not a video, or is damaged beyond reading"
    return f"is not a video{PIPED_MP4}"
