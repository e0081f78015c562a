"""Turn enhanced frames into packets."""

import threading
from contextlib import nullcontext
from dataclasses import replace
from typing import cast

import av
import av.logging
from av import VideoCodecContext, VideoFrame
from av.codec.context import Flags
from av.error import FFmpegError
from av.video.format import names as pixel_formats
from av.video.reformatter import VideoReformatter

from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.video import geometry, pixels
from issfd_cli.video.clip import AnyPacket, Frame
from issfd_cli.video.failures import cause
from issfd_cli.video.fields import FieldFilter
from issfd_cli.video.sei import SeiMessage, insert_messages
from issfd_cli.video.write import svt
from issfd_cli.video.write.codecs import CODEC_TABLE, Encoding

_FIELD_ORDERS = {"tff": 4, "bff": 5}  # FFmpeg's AV_FIELD_TB and AV_FIELD_BT, as its own tool writes
_PROGRESSIVE = 1
_CLOSED_GOP = -Flags.closed_gop  # Bit 31, as the signed int that `context.flags` takes.
# DNxHR's colour volume is bits 1 and 2 of this header byte. FFmpeg's encoder writes 0, BT.709.
_DNXHR_FORMAT_OFFSET, _DNXHR_BT2020 = 0x2C, 0b010
_LOG_LEVEL = threading.Lock()


def encoder_options(encoding: Encoding, threads: int | None, device: str) -> dict[str, str]:
    """The encoding's options, and those that depend on the machine. The user's own win."""
    options = dict(encoding.options)
    if threads and encoding.codec == "hevc":
        options["x265-params"] = f"pools={threads}:{options['x265-params']}"
    if encoding.codec.endswith("_nvenc") and device.startswith("cuda:"):
        options.setdefault("gpu", device.removeprefix("cuda:"))
    return options


def configure(
    context: VideoCodecContext, encoding: Encoding, threads: int | None = None, device: str = "auto"
) -> None:
    """Set up and open an encoder. NVENC runs on `device` if that names a GPU."""
    info, tags = encoding.info, encoding.tags
    context.width, context.height = encoding.size
    context.pix_fmt = encoding.pixel_format
    context.time_base, context.framerate = info.time_base, info.rate
    context.colorspace, context.color_range = tags.matrix, tags.range
    context.color_primaries, context.color_trc = tags.primaries, tags.transfer
    context.chroma_sample_location = tags.chroma_location
    context.bit_rate = 0
    context.field_order = _PROGRESSIVE
    if info.aspect:
        context.sample_aspect_ratio = info.aspect
    if encoding.interlaced and info.fields:
        context.flags |= Flags.interlaced_dct | Flags.interlaced_me
        context.field_order = _FIELD_ORDERS[info.fields]
    context.flags |= Flags.global_header | _CLOSED_GOP
    context.thread_type, context.thread_count = "AUTO", threads or 0
    supported = context.supported_options
    known = {option.name for option in (*supported.generic, *supported.private)}
    if unknown := encoding.options.keys() - known:
        raise SettingsError(f"{context.name} has no option named {', '.join(sorted(unknown))}")
    context.options = dict(encoder_options(encoding, threads, device))
    try:
        with svt.contained() if encoding.codec == "av1" else nullcontext():
            context.open()
    except FFmpegError as error:
        settings = " ".join(f"{key}={value}" for key, value in encoding.options.items())
        raise OutputError(
            f"the {context.name} encoder does not open at {context.width}x{context.height}"
            f" with {settings}: {cause(error)}"
        ) from error


def open_encoder(
    encoding: Encoding, threads: int | None = None, device: str = "auto"
) -> VideoCodecContext:
    name = CODEC_TABLE[encoding.codec].encoder
    try:
        context = cast(VideoCodecContext, av.CodecContext.create(name, "w"))
    except ValueError as error:
        raise OutputError(f"this build of FFmpeg has no {name} encoder") from error
    configure(context, encoding, threads, device)
    return context


def check_encoder(encoding: Encoding, own_options: bool = False, device: str = "auto") -> bytes:
    """Raise unless it opens. Returns its parameter sets, which every packet must decode with.

    own_options: also read FFmpeg's log, which alone tells of a bad name inside x264-params.
    """
    if not own_options:
        return open_encoder(encoding, 1, device).extradata or b""
    with _LOG_LEVEL, av.logging.Capture(local=False) as lines:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            parameters = check_encoder(encoding, device=device)
        finally:
            av.logging.set_level(level)
    for _, name, message in lines:
        if message.startswith(("Error parsing option", "Unknown option", "Invalid value for")):
            raise SettingsError(f"{name}: {message.strip()}")
    return parameters


class Encoder:
    """Takes frames of the encoding's depth, in order."""

    def __init__(
        self, encoding: Encoding, threads: int | None = None, device: str = "auto"
    ) -> None:
        self._encoding, self._context = encoding, open_encoder(encoding, threads, device)
        self.parameters = self._context.extradata or b""
        info, written = encoding.info, encoding.layout
        self._layout = replace(info.layout, depth=written.depth, alpha=written.alpha)
        self._colour = replace(info.colour, depth=written.depth)
        if info.layout.model == "gray":  # Neutral chroma suits any matrix and siting.
            is_rgb = written.model == "rgb"  # swscale takes gray for full range, whatever its tag.
            self._layout = replace(written, model="yuv444") if is_rgb else written
            matrix = "bt709" if is_rgb else encoding.colour.matrix
            self._colour = replace(self._colour, matrix=matrix, siting=encoding.colour.siting)
        self._needs_upsampling = self._layout.pixel_format not in pixel_formats
        if self._needs_upsampling:
            self._layout = replace(self._layout, model="yuv444")
        self._durations: dict[int | None, int] = {}
        self._sei_messages: dict[int | None, tuple[SeiMessage, ...]] = {}
        self._scaler = VideoReformatter()
        self._fields = FieldFilter(info, deinterlace=not encoding.interlaced)

    def encode(self, frame: Frame | None) -> list[AnyPacket]:
        """The packets that are ready. None ends the clip, and gives the rest."""
        raw = None
        if frame is not None:
            size = None if self._encoding.is_frames else self._encoding.size
            frame = pixels.to_yuv444(frame) if self._needs_upsampling else frame
            raw = pixels.to_av(frame, self._layout, size)
            raw.pts, raw.time_base = frame.pts, self._encoding.info.time_base
            self._durations[frame.pts] = frame.duration
            self._sei_messages[frame.pts] = frame.sei_messages
        packets = []
        for each in self._fields.push(raw):
            packets += self._context.encode(self._formatted(each))
        if frame is None:
            packets += self._context.encode(None)
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, self._encoding.info.step)
            if self._encoding.codec == "dnxhr" and self._encoding.colour.matrix == "bt2020":
                memoryview(packet)[_DNXHR_FORMAT_OFFSET] |= _DNXHR_BT2020
        codec = self._encoding.family
        return [
            insert_messages(each, self._sei_messages.pop(each.pts, ()), codec) for each in packets
        ]

    def _formatted(self, frame: VideoFrame) -> VideoFrame:
        encoding, colour = self._encoding, self._colour
        if encoding.is_frames and encoding.info.display_matrix:  # They have no rotation tag.
            rgb = pixels.convert(frame, colour, encoding.layout.pixel_format, encoding.colour)
            planes, colour = pixels.from_av(rgb, encoding.layout, encoding.colour), encoding.colour
            turned = geometry.upright(planes, encoding.info.display_matrix)
            frame = pixels.to_av(turned, encoding.layout)
            frame.pts, frame.time_base = rgb.pts, rgb.time_base
        if frame.format.name != encoding.pixel_format or colour != encoding.colour:
            frame = pixels.convert(
                frame, colour, encoding.pixel_format, encoding.colour, None, self._scaler
            )
        frame.colorspace, frame.color_range = encoding.tags.matrix, encoding.tags.range
        frame.color_primaries, frame.color_trc = encoding.tags.primaries, encoding.tags.transfer
        frame.chroma_location = encoding.tags.chroma_location
        return frame
