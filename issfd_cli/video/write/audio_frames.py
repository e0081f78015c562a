"""Find the frames in packets of self-synchronising audio, and so omit the tags between them.

A demuxer's parser does not remove such a tag. It attaches it to an adjacent frame.
"""

import re
from collections.abc import Callable, Iterator

# Bit rates in kbit/s, by the header's index.
_MP2_BIT_RATES = 0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0
_MP3_BIT_RATES = 0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0
_MPEG2_BIT_RATES = 0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0
_AC3_BIT_RATES = dict(enumerate((*_MP3_BIT_RATES[1:-1], 384, 448, 512, 576, 640)))
_DTS_CORE_SYNC, _DTS_EXTENSION_SYNC = b"\x7f\xfe\x80\x01", b"dX %"
_FLAC_CRC_POLYNOMIAL = 0x18005
_FLAC_TRAILER = re.compile(rb"TAG|ID3|APETAGEX|LYRICSBEGIN|fLaC")
_ID3_HEADER = rb"ID3[\2-\4]\0.(?P<tag_size>[\0-\x7f]{4})"


def _read_bits(data: bytes, offset: int, count: int) -> int:
    """Read a field of the first 96 bits of `data`."""
    return int.from_bytes(data[:12].ljust(12, b"\0")) >> (96 - offset - count) & (1 << count) - 1


def _measure_adts_frame(data: bytes) -> int:
    return _read_bits(data, 30, 13)


def _measure_mpeg_frame(data: bytes) -> int:
    """Layers II and III of ISO/IEC 11172-3 and 13818-3."""
    is_mpeg1, is_layer3 = _read_bits(data, 12, 1), _read_bits(data, 13, 2) == 1
    divisor = 1 if is_mpeg1 else 2 if _read_bits(data, 11, 1) else 4
    sample_rate = (44100, 48000, 32000, 0)[_read_bits(data, 20, 2)] // divisor
    bit_rates = (_MP2_BIT_RATES, _MP3_BIT_RATES)[is_layer3] if is_mpeg1 else _MPEG2_BIT_RATES
    bit_rate = 1000 * bit_rates[_read_bits(data, 16, 4)]
    sample_count = 576 if is_layer3 and not is_mpeg1 else 1152
    if not (sample_rate and bit_rate):
        return 0
    return sample_count * bit_rate // (8 * sample_rate) + _read_bits(data, 22, 1)


def _measure_ac3_frame(data: bytes) -> int:
    """ATSC A/52. A `bsid` above 10 means E-AC-3, whose header has the size in 16-bit words."""
    if _read_bits(data, 40, 5) > 10:
        return 2 * (_read_bits(data, 21, 11) + 1)
    sample_rate = (48000, 44100, 32000, 0)[_read_bits(data, 32, 2)]
    bit_rate = 1000 * _AC3_BIT_RATES.get(_read_bits(data, 34, 5), 0)
    if not (sample_rate and bit_rate):
        return 0
    padding = _read_bits(data, 39, 1) if sample_rate == 44100 else 0
    return 2 * (1536 * bit_rate // (16 * sample_rate) + padding)


def _measure_dts_frame(data: bytes) -> int:
    """ETSI TS 102 114. The little-endian and 14-bit forms of audio CDs are not measured."""
    if data.startswith(_DTS_CORE_SYNC):
        return _read_bits(data, 46, 14) + 1
    if data.startswith(_DTS_EXTENSION_SYNC):
        has_long_header = _read_bits(data, 42, 1)
        return (_read_bits(data, 55, 20) if has_long_header else _read_bits(data, 51, 16)) + 1
    return len(data)


def _measure_flac_frame(data: bytes) -> int:
    """RFC 9639. The header has no size, so look for a tag that follows a valid CRC-16."""
    crc = position = 0
    for trailer in _FLAC_TRAILER.finditer(data):
        for byte in data[position : trailer.start()]:
            crc ^= byte << 8
            for _ in range(8):
                crc = crc << 1 ^ (_FLAC_CRC_POLYNOMIAL if crc & 0x8000 else 0)
        position = trailer.start()
        if not crc:
            return position
    return len(data)


_MPEG_FORMAT = rb"\xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd]", _measure_mpeg_frame
_AC3_FORMAT = rb"\x0b\x77", _measure_ac3_frame
# By codec: the sync word, and a function from the data that starts with it to the frame's size.
FRAME_FORMATS: dict[str, tuple[bytes, Callable[[bytes], int]]] = {
    "aac": (rb"\xff[\xf0\xf1\xf8\xf9]", _measure_adts_frame),
    "mp2": _MPEG_FORMAT,
    "mp3": _MPEG_FORMAT,
    "ac3": _AC3_FORMAT,
    "eac3": _AC3_FORMAT,
    "dts": (
        rb"\x7f\xfe\x80\x01|dX %|\A(?:\xfe\x7f\x01\x80|\x1f\xff\xe8\0|\xff\x1f\0\xe8)",
        _measure_dts_frame,
    ),
    "flac": (rb"\A\xff[\xf8\xf9]", _measure_flac_frame),
}


class FrameSplitter:
    """Takes the packets of one track in order."""

    def __init__(self, codec: str) -> None:
        sync_word, self._measure_frame = FRAME_FORMATS[codec]
        self._header = re.compile(sync_word + b"|" + _ID3_HEADER, re.DOTALL)
        self._remaining_tag_size = 0  # A parser splits a tag wherever it contains a sync word.

    def split_packet(self, data: bytes) -> Iterator[bytes]:
        """Yield each complete frame in `data`, with any zero padding that follows it."""
        position = self._remaining_tag_size
        while match := self._header.search(data, position):
            start, position = match.span()
            if tag_size := match["tag_size"]:
                position += sum(byte << 7 * index for index, byte in enumerate(tag_size[::-1]))
            elif position < (end := start + self._measure_frame(data[start:])) <= len(data):
                position = len(data) - len(data[end:].lstrip(b"\0"))
                yield data[start:position]
        self._remaining_tag_size = max(position - len(data), 0)
