"""Convert the sound and subtitle tracks that a container cannot hold as they are."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, cast

import av
from av import AudioFrame, AudioStream
from av.container import OutputContainer
from av.error import FFmpegError
from av.stream import Stream
from av.subtitles.codeccontext import SubtitleCodecContext

from issfd_cli.video.clip import AnyPacket, stream_of

_BITS_PER_CHANNEL = 96_000
_GAP = Fraction(1, 10)  # seconds; a longer hole in the sound is filled with silence


class AudioConverter:
    """Packets go in and come out on the source's timeline."""

    def __init__(self, source: AudioStream, output: OutputContainer, encoder: str) -> None:
        decoder, codec = source.codec_context, av.Codec(encoder, "w")
        rates = sorted(codec.audio_rates or [decoder.sample_rate])
        rate = next((rate for rate in rates if rate >= decoder.sample_rate), rates[-1])
        formats = codec.audio_formats or []
        wide = decoder.format is not None and decoder.format.bits > 16
        self.stream = cast(AudioStream, output.add_stream(encoder, rate))
        context = self.stream.codec_context
        # A layout that only counts its channels is one that no encoder accepts.
        layout = decoder.layout
        context.layout = f"{layout.nb_channels}c" if "channels" in layout.name else layout
        self._format = next((form for form in formats if (form.bits > 16) == wide), formats[0])
        context.format = self._format
        if not codec.lossless:
            context.bit_rate = min(_BITS_PER_CHANNEL, 4 * rate) * layout.nb_channels
        context.open()
        self._decoder: Any = None
        self._resampler = av.AudioResampler()
        self._setup: tuple[object, ...] = ()
        self._next: int | None = None

    def convert(self, packet: AnyPacket) -> Iterator[AnyPacket]:
        self._decoder = stream_of(packet).codec_context
        for frame in self._decode(packet):
            yield from self._encode(frame)

    def flush(self) -> Iterator[AnyPacket]:
        for frame in self._decode(None) if self._decoder else []:
            yield from self._encode(frame)
        yield from self.stream.encode(None)

    def _decode(self, packet: AnyPacket | None) -> list[AudioFrame]:
        with suppress(FFmpegError):  # a damaged packet leaves a hole
            return list(self._decoder.decode(packet))
        return []

    def _encode(self, frame: AudioFrame) -> Iterator[AnyPacket]:
        context = self.stream.codec_context
        rate = context.sample_rate
        due = None if frame.pts is None else round(frame.pts * (frame.time_base or 0) * rate)
        if self._next is None:
            self._next = due or 0
        while due is not None and due - self._next > _GAP * rate:
            yield from self._silence(min(due - self._next, rate))
        setup = frame.format.name, frame.layout.name, frame.sample_rate
        if setup != self._setup:  # broadcasts switch between stereo and surround
            self._resampler = av.AudioResampler(context.format, context.layout, rate)
            self._setup = setup
        frame.pts = None
        for resampled in self._resampler.resample(frame):
            yield from self._append(resampled)

    def _silence(self, samples: int) -> Iterator[AnyPacket]:
        context = self.stream.codec_context
        frame = AudioFrame(self._format, context.layout, samples)
        frame.sample_rate = context.sample_rate
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        yield from self._append(frame)

    def _append(self, frame: AudioFrame) -> Iterator[AnyPacket]:
        frame.pts, frame.time_base = self._next, Fraction(1, frame.sample_rate)
        self._next = (self._next or 0) + frame.samples
        yield from self.stream.encode(frame)


class SubtitleConverter:
    def __init__(self, source: Stream, output: OutputContainer, encoder: str) -> None:
        decoder = cast(SubtitleCodecContext, source.codec_context)
        decoder.open(strict=False)
        self.stream = output.add_stream(encoder, time_base=Fraction(1, 1000))
        self._encoder = cast(SubtitleCodecContext, self.stream.codec_context)
        self._encoder.subtitle_header = decoder.subtitle_header
        self._encoder.open()

    def convert(self, packet: AnyPacket) -> Iterator[AnyPacket]:
        try:
            cue = cast(SubtitleCodecContext, stream_of(packet).codec_context).decode2(packet)
            if not cue or packet.pts is None:
                return
            result = self._encoder.encode_subtitle(cue)
        except FFmpegError:  # a damaged cue
            return
        result.time_base = packet.time_base
        result.pts = result.dts = packet.pts
        result.duration = packet.duration
        yield result

    def flush(self) -> Iterator[AnyPacket]:
        return iter(())
