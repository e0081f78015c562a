"""Reduce an ICC profile to its colorimetry. The layout is that of ICC.1:2022, section 7."""

import struct

_HEADER_SIZE = 128
# Header fields that affect colour: version, class and spaces; signature; intent and illuminant.
_KEPT_HEADER_FIELDS = (slice(8, 24), slice(36, 40), slice(64, 80))
_KEPT_TAGS = frozenset(
    b"rXYZ gXYZ bXYZ rTRC gTRC bTRC kTRC wtpt bkpt chad chrm lumi cicp"
    b" A2B0 A2B1 A2B2 B2A0 B2A1 B2A2 D2B0 D2B1 D2B2 D2B3 B2D0 B2D1 B2D2 B2D3".split()
)
_REQUIRED_TEXT = {b"desc": "Embedded profile", b"cprt": "Not stated"}


def strip_profile(profile: bytes) -> bytes | None:
    """Without its text, date, device identifiers and private tags. None if it is malformed."""
    if profile[36:40] != b"acsp":
        return None
    table = profile[_HEADER_SIZE + 4 :]
    table_size = 12 * int.from_bytes(profile[_HEADER_SIZE : _HEADER_SIZE + 4])
    if not 0 < table_size <= len(table):
        return None
    tags = {name: _encode_text(name, text, profile[8]) for name, text in _REQUIRED_TEXT.items()}
    for name, offset, size in struct.iter_unpack(">4sII", table[:table_size]):
        if name in _KEPT_TAGS:
            if offset + size > len(profile):
                return None
            tags[name] = profile[offset : offset + size]
    result = bytearray(_HEADER_SIZE + 4 + 12 * len(tags))
    for field in _KEPT_HEADER_FIELDS:
        result[field] = profile[field]
    struct.pack_into(">3H", result, 24, 2000, 1, 1)  # The creation date must be a valid one.
    struct.pack_into(">I", result, _HEADER_SIZE, len(tags))
    offsets: dict[bytes, int] = {}  # Tags with equal data share it.
    for index, (name, data) in enumerate(tags.items()):
        if data not in offsets:
            offsets[data] = len(result)
            result += data + bytes(-len(data) % 4)
        position = _HEADER_SIZE + 4 + 12 * index
        struct.pack_into(">4sII", result, position, name, offsets[data], len(data))
    struct.pack_into(">I", result, 0, len(result))
    return bytes(result)


def _encode_text(name: bytes, text: str, major_version: int) -> bytes:
    if major_version >= 4:
        data = text.encode("utf-16-be")
        return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(data), 28) + data
    data = text.encode() + b"\0"
    if name == b"desc":  # Followed by empty Unicode and ScriptCode descriptions.
        return struct.pack(">4s4xI", b"desc", len(data)) + data + bytes(78)
    return b"text" + bytes(4) + data
