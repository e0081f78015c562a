"""Decide what becomes of each track beside the picture: copied, converted or dropped."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

import av
from av import AudioStream
from av.container import OutputContainer
from av.error import FFmpegError
from av.stream import Stream

from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.read.demux import is_cover, is_mute
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.write import tags
from issfd_cli.video.write.audio_sanitizer import AudioSanitizer, sanitize_header
from issfd_cli.video.write.containers import CAMERA_MP4, FRAMES, MKV, MP4, Container
from issfd_cli.video.write.transcode import AudioConverter, SubtitleConverter

Converter = AudioConverter | AudioSanitizer | SubtitleConverter
_EDITING_CODECS = ("prores", "dnxhr")  # Their sound is PCM, which every editor reads.
_AAC_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000)


@dataclass(frozen=True)
class Track:
    """detail is the encoder of a converted track, or why one is dropped.

    A track that is "kept" is written in another form: cover art as an attachment, say.
    """

    stream: Stream
    fate: Literal["copied", "kept", "converted", "dropped"]
    detail: str = ""

    def __str__(self) -> str:
        kind = "cover art" if is_cover(self.stream) else f"{self.stream.type} track"
        handler = self.stream.metadata.get("handler_name", "unknown format")
        name = f"{kind} {self.stream.index} ({tags.clean(codec_name(self.stream) or handler)})"
        if self.fate == "converted":
            return f"converted: {name} to {self.detail.removeprefix('lib')}"
        return f"{self.fate}: {name}{', ' if self.detail else ''}{self.detail}"

    @property
    def has_packets(self) -> bool:
        return self.fate in ("copied", "converted") and self.stream.type != "attachment"

    @property
    def notice(self) -> Notice | None:
        """None for a track that is carried over as it is, or in another form with no loss."""
        kind = NoticeKind.CONVERTED if self.fate == "converted" else NoticeKind.DROPPED
        return Notice(str(self), kind) if self.detail else None


def codec_name(stream: Stream) -> str | None:
    if stream.codec_context:
        return str(stream.codec_context.codec.canonical_name)
    return getattr(stream, "name", None)


def refine(container: Container, source: VideoSource, family: str) -> Container:
    """A camera's MP4 with PCM sound stays one, with the sound untouched."""
    sounds = [codec_name(stream) or "" for stream in source.others if stream.type == "audio"]
    from_mp4 = isinstance(source.origin, Path) and source.origin.suffix.lower() == ".mp4"
    # The MOV muxer, which writes such a file, has no 360° or stereo boxes that players know.
    flat = not {"spherical", "stereo_3d"} & source.info.side_data
    if container is MP4 and from_mp4 and flat and family in CAMERA_MP4.video:
        return CAMERA_MP4 if any("pcm" in sound for sound in sounds) else MP4
    return container


def plan_tracks(source: VideoSource, container: Container, options: VideoOptions) -> list[Track]:
    return [_plan(stream, source, container, options) for stream in source.others]


def add_track(
    track: Track, output: OutputContainer, strip_metadata: bool = False
) -> tuple[Stream, Converter | None]:
    if track.fate != "converted":
        sanitizer = (
            AudioSanitizer(cast(AudioStream, track.stream), output) if strip_metadata else None
        )
        stream: Stream = (
            sanitizer.stream
            if sanitizer
            else output.add_stream_from_template(track.stream, opaque=True)
        )
        context = stream.codec_context
        if context and codec_name(stream) == "aac" and not context.extradata:
            context.extradata = _aac_header(cast(AudioStream, track.stream))
        return stream, sanitizer
    converter: Converter
    if track.stream.type == "audio":
        converter = AudioConverter(cast(AudioStream, track.stream), output, track.detail)
    else:
        converter = SubtitleConverter(track.stream, output, track.detail)
    return converter.stream, converter


def _aac_header(stream: AudioStream) -> bytes | None:
    """MPEG-TS has no AudioSpecificConfig, and a muxer that cannot seek needs one at the start."""
    context = stream.codec_context
    profile = context.profile or ""
    rate = context.sample_rate // (2 if profile.startswith("HE") else 1)
    channels = 1 if profile == "HE-AACv2" else min(context.layout.nb_channels, 7)
    if rate not in _AAC_RATES:
        return None
    kind = {"Main": 1, "LTP": 4}.get(profile, 2)
    return (kind << 11 | _AAC_RATES.index(rate) << 7 | channels << 3).to_bytes(2)


def _plan(
    stream: Stream, source: VideoSource, container: Container, options: VideoOptions
) -> Track:
    dropped = Track(stream, "dropped", f"which {container.name} cannot hold")
    if options.strip_metadata and stream.type != "audio":
        return replace(dropped, detail="to strip the metadata")
    if stream.type == "data" and "timecode" in stream.metadata:
        return Track(stream, "kept")
    if is_cover(stream) and (container is MKV or container is MP4):
        readable = stream.index in source.covers and codec_name(stream) in ("mjpeg", "png")
        return Track(stream, "kept") if readable else dropped
    if stream.type in ("audio", "video", "subtitle") and not stream.codec_context:
        return replace(dropped, detail="which FFmpeg cannot read")
    if is_mute(stream):
        return replace(dropped, detail="which holds no readable sound")
    if stream.type == "video" and options.trimmed and not is_cover(stream):
        return replace(dropped, detail="which cannot be cut without enhancing it")
    candidates = _candidates(stream, source, container, options)
    return next((track for track in candidates if _works(track, container)), dropped)


def _candidates(
    stream: Stream, source: VideoSource, container: Container, options: VideoOptions
) -> Iterator[Track]:
    """The ways to keep a track, the most faithful first."""
    copied, name = Track(stream, "copied"), codec_name(stream)
    codec = stream.codec_context.codec if stream.codec_context else None
    if container is FRAMES or is_cover(stream):
        return
    if codec and stream.type == "audio":
        as_pcm = options.codec in _EDITING_CODECS
        if as_pcm and not re.fullmatch(r"pcm_[sf](16|24|32)[lb]e", name or ""):
            samples = cast(AudioStream, stream).codec_context.format
            wide = samples is not None and samples.bits > 16
            yield Track(stream, "converted", "pcm_s24le" if wide else "pcm_s16le")
        may_copy = (
            not options.strip_metadata or sanitize_header(cast(AudioStream, stream)) is not None
        )
        if may_copy and (container.audio is None or name in container.audio):
            yield copied
        # G.711 and ADPCM are not compressed a second time where playing everywhere is no aim.
        if (codec.lossless and not codec.lossy) or (container is MKV and "pcm" in codec.name):
            yield Track(stream, "converted", container.lossless)
        yield Track(stream, "converted", container.lossy)
    elif codec and stream.type == "subtitle":
        yield copied
        if codec.text_sub:
            yield Track(stream, "converted", container.text)
    elif stream.type == "data":  # GoPro's telemetry is the one kind that the muxer labels rightly
        if name == "bin_data" and source.demuxer.format == "mov" and container.is_quicktime:
            yield copied
    elif stream.type == "attachment" and container is MKV:
        yield copied
    elif stream.type == "video":
        yield replace(copied, detail="not enhanced")


def _works(track: Track, container: Container) -> bool:
    """A muxer accepts some tracks only to refuse them when it writes its header."""
    if track.stream.type == "attachment":
        return "filename" in track.stream.metadata
    output = av.open(io.BytesIO(), "w", format=container.muxer)
    try:
        add_track(track, output)
        output.start_encoding()
    except (FFmpegError, ValueError):
        return False
    finally:
        with suppress(FFmpegError):
            output.close()
    return True
