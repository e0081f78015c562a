"""What to read and how to write it. Standard library only, so that `--help` can show it."""

from dataclasses import dataclass
from fractions import Fraction

from issfd_cli.errors import SettingsError

CODECS = (
    *("h264", "hevc", "av1", "vp9", "prores", "dnxhr", "ffv1", "tiff"),
    *("h264_nvenc", "hevc_nvenc", "av1_nvenc"),
)
PROFILES = {
    "prores": ("proxy", "lt", "standard", "hq", "4444", "4444xq"),
    "dnxhr": ("lb", "sq", "hq", "hqx", "444"),
}
DEPTHS = (8, 10, 12, 16)
DEFAULT_FPS = Fraction(25)
MIN_FPS, MAX_FPS = Fraction(1, 1000), 1000
MAX_SECONDS = 10_000 * 3600


def check_time(name: str, seconds: float) -> None:
    if not 0 <= seconds <= MAX_SECONDS:
        raise SettingsError(f"{name} must be from 0 to {MAX_SECONDS // 3600} hours")


@dataclass(frozen=True)
class VideoOptions:
    """Everything about a job apart from the look of the picture.

    codec: one of CODECS; None picks one that holds the source's depth.
    crf, preset: the encoder's quality and effort; None uses the codec's default.
    depth: bits per sample to write; None keeps the source's.
    encoder_options: (name, value) pairs handed to the encoder.
    start, duration: the part to enhance, in seconds from the beginning.
    compare: write the input and the result side by side.
    strip_metadata: keep only the enhanced video, the audio, and what is needed to play them.
    frames: read a folder of numbered pictures as one clip, and write clips as such folders.
    fps: the rate of a source that has no timestamps.
    end: where the part ends, in seconds from the beginning, in place of `duration`.
    profile: one of the codec's PROFILES; None picks one that holds the source's colour.
    """

    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    depth: int | None = None
    encoder_options: tuple[tuple[str, str], ...] = ()
    start: float = 0.0
    duration: float | None = None
    compare: bool = False
    strip_metadata: bool = False
    frames: bool = False
    fps: Fraction | None = None
    end: float | None = None
    profile: str | None = None

    def __post_init__(self) -> None:
        if self.codec not in (None, *CODECS):
            raise SettingsError(f"codec must be one of {', '.join(CODECS)}")
        if self.depth not in (None, *DEPTHS):
            raise SettingsError(f"depth must be one of {', '.join(map(str, DEPTHS))}")
        check_time("start", self.start)
        if self.duration is not None and not 0 < self.duration <= MAX_SECONDS:
            raise SettingsError(f"duration must be above 0 and at most {MAX_SECONDS // 3600} hours")
        if self.end is not None and self.duration is not None:
            raise SettingsError("give an end or a duration, not both")
        if self.end is not None and not self.start < self.end <= MAX_SECONDS:
            raise SettingsError(f"end must be after start, and at most {MAX_SECONDS // 3600} hours")
        if self.profile is not None:
            if not (profiles := PROFILES.get(self.codec or "")):
                raise SettingsError(f"a profile needs the codec {' or '.join(PROFILES)}")
            if self.profile not in profiles:
                raise SettingsError(f"{self.codec}'s profile must be one of {', '.join(profiles)}")
        if self.fps is not None:
            if not MIN_FPS <= self.fps <= MAX_FPS:
                raise SettingsError(f"fps must be from {float(MIN_FPS)} to {MAX_FPS}")
            object.__setattr__(self, "fps", Fraction(self.fps).limit_denominator(1001))
        object.__setattr__(self, "encoder_options", tuple(map(tuple, self.encoder_options)))

    @property
    def length(self) -> float | None:
        """Of the part, in seconds. None reaches to the source's end."""
        return self.duration if self.end is None else self.end - self.start

    @property
    def trimmed(self) -> bool:
        return self.start > 0 or self.length is not None
