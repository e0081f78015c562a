"""A photograph in memory, and the formats that one can be saved in."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from issfd_cli.errors import OutputError
from issfd_cli.notices import Notice
from issfd_cli.video import sample_depth
from issfd_cli.video.clip import Frame
from issfd_cli.video.stills.icc import strip_profile

Tag = ExifTags.Base
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS |= {".webp": "WEBP", ".jfif": "JPEG", ".jpe": "JPEG"}
DEEP_FORMATS = {"PNG", "TIFF"}
# A TIFF keeps its layout among the same tags, so only those that describe the photograph pass.
TEXT_TAGS = (Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright, Tag.ImageDescription)
DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
PNG_XMP_KEY = "XML:com.adobe.xmp"
# EXIF orientations as the first five terms of a display matrix.
ORIENTATION_MATRICES = {
    2: (-1, 0, 0, 0, 1),
    3: (-1, 0, 0, 0, -1),
    4: (1, 0, 0, 0, -1),
    5: (0, 1, 0, 1, 0),
}
ORIENTATION_MATRICES |= {6: (0, 1, 0, -1, 0), 7: (0, -1, 0, -1, 0), 8: (0, -1, 0, 1, 0)}


@dataclass(frozen=True)
class Still:
    """text: a PNG's own keys and values.

    declared_bits: the significant bits per sample, from PNG's sBIT or TIFF's MaxSampleValue.
    """

    frame: Frame
    exif: dict[int, Any] = field(default_factory=dict)
    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None
    xmp: bytes | None = None
    text: dict[str, str] = field(default_factory=dict)
    declared_bits: int | None = None

    @property
    def display_matrix(self) -> tuple[int, ...] | None:
        return ORIENTATION_MATRICES.get(self.exif.get(Tag.Orientation, 1))

    @property
    def has_camera_tags(self) -> bool:
        return any(directory in self.exif for directory in DIRECTORIES)

    def resolve_sample_depth(self) -> tuple["Still", list[Notice]]:
        """Prepare 16-bit samples that use only their low bits for the engine, and report it."""
        depth = sample_depth.estimate_sample_depth([self.frame.picture], self.declared_bits)
        frame = Frame(sample_depth.apply_sample_depth(self.frame.picture, depth))
        return replace(self, frame=frame), sample_depth.describe_sample_depth(depth)

    def stripped(self) -> "Still":
        """With only the allow-list: pixels, orientation, colorimetry and resolution."""
        exif: dict[int, Any] = {}
        if self.display_matrix:
            exif[Tag.Orientation] = self.exif[Tag.Orientation]
        return Still(self.frame, exif, strip_profile(self.icc_profile or b""), self.dpi)


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise OutputError(f"cannot write a picture to {path}: use {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def exif_bytes(tags: dict[int, Any]) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()
