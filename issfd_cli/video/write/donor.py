"""Build a file with no frames whose one track has the source's side data and an unknown codec.

PyAV cannot set side data. It can copy all of a stream's parameters to another, which an encoder
accepts only if they name its own codec or none.
"""

import io
import re
import struct
from contextlib import suppress

import av
from av.error import FFmpegError

from issfd_cli.video.clip import ClipInfo
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.write.containers import MUXER_OPTIONS

_MP4_OPTIONS = {"movflags": "empty_moov", **MUXER_OPTIONS}
_MATROSKA_OPTIONS = {"live": "1", "allow_raw_vfw": "1", "fflags": "+bitexact"}
# Matroska's element IDs.
_TRACKS, _TRACK_ENTRY, _VIDEO = b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_WIDTH, _HEIGHT, _CROP_RIGHT, _CROP_BOTTOM = b"\xb0", b"\xba", b"\x54\xdd", b"\x54\xaa"
_VIDEO_HEADER = re.compile(_VIDEO + rb"([\x80-\xff]|[\x40-\x7f].)(?=\xb0)", re.DOTALL)
_TRACK_FIELDS = b"\xd7\x81\1\x83\x81\1\x86\x85V_zzz"  # TrackNumber, TrackType and CodecID
_EMPTY_CLUSTER = bytes.fromhex("1f43b675 83 e78100")  # Without one, Matroska does not open.


def build_donor(source: VideoSource, size: tuple[int, int]) -> bytes:
    """Return b"" if no muxer accepts the source's codec.

    size: the output's width and height. If the source is cropped, so is any padding up to `size`.
    """
    is_matroska = source.demuxer.format == "matroska"
    options = _MATROSKA_OPTIONS if is_matroska else _MP4_OPTIONS
    edit_header = _edit_matroska_header if is_matroska else _edit_mp4_header
    for muxer in ("matroska",) if is_matroska else ("mp4", "mov"):
        with suppress(FFmpegError, ValueError):
            file = io.BytesIO()
            with av.open(file, "w", format=muxer, container_options=options) as output:
                output.add_stream_from_template(source.video, opaque=True)
                output.start_encoding()
            return edit_header(file.getvalue(), source.info, *size)
    return b""


def _edit_matroska_header(data: bytes, info: ClipInfo, width: int, height: int) -> bytes:
    """Keep only the track's Video element. A repeated child overrides the earlier one."""
    if not (header := _VIDEO_HEADER.search(data, data.index(b"V_"))):
        raise ValueError("the track has no Video element")
    size = int.from_bytes(header[1]) & (1 << 7 * len(header[1])) - 1
    video = data[header.end() :][:size]
    if any(info.crop):
        _, bottom, _, right = info.crop
        values = {
            _WIDTH: width,
            _HEIGHT: height,
            _CROP_RIGHT: right + width - info.width,
            _CROP_BOTTOM: bottom + height - info.height,
        }
        video += b"".join(_encode_element(key, value.to_bytes(4)) for key, value in values.items())
    track = _encode_element(_TRACK_ENTRY, _TRACK_FIELDS + _encode_element(_VIDEO, video))
    start = data.rindex(_TRACKS, 0, header.start())
    return data[:start] + _encode_element(_TRACKS, track) + _EMPTY_CLUSTER


def _encode_element(element_id: bytes, payload: bytes) -> bytes:
    return element_id + b"\1" + len(payload).to_bytes(7) + payload


def _edit_mp4_header(data: bytes, info: ClipInfo, width: int, height: int) -> bytes:
    """Edit the first sample entry and its clean aperture, as ISO/IEC 14496-12 defines them."""
    result, entry_type = bytearray(data), data.index(b"stsd") + 16
    result[entry_type : entry_type + 3] = b"zzz"
    if any(info.crop):
        top, bottom, left, right = info.crop
        right, bottom = right + width - info.width, bottom + height - info.height
        struct.pack_into(">2H", result, entry_type + 28, width, height)
        # Four fractions: the aperture's size, and the offset of its centre from the frame's.
        aperture = (
            width - left - right,
            1,
            height - top - bottom,
            1,
            left - right,
            2,
            top - bottom,
            2,
        )
        struct.pack_into(">8i", result, data.index(b"clap", entry_type) + 4, *aperture)
    return bytes(result)
