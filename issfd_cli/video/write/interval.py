"""Map the requested interval of a source onto the output's timeline."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from av import AudioStream

from issfd_cli.video.clip import AnyPacket, stream_of
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.write import tags
from issfd_cli.video.write.contents import Contents

if TYPE_CHECKING:  # It exists only in PyAV's stubs.
    from av.container import Chapter

PREROLL = Fraction(1, 10)  # seconds of audio before the start that an edit list hides
MAX_SNAP = Fraction(1, 10)  # seconds by which an interval may move to begin on a frame


@dataclass(frozen=True)
class Interval:
    """All times are in seconds.

    video_offset: the clip's time at the output's zero. Clip times exclude the demuxer's origin.
    source_offset: the same instant in the timestamps of the source's packets.
    end: on the output's timeline; None reaches to the source's end.
    """

    contents: Contents
    video_offset: Fraction = Fraction(0)
    source_offset: Fraction = Fraction(0)
    end: Fraction | None = None

    def select_chapters(self, source: VideoSource) -> list["Chapter"]:
        selected = []
        for chapter in source.demuxer.container.chapters():
            tick = chapter["time_base"] or Fraction(1, 1000)
            start, end = self._clamp(
                chapter["start"] * tick - self.source_offset,
                chapter["end"] * tick - self.source_offset,
            )
            if start < end or not self.contents.options.trimmed:
                chapter["start"], chapter["end"] = round(start / tick), round(end / tick)
                chapter["metadata"] = tags.carried(chapter["metadata"])
                selected.append(chapter)
        return selected

    def compute_timecode(self, source: VideoSource) -> str | None:
        """Return the timecode of the output's zero, if the source has one."""
        if not (timecode := source.find_timecode()):
            return None
        info = source.info
        elapsed = max(self.video_offset - info.start * info.time_base, Fraction(0))
        return tags.advance_timecode(timecode, round(elapsed * info.rate), info.rate)

    def trim_video_packet(self, packet: AnyPacket) -> AnyPacket:
        """Cut the duration of a frame that a gap would extend past the end."""
        if self.end is not None:
            remaining = round((self.end + self.video_offset) / packet.time_base) - (packet.pts or 0)
            step = self.contents.encoding.info.step
            tolerance = min(step, round(MAX_SNAP / packet.time_base))
            if (packet.duration or 0) > remaining + tolerance:
                packet.duration = max(remaining, tolerance)
        return packet

    def trim_other_packet(self, packet: AnyPacket, time: Fraction) -> bool:
        """Return whether `packet`, at `time` in the output, is written; cut it to the interval."""
        tick, stream = packet.time_base, stream_of(packet)
        if self.end is not None and time >= self.end:
            return False
        if isinstance(stream, AudioStream):
            return self._trim_audio_packet(packet, stream, time)
        end = time + (packet.duration or 0) * tick
        if stream.type == "subtitle" and packet.pts is not None and end > 0:
            start, end = self._clamp(time, end)
            packet.pts = packet.dts = round((start + self.source_offset) / tick)
            packet.duration = round((end - start) / tick)
            return True
        return stream.type == "video" or time >= 0

    def _trim_audio_packet(self, packet: AnyPacket, stream: AudioStream, time: Fraction) -> bool:
        context, tick = stream.codec_context, packet.time_base
        options, duration = self.contents.options, (packet.duration or 0) * tick
        if options.trimmed and context.frame_size and context.sample_rate:
            # In MP4 the duration of the packet before a gap includes the gap.
            audible = Fraction(context.frame_size, context.sample_rate)
            if duration > audible + MAX_SNAP:
                duration, packet.duration = audible, round(audible / tick)
        hidden = PREROLL if self.contents.container.is_quicktime else 0
        # Before the start lie the codec's priming, and whatever an edit list or --start hides.
        is_early = time + duration < -hidden and (packet.is_discard or options.start > 0)
        return not (is_early or (packet.is_discard and time > 0))

    def _clamp(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction]:
        return max(start, Fraction(0)), end if self.end is None else min(end, self.end)


def plan_interval(contents: Contents, first_frame_time: Fraction) -> Interval:
    """The output begins at the requested start, even if its first frame comes much later.

    It begins on that frame if the delay is under MAX_SNAP, or if the output has only video.
    """
    options, info, source = contents.options, contents.encoding.info, contents.source
    start = (info.start + info.ticks(options.start)) * info.time_base
    if options.start and first_frame_time - start < MAX_SNAP:
        start = first_frame_time
    offset = start if options.start else Fraction(0)
    has_other_tracks = any(track.has_packets for track in contents.tracks)
    if options.start and not (has_other_tracks or contents.has_chapters()):
        offset = first_frame_time
    end = None if options.length is None else start - offset + _to_fraction(options.length)
    return Interval(contents, offset, offset + (source.demuxer.origin if source else 0), end)


def _to_fraction(seconds: float) -> Fraction:
    return Fraction(round(seconds * 10**9), 10**9)
