"""Keep the AV1 encoder, SVT-AV1, from printing and from making the process real-time."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def contained() -> Iterator[None]:
    """Open the encoder inside this block. The process is left as it was found."""
    quietened = "SVT_LOG" not in os.environ
    if quietened:
        os.environ["SVT_LOG"] = "0"  # No option does this, and the variable is read on opening.
    try:
        with _priority_kept():
            yield
    finally:
        if quietened:
            os.environ.pop("SVT_LOG", None)


@contextmanager
def _priority_kept() -> Iterator[None]:
    """Give this thread, and those started in the block, the scheduling that this thread had.

    Opened by root, as in most containers, SVT-AV1 puts its caller and its workers at the highest
    real-time priority. Later threads inherit it, and one that spins then starves the machine.
    """
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    others = _threads() - {threading.get_native_id()}
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            for thread in _threads() - others:
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(thread, policy, priority)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}
