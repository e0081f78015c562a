"""Put encoded picture packets together with everything else that the source held."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self, cast

import av
from av import Packet, VideoStream
from av.error import FFmpegError
from av.stream import Stream

from issfd_cli.errors import OutputError
from issfd_cli.video.clip import AnyPacket
from issfd_cli.video.read.demux import is_cover
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.write import tags
from issfd_cli.video.write.codecs import CODEC_TABLE
from issfd_cli.video.write.containers import MKV, MUXER_OPTIONS
from issfd_cli.video.write.contents import Contents
from issfd_cli.video.write.encoder import configure
from issfd_cli.video.write.interval import Interval, plan_interval
from issfd_cli.video.write.reservation import SpaceReservation
from issfd_cli.video.write.tracks import Converter, add_track, codec_name

_INTERLEAVE = 5  # seconds by which tracks may be out of order in a file


class Writer:
    """`write` may be called once. The file is finished when the `with` block ends."""

    def __init__(
        self,
        target: Path | BinaryIO,
        contents: Contents,
        stamp: str,
        device: str,
    ) -> None:
        self._target, self._contents, self._source = target, contents, contents.source
        container, encoding = contents.container, contents.encoding
        file_tags = contents.file_tags()
        options = {"brand": container.brand} if container.brand else {}
        # A piped source cannot be read again, so its output must survive a failed write.
        self._reserves_space = container.is_quicktime and bool(self._source and self._source.piped)
        self._reservation: SpaceReservation | None = None
        if container.is_quicktime:
            options |= {"movflags": "-faststart" if self._reserves_space else "+faststart"}
            options |= MUXER_OPTIONS
            if encoding.codec == "dnxhr":  # By default `colr` is omitted unless all 3 tags are set.
                options["movflags"] += "+write_colr"
            if contents.boxes.room:  # The source's own boxes will take the place of these tags.
                file_tags["comment"] = " " * contents.boxes.room
            elif tags.unusual(file_tags, container.muxer) and not contents.has_cover():
                options["movflags"] += "+use_metadata_tags"
        file = str(target.absolute()) if isinstance(target, Path) else target
        self._output = av.open(file, "w", format=container.muxer, container_options=options)
        self._output.metadata.update(file_tags)
        self._video = cast(
            VideoStream, self._output.add_stream(CODEC_TABLE[encoding.codec].encoder)
        )
        contents.side_data.copy_to(self._video)
        self._video.time_base = encoding.info.time_base
        if encoding.family == "hevc" and container.is_quicktime:
            self._video.codec_context.codec_tag = "hvc1"  # the tag that Apple's players need
        # This encoder gets no frames. It gives the track the header of those that do.
        configure(self._video.codec_context, encoding, 1, device)
        self._video.set_display_matrix(encoding.info.display_matrix)
        self._routes: dict[int, tuple[Stream, Converter | None]] = {}
        self._covers: list[tuple[Stream, bytes]] = []
        if self._source:
            self._label(self._video, self._source.video)
            self._add_tracks(self._source)
        self._video.metadata["encoder"] = stamp
        self._last_dts: dict[int, int] = {}
        self._interval = Interval(contents)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        with suppress(*((OSError, FFmpegError) if error else ())):
            self._output.close()
            if self._reservation:
                self._reservation.release()
            elif not isinstance(self._target, Path):
                self._target.flush()
            elif not error:
                self._contents.boxes.add_to(self._target)

    def write(self, packets: Iterable[AnyPacket]) -> int:
        """Returns the number of frames."""
        iterator = iter(packets)
        first = next(iterator, None)
        if first is None:
            return 0
        self._interval = plan_interval(self._contents, (first.pts or 0) * first.time_base)
        self._write_header()
        shift, trim_packet = self._interval.video_offset, self._interval.trim_video_packet
        count, reached = 0, Fraction(-1)
        with closing(self._other_packets()) as others:
            for packet in _ending_on_time(trim_packet(first), map(trim_packet, iterator)):
                due = (packet.dts or 0) * packet.time_base - shift
                while count and reached <= due and (time := next(others, None)) is not None:
                    reached = time
                self._mux(packet, self._video, shift)
                count += 1
            while next(others, None) is not None:
                pass
            for stream, converter in self._routes.values():
                for packet in converter.flush() if converter else ():
                    self._mux(packet, stream, self._interval.source_offset)
        return count

    def _label(self, stream: Stream, like: Stream) -> None:
        stream.metadata.clear()
        stream.metadata.update(self._contents.get_track_tags(like))
        stream.disposition = like.disposition

    def _add_tracks(self, source: VideoSource) -> None:
        # Matroska numbers its tracks by position, so the attachments come last.
        for track in sorted(self._contents.tracks, key=lambda track: _is_attached(track.stream)):
            old = track.stream
            if track.fate == "dropped" or (track.fate == "kept" and not is_cover(old)):
                continue
            if is_cover(old) and self._contents.container is MKV:
                kind = "png" if codec_name(old) == "png" else "jpeg"
                name = tags.clean(old.metadata.get("filename", f"cover.{kind}"))
                self._output.add_attachment(name, f"image/{kind}", source.covers[old.index])
                continue
            stream, converter = add_track(
                track, self._output, self._contents.options.strip_metadata
            )
            self._label(stream, old)
            if is_cover(old):
                self._covers.append((stream, source.covers[old.index]))
            elif track.has_packets:
                self._routes[old.index] = stream, converter

    def _write_header(self) -> None:
        chapters = []
        if self._source and not self._contents.options.strip_metadata:
            chapters = self._interval.select_chapters(self._source)
            self._output.set_chapters(chapters)
            if timecode := self._interval.compute_timecode(self._source):
                self._video.metadata.pop("TIMECODE", None)
                self._video.metadata["timecode"] = timecode
        self._output.start_encoding()
        if self._reserves_space and isinstance(self._target, Path):
            self._reservation = SpaceReservation(self._target, self._output, chapters)
        for stream, picture in self._covers:
            cover = Packet(picture)
            cover.stream, cover.pts, cover.dts, cover.is_keyframe = stream, 0, 0, True
            self._write_packet(cover)

    def _other_packets(self) -> Generator[Fraction | None]:
        """Write one packet of another track at each step, and yield its time."""
        if not (self._source and self._routes):
            return
        streams = [stream for stream in self._source.others if stream.index in self._routes]
        interval = self._interval
        start = self._source.info.ticks(interval.video_offset)
        time = Fraction(0)
        with closing(self._source.other_packets(streams, start)) as packets:
            for packet in packets:
                if packet is None:
                    yield None
                elif packet.stream_index in self._routes:
                    stamp = packet.dts if packet.pts is None else packet.pts
                    if stamp is not None:
                        time = stamp * packet.time_base - interval.source_offset
                    if interval.end is not None and time > interval.end + _INTERLEAVE:
                        return
                    if interval.trim_other_packet(packet, time):
                        self._route(packet)
                    yield time

    def _route(self, packet: AnyPacket) -> None:
        stream, converter = self._routes[packet.stream_index]
        for each in converter.convert(packet) if converter else [packet]:
            self._mux(each, stream, self._interval.source_offset)

    def _mux(self, packet: AnyPacket, stream: Stream, shift: Fraction) -> None:
        """Restamp in the track's time base; decoding times must rise whatever the source did."""
        tick, old = stream.time_base, packet.time_base
        if not tick:
            raise OutputError("the muxer gave a track no time base")
        pts, dts = (
            None if stamp is None else round((stamp * old - shift) / tick)
            for stamp in (packet.pts, packet.dts)
        )
        last = self._last_dts.get(stream.index)
        duration = round((packet.duration or 0) * old / tick)
        if dts is None and (pts is None or stream.type != "video"):
            dts = pts if pts is not None else 0 if last is None else last + duration
        if dts is not None:
            if last is not None:  # Matroska's millisecond clock lets packets share a time
                dts = max(dts, last + self._contents.container.is_quicktime)
            pts = dts if pts is None else max(pts, dts)
            self._last_dts[stream.index] = dts
        packet.stream, packet.time_base = stream, tick
        packet.pts, packet.dts, packet.duration = pts, dts, duration
        self._write_packet(packet)

    def _write_packet(self, packet: AnyPacket) -> None:
        if self._reservation:
            self._reservation.reserve_packet(packet.size)
        self._output.mux(packet)


def _ending_on_time(first: AnyPacket, rest: Iterator[AnyPacket]) -> Iterator[AnyPacket]:
    """MP4 measures a track by its decoding times, which lag unevenly when the rate varies."""
    lag = (first.pts or 0) - (first.dts or 0)
    held, end = first, 0
    for packet in rest:
        end = max(end, *((each.pts or 0) + (each.duration or 0) for each in (held, packet)))
        yield held
        held = packet
    if held is not first:
        held.dts = min(held.pts or 0, end - lag - (held.duration or 0))
    yield held


def _is_attached(stream: Stream) -> bool:
    return stream.type == "attachment" or is_cover(stream)
