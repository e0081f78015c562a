"""Read back what issfd has written: its stamp, and whether it is intact, incomplete or edited."""

import re
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, wraps
from pathlib import Path

from PIL import Image

from issfd_cli.errors import InputError
from issfd_cli.video.checksum.container import check_structure, is_remuxed, verify_container
from issfd_cli.video.checksum.image import RECORD_PATTERN, split_software_tag, verify_image
from issfd_cli.video.checksum.record import Integrity, Record, Verification
from issfd_cli.video.digest_cache import is_settled
from issfd_cli.video.kinds import STILL_SUFFIXES, list_frames
from issfd_cli.video.read.demux import Demuxer
from issfd_cli.video.read.probe import main_video
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.stamp import PICTURE_LABELS, Footage, Stamp
from issfd_cli.video.stamp_v1 import StampV1
from issfd_cli.video.stills.read import is_whole_still, read_software
from issfd_cli.video.write.containers import FRAME_CODEC_SUFFIXES, is_video_name

AnyStamp = Stamp | StampV1
_RAW_STAMP = re.compile(
    rf"issfd[23] [\w-]{{24}}( \d+)?({RECORD_PATTERN})?|issfd [0-9a-f]{{12}} [0-9a-f]{{12}}".encode()
)
_V1_SHEET_CORNER = (24, 24, 24)  # The preview sheets of 0.1.0 have no stamp.
_MAX_CACHED_FILES = 1 << 15


def _cache_while_unmodified[T](read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Discovery, naming and planning each inspect an output; this makes them read it once."""
    read_cached = lru_cache(_MAX_CACHED_FILES)(lambda path, *_: read(path))

    @wraps(read)
    def read_file(path: Path) -> T:
        if not is_settled(status := path.stat()):
            return read(path)
        times = status.st_mtime_ns, status.st_ctime_ns
        return read_cached(path, status.st_dev, status.st_ino, status.st_size, times)

    return read_file


def read_stamp(path: Path) -> AnyStamp | None:
    """None for what issfd did not make, or cannot read. A directory has its first frame's."""
    with suppress(OSError):
        if path.is_dir():
            stamps = map(read_stamp, filter(Path.is_file, list_frames(path)))
            return next(filter(_is_frame, stamps), None)
    text = software_of(path)
    return Stamp.parse(text) or StampV1.parse(text)


def software_of(path: Path) -> str:
    """The tag that would hold a stamp, without an image's record; empty if there is none."""
    with suppress(OSError):
        if path.is_file():  # Opening a FIFO would block.
            return _read_tag(path)[0]
    return ""


def compare_source(path: Path, source: Snapshot) -> Footage:
    """How `source` relates to the source of the output at `path`."""
    if (stamp := read_stamp(path)) is None:
        return "other"
    if has_checksum_stamp(stamp) or not source.references:
        return stamp.footage(source)
    # Versions 1 and 2 digest only a playlist's text, so modification times decide for the rest.
    footage = stamp.footage(Snapshot(source.path, follow_references=False))
    newest = max(modified for _, modified in source.written[1:])
    return "other" if footage == "same" and newest > path.stat().st_mtime_ns else footage


def is_output(path: Path) -> bool:
    """Whether issfd wrote a file and nobody has edited it since, so that it is no input."""
    if not (is_video_name(path) or path.suffix.lower() in STILL_SUFFIXES):
        return False
    stamp = read_stamp(path)
    if has_checksum_stamp(stamp) or software_of(path) in PICTURE_LABELS:
        return not is_edited(path)
    if stamp:  # Version 1 or 2, for which only a certain sign of an edit counts.
        with suppress(OSError), path.open("rb") as file:
            return not (is_video_name(path) and is_remuxed(file))
        return True
    if path.name.endswith(".preview.png") and path.is_file():
        with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
            margin_colours = image.crop((0, 0, 8, image.height)).getcolors(1)
            return margin_colours == [(8 * image.height, _V1_SHEET_CORNER)]
    return False


def is_edited(path: Path) -> bool:
    """Whether a file or a directory of frames has issfd's tag, but not the content it was given."""
    with suppress(OSError):
        if read_stamp(path) or software_of(path) in PICTURE_LABELS:
            return verify_output(path).integrity is Integrity.EDITED
    return False


def is_empty_file(path: Path) -> bool:
    """A crash or a full disk can leave one at an output's name. Replacing it loses nothing."""
    with suppress(OSError):
        return stat.S_ISREG((status := path.lstat()).st_mode) and not status.st_size
    return False


def has_checksum_stamp(stamp: AnyStamp | None) -> bool:
    return isinstance(stamp, Stamp) and stamp.version >= 3


def verify_output(path: Path, expected_frames: int = 0) -> Verification:
    """expected_frames: for a directory of version 1, which does not state its frame count."""
    return _verify_frames(path, expected_frames) if path.is_dir() else _verify_file(path)


def holds_only_frames(folder: Path) -> bool:
    """Whether all that a folder holds is the frames of one output, so that it may be replaced."""
    paths = list(folder.iterdir())
    if not all(path.suffix in FRAME_CODEC_SUFFIXES.values() and path.is_file() for path in paths):
        return False
    stamps = {_of_any_frame(read_stamp(path)) for path in paths if not is_empty_file(path)}
    # Version 1 stamps a frame and a photograph alike.
    lone = len(paths) == 1 and any(isinstance(stamp, StampV1) for stamp in stamps)
    return len(stamps) <= 1 and all(map(_is_frame, stamps)) and not lone


@_cache_while_unmodified
def _read_tag(path: Path) -> tuple[str, Record | None]:
    with suppress(InputError):
        if path.suffix.lower() in STILL_SUFFIXES:
            return split_software_tag(str(read_software(path)))
        demuxer = Demuxer(path)
        with demuxer.container:
            tags = main_video(demuxer).metadata
            return tags.get("encoder") or tags.get("ENCODER") or "", None
    # An output that is cut inside its header no longer opens, but may still show its stamp.
    with path.open("rb") as file:
        found = _RAW_STAMP.search(file.read(4096))
    return split_software_tag(found[0].decode() if found else "")


@_cache_while_unmodified
def _verify_file(path: Path) -> Verification:
    label, record = _read_tag(path)
    if record:
        return verify_image(path, record)
    has_checksum = has_checksum_stamp(Stamp.parse(label))
    if path.suffix.lower() in STILL_SUFFIXES:
        if not is_whole_still(path):
            return Verification(Integrity.INCOMPLETE)
        return Verification(Integrity.EDITED if has_checksum else Integrity.INTACT)
    if has_checksum:
        return verify_container(path)
    with path.open("rb") as file:
        return Verification(Integrity.EDITED if is_remuxed(file) else check_structure(file))


def _verify_frames(directory: Path, expected_count: int) -> Verification:
    """A directory is edited if one of its frames is, or is a copy of another of its frames."""
    first_stamp, intact_count = _of_any_frame(read_stamp(directory)), 0
    records: dict[int, Record] = {}
    for path in list_frames(directory):
        stamp = read_stamp(path)
        if _of_any_frame(stamp) != first_stamp:
            continue
        integrity, record = _verify_file(path)
        if integrity is Integrity.EDITED or (record and record.frame_number in records):
            return Verification(Integrity.EDITED, record)
        if record:
            records[record.frame_number] = record
        if integrity is Integrity.INTACT:
            intact_count += 1
            if isinstance(stamp, Stamp) and stamp.frames:
                expected_count = stamp.frames
    integrity = Integrity.INTACT if 0 < expected_count <= intact_count else Integrity.INCOMPLETE
    return Verification(integrity, next(iter(records.values()), None))


def _is_frame(stamp: AnyStamp | None) -> bool:
    return isinstance(stamp, StampV1) or (stamp is not None and stamp.frames is not None)


def _of_any_frame(stamp: AnyStamp | None) -> AnyStamp | None:
    return replace(stamp, frames=0) if isinstance(stamp, Stamp) and stamp.frames else stamp
