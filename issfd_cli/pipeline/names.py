"""Name outputs, so that none takes the place of an input or of another source's output."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from issfd_cli.pipeline.job import Job, Kind, Source
from issfd_cli.pipeline.output_index import match_outputs
from issfd_cli.video.kinds import HEIF_SUFFIXES
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.outputs import is_edited, read_stamp
from issfd_cli.video.playlist import read_playlist
from issfd_cli.video.stills.heif import needs_png
from issfd_cli.video.stills.still import DEEP_FORMATS, FORMATS
from issfd_cli.video.write.containers import FRAMES, default_suffix

MARK = ".enhanced"
_LONGEST_GAP = 8  # numbered names that may be missing before one that an earlier run used


@dataclass(frozen=True)
class Naming:
    """An output's name in parts. `mark` is MARK or empty, and a folder of frames has no suffix."""

    source: Source
    folder: Path
    stem: str
    mark: str
    suffix: str

    def names(self) -> Iterator[Path]:
        """The plain name, and then those to take if it is not free: a.avi.mp4, a.2.mp4 ..."""
        yield from self.list_unnumbered_names()
        yield from map(self.get_numbered_name, itertools.count(2))

    def list_unnumbered_names(self) -> list[Path]:
        own = self.source.path.suffix.lower()
        parts = [""] if own == self.suffix.lower() or self.source.kind is Kind.FRAMES else ["", own]
        return [self.folder / f"{self.stem}{part}{self.mark}{self.suffix}" for part in parts]

    def get_numbered_name(self, number: int) -> Path:
        return self.folder / f"{self.stem}.{number}{self.mark}{self.suffix}"


def naming(source: Source, options: VideoOptions, folder: Path | None = None) -> Naming:
    """In `folder`, or else beside the source. A range extends the stem: a.0.4s-0.6s."""
    is_folder = source.kind is Kind.FRAMES
    path = source.path.resolve() if is_folder else source.path  # A folder may be given as ".".
    stem, mark = path.name if is_folder else path.stem, "" if folder else MARK
    if not (time_range := source.get_time_range(options)).is_whole:
        stem = f"{stem}.{time_range}"
    return Naming(source, folder or path.parent, stem, mark, _suffix(source, options))


def make_default_job(source: Source, options: VideoOptions, overwrite: bool) -> Job:
    """With `overwrite` it takes the plain name, unless an edited output has that name."""
    default = naming(source, options)
    destination = next(default.names())
    if not overwrite or is_edited(destination):
        (destination,) = assign_names([default])
    return Job(source, destination, options, overwrite, default_name=True)


def assign_names(namings: Sequence[Naming]) -> list[Path]:
    """A name for each. One that an earlier run gave stays, whatever has joined the batch since."""
    taken = {name_key(path) for each in namings for path in _list_input_paths(each.source)}
    namings = [
        replace(each, mark=MARK) if name_key(next(each.names())) in taken else each
        for each in namings
    ]
    names = _find_earlier_outputs(namings, taken)
    reserved = taken | {name_key(next(each.names())) for each in namings}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    # Of a.mp4 and a.avi, the plain name goes to the one that keeps its extension.
    for index, each in sorted(
        enumerate(namings),
        key=lambda pair: pair[1].source.path.suffix.lower() != pair[1].suffix.lower(),
    ):
        if index in names:
            continue
        name, *alternatives = each.list_unnumbered_names()
        key = name_key(name)
        if key in taken or read_stamp(name):  # Any other file there fails its job.
            # Inputs that share a name share a counter, so no number is tried twice.
            candidates = itertools.chain(alternatives, map(each.get_numbered_name, numbers[key]))
            name = next(
                candidate
                for candidate in candidates
                if not os.path.lexists(candidate) and name_key(candidate) not in reserved
            )
        names[index], key = name, name_key(name)
        taken.add(key)
        reserved.add(key)
    return [names[index] for index in range(len(namings))]


def _list_input_paths(source: Source) -> list[Path]:
    with suppress(OSError):
        if source.kind is Kind.VIDEO and source.path.is_file():
            lines = read_playlist(source.path)
            return [source.path, *(path for line in lines for path in line.references)]
    return [source.path]


def _find_earlier_outputs(namings: Sequence[Naming], taken: set[str]) -> dict[int, Path]:
    """Return existing outputs by the index of their naming, and add their keys to `taken`."""
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, each in enumerate(namings):
        groups[os.path.realpath(each.folder), each.stem, each.mark, each.suffix].append(index)
    names = {}
    for indices in groups.values():
        group = [namings[index] for index in indices]
        paths = [path for path in _list_existing_names(group) if name_key(path) not in taken]
        for position, path in match_outputs([each.source for each in group], paths).items():
            names[indices[position]] = path
            taken.add(name_key(path))
    return names


def _list_existing_names(group: Sequence[Naming]) -> list[Path]:
    """`group` shares one plain name. Each of its jobs may have failed, and left a number unused."""
    unnumbered = {path.name: path for each in group for path in each.list_unnumbered_names()}
    paths, gap = [path for path in unnumbered.values() if os.path.lexists(path)], 0
    for path in map(group[0].get_numbered_name, itertools.count(2)):
        if os.path.lexists(path):
            paths.append(path)
            gap = 0
        elif (gap := gap + 1) >= _LONGEST_GAP + len(group):
            break
    return paths


def name_key(path: Path) -> str:
    """Equal for names that macOS, Windows or a memory card would take for the same file."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _suffix(source: Source, options: VideoOptions) -> str:
    if source.kind is Kind.STILL and source.path.suffix.lower() in HEIF_SUFFIXES:
        return ".png" if (options.depth or 8) > 8 or needs_png(source.path) else ".jpg"
    if source.kind is Kind.STILL:
        kind = FORMATS.get(source.path.suffix.lower())
        holds_it = kind in DEEP_FORMATS or (kind and (options.depth or 8) == 8)
        return source.path.suffix if holds_it else ".png"
    if options.codec in FRAMES.video:
        return ""
    if options.frames and not (options.codec or (options.fps and source.kind is Kind.FRAMES)):
        return ""
    return default_suffix(source.path, options.codec)
