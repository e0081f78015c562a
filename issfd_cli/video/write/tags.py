"""Which tags carry over to an output."""

import re
from collections.abc import Mapping
from fractions import Fraction

# These describe the old container or encoding.
_STALE: tuple[str, ...] = (
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "vendor_id",
)
_STALE += ("duration", "bps", "number_of_frames", "number_of_bytes", "stereo_mode")
DEFAULT_HANDLER_NAMES = ("VideoHandler", "SoundHandler")  # FFmpeg's muxer writes these itself.
_LANGUAGE_CODE = re.compile(r"([a-z]{2,3})(-[A-Za-z]{2,4}){0,2}")
# What FFmpeg's MP4 and MOV muxers both write without `use_metadata_tags`.
_QUICKTIME: tuple[str, ...] = (
    "creation_time",
    "title",
    "artist",
    "album",
    "date",
    "comment",
    "genre",
)
_QUICKTIME += ("copyright", "location", "timecode")
_MP4_ONLY: tuple[str, ...] = (
    "album_artist",
    "composer",
    "description",
    "synopsis",
    "show",
    "episode_id",
)
_MP4_ONLY += ("network", "keywords", "grouping", "lyrics", "track", "disc", "media_type")


def clean(text: str) -> str:
    """A tag that is not UTF-8 is almost always Latin-1."""
    raw = text.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def carried(tags: Mapping[str, str], lower: bool = False) -> dict[str, str]:
    """`lower` is for Matroska's keys, which are in capitals."""
    kept = {}
    for key, value in tags.items():
        base = key.lower().removesuffix("-eng")
        stale = base in _STALE or base.startswith("_statistics")
        # The MP4 demuxer repeats a tag under its language.
        repeated = key.lower().endswith("-eng") and key[:-4] in tags
        if not (stale or repeated):
            kept[clean(key.lower() if lower else key)] = clean(value)
    return kept


def select_allowed_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return all that `strip_metadata` keeps of a track's tags: its ISO 639 language code."""
    match = _LANGUAGE_CODE.fullmatch(tags.get("language", ""))
    return {"language": match[1]} if match else {}


def unusual(tags: Mapping[str, str], muxer: str) -> list[str]:
    """The keys that MP4 and MOV hold only in Apple's free-form table."""
    known = _QUICKTIME + (_MP4_ONLY if muxer == "mp4" else ("make", "model"))
    return [key for key in tags if key.lower() not in known]


def advance_timecode(timecode: str, frames: int, rate: Fraction) -> str:
    """An SMPTE timecode, `frames` later. A semicolon marks drop-frame counting."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode)
    if not (match and frames):
        return timecode
    hours, minutes, seconds, count = (int(match[group]) for group in (1, 2, 3, 5))
    nominal = max(1, round(rate))
    skipped = 0 if match[4] == ":" else nominal // 15  # labels left out of 9 minutes in 10
    minutes += 60 * hours
    count += (60 * minutes + seconds) * nominal - skipped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * nominal - 9 * skipped)
    count += skipped * (9 * tens + max(0, rest - skipped) // (60 * nominal - skipped))
    seconds, count = divmod(count, nominal)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{match[4]}{count:02}"
