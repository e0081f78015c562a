"""Decode a video file or stream into timed frames, keeping whatever is readable."""

import itertools
import math
import struct
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from av import VideoFrame, VideoStream
from av.codec.hwaccel import HWAccel
from av.error import FFmpegError
from av.stream import Discard, Stream

from issfd_cli.errors import InputError
from issfd_cli.video.clip import AnyPacket, ClipInfo, Frame, as_fraction, stream_of
from issfd_cli.video.failures import reading
from issfd_cli.video.read import probe
from issfd_cli.video.read.conform import Conformer
from issfd_cli.video.read.demux import PIPED_MP4, Demuxer, Origin, is_cover
from issfd_cli.video.read.loss import CUT_SHORT
from issfd_cli.video.read.pipe import PacketSpool
from issfd_cli.video.read.sei_tracker import SeiTracker
from issfd_cli.video.read.ser import SER_TIME_BASE, FrameTimes, read_frame_times
from issfd_cli.video.read.timeline import Clock
from issfd_cli.video.sei import SeiMessage, parse_recording_date

DAMAGED = "parts of the picture are damaged; what is readable was enhanced"
_LEAD = 2  # seconds before a start from which the other tracks are read
_MAX_TIMECODE_RATE = 120  # frames a second; a higher guess is the rate of the clock
_FRAME_WINDOW = 4  # frames held to put their stamps in order
_PACKET_WINDOW = 32  # packets are further out of order than frames
# A frame, the sample aspect ratio that it was coded at, and its SEI user data.
Decoded = tuple[VideoFrame, Fraction | None, tuple[SeiMessage, ...]]


class VideoSource:
    """A `Clip`. One of `frames` and `frames_near` may be in use at a time."""

    def __init__(
        self,
        origin: Origin,
        fps: Fraction | None = None,
        threads: int | None = None,
        hardware: HWAccel | None = None,
    ) -> None:
        self.origin, self.piped = origin, not isinstance(origin, Path)
        self.damage: set[str] = set()
        self._threads, self._hardware = threads, hardware
        self._opened: list[Demuxer] = []
        self._open()
        self.seekable = not (self.piped or self.demuxer.raw)
        streams = self.demuxer.container.streams
        # A hidden track is one that the demuxer has read for itself, such as MP4's chapter list.
        self.others = [s for s in streams if s is not self.video and s.discard != Discard.all]
        self.covers: dict[int, bytes] = {}
        # A stream is read only once, so it holds these tracks' packets for `other_packets`.
        self.carried = {stream.index for stream in self.others}
        self._passed = PacketSpool()
        self._earliest = -math.inf
        decoded = self._decode(self._video_packets())
        first = next(decoded, None)
        if first is None:
            self.demuxer.raise_stream_error()
            hint = PIPED_MP4 if self.piped else ""
            raise InputError(f"{self.demuxer.name} holds no picture that can be decoded{hint}")
        info = probe.describe(self.demuxer, self.video, first[0], fps)
        crop = _read_crop(self.video, info)
        self.info = replace(info, transparent=probe.is_transparent(info, first[0]), crop=crop)
        self.first_sei_messages = first[2]
        self.recording_date = parse_recording_date(self.first_sei_messages)
        self._frame_times: FrameTimes | None = None
        if self.demuxer.format == "ser":
            self._load_frame_times()
        # Gaps lower the average rate, but a timecode still counts frames at the nominal one.
        nominal_rate = as_fraction(self.video.guessed_rate)
        if nominal_rate and nominal_rate <= _MAX_TIMECODE_RATE and self.find_timecode():
            self.info = replace(self.info, rate=nominal_rate)
        self._first_pts = self._stamp(first[0].pts, first[0].dts) or 0
        self._from_start: Iterator[Decoded] = itertools.chain([first], decoded)

    def close(self) -> None:
        self._from_start = iter(())  # it refers back to us, which would keep the decoder alive
        self._passed.close()
        # A thread may still be blocked reading a stream; the last reference closes that one.
        if not self.piped:
            for demuxer in self._opened:
                demuxer.container.close()

    def find_timecode(self) -> str | None:
        tag_sets = [self.video.metadata, self.demuxer.container.metadata]
        tag_sets += [stream.metadata for stream in self.others]
        items = (item for tags in tag_sets for item in tags.items())
        return next((value for key, value in items if key.lower() == "timecode"), None)

    def frames(self, start: int | None = None, context: int = 0) -> Generator[Frame]:
        if start is not None:
            self._earliest = float(start * self.info.time_base + self.demuxer.origin) - _LEAD
        if start is not None and self.seekable:
            margin = (context + _FRAME_WINDOW + 1) * self.info.step
            while margin < start:
                # Seeking is inexact and the rate may vary: go further back until it is enough.
                if (frames := self._try_from(start, context, margin)) is not None:
                    yield from frames
                    return
                margin = 2 * margin + self.info.ticks(1)
                self._from_start = self._reopened()
        yield from self._timed(self._from_start)

    def frames_near(self, time: int) -> Generator[Frame]:
        if time > 0 and not self.demuxer.raw:
            if self._seek(self.demuxer, time):
                yield from self._timed(self._decode(_from_key(self._video_packets())))
            return
        self._open()
        numbered = itertools.islice(enumerate(self._video_packets()), time // self.info.step, None)
        for number, key in numbered:
            if key.is_keyframe or not number:
                packets = itertools.chain([key], (packet for _, packet in numbered))
                for frame in self._timed(self._decode(packets)):
                    yield replace(frame, pts=frame.pts + number * self.info.step)

    def times(self, start: int | None = None, end: int | None = None) -> Iterator[int]:
        demuxer = Demuxer(self.origin)
        with demuxer.container:
            stream = demuxer.container.streams[self.video.index]
            # A later reset of the clock misleads a seek, so such a format is read to its end.
            indexed = not (demuxer.raw or demuxer.resets)
            if start and indexed:
                self._seek(demuxer, start)
            clock = self._clock(_PACKET_WINDOW)
            stamps = ((self._stamp(p.pts, p.dts), None) for p in demuxer.packets([stream]))
            for time, _ in clock.place(stamps):
                if end is not None and time >= end:
                    if indexed:
                        break
                elif start is None or time >= start:
                    yield time
            self.seekable &= not (clock.adrift or demuxer.splicer.spliced)

    def other_packets(self, streams: list[Stream], start: int) -> Generator[AnyPacket | None]:
        """Packets of other tracks from `start` or earlier. None means that none has arrived yet."""
        if self.piped:
            while True:
                yield self._passed.take()
        demuxer = Demuxer(self.origin)
        with demuxer.container:
            own = demuxer.container.streams
            # A subtitle may have begun long before the start and still be showing, and a seek
            # stops at the first frame, which would skip the audio before it.
            time = start - self.info.ticks(_LEAD)
            has_subtitles = any(stream.type == "subtitle" for stream in streams)
            if time > max(self._first_pts, 0) and self.seekable and not has_subtitles:
                self._seek(demuxer, time)
            yield from demuxer.packets([own[stream.index] for stream in streams])

    def _seek(self, demuxer: Demuxer, time: int) -> bool:
        seconds = time * self.info.time_base
        if self._frame_times:  # The demuxer's timestamps are frame indices.
            seconds = self._frame_times.find_index(seconds) * self.video.time_base
        return demuxer.seek(seconds, demuxer.container.streams[self.video.index])

    def _load_frame_times(self) -> None:
        try:
            if not isinstance(self.origin, Path):
                raise ValueError("a pipe delivers them after the last frame")
            with reading(self.origin):
                times = self._frame_times = read_frame_times(self.origin)
        except ValueError as error:
            self.damage.add(f"dropped: SER frame times, since {error}")
            return
        if times:
            self.recording_date, duration = times.date, float(times.get_seconds(len(times.ticks)))
            self.info = replace(
                self.info, rate=times.estimate_rate(), time_base=SER_TIME_BASE, duration=duration
            )

    def _try_from(self, start: int, context: int, margin: int) -> Iterator[Frame] | None:
        frames = self.frames_near(start - margin)
        before: deque[Frame] = deque(maxlen=context + 1)
        for frame in frames:
            if frame.pts >= start:
                enough = len(before) > context
                return itertools.chain(_drain(before), [frame], frames) if enough else None
            before.append(frame)
        return _drain(before) if before else None

    def _open(self) -> None:
        """Also the way to rewind: not every format can seek to its very first packet."""
        self.demuxer = Demuxer(self.origin, self._hardware)
        self._opened.append(self.demuxer)
        self.demuxer.damage = self.damage
        self.video = probe.main_video(self.demuxer)
        self.video.codec_context.thread_type = "AUTO"
        self.video.codec_context.thread_count = self._threads or 0

    def _reopened(self) -> Iterator[Decoded]:
        self._open()
        yield from self._decode(self._video_packets())

    def _video_packets(self) -> Iterator[AnyPacket]:
        others = [stream for stream in self.others if self.piped or is_cover(stream)]
        index = self.video.index
        for packet in self.demuxer.packets([self.video, *others]):
            if packet.stream_index == index:
                yield packet
            elif is_cover(stream_of(packet)):
                self.covers[packet.stream_index] = bytes(packet)
            elif packet.stream_index in self.carried:
                end = (packet.pts or 0) + (packet.duration or 0)
                if packet.pts is None or end * packet.time_base >= self._earliest:
                    self._passed.put(packet)

    def _decode(self, packets: Iterable[AnyPacket]) -> Iterator[Decoded]:
        sei_tracker = SeiTracker(self.video.codec_context)
        for packet in itertools.chain(packets, [None]):
            if packet is not None and packet.is_corrupt and not self.demuxer.resets:
                # Half a packet would make a threaded decoder lose the good frames behind it.
                self.damage.add(CUT_SHORT)
                continue
            context = self.video.codec_context
            if packet is not None:
                sei_tracker.register_packet(packet)
            try:
                frames = context.decode(packet)
            except FFmpegError:
                self.damage.add(DAMAGED)
                continue
            for frame in frames:
                if frame.is_corrupt:
                    self.damage.add(DAMAGED)
                aspect = as_fraction(context.sample_aspect_ratio)
                yield frame, aspect, sei_tracker.pop_messages(frame)

    def _clock(self, window: int) -> Clock:
        step = 1 / (self.info.rate * self.info.time_base)
        return Clock(step, min(self.info.ticks(Fraction(1, 1000)), int(step / 2)), window)

    def _stamp(self, pts: int | None, dts: int | None) -> int | None:
        stamp = dts if pts is None else pts
        if stamp is None or self.demuxer.raw or not self.video.time_base:
            return None
        if self._frame_times:
            return self.info.ticks(self._frame_times.get_seconds(stamp))
        return self.info.ticks(stamp * self.video.time_base - self.demuxer.origin)

    def _timed(self, decoded: Iterable[Decoded]) -> Iterator[Frame]:
        info = self.info
        conform = Conformer(info, self.damage)
        stamped = ((self._stamp(item[0].pts, item[0].dts), item) for item in decoded)
        for pts, (frame, aspect, messages) in self._clock(_FRAME_WINDOW).place(stamped):
            is_nominal = self.demuxer.raw or self._frame_times
            own = 0 if is_nominal else frame.duration * (self.video.time_base or 0)
            duration = info.ticks(own) if own > 0 else info.step
            yield replace(conform(frame, aspect), pts=pts, duration=duration, sei_messages=messages)


def _read_crop(stream: VideoStream, info: ClipInfo) -> tuple[int, int, int, int]:
    """Return the container's cropping, or none if it would hide the whole decoded frame."""
    data = stream.codec_context.coded_side_data.get("frame_cropping", bytes(16))
    top, bottom, left, right = crop = struct.unpack("<4I", data)
    return crop if top + bottom < info.height and left + right < info.width else (0, 0, 0, 0)


def _from_key(packets: Iterable[AnyPacket]) -> Iterator[AnyPacket]:
    """Start at a key frame, without the frames of an open group that lean on the one before."""
    key = None
    for packet in itertools.dropwhile(lambda packet: not packet.is_keyframe, packets):
        key = packet.pts if key is None else key
        if key is None or packet.pts is None or packet.pts >= key:
            yield packet


def _drain(frames: deque[Frame]) -> Iterator[Frame]:
    while frames:
        yield frames.popleft()
