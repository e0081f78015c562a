"""The containers that can be written, and what each holds."""

from dataclasses import dataclass, replace
from pathlib import Path

from issfd_cli.errors import OutputError

MUXER_OPTIONS = {"strict": "unofficial"}  # MP4's 360° and stereo boxes are not in its standard.


@dataclass(frozen=True)
class Container:
    """video: the codecs it takes; the first is the default for 8-bit sources.

    audio: the codecs that players accept in it; None takes whatever the muxer does.
    lossless, lossy, text: the encoders for the tracks that must be converted.
    """

    name: str
    muxer: str
    video: tuple[str, ...]
    audio: tuple[str, ...] | None
    lossless: str
    lossy: str
    text: str
    brand: str | None = None

    @property
    def is_quicktime(self) -> bool:
        """Of the family that has edit lists, data tracks and cover art as a track."""
        return self.muxer in ("mp4", "mov")


_MP4_AUDIO = ("aac", "mp3", "mp2", "ac3", "eac3", "dts", "alac", "flac", "opus")
MP4 = Container("MP4", "mp4", ("h264", "hevc", "av1", "vp9"), _MP4_AUDIO, "flac", "aac", "mov_text")
MOV = Container("MOV", "mov", ("h264", "hevc", "prores", "dnxhr"), None, "alac", "aac", "mov_text")
MKV = Container(
    "MKV",
    "matroska",
    ("h264", "hevc", "av1", "vp9", "prores", "ffv1"),
    None,
    "flac",
    "aac",
    "ass",
)
WEBM = Container("WebM", "webm", ("vp9", "av1"), ("opus", "vorbis"), "libopus", "libopus", "webvtt")
# Cameras put PCM in MP4 under QuickTime's codec tags. Older readers decode MP4's own as noise.
CAMERA_MP4 = replace(MOV, name="MP4", brand="mp42")
FRAMES = Container("a folder of frames", "image2", ("png", "tiff"), (), "", "", "")
FRAME_CODEC_SUFFIXES = {"png": ".png", "tiff": ".tif"}
_BY_SUFFIX = {".mp4": MP4, ".m4v": MP4, ".mov": MOV, ".mkv": MKV, ".webm": WEBM}


def is_video_name(path: Path) -> bool:
    return path.suffix.lower() in _BY_SUFFIX


def container_for(path: Path) -> Container:
    if not is_video_name(path):
        raise OutputError(f"cannot write a video to {path}: use {', '.join(_BY_SUFFIX)}")
    return _BY_SUFFIX[path.suffix.lower()]


def default_suffix(source: Path, codec: str | None) -> str:
    """The source's own family if it holds the codec, and otherwise the most playable that does."""
    own = {".mov": ".mov", ".mkv": ".mkv", ".webm": ".mkv"}.get(source.suffix.lower(), ".mp4")
    family = (codec or "h264").removesuffix("_nvenc")
    choices = (own, ".mp4", ".mov", ".mkv")
    return next(suffix for suffix in choices if family in _BY_SUFFIX[suffix].video)
