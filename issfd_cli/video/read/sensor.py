"""Uncompressed sensor data: Bayer mosaics, and the byte order and bit depth of SER files."""

from pathlib import Path
from typing import Any

import numpy as np
from av import VideoFrame, VideoStream

from issfd_cli.picture import Colour, Plane
from issfd_cli.video import pixels
from issfd_cli.video.read.demux import Demuxer

_SER_DEPTH_OFFSET = 34
_MIN_ROUGHNESS_RATIO = 2  # The header's byte order stands unless the other is this much smoother.


def is_byte_swapped(demuxer: Demuxer, first: VideoFrame) -> bool:
    """Whether the samples have the opposite byte order from the one that FFmpeg reports.

    SER's specification and the common capture programs give its flag opposite meanings.
    """
    if demuxer.format != "ser" or pixels.layout_of(first.format).depth < 16:
        return False
    # Every second row holds the same colour filters.
    rows = _view_samples(first)[::2]
    reported, swapped = (
        np.abs(np.diff(each.astype(np.int32), axis=0)).sum() for each in (rows, rows.byteswap())
    )
    # Swapping turns 8-bit data in the high byte into smooth data in the low byte.
    return bool(swapped * _MIN_ROUGHNESS_RATIO < reported and (rows & 0xFF).any())


def swap_bytes(frame: VideoFrame) -> VideoFrame:
    """Copy a packed 16-bit frame with the other byte order."""
    return _build_frame(_view_samples(frame).byteswap(), frame.width, frame.format.name)


def read_declared_bits(demuxer: Demuxer, stream: VideoStream, first: VideoFrame) -> int | None:
    """The header's depth for 16-bit samples, if it is lower and may mean the low bits."""
    bits = stream.codec_context.bits_per_raw_sample
    if demuxer.format == "ser" and (path := Path(demuxer.name)).is_file():
        bits = int(np.fromfile(path, "<u4", 1, offset=_SER_DEPTH_OFFSET)[0])
    if not 8 < bits < 16:
        return None
    if first.format.is_bayer:  # Demosaicing would fill the unused low bits.
        return bits if (_view_samples(first) % (1 << (16 - bits))).any() else None
    return bits if first.format.components[0].bits == 16 else None


def demosaic(frame: VideoFrame) -> VideoFrame:
    """Convert a Bayer frame to planar RGB. swscale reads past the edge of an odd-sized mosaic."""
    height, width, layout = frame.height, frame.width, pixels.layout_of(frame.format)
    colour = Colour("rgb", True, layout.depth)
    if not (height % 2 or width % 2):
        return pixels.convert(frame, colour, layout.pixel_format, colour)
    mosaic = np.pad(_view_samples(frame), ((0, height % 2), (0, width % 2)), "reflect")
    padded = demosaic(_build_frame(mosaic, mosaic.shape[1], frame.format.name))
    return pixels.to_av(pixels.from_av(padded, layout, colour), layout, (width, height))


def _view_samples(frame: VideoFrame) -> Plane:
    """The rows of a format with one plane, (height, samples per row), in its byte order."""
    pixel_format, plane = frame.format, frame.planes[0]
    buffer: Any = plane
    size = pixels.layout_of(pixel_format).depth // 8
    dtype = f"{'>' if pixel_format.is_big_endian else '<'}u{size}"
    shape = frame.height, frame.width * pixel_format.bits_per_pixel // (8 * size)
    top = max(0, -plane.line_size) * (frame.height - 1)
    return np.ndarray(shape, dtype, buffer, top, (plane.line_size, size))


def _build_frame(samples: Plane, width: int, pixel_format: str) -> VideoFrame:
    frame = VideoFrame(width, len(samples), pixel_format)
    _view_samples(frame)[:] = samples
    return frame
