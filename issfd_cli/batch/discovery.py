"""Find the media under the given paths, and make a job for each."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from issfd_cli.errors import InputError, OutputError
from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.pipeline.job import Job, Source
from issfd_cli.pipeline.names import Naming, assign_names, name_key, naming
from issfd_cli.video import kinds
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.outputs import is_empty_file, is_output
from issfd_cli.video.write.containers import is_video_name

_VIDEO_SUFFIXES = kinds.VIDEO_SUFFIXES | kinds.SECONDARY_VIDEO_SUFFIXES
# Photographs that cannot be read are picked too, so that they are reported and not passed over.
_MEDIA = _VIDEO_SUFFIXES | kinds.STILL_SUFFIXES | kinds.UNREADABLE_STILL_SUFFIXES
_MAX_LISTED_SUFFIXES = 8
_MAX_LISTED_NAMES = 3  # per suffix


def plan_jobs(
    inputs: Sequence[Path],
    folder: Path | None,
    options: VideoOptions,
    overwrite: bool,
    on_notice: Callable[[Notice], None] = lambda notice: None,
) -> list[Job]:
    """Mirror the inputs into `folder`, or put each output beside its input if there is none.

    `on_notice` is called at most once, with the files that were ignored for their extension.
    """
    if folder and not folder.is_dir() and (folder.exists() or is_video_name(folder)):
        raise OutputError(f"{folder} names a file; several inputs need a folder")
    found: dict[str, Naming] = {}
    unsupported: list[Path] = []
    for root in inputs:
        for path in _walk(root, options.frames, unsupported) if root.is_dir() else [root]:
            inside = folder / path.parent.relative_to(root) if folder and path != root else folder
            found.setdefault(os.path.realpath(path), naming(Source(path), options, inside))
    namings = _omit_empty_outputs(list(found.values()))
    ignored = [path for path in dict.fromkeys(unsupported) if os.path.realpath(path) not in found]
    if not namings:
        message = f"no videos or pictures to enhance in {', '.join(map(str, inputs))}"
        raise InputError(f"{message}; {_describe_ignored(ignored)}" if ignored else message)
    if ignored:
        on_notice(_describe_ignored(ignored))
    alone = len(inputs) == len(namings) == 1 and namings[0].source.path == inputs[0]
    if folder and alone and inputs[0].is_dir() and not namings[0].suffix:
        return [Job(namings[0].source, folder, options, overwrite)]  # Its frames fill `folder`.
    pairs = zip(namings, assign_names(namings), strict=True)
    return [Job(each.source, name, options, overwrite, named=False) for each, name in pairs]


def _omit_empty_outputs(namings: list[Naming]) -> list[Naming]:
    """An empty file at another input's output name is a truncated output, not an input."""
    empty = {name_key(each.source.path) for each in namings if is_empty_file(each.source.path)}
    if not empty:
        return namings
    sources = (each for each in namings if name_key(each.source.path) not in empty)
    omitted = empty & {name_key(next(each.names())) for each in sources}
    return [each for each in namings if name_key(each.source.path) not in omitted]


def _describe_ignored(paths: list[Path]) -> Notice:
    """One line of bounded length. It is a warning unless every file is a sidecar."""
    by_suffix: dict[str, list[str]] = {}
    for path in sorted(paths, key=lambda path: path.suffix.lower() in kinds.SIDECAR_SUFFIXES):
        by_suffix.setdefault(path.suffix.lower(), []).append(path.name)
    entries, unlisted_count = [], len(paths)
    for suffix, names in list(by_suffix.items())[:_MAX_LISTED_SUFFIXES]:
        entries += names[:_MAX_LISTED_NAMES]
        if len(names) > _MAX_LISTED_NAMES:
            entries.append(f"{len(names) - _MAX_LISTED_NAMES} more {suffix or 'with no extension'}")
        unlisted_count -= len(names)
    if unlisted_count:
        entries.append(f"{unlisted_count} of other types")
    subject = "1 file" if len(paths) == 1 else f"{len(paths)} files"
    only_sidecars = by_suffix.keys() <= kinds.SIDECAR_SUFFIXES
    kind = NoticeKind.UNCHANGED if only_sidecars else NoticeKind.DROPPED
    return Notice(f"ignored {subject} of unsupported type: {', '.join(entries)}", kind)


def _walk(root: Path, frames: bool, unsupported: list[Path]) -> Iterator[Path]:
    """A folder that cannot be listed is yielded too, to fail on its own.

    Visible files that are neither media nor frames are appended to `unsupported`.
    """
    unlisted: list[OSError] = []
    seen = set()
    for parent, folders, files in os.walk(root, onerror=unlisted.append, followlinks=True):
        here = Path(parent)
        seen.add(os.path.realpath(here))
        folders[:] = [p.name for p in _visible(here, folders) if os.path.realpath(p) not in seen]
        paths = _visible(here, files)
        pictures = [path for path in paths if path.suffix.lower() in kinds.FRAME_SUFFIXES]
        suffixes = _MEDIA
        if frames and pictures:
            paths = [path for path in paths if path.suffix.lower() not in kinds.FRAME_SUFFIXES]
            suffixes = _VIDEO_SUFFIXES
            if not all(map(is_output, pictures)):
                yield here
        for path in paths:
            if path.suffix.lower() not in suffixes:
                unsupported.append(path)
            elif not is_output(path):
                yield path
    yield from (Path(error.filename) for error in unlisted)


def _visible(parent: Path, names: list[str]) -> list[Path]:
    paths = (parent / name for name in names if not name.startswith("."))
    return sorted(paths, key=kinds.natural_key)
