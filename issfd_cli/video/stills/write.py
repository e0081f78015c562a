"""Save a photograph: with Pillow, or with imagecodecs and tifffile for 16-bit colour."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.notices import Notice, converted, dropped
from issfd_cli.picture import Plane
from issfd_cli.video.clip import Frame
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.pixels import interleave
from issfd_cli.video.stills.extras import Extra, find_extras
from issfd_cli.video.stills.read import read_still
from issfd_cli.video.stills.still import (
    DEEP_FORMATS,
    PNG_XMP_KEY,
    TEXT_TAGS,
    Still,
    Tag,
    exif_bytes,
    format_of,
)
from issfd_cli.video.stills.xmp import without_pointers

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"quality": 95},
    "PNG": {"compress_level": 3},
    "TIFF": {},
}
_PNG_HEADER = 33  # bytes of signature and IHDR
_WEBP_HEADER_SIZE = 30  # bytes of the RIFF header and the VP8X chunk
_LARGEST_JPEG_XMP = 65504  # bytes; what one segment holds


@dataclass(frozen=True)
class StillContents:
    """What goes into an output: `still` with new pixels of `depth` bits, and `extras`."""

    still: Still
    format: str
    depth: int
    extras: tuple[Extra, ...]
    notices: tuple[Notice, ...]

    def kept(self) -> list[str]:
        still = self.still
        facts = {"EXIF": still.exif, "ICC profile": still.icc_profile, "XMP": still.xmp}
        names = [name for name, present in facts.items() if present]
        if still.frame.picture.alpha is not None:
            names.append("transparency")
        return names + [extra.name for extra in self.extras]

    def changes(self) -> list[Notice]:
        """Everything that is not carried over exactly."""
        return list(self.notices)

    def encode(self, frame: Frame, software: str) -> bytes:
        still, array = self.still, interleave(frame)
        tags = {extra.tag: extra.data for extra in self.extras if extra.tag}
        parts = b"".join(extra.data for extra in self.extras if not extra.tag)
        if self.format == "TIFF" and still.xmp:
            tags[Tag.XMLPacket] = still.xmp
        options = _OPTIONS[self.format] | {"icc_profile": still.icc_profile, "extra": parts}
        options["exif"] = exif_bytes({**still.exif, **tags, Tag.Software: software})
        options |= {key: value for key, value in (("dpi", still.dpi), ("xmp", still.xmp)) if value}
        pillow_can = array.dtype == np.uint8 or array.shape[2] == 1
        if self.format == "PNG":
            options["pnginfo"] = _png_text(still)
            png = _pillow_bytes(array, "PNG", options) if pillow_can else _deep_png(array, options)
            return png[:_PNG_HEADER] + parts + png[_PNG_HEADER:]
        if self.format == "WEBP":
            return _move_exif_first(_pillow_bytes(array, "WEBP", options))
        if pillow_can:
            return _pillow_bytes(array, self.format, options)
        return _deep_tiff(array, still, software, tags)


def check_depth(kind: str, depth: int) -> None:
    if kind not in DEEP_FORMATS and depth > 8:
        raise SettingsError(f"{kind} holds 8 bits, not {depth}; write to .png")


def plan_still(source: Path, destination: Path, options: VideoOptions) -> StillContents:
    """Read a photograph, and decide what of it the destination's format will hold."""
    still, changes = read_still(source).resolve_sample_depth()
    kind, picture, extras = format_of(destination), still.frame.picture, find_extras(source)
    check_depth(kind, options.depth or 8)
    if kind == "JPEG" and picture.alpha is not None:
        if picture.alpha.min() < picture.colour.top_code:
            raise OutputError(f"JPEG cannot hold the transparency of {source}; write to .png")
        still = replace(still, frame=Frame(replace(picture, alpha=None)))
    if options.strip_metadata:
        still, extras, removed = _strip_metadata(still, extras)
        changes += removed
    depth = 16 if (options.depth or picture.colour.depth) > 8 and kind in DEEP_FORMATS else 8
    changes += [dropped(extra.name) for extra in extras if extra.format != kind]
    if depth < picture.colour.depth:
        changes.append(converted(f"{picture.colour.depth} bits to {depth}"))
    if kind == "TIFF" and depth == 16 and still.has_camera_tags:
        changes.append(dropped("EXIF exposure and GPS tags (.png keeps them)"))
    if still.text and kind != "PNG":
        changes.append(dropped(f"PNG text ({', '.join(still.text)})"))
    if still.xmp:
        xmp = without_pointers(still.xmp)
        if xmp is None or (kind == "JPEG" and len(xmp) > _LARGEST_JPEG_XMP):
            xmp = None
            changes.append(dropped("XMP, which is malformed or too large"))
        still = replace(still, xmp=xmp)
    kept = tuple(extra for extra in extras if extra.format == kind)
    return StillContents(still, kind, depth, kept, tuple(changes))


def _strip_metadata(still: Still, extras: list[Extra]) -> tuple[Still, list[Extra], list[Notice]]:
    """Apply the allow-list, and name in one notice what would otherwise have been kept."""
    stripped = still.stripped()
    profile_name = "ICC profile text" if stripped.icc_profile else "malformed ICC profile"
    removed = {
        "EXIF": still.exif != stripped.exif,
        "XMP": bool(still.xmp),
        "PNG text": bool(still.text),
        profile_name: still.icc_profile != stripped.icc_profile,
    }
    removed |= {extra.name: True for extra in extras if extra.format and not extra.colour}
    names = ", ".join(name for name, is_removed in removed.items() if is_removed)
    remaining = [extra for extra in extras if extra.colour or not extra.format]
    return stripped, remaining, [dropped(f"{names} (--strip-metadata)")] if names else []


def _png_text(still: Still) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    for key, value in still.text.items():
        chunks.add_text(key, value)
    if still.xmp:
        chunks.add_itxt(PNG_XMP_KEY, still.xmp)
    return chunks


def _pillow_bytes(array: Plane, kind: str, options: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(array[..., 0] if array.shape[2] == 1 else array).save(file, kind, **options)
    return file.getvalue()


def _move_exif_first(webp: bytes) -> bytes:
    """libwebp writes EXIF last, where a truncation loses the stamp. RFC 9649 allows any order."""
    chunks, offset = [], _WEBP_HEADER_SIZE
    while offset < len(webp):
        size = int.from_bytes(webp[offset + 4 : offset + 8], "little")
        chunks.append(webp[offset : offset + 8 + size + size % 2])
        offset += len(chunks[-1])
    chunks.sort(key=lambda chunk: not chunk.startswith(b"EXIF"))
    return b"".join([webp[:_WEBP_HEADER_SIZE], *chunks])


def _with_chunks(png: bytes, options: dict[str, Any]) -> bytes:
    """Another encoder's PNG, with the metadata that Pillow writes for a one-pixel picture."""
    small = _pillow_bytes(np.zeros((1, 1, 3), np.uint8), "PNG", options)
    return png[:_PNG_HEADER] + small[_PNG_HEADER : small.rindex(b"IDAT") - 4] + png[_PNG_HEADER:]


def _deep_png(array: Plane, options: dict[str, Any]) -> bytes:
    import imagecodecs

    png = imagecodecs.png_encode(array, 1, strategy="rle", filter="sub")
    return _with_chunks(bytes(png), options)


def stamped_png(png: bytes, software: str) -> bytes:
    return _with_chunks(png, {"exif": exif_bytes({Tag.Software: software})})


def stamped_tiff(tiff: bytes, software: str) -> bytes:
    """Rewrite FFmpeg's RGB TIFF, whose tags are last, where a truncation loses them."""
    import tifffile

    file = io.BytesIO()
    with tifffile.TiffFile(io.BytesIO(tiff)) as opened:
        page = opened.pages.first
        pixels = page.asarray(squeeze=False)[0, 0]
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb",
            planarconfig="contig",
            extrasamples=["unassalpha"] if pixels.shape[2] == 4 else None,
            compression=page.compression,
            resolution=page.resolution,
            software=software,
            metadata=None,
        )
    return file.getvalue()


def _deep_tiff(array: Plane, still: Still, software: str, copied: dict[int, bytes]) -> bytes:
    import tifffile

    tags: list[Any] = [
        (int(tag), "s", 0, str(still.exif[tag]).encode(), True)
        for tag in TEXT_TAGS
        if tag in still.exif and tag != Tag.ImageDescription
    ]
    if still.display_matrix:
        tags.append((int(Tag.Orientation), "H", 1, still.exif[Tag.Orientation], True))
    tags += [(int(tag), "B", len(value), value, True) for tag, value in copied.items()]
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        array,
        photometric="rgb" if array.shape[2] > 2 else "minisblack",
        planarconfig="contig",
        extrasamples=["unassalpha"] if array.shape[2] in (2, 4) else None,
        compression="zlib",
        predictor=True,
        iccprofile=still.icc_profile,
        resolution=(float(still.dpi[0]), float(still.dpi[1])) if still.dpi else None,
        description=str(still.exif.get(Tag.ImageDescription, "")).encode() or None,
        software=software,
        metadata=None,
        extratags=tags,
    )
    return file.getvalue()
