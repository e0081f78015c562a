"""The hidden folder beside an output that holds its lock, its segments and its unfinished file."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from issfd_cli.atomic import atomic_path, publish
from issfd_cli.errors import OutputError
from issfd_cli.video.stamp import Stamp
from issfd_cli.video.stamp_v1 import digest
from issfd_cli.video.time_range import TimeRange

STATE_VERSION = 2
_LONGEST_NAME = 200  # bytes; most file systems stop at 255
_SEGMENT_FOLDERS = "[0-9a-f]" * 12
State = dict[str, object]


class BusyError(OutputError):
    """Another run is writing the same output."""


class Workspace:
    """Of the output at `path`, which the user knows as `name`. It removes only its own names."""

    def __init__(self, path: Path, name: Path | None = None, piped: bool = False) -> None:
        """piped: the source cannot be read again, so no cleanup removes `unfinished`."""
        self.path, self._name = path, name or path
        short = path.name if len(os.fsencode(path.name)) < _LONGEST_NAME else digest(path.name)
        self.folder = path.parent / f".{short}.issfd"
        self._part, self._replaced = self.folder / "output.part", self.folder / "replaced.part"
        recording = self.folder / f"recording-{secrets.token_hex(4)}.part"
        self.unfinished = recording if piped else self._part
        self._state, self._lock = self.folder / "state.json", self.folder / "lock"

    @contextmanager
    def claimed(self, wait: bool = False) -> Iterator[None]:
        """Hold the output's lock. Only finished segments outlast the block, if it fails."""
        if self.folder.is_symlink():
            raise OutputError(f"{self.folder} is a link; issfd needs that name for its own folder")
        lock = FileLock(self._lock, blocking=wait)
        while not lock.is_locked:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with suppress(FileNotFoundError):  # the last holder has just removed the folder
                    lock.acquire()
            except Timeout as error:
                raise BusyError(f"another run is writing {self._name}") from error
        try:
            self._sweep()
            yield
        finally:
            with suppress(OSError):
                self._sweep()
                if not self.has_segments():
                    self._forget()
                self._lock.unlink()
            lock.release()
            with suppress(OSError):
                self.folder.rmdir()

    def has_segments(self) -> bool:
        return any(self.folder.glob("*/*.segment"))

    def list_recordings(self) -> list[Path]:
        """The outputs of piped sources whose runs were killed, or could not publish them."""
        return sorted(self.folder.glob("recording-*.part"))

    def read_request(self) -> tuple[object, TimeRange | None]:
        """The unfinished job's settings digest, and its range if the state records one."""
        state = self._read_state()
        match state.get("range"):
            case [int(start), int(end), int(frame_period)]:
                return state.get("settings"), TimeRange(start, end, frame_period)
        return state.get("settings"), None

    def has_other_source(self, source: Path, stamp: Stamp) -> bool:
        """Whether the unfinished job's input differs from `source` in both path and content."""
        state, path_digest = self._read_state(), _digest_path(source)
        same_content = state.get("input") == _state_of(stamp)["input"]
        return not same_content and state.get("path", path_digest) != path_digest

    def resume(
        self, source: Path, stamp: Stamp, time_range: TimeRange, makers: State, as_v1: State
    ) -> tuple[Path, list[str]]:
        """The folder for this job's segments, and what has changed since the last run's.

        makers: the weights and software. as_v1: the input and settings as version 1 put them.
        """
        state = _state_of(stamp) | makers
        # A worker left over from a run with other settings writes to another folder.
        segments, old = self.folder / digest(state), self._read_state() or state
        if old.get("format") == 1:
            with suppress(OSError):
                (self.folder / digest(old)).rename(segments)
            old = _migrated(old, as_v1, state)
        changed = [key for key in state if old.get(key) != state[key]]
        if changed or segments.is_symlink():
            self._forget()
        segments.mkdir(exist_ok=True)
        with atomic_path(self._state) as temporary:
            temporary.write_text(
                json.dumps(state | {"range": time_range, "path": _digest_path(source)})
            )
        return segments, ["format"] if "format" in changed else changed

    def publish(self, replace: bool) -> None:
        if self.unfinished.is_dir():
            if replace:
                self.path.rename(self._replaced)
            self.unfinished.rename(self.path)
        else:
            publish(self.unfinished, self.path, replace)
        self._forget()

    def remove_unfinished(self) -> None:
        _remove(self.unfinished)

    def discard(self, is_finished: Callable[[State], bool]) -> None:
        """Remove what a run left if it was killed between publishing and cleaning up."""
        if self.folder.exists():
            with suppress(OutputError, OSError), self.claimed():
                if is_finished(self._read_state()):
                    self._forget()

    def _read_state(self) -> State:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._state.read_bytes()))
        return {}

    def _sweep(self) -> None:
        inner = self.folder.glob(f"{_SEGMENT_FOLDERS}/.*.part")
        temporaries = (".state.json.*.part", ".output.part.*.part", ".recording-*.part")
        _remove(self._part, self._replaced)
        _remove(*(path for pattern in temporaries for path in self.folder.glob(pattern)))
        _remove(*(path for path in inner if not path.parent.is_symlink()))

    def _forget(self) -> None:
        _remove(*self.folder.glob(_SEGMENT_FOLDERS), self._state)


def _state_of(stamp: Stamp) -> State:
    """Its keys are the words that a notice uses for what has changed."""
    return {
        "format": STATE_VERSION,
        "input": digest(*stamp.source),
        "settings": stamp.request.hex(),
    }


def _digest_path(source: Path) -> str:
    return digest(os.path.realpath(source))


def _migrated(old: State, as_v1: State, state: State) -> State:
    """Version 1 also named PyAV's version; a segment's own header now shows if it still fits."""
    same = {key: state[key] for key in as_v1 if old.get(key) == as_v1[key]}
    software = str(old.get("software")).partition(",")[0]
    return old | same | {"format": STATE_VERSION, "software": software}


def _remove(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
