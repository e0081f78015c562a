"""Copy audio for `strip_metadata` without the fields of its bitstream that can hold user data.

Only the codecs that this module knows are copied. Any other is decoded and encoded again, since
its header and its packets may hold tags.
"""

import re
from collections.abc import Iterator

from av import AudioStream
from av.container import OutputContainer

from issfd_cli.video.clip import AnyPacket, packet_of, stream_of
from issfd_cli.video.write.audio_frames import FRAME_FORMATS, FrameSplitter

# Bytes of a header that has only coding parameters. An AAC header's channel map is not counted.
_MAX_HEADER_SIZES = {"aac": 7, "alac": 36, "flac": 34}
_OPUS_HEADER_SIZE = 19  # without a channel mapping table
_EMPTY_VORBIS_COMMENT = b"\3vorbis" + bytes(8) + b"\1"
_AAC_LC = 2  # the audio object type
_AAC_DATA_ELEMENT, _AAC_FILL_ELEMENT = 4, 6
_ENCODER_VERSION = re.compile(rb"Lavc\d\d\.\d{1,3}\.1\d\d")


class _BitReader:
    """`position` is in bits. A field that extends past the end of `data` reads as 0."""

    def __init__(self, data: bytes, position: int) -> None:
        self.bits, self.bit_count, self.position = int.from_bytes(data), 8 * len(data), position

    def read_bits(self, count: int) -> int:
        self.position += count
        shift = self.bit_count - self.position
        return self.bits >> shift & (1 << count) - 1 if shift >= 0 else 0


def sanitize_header(stream: AudioStream) -> bytes | None:
    """Return the stream's extradata without comments, or None if the stream may not be copied."""
    codec, header = stream.codec_context.codec.canonical_name, stream.codec_context.extradata or b""
    if codec.startswith("pcm_") or codec in FRAME_FORMATS.keys() - _MAX_HEADER_SIZES:
        return b""
    if codec == "opus" and len(header) >= _OPUS_HEADER_SIZE:
        channel_count, mapping_family = header[9], header[18]
        return header[: _OPUS_HEADER_SIZE + (2 + channel_count if mapping_family else 0)]
    # Xiph lacing: a count, the sizes of the identification and comment headers, and all three.
    if codec == "vorbis" and header.startswith(b"\2\x1e"):
        start = len(header) - len(header[2:].lstrip(b"\xff")) + 1
        identification, setup = header[start:][:30], header[start + 30 + sum(header[2:start]) :]
        lacing = bytes([2, 30, len(_EMPTY_VORBIS_COMMENT)])
        return lacing + identification + _EMPTY_VORBIS_COMMENT + setup
    if codec == "aac" and len(header) > 2 and header[0] >> 3 == _AAC_LC and not header[1] & 0x7F:
        return _remove_aac_comment(header)
    return header if len(header) <= _MAX_HEADER_SIZES.get(codec, -1) else None


def _remove_aac_comment(header: bytes) -> bytes | None:
    """Channel configuration 0, as of ambisonics, has a channel map that ends in a comment.

    The syntax is that of `program_config_element` in ISO/IEC 14496-3 section 4.4.1.1.
    """
    reader = _BitReader(header, 26)
    front, side, back, lfe, data, coupling = map(reader.read_bits, (4, 4, 4, 2, 3, 4))
    for mixdown_size in (4, 4, 3):
        reader.read_bits(mixdown_size * reader.read_bits(1))
    reader.read_bits(5 * (front + side + back + coupling) + 4 * (lfe + data))
    reader.read_bits(-reader.position % 8)
    start, comment_size = reader.position // 8, reader.read_bits(8)
    comment, extension = header[start + 1 :][:comment_size], header[start + 1 + comment_size :]
    # A comment that starts with 0xAC holds the channels' heights, which a decoder needs.
    if comment.startswith(b"\xac") or len(extension) > _MAX_HEADER_SIZES["aac"] - 2:
        return None
    return header[:start] + b"\0" + extension


class AudioSanitizer:
    """Has the interface of `AudioConverter`, and leaves the coded samples as they are."""

    def __init__(self, source: AudioStream, output: OutputContainer) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        self.stream.codec_context.extradata = sanitize_header(source) or None
        codec = source.codec_context.codec.canonical_name
        # AAC has sync words only in ADTS form, which needs no extradata.
        is_raw_aac = codec == "aac" and source.codec_context.extradata
        self._splitter = FrameSplitter(codec) if codec in FRAME_FORMATS and not is_raw_aac else None
        self._clear_user_data = {"aac": _clear_aac_user_data, "opus": _clear_opus_padding}.get(
            codec, bytes
        )

    def convert(self, packet: AnyPacket) -> Iterator[AnyPacket]:
        """Yield a copy of `packet` with no side data except the number of samples to skip."""
        frames = self._splitter.split_packet(bytes(packet)) if self._splitter else [bytes(packet)]
        if not (data := b"".join(map(self._clear_user_data, frames))):
            return
        result = packet_of(data)
        result.stream, result.time_base = stream_of(packet), packet.time_base
        result.pts, result.dts, result.duration = packet.pts, packet.dts, packet.duration
        result.is_keyframe = packet.is_keyframe
        if packet.has_sidedata("skip_samples"):
            result.set_sidedata(packet.get_sidedata("skip_samples"))
        yield result

    def flush(self) -> Iterator[AnyPacket]:
        return iter(())


def _clear_opus_padding(data: bytes) -> bytes:
    """RFC 6716 section 3.2.5: a code 3 packet may end in padding, which can hold extensions."""
    if len(data) < 3 or data[0] & 3 != 3 or not data[1] & 0x40:
        return data
    rest = data[2:].lstrip(b"\xff")
    size = min(254 * (len(data) - 2 - len(rest)) + sum(rest[:1]), len(rest))
    return data[: len(data) - size] + bytes(size)


def _clear_aac_user_data(data: bytes) -> bytes:
    """Zero the data and fill elements before the samples.

    The syntax is that of ISO/IEC 14496-3 section 4.4.2. FFmpeg's version text is kept.
    """
    is_adts = data[:2] >= b"\xff\xf0"
    # An ADTS header has 56 bits, or 72 with a CRC.
    reader = _BitReader(data, (56 if data[1] & 1 else 72) if is_adts else 0)
    read_bits = reader.read_bits
    while (element := read_bits(3)) in (_AAC_DATA_ELEMENT, _AAC_FILL_ELEMENT):
        if element == _AAC_DATA_ELEMENT:
            is_aligned, size = read_bits(5) & 1, read_bits(8)
            size += read_bits(8) if size == 255 else 0
            read_bits(-reader.position % 8 if is_aligned else 0)
        elif (size := read_bits(4)) == 15:
            size += read_bits(8) - 1
        start, payload = reader.position, read_bits(8 * size)
        text = data[start // 8 + 1 : reader.position // 8].strip(b"\0")
        if payload and not _ENCODER_VERSION.fullmatch(text):
            reader.bits ^= payload << (reader.bit_count - reader.position)
    return reader.bits.to_bytes(len(data))
