"""Which files are media, going by their names."""

import re
import struct
from contextlib import suppress
from pathlib import Path


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _suffixes(
    "264 265 3g2 3gp asf avi dav dv flv h264 h265 hevc m2t m2ts m2v m4v mjpeg mjpg mkv mod mov"
    " mp4 mpeg mpg mts mxf nut ogv tod ts vob webm wmv y4m"
)
# A batch enhances these too. A data set omits them, since many are proxies or animations.
SECONDARY_VIDEO_SUFFIXES = _suffixes(
    "266 3gpp amv apng avc divx dvr-ms f4v gif h266 insv ivf lrf lrv m1v m2p mj2 mpe mpv obu ogm qt"
    " rm rmvb ser tp trp vvc wtv"
)
HEIF_SUFFIXES = _suffixes("avif heic heif hif")
JPEG_ALIAS_SUFFIXES = _suffixes("insp jfif jif jpe mpo")
STILL_SUFFIXES = _suffixes("bmp jpeg jpg png tif tiff webp") | HEIF_SUFFIXES | JPEG_ALIAS_SUFFIXES
# Photographs that FFmpeg would open as a thumbnail or undeveloped sensor data.
UNREADABLE_STILL_SUFFIXES = _suffixes("arw cr2 cr3 dng nef orf raf rw2")
# SDSD ships its frames as arrays too.
FRAME_SUFFIXES = STILL_SUFFIXES | {".npy"}
# Metadata, indexes, thumbnails and documents that accompany media.
SIDECAR_SUFFIXES = _suffixes(
    "aae ass bdm cpi csv db gpx ini json log md mpl pdf srt thm txt vtt xml xmp"
)


def is_still(path: Path) -> bool:
    """Only a GIF is opened: it is a still if it has one frame, and otherwise a video."""
    if path.suffix.lower() == ".gif":
        return _is_single_frame_gif(path)
    return path.suffix.lower() in STILL_SUFFIXES | UNREADABLE_STILL_SUFFIXES


def _is_single_frame_gif(path: Path) -> bool:
    from PIL import GifImagePlugin, Image

    # Pillow's parser raises all of these for a damaged file, which the video reader then reports.
    with suppress(OSError, SyntaxError, IndexError, struct.error, Image.DecompressionBombError):
        if path.is_file():
            with GifImagePlugin.GifImageFile(path) as image:
                return not image.is_animated
    return False


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sort key that puts 2.png before 10.png."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def list_frames(folder: Path) -> list[Path]:
    """The pictures directly inside a folder, in playing order."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in FRAME_SUFFIXES)
    return sorted((path for path in found if not path.name.startswith(".")), key=natural_key)
