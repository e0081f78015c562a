"""The process that issfd runs in. Standard library only."""

import ctypes
import gc
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_MALLOC_OPTIONS = {  # The numbers are from malloc.h.
    -4: 0,  # M_MMAP_MAX: take large blocks from the heap too.
    -1: 2**30,  # M_TRIM_THRESHOLD: do not give the heap's free end back to the system.
    -2: 2**26,  # M_TOP_PAD: nor the 64 MB pieces that other threads' heaps are made of.
    1: 0,  # M_MXFAST: merge small freed blocks, so that large ones can be reused.
    -8: 1,  # M_ARENA_MAX: let new threads share the heaps that exist.
}


def list_stop_signals() -> list[signal.Signals]:
    """Return the signals that stop a run. An ignored SIGHUP or SIGQUIT stays ignored (nohup)."""
    optional = [signal.Signals[name] for name in ("SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    enabled = [number for number in optional if signal.getsignal(number) != signal.SIG_IGN]
    return [signal.SIGINT, signal.SIGTERM, *enabled]


def ignore_repeated_hangup(number: int) -> None:
    """Call this from a signal handler. On a hangup, the shell and the kernel each send SIGHUP."""
    if signal.Signals(number).name == "SIGHUP":
        signal.signal(number, signal.SIG_IGN)


def reuse_memory() -> None:
    """Have glibc keep freed blocks, for the whole process. Only an entry point should call this.

    By default it unmaps large blocks, and faulting their pages in again for every tensor of every
    frame takes longer than the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in _MALLOC_OPTIONS.items():
            libc.mallopt(option, value)


def spare_cores() -> None:
    """Have torch's idle threads sleep after microseconds. Call this before torch is imported.

    By default they spin for milliseconds after each operation, on cores that the codecs need.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


@contextmanager
def collector_paused() -> Iterator[None]:
    """For an entry point to load torch in, which makes many objects and no garbage to look for."""
    if "torch" in sys.modules:  # Freezing would then only keep the program's own garbage for good.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Later collections pass over them too.
        gc.enable()


@contextmanager
def lazy_imports_in(package: str) -> Iterator[None]:
    """What `package` imports while this lasts is loaded only once it is used."""
    if not hasattr(sys, "set_lazy_imports"):  # A GPU image's own Python may be older.
        yield
        return
    mode, chooser = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: str(importer).partition(".")[0] == package)
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chooser)


def usable_cores() -> int:
    """The cores that this process may run on: under SLURM or taskset, fewer than there are."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
