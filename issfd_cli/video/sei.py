"""Parse and build the SEI messages in which H.264 and HEVC cameras store per-frame data.

The syntax is that of ITU-T H.264 section 7.3.2.3 and H.265 section 7.3.5.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from issfd_cli.video.clip import AnyPacket, packet_of

SeiMessage = tuple[int, bytes]  # payload type, payload
SEI_CODECS = ("h264", "hevc")
REGISTERED, UNREGISTERED = 4, 5  # The payload types of ITU-T T.35 data and of data with a UUID.

_START_CODE = b"\0\0\1"
# A start code and the first header byte of a SEI NAL unit (HEVC: prefix or suffix), or of a slice.
_SEI_START = {"h264": re.compile(rb"\0\0\x01\x06"), "hevc": re.compile(rb"\0\0\x01[\x4e\x50]")}
_SLICE_START = {
    "h264": re.compile(rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65]"),
    "hevc": re.compile(rb"\0\0\x01[\x00-\x3f]"),
}
_NAL_END = re.compile(rb"\0\0[\0\x01]|\Z")
_LENGTH_SIZE_OFFSET = {"h264": 4, "hevc": 21}  # of lengthSizeMinusOne in avcC and hvcC
_ENCODER_UUIDS = (
    bytes.fromhex("dc45e9bde6d948b7962cd820d923eeef"),  # x264
    bytes.fromhex("2ca2de09b51747dbbb55a4fe7fc2fc4e"),  # x265
    bytes.fromhex("59948b2811ec45af967519d41feaa94d"),  # FFmpeg's VA-API and Vulkan encoders
    bytes.fromhex("47564adc5c4c433f94efc5113cd143a8"),  # VideoToolbox
)
_MDPM_PREFIX = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"


def parse_messages(data: memoryview, codec: str, extradata: bytes) -> list[SeiMessage]:
    """Return the user data of one packet, without the messages that describe its encoding."""
    header_size = 1 if codec == "h264" else 2
    return [
        message
        for unit in _find_sei_units(data, codec, extradata)
        for message in _split_messages(unit[header_size:].replace(b"\0\0\3", b"\0\0"))
        if _is_user_data(*message)
    ]


def insert_messages(packet: AnyPacket, messages: Iterable[SeiMessage], codec: str) -> AnyPacket:
    """Return an Annex B `packet` with `messages` before its first slice."""
    if not (messages and (match := _SLICE_START[codec].search(data := bytes(packet)))):
        return packet
    # An HEVC SEI unit has the temporal ID of its picture.
    header = b"\6" if codec == "h264" else bytes([0x4E, data[match.end()]])
    units = b"".join(_START_CODE + header + _encode_message(*message) for message in messages)
    result = packet_of(data[: match.start()] + units + data[match.start() :])
    result.pts, result.dts, result.duration = packet.pts, packet.dts, packet.duration
    result.time_base, result.is_keyframe = packet.time_base, packet.is_keyframe
    return result


def parse_recording_date(messages: Iterable[SeiMessage]) -> datetime | None:
    """Return the date of an AVCHD camcorder's MDPM message; UTC if it states no time zone.

    After a count, each entry is a tag byte and 4 value bytes. Tag 0x18 holds the time zone and
    the BCD year and month, and tag 0x19 the BCD day, hour, minute and second.
    """
    for payload_type, payload in messages:
        if payload_type != UNREGISTERED or not payload.startswith(_MDPM_PREFIX):
            continue
        offsets = range(len(_MDPM_PREFIX) + 1, len(payload) - 4, 5)
        entries = {payload[offset]: payload[offset + 1 : offset + 5] for offset in offsets}
        with suppress(KeyError, ValueError):
            zone, digits = entries[0x18][0], (entries[0x18][1:] + entries[0x19]).hex()
            # Bit 7: unknown. Bit 5: sign. Bits 0 to 4: half hours.
            minutes = 0 if zone & 0x80 else (zone & 0x1F) * (-30 if zone & 0x20 else 30)
            date = datetime.strptime(f"{digits}Z", "%Y%m%d%H%M%S%z")
            return date.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    return None


def _find_sei_units(data: memoryview, codec: str, extradata: bytes) -> Iterator[bytes]:
    size_offset = _LENGTH_SIZE_OFFSET[codec]
    if len(extradata) <= size_offset or extradata.startswith((_START_CODE, b"\0" + _START_CODE)):
        for match in _SEI_START[codec].finditer(data):
            end = _NAL_END.search(data, match.end())
            yield bytes(data[match.end() - 1 : end and end.start()])
        return
    length_size, offset = (extradata[size_offset] & 3) + 1, 0
    while (start := offset + length_size) < len(data):
        offset = start + int.from_bytes(data[offset:start])
        if offset == start:  # Zero padding, or damage.
            return
        if _SEI_START[codec].match(_START_CODE + data[start : start + 1]):
            yield bytes(data[start:offset])


def _split_messages(rbsp: bytes) -> Iterator[SeiMessage]:
    """A message whose stated size exceeds its unit, as some dashcams write, ends with the unit."""
    rbsp, offset = rbsp.rstrip(b"\0").removesuffix(b"\x80"), 0
    header = re.compile(rb"(\xff*+.)(\xff*+.)", re.DOTALL)
    while match := header.match(rbsp, offset):
        offset = match.end() + sum(match[2])
        yield sum(match[1]), rbsp[match.end() : offset]


def _is_user_data(payload_type: int, payload: bytes) -> bool:
    if payload_type == UNREGISTERED:
        # A decoder enables workarounds by x264's version text, whatever the UUID.
        return not (payload.startswith(_ENCODER_UUIDS) or payload.startswith(b"x264 - core", 16))
    # Neither standard defines the types in these ranges; vendors use them for private data.
    return payload_type == REGISTERED or 57 <= payload_type <= 127 or payload_type >= 226


def _encode_message(payload_type: int, payload: bytes) -> bytes:
    header = b"".join(
        b"\xff" * (value // 255) + bytes([value % 255]) for value in (payload_type, len(payload))
    )
    return re.sub(rb"\0\0(?=[\0-\x03])", b"\0\0\3", header + payload + b"\x80")
