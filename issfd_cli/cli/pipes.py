"""Stdin as a video that Ctrl-C ends, and stdout that a reader may close."""

import io
import os
import select
import signal
import sys
from types import FrameType
from typing import Any

from issfd_cli.errors import InputError, SettingsError
from issfd_cli.process import ignore_repeated_hangup, list_stop_signals

PIPE = "-"
_POLL_SECONDS = 0.1
_PIPE_CAPACITY = 1 << 16  # bytes


class Recording(io.FileIO):
    """A stream that cannot be read again. Inside `with`, the first stop signal ends the
    stream and not the run, so that all that has arrived is enhanced and written. The signal is
    raised when the block ends.

    It is unbuffered: Python cannot exit while a thread is blocked inside a buffered reader.
    """

    def __init__(self, name: str) -> None:
        if name == PIPE and sys.stdin.isatty():
            raise SettingsError("stdin is a terminal; pipe a video into it")
        super().__init__(0 if name == PIPE else name, closefd=name != PIPE)
        self._signal: int | None = None
        self._left = _PIPE_CAPACITY  # What may have been waiting in the pipe at the signal.
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Recording":
        numbers = list_stop_signals()
        self._handlers = {number: signal.signal(number, self._stop) for number in numbers}
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._restore()
        # A stream that was ended before its first frame is no fault; any other error is told.
        if self._signal and (error is None or isinstance(error, InputError)):
            signal.raise_signal(self._signal)

    def read(self, size: int | None = -1) -> bytes:
        # Windows cannot wait on a pipe, but there Ctrl-C also stops its writer.
        while os.name != "nt" and not select.select([self], [], [], _POLL_SECONDS)[0]:
            if self._signal:
                return b""
        data = super().read(size) if self._left > 0 else b""
        if self._signal:
            self._left -= len(data)
        return data

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self._signal = number
        self._restore()  # A second signal stops the run at once.
        ignore_repeated_hangup(number)

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)


def discard_output(descriptor: int) -> None:
    """After its reader has gone. Python would flush into the same pipe on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
