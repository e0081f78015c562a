"""Learn a video's facts from its stream and its first frame."""

import math
import struct
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, cast

from av import VideoFrame, VideoStream
from av.error import BlockingIOError
from av.sidedata.sidedata import SideDataContainer, Type

from issfd_cli.errors import InputError
from issfd_cli.video import pixels
from issfd_cli.video.clip import ClipInfo, Mastering, as_fraction
from issfd_cli.video.failures import check_size
from issfd_cli.video.filters import filter_graph
from issfd_cli.video.options import DEFAULT_FPS, MAX_FPS
from issfd_cli.video.read import sensor
from issfd_cli.video.read.conform import Conformer
from issfd_cli.video.read.demux import Demuxer, is_cover
from issfd_cli.video.sample_depth import start_sample_depth

_STREAM_NAMES = {  # Side data of a frame, under the name that a stream gives it.
    Type.DOVI_RPU_BUFFER: "dovi_conf",
    Type.DYNAMIC_HDR_PLUS: "dynamic_hdr10_plus",
    Type.STEREO3D: "stereo_3d",
}
_FINEST_NEEDED = 10_000  # ticks a second; leaves room to separate frames with one timestamp


def main_video(demuxer: Demuxer) -> VideoStream:
    videos = [stream for stream in demuxer.container.streams.video if not is_cover(stream)]
    if not videos:
        raise InputError(f"{demuxer.name} has no video track")
    stream = next((stream for stream in videos if stream.codec_context), None)
    if stream is None:
        raise InputError(f"{demuxer.name} uses a video codec that FFmpeg cannot decode")
    check_size(demuxer.name, stream.codec_context.width, stream.codec_context.height)
    return stream


def timing(
    demuxer: Demuxer, stream: VideoStream, fps: Fraction | None
) -> tuple[Fraction, Fraction]:
    """The nominal frame rate, and the time base that frames are stamped in."""
    if demuxer.raw:
        rates = [fps, stream.codec_context.framerate, stream.guessed_rate]
    else:
        rates = [stream.guessed_rate, stream.average_rate]
        # With jittery stamps the guess is the rate of the clock, not of the frames.
        if all(rates) and (stream.guessed_rate or 0) > 1.5 * (stream.average_rate or 0):
            rates.reverse()
    rate = next((rate for rate in map(as_fraction, rates) if rate and rate <= MAX_FPS), DEFAULT_FPS)
    rate = rate.limit_denominator(1001) or rate
    tick = 1 / rate if demuxer.raw or not stream.time_base else stream.time_base
    if tick.denominator > 1_000_000:  # too fine for MP4's 32-bit durations
        return rate, Fraction(1, 90_000)
    return rate, Fraction(1, tick.denominator * math.ceil(_FINEST_NEEDED / tick.denominator))


def describe(
    demuxer: Demuxer, stream: VideoStream, first: VideoFrame, fps: Fraction | None
) -> ClipInfo:
    check_size(demuxer.name, first.width, first.height)
    rate, time_base = timing(demuxer, stream, fps)
    layout = pixels.layout_of(first.format)
    # `first.side_data` would tie the frame into a cycle, which holds its pixels long after.
    found = cast(Any, SideDataContainer)(first)
    side = {kind: bytes(found[kind]) for kind in found}
    matrix = side.get(Type.DISPLAYMATRIX)
    names = {_STREAM_NAMES.get(kind, kind.name.lower()) for kind in side}
    length = demuxer.container.duration
    info = ClipInfo(
        name=demuxer.name,
        width=first.width,
        height=first.height,
        layout=layout,
        colour=pixels.colour_of(first, layout),
        rate=rate,
        time_base=time_base,
        duration=length / 1e6 if length and length > 0 and not demuxer.raw else None,
        start=max(0, round((demuxer.start - demuxer.origin) / time_base)),
        tags=pixels.tags_of(first),
        aspect=as_fraction(stream.sample_aspect_ratio),
        display_matrix=struct.unpack("9i", matrix) if matrix else None,
        fields=_field_order(first),
        mastering=_mastering(side),
        side_data=frozenset(names | stream.codec_context.coded_side_data.keys()),
        is_byte_swapped=sensor.is_byte_swapped(demuxer, first),
    )
    if layout.depth < 16:
        return info
    samples = sensor.swap_bytes(first) if info.is_byte_swapped else first
    declared_bits = sensor.read_declared_bits(demuxer, stream, samples)
    depth = start_sample_depth([Conformer(info, set())(first).picture], declared_bits)
    return replace(info, declared_bits=declared_bits, sample_depth=depth)


def is_transparent(info: ClipInfo, first: VideoFrame) -> bool:
    """Screen recordings and palettes often carry an alpha plane that is opaque throughout."""
    alpha = Conformer(info, set())(first).picture.alpha if info.layout.alpha else None
    return alpha is not None and bool(alpha.min() < 0.99 * info.colour.top_code)


def _field_order(frame: VideoFrame) -> Literal["tff", "bff"] | None:
    """PyAV does not show a frame's field order, but a filter can select on it."""
    if not frame.interlaced_frame:
        return None
    graph = filter_graph(frame, Fraction(1), [("select", "eq(interlace_type,TOPFIRST)")])
    graph.vpush(frame)
    try:
        graph.vpull()
    except BlockingIOError:
        return "bff"
    return "tff"


def _mastering(side: dict[Type, bytes]) -> Mastering:
    display = light = None
    if data := side.get(Type.MASTERING_DISPLAY_METADATA):
        *terms, has_primaries, has_luminance = struct.unpack_from("22i", data)
        if has_primaries and has_luminance:
            pairs = zip(terms[::2], terms[1::2], strict=True)
            display = tuple(top / (bottom or 1) for top, bottom in pairs)
    if data := side.get(Type.CONTENT_LIGHT_LEVEL):
        light = struct.unpack_from("2I", data)
    return Mastering(display, light)
