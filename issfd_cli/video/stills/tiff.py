"""Read a TIFF with tifffile, and interpret its samples as its tags specify."""

import io
import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from issfd_cli.errors import InputError
from issfd_cli.picture import Plane
from issfd_cli.video.failures import cause, check_size, reading
from issfd_cli.video.geometry import turned
from issfd_cli.video.stills.samples import convert_cmyk, scale_to_full_range, unpremultiply_alpha
from issfd_cli.video.stills.still import ORIENTATION_MATRICES, Tag

if TYPE_CHECKING:
    from tifffile import TiffPage

# Values of the PhotometricInterpretation, ExtraSamples and Compression tags.
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_UNSPECIFIED, _ASSOCIATED_ALPHA, _UNASSOCIATED_ALPHA = 0, 1, 2
_JPEG = 7
_COLOR_CHANNEL_COUNTS = {_MIN_IS_WHITE: 1, _MIN_IS_BLACK: 1, _PALETTE: 1}
_COLOR_CHANNEL_COUNTS |= {_RGB: 3, _YCBCR: 3, _CMYK: 4}
_MAX_CHANNEL_COUNT = 8
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# tifffile does not validate a damaged file's tags, and each codec has its own RuntimeError.
_PARSE_ERRORS = (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error)

# Without a handler, Python would print tifffile's log to stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        return file.read(4) in _SIGNATURES


@contextmanager
def open_tiff(path: Path) -> Iterator["TiffPage"]:
    """Yield the first page. A parse or decode error in the block becomes an InputError."""
    import tifffile

    try:
        with reading(path), path.open("rb") as file, tifffile.TiffFile(file) as tiff:
            yield tiff.pages.first
    except _PARSE_ERRORS as error:
        raise InputError(f"cannot read {path}: {' '.join(cause(error).split())}") from error


def is_truncated(page: "TiffPage") -> bool:
    """tifffile would fill a missing strip or tile with zeros."""
    segments = zip(page.dataoffsets, page.databytecounts, strict=True)
    return any(offset + length > page.parent.filehandle.size for offset, length in segments)


def read_exif(page: "TiffPage") -> Image.Exif:
    """Valid while the file is open. `Image.open` would reject many sample layouts."""
    exif = Image.Exif()
    exif.bigtiff, exif.endian = page.parent.is_bigtiff, page.parent.byteorder
    exif.load_from_fp(page.parent.filehandle, page.offset)  # type: ignore[arg-type]
    return exif


def get_rgb_profile(page: "TiffPage") -> bytes | None:
    """The ICC profile of what `decode_page` returns."""
    return None if page.photometric == _CMYK else page.iccprofile


def get_dpi(page: "TiffPage") -> tuple[float, float] | None:
    has_unit = Tag.XResolution in page.tags and page.resolutionunit != 1
    return page.get_resolution("inch") if has_unit else None


def get_declared_bits(page: "TiffPage") -> int | None:
    """The bit length of a 16-bit page's MaxSampleValue."""
    maximum = int(np.max(page.tags.valueof(Tag.MaxSampleValue, 0)))
    return maximum.bit_length() if maximum and page.bitspersample == 16 else None


def count_ignored_channels(page: "TiffPage") -> int:
    """The extra samples that `decode_page` omits: all but the first alpha channel."""
    color_count = _COLOR_CHANNEL_COUNTS[page.photometric]
    return page.samplesperpixel - color_count - (_find_alpha(page) is not None)


def decode_page(page: "TiffPage", path: Path) -> Plane:
    """Upright gray or RGB, height x width x channels, with unassociated alpha last."""
    _check_supported(page, path)
    if page.compression == _JPEG and page.planarconfig != 1 and page.samplesperpixel > 1:
        pixels = _interpret_samples(_decode_planar_jpeg(page, path), page)
    elif page.photometric == _YCBCR and page.compression != _JPEG:
        pixels = _decode_ycbcr(path)
    else:
        planes = page.asarray(squeeze=False)[:, 0]  # planes x height x width x interleaved samples
        samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        pixels = _interpret_samples(samples, page)
    return turned(pixels, ORIENTATION_MATRICES.get(page.tags.valueof(Tag.Orientation, 1)))


def _check_supported(page: "TiffPage", path: Path) -> None:
    check_size(path, page.imagewidth, page.imagelength)
    check_size(f"a tile of {path}", page.tilewidth, page.tilelength)
    other_pages = (other.aspage() for other in page.parent.pages if other.offset != page.offset)
    if page.imagedepth > 1 or not all(other.is_reduced for other in other_pages):
        raise InputError(f"{path} holds several pictures; save them as separate files")
    if page.sampleformat != 1 or page.bitspersample not in range(1, 17):
        raise InputError(
            f"{path} has 32-bit, signed or floating-point samples; save it as 8 or 16-bit RGB"
        )
    color_count = _COLOR_CHANNEL_COUNTS.get(page.photometric)
    max_count = color_count if page.photometric == _YCBCR else _MAX_CHANNEL_COUNT
    if not (color_count and max_count and color_count <= page.samplesperpixel <= max_count):
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(
            f"{path} has {page.samplesperpixel} {name} channels; save it as 8 or 16-bit RGB"
        )
    if is_truncated(page):
        raise InputError(f"cannot read {path}: the file is truncated")


def _find_alpha(page: "TiffPage") -> tuple[int, bool] | None:
    """Its channel index, and whether it is associated. OpenCV omits the ExtraSamples tag."""
    indices = range(_COLOR_CHANNEL_COUNTS[page.photometric], page.samplesperpixel)
    for index, kind in zip(indices, page.extrasamples or [_UNASSOCIATED_ALPHA], strict=False):
        if kind != _UNSPECIFIED:
            return index, kind == _ASSOCIATED_ALPHA
    return None


def _interpret_samples(samples: Plane, page: "TiffPage") -> Plane:
    scaled = scale_to_full_range(samples, page.bitspersample)
    color, alpha = scaled[..., : _COLOR_CHANNEL_COUNTS[page.photometric]], None
    if found := _find_alpha(page):
        alpha = scaled[..., found[0], None]
        color = unpremultiply_alpha(color, alpha) if found[1] else color
    if page.photometric == _MIN_IS_WHITE:
        color = np.invert(color)
    elif page.photometric == _CMYK:
        color = convert_cmyk(color, page.iccprofile)
    elif page.photometric == _PALETTE:
        color = _read_palette(page)[samples[..., 0].astype(np.uint16)]
        if alpha is not None and alpha.dtype != color.dtype:
            color, alpha = (
                part * np.uint16(65535 // np.iinfo(part.dtype).max) for part in (color, alpha)
            )
    return color if alpha is None else np.concatenate([color, alpha], axis=2)


def _read_palette(page: "TiffPage") -> Plane:
    """Entries x 3. It is uint8 if the writer had 8-bit colours, however it widened them."""
    palette = np.asarray(page.colormap, np.uint16).reshape(3, -1).T
    for factor in (257, 256, 1):
        if not (palette % factor).any() and palette.max() <= 255 * factor:
            return (palette // factor).astype(np.uint8)
    return palette


def _decode_planar_jpeg(page: "TiffPage", path: Path) -> Plane:
    """tifffile fails on planar RGB, and leaves planar YCbCr unconverted."""
    import imagecodecs

    planes = imagecodecs.tiff_decode(path.read_bytes())
    if page.photometric == _YCBCR:
        return np.asarray(Image.merge("YCbCr", [*map(Image.fromarray, planes)]).convert("RGB"))
    return np.moveaxis(planes, 0, 2)


def _decode_ycbcr(path: Path) -> Plane:
    """tifffile converts only JPEG's YCbCr. libtiff applies subsampling, matrix and range."""
    import imagecodecs
    import tifffile

    file = io.BytesIO(path.read_bytes())
    with tifffile.TiffFile(file) as tiff:
        if orientation := tiff.pages.first.tags.get(Tag.Orientation):
            orientation.overwrite(1)  # libtiff would apply its flips, but not its transposition.
    return imagecodecs.tiff_decode(file.getvalue(), asrgb=True)[..., :3]
