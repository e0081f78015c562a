"""Find the parts of a photograph's file that `read_still` does not read.

Each is either copied as it is into an output of the same format, or named as dropped.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from issfd_cli.video import riff
from issfd_cli.video.failures import reading
from issfd_cli.video.stills import tiff
from issfd_cli.video.stills.heif import colour_codes, is_heif, opened_heif
from issfd_cli.video.stills.heif_items import has_gain_map
from issfd_cli.video.stills.still import DIRECTORIES, TEXT_TAGS, Tag

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # Those with a length, and the end.
_JPEG_END, _JPEG_COMMENT, _APP0 = 0xD9, 0xFE, 0xE0
_JPEG_READ = (b"JFIF", b"JFXX", b"AVI1", b"Exif", b"ICC_PROFILE", b"Adobe", b"MPF\0")
_JPEG_READ_XMP = b"http://ns.adobe.com/xap/1.0/"
_PNG_READ = b"IHDR PLTE IDAT IEND tRNS iCCP pHYs eXIf tEXt zTXt iTXt sBIT bKGD tIME hIST iDOT"
_PNG_COLOR_CHUNK_SIZES = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"mDCV": 24, b"cLLI": 8}
_WEBP_READ = ("VP8", "VP8L", "VP8X", "ALPH", "ICCP", "EXIF", "XMP")
_TIFF_COPIED = {33723: "IPTC", 34377: "Photoshop data"}
_TIFF_READ = {*TEXT_TAGS, *DIRECTORIES, Tag.XMLPacket, Tag.InterColorProfile}
_TIFF_LAYOUT = set(range(254, 533)) - {Tag.DocumentName, Tag.PageName, Tag.SubIFDs}


@dataclass(frozen=True)
class Extra:
    """A part that is copied has the `format` that holds it and its `data`: a whole JPEG segment
    or PNG chunk, or the value of the TIFF tag `tag`. colour: it is needed to show the picture."""

    name: str
    format: str | None = None
    data: bytes = b""
    tag: int = 0
    colour: bool = False


def find_extras(path: Path) -> list[Extra]:
    with reading(path):
        data = path.read_bytes()
    if is_heif(path):
        return list(_heif(path, data))
    if data.startswith(b"\xff\xd8"):
        return list(_jpeg(data))
    if data.startswith(b"\x89PNG"):
        return list(_png(data))
    if data.startswith(b"RIFF"):
        names = riff.chunk_names(io.BytesIO(data))
        return [Extra(f"WebP chunk {name}") for name in names if name not in _WEBP_READ]
    if data.startswith(b"GIF8"):
        with Image.open(io.BytesIO(data)) as image:
            return [Extra("GIF comment")] if "comment" in image.info else []
    return list(_tiff(path, data)) if tiff.is_tiff(path) else []


def _heif(path: Path, data: bytes) -> Iterator[Extra]:
    with opened_heif(path) as heif:
        if codes := colour_codes(heif):
            body = b"cICP" + bytes([*codes, 0, 1])  # RGB, at full range
            chunk = (4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
            yield Extra("the colour space's tag (cICP in a PNG)", "PNG", chunk, colour=True)
        if len(heif) > 1:
            yield Extra("every picture but the main one")
        if heif.info["depth_images"]:
            yield Extra("a depth map")
        if heif.info.get("aux"):
            yield Extra("a gain map or other auxiliary picture")
        elif has_gain_map(data):
            yield Extra("a gain map")
        for block in heif.info["metadata"]:
            yield Extra(f"HEIF metadata ({block['type'].strip()})")
    if re.search(rb"mpvd.{4,12}ftyp|MotionPhoto_Data", data, re.DOTALL):
        yield Extra("a motion video")


def _jpeg(data: bytes) -> Iterator[Extra]:
    position = 0
    while marker := _JPEG_MARKER.search(data, position):
        start, code = marker.start(), marker[0][1]
        if code == _JPEG_END:
            yield from _trailer(data[marker.end() :])
            return
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        body = data[start + 4 : position]
        if code == _JPEG_COMMENT:
            yield Extra("JPEG comment", "JPEG", data[start:position])
        elif code == _APP0 + 13 and body.startswith(b"Photoshop"):
            yield Extra("IPTC", "JPEG", data[start:position])
        elif _APP0 <= code < _APP0 + 16 and not body.startswith((*_JPEG_READ, _JPEG_READ_XMP)):
            label = re.match(rb"[ -~]{3,40}", body)
            owner = f" ({label[0].decode()})" if label else ""
            yield Extra(f"JPEG segment APP{code - _APP0}{owner}")


def _png(data: bytes) -> Iterator[Extra]:
    position, kind = 8, b""
    while kind != b"IEND" and position + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        end = position + 12 + size
        name = f"PNG chunk {kind.decode('latin-1')}"
        if size == _PNG_COLOR_CHUNK_SIZES.get(kind):
            yield Extra(name, "PNG", data[position:end], colour=True)
        elif kind not in _PNG_READ.split():
            yield Extra(name)
        position = end
    yield from _trailer(data[position:])


def _tiff(path: Path, data: bytes) -> Iterator[Extra]:
    with tiff.open_tiff(path) as page:
        if channel_count := tiff.count_ignored_channels(page):
            yield Extra(f"{channel_count} of the TIFF's {page.samplesperpixel} channels")
        for tag in page.tags.values():
            if tag.code in _TIFF_COPIED:
                value = data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]
                yield Extra(_TIFF_COPIED[tag.code], "TIFF", value, tag.code)
            elif tag.code not in _TIFF_READ | _TIFF_LAYOUT:
                yield Extra(f"TIFF tag {tag.name}")


def _trailer(rest: bytes) -> Iterator[Extra]:
    if rest.strip(b"\0\xff\r\n "):
        signs = {b"\xff\xd8\xff": "a gain map or other second picture", b"ftyp": "a motion video"}
        known = " and ".join(what for sign, what in signs.items() if sign in rest)
        yield Extra(f"{known or 'unknown data'}, {len(rest)} bytes after the picture")
