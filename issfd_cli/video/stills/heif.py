"""HEIC and AVIF photographs. libheif describes both, but its wheels decode only HEIC."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from issfd_cli.errors import InputError
from issfd_cli.video.failures import reading

if TYPE_CHECKING:
    from pillow_heif import HeifFile

# H.273's codes for BT.709, "unspecified", BT.601 and sRGB: what a viewer takes a JPEG for.
_PLAIN_PRIMARIES, _PLAIN_TRANSFERS = (1, 2), (1, 2, 6, 13)


def is_heif(path: Path) -> bool:
    """By its first bytes, since phones and chat apps mix up .heic and .jpg."""
    with reading(path), path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp"


@contextmanager
def opened_heif(path: Path) -> Iterator["HeifFile"]:
    """Its properties are those of the primary picture, which is decoded only when it is used."""
    import pillow_heif

    try:
        with reading(path), path.open("rb") as file:
            yield pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    except (ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error


def colour_codes(heif: "HeifFile") -> tuple[int, int] | None:
    """H.273's primaries and transfer, unless they are plain or an ICC profile stands for them."""
    if not (nclx := heif.info.get("nclx_profile")):
        return None
    primaries, transfer = nclx["color_primaries"], nclx["transfer_characteristics"]
    is_plain = primaries in _PLAIN_PRIMARIES and transfer in _PLAIN_TRANSFERS
    return None if is_plain else (primaries, transfer)


def needs_png(path: Path) -> bool:
    """Whether a JPEG would lose its depth, its transparency or its colour space."""
    with suppress(InputError):  # Its own job will say what is wrong with it.
        if path.is_file() and is_heif(path):
            with opened_heif(path) as heif:
                return bool(heif.info["bit_depth"] > 8 or heif.has_alpha or colour_codes(heif))
    return False
