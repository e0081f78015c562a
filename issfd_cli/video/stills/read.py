"""Read a photograph: with Pillow, tifffile, libheif, or imagecodecs for AVIF and 16-bit PNG."""

import re
import struct
import warnings
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from issfd_cli.errors import InputError
from issfd_cli.picture import Colour, Picture, Plane, Transfer
from issfd_cli.video.clip import Frame
from issfd_cli.video.failures import cause, check_size
from issfd_cli.video.kinds import UNREADABLE_STILL_SUFFIXES
from issfd_cli.video.pixels import TRANSFERS
from issfd_cli.video.stills import tiff
from issfd_cli.video.stills.heif import colour_codes, is_heif, opened_heif
from issfd_cli.video.stills.heif_items import crop_clean_aperture
from issfd_cli.video.stills.samples import convert_cmyk, scale_to_full_range
from issfd_cli.video.stills.still import (
    DIRECTORIES,
    PNG_XMP_KEY,
    TEXT_TAGS,
    Still,
    Tag,
    exif_bytes,
)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            yield Image.open(file, formats=["BMP", "GIF", "AVIF", "PNG", "JPEG", "WEBP"])
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a picture, or is damaged beyond reading") from error
    except (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {cause(error)}") from error


def read_software(path: Path) -> object:
    if tiff.is_tiff(path):
        with tiff.open_tiff(path) as page:
            return page.software or None
    with _opened(path) as image:
        # Asking a PNG that has no EXIF before its pixels for some would decode them.
        return image.getexif().get(Tag.Software) if "exif" in image.info else None


def is_whole_still(path: Path) -> bool:
    """Whether it is not truncated. A TIFF with a layout that `read_still` refuses is whole too."""
    with suppress(InputError):
        if tiff.is_tiff(path):
            with tiff.open_tiff(path) as page:
                return not tiff.is_truncated(page)
        with _opened(path) as image:
            if image.format == "PNG":
                image.verify()  # Its checksums are quicker than its pixels.
            else:
                image.draft(None, (1, 1))
                image.load()
            return True
    return False


def read_still(path: Path) -> Still:
    if path.suffix.lower() == ".npy":
        return Still(as_frame(_read_array(path)))
    if path.suffix.lower() in UNREADABLE_STILL_SUFFIXES:
        raise InputError(f"{path}: convert {path.suffix} photographs to PNG, TIFF or JPEG first")
    if is_heif(path):
        return _read_heif(path)
    if tiff.is_tiff(path):
        return _read_tiff(path)
    with _opened(path) as image:
        _check_single(image, path)
        is_16_bit = _is_16_bit_png(image)
        exif = _describing_tags(image.getexif())
        array, declared_bits = _decode_png(path) if is_16_bit else (_read_pixels(image), None)
        xmp = image.info.get("xmp")
        text = dict(image.text) if isinstance(image, PngImagePlugin.PngImageFile) else {}
        text.pop(PNG_XMP_KEY, None)
        profile = image.info.get("icc_profile") if image.mode != "CMYK" else None
        dpi = image.info.get("dpi")
        return Still(as_frame(array), exif, profile, dpi, xmp, text, declared_bits)


def _read_tiff(path: Path) -> Still:
    with warnings.catch_warnings(action="ignore"), tiff.open_tiff(path) as page:
        frame, tags = as_frame(tiff.decode_page(page, path)), tiff.read_exif(page)
        exif = _describing_tags(tags, TEXT_TAGS)  # The pixels are upright, so no orientation.
        xmp = page.tags.valueof(Tag.XMLPacket)
        xmp = xmp.encode() if isinstance(xmp, str) else xmp and bytes(xmp)
        profile, dpi = tiff.get_rgb_profile(page), tiff.get_dpi(page)
        return Still(frame, exif, profile, dpi, xmp, declared_bits=tiff.get_declared_bits(page))


def _check_single(image: Image.Image, path: Path) -> None:
    check_size(path, *image.size)
    if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # MPO: a phone's JPEG
        raise InputError(f"{path} holds several pictures; save them as separate files")


def _read_heif(path: Path) -> Still:
    import pillow_heif

    image: Image.Image
    with opened_heif(path) as heif:
        check_size(path, *heif.size)
        info, depth, codes = heif.info, heif.info["bit_depth"], colour_codes(heif)
        if heif.mimetype.startswith("image/avif"):
            with _opened(path) as image:
                _check_single(image, path)
                array = _decode_avif(path)
        elif heif.premultiplied_alpha:
            raise InputError(f"{path} has premultiplied transparency; save it as PNG first")
        else:
            array, image = np.array(heif)[:, : heif.size[0]], Image.new("L", (1, 1))
            pillow_heif.set_orientation(info)  # libheif has turned it upright already.
            image.info["exif"] = info["exif"] or b""
        exif = _describing_tags(image.getexif())
    array = scale_to_full_range(array, max(depth, 8))
    transfer = TRANSFERS.get(codes[1], "sdr") if codes else "sdr"
    return Still(as_frame(array, transfer), exif, info.get("icc_profile"), xmp=info.get("xmp"))


def _decode_avif(path: Path) -> Plane:
    """libavif assembles grids and applies alpha, range and matrix. Rotation stays an EXIF tag."""
    import imagecodecs

    data = path.read_bytes()
    return crop_clean_aperture(imagecodecs.avif_decode(data, 0, numthreads=0), data)


def _is_16_bit_png(image: ImageFile.ImageFile) -> bool:
    """Pillow would reduce its colour to 8 bits, or ignore the tRNS chunk of gray."""
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)


def _decode_png(path: Path) -> tuple[Plane, int | None]:
    """The pixels, and the largest bit count that sBIT declares for a colour channel."""
    import imagecodecs

    data = path.read_bytes()
    chunk = re.search(rb"\x00{3}([\x01-\x04])sBIT(.{4})", data[: data.find(b"IDAT")], re.DOTALL)
    declared_bits = max(chunk[2][: 3 if chunk[1][0] > 2 else 1]) if chunk else None
    return imagecodecs.png_decode(data), declared_bits


def _describing_tags(found: Image.Exif, allowed: Container[int] | None = None) -> dict[int, Any]:
    """The thumbnail is left out, since it shows the dark picture.

    allowed: the top-level tags to keep besides the EXIF and GPS directories; None keeps all.
    """
    kept: dict[int, Any] = {}
    for tag, value in found.items():
        if tag in DIRECTORIES:
            inner = dict(found.get_ifd(tag))
            if ExifTags.IFD.Interop in inner:  # where cameras say that a JPEG is Adobe RGB
                inner[ExifTags.IFD.Interop] = dict(found.get_ifd(ExifTags.IFD.Interop))
            kept[tag] = {key: item for key, item in inner.items() if _fits({tag: {key: item}})}
        elif (allowed is None or tag in allowed) and _fits({tag: value}):
            kept[tag] = value
    return kept


def _fits(tags: dict[int, Any]) -> bool:
    """Some cameras give a tag a value of the wrong type, which can be read but not written."""
    try:
        return bool(exif_bytes(tags))
    except (TypeError, ValueError, AttributeError, struct.error):
        return False


def _read_pixels(image: Image.Image) -> Plane:
    if image.mode == "CMYK":
        return convert_cmyk(np.asarray(image), image.info.get("icc_profile"))
    base = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image.convert(f"{base}A" if image.has_transparency_data else base))


def _read_array(path: Path) -> Plane:
    """SDSD's arrays are BGR."""
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path}: {cause(error)}") from error
    if array.ndim != 3 or array.shape[2] != 3 or array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} is not a height x width x 3 array of uint8 or uint16")
    check_size(path, array.shape[1], array.shape[0])
    return np.array(array[..., ::-1])


def as_frame(array: Plane, transfer: Transfer = "sdr") -> Frame:
    """From height x width, or that by up to four channels, with alpha last."""
    planes = list(np.moveaxis(np.atleast_3d(array), 2, 0))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    colour = Colour("rgb" if len(planes) == 3 else "bt709", True, 8 * array.itemsize, transfer)
    return Frame(Picture(tuple(planes), colour, alpha=alpha))
