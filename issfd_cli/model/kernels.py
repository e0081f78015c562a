"""Loops over pixels that Numba compiles for the CPU, where torch makes a pass for each operation.

A formula is plain arithmetic, so one text serves a kernel's numbers, arrays and a GPU's tensors.
Its constants must be `f32`: beside a Python number, Numba would compute in float64, at half speed.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any, cast

import numba
import numpy as np
import torch
from numba.extending import overload, register_jitable

from issfd_cli.model.kernel_cache import KernelCache

Number = Any  # A float32 inside a kernel, and else an array or a tensor.
f32 = np.float32
ZERO, ONE = f32(0), f32(1)
LEAST_BAND = 64  # Fewer rows than this are done before another thread has started.
# Division by zero gives infinity, as on a GPU. Checking for it would keep loops from vectorising.
_OPTIONS: Any = {"fastmath": True, "error_model": "numpy"}


def formula[F: Callable[..., Any]](function: F) -> F:
    """Lets kernels call `function`, which stays as it is for every other caller."""
    # With Numba's runtime, each call would count references to its arrays, at five times the cost.
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled at its first call, and kept on the disk.

    Numba notices changes to the kernel's own file only, so its formulas belong in that file.
    """
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache directory is writable.
        dispatcher._cache = KernelCache(function)  # What `cache=True` does with Numba's own class.
    return cast(F, dispatcher)


def in_bands(rows: int, work: Callable[..., None], *arguments: object) -> None:
    """Share `work(first row, end row, *arguments)` out among as many threads as torch has."""
    count = max(1, min(torch.get_num_threads(), rows // LEAST_BAND))
    own, *others = pairwise(rows * band // count for band in range(count + 1))
    with ThreadPoolExecutor(count) as threads:
        started = [threads.submit(work, *band, *arguments) for band in others]
        work(*own, *arguments)
    for each in started:
        each.result()


def at_least(x: Number, floor: Number) -> Number:
    return x.clip(min=floor)


def at_most(x: Number, ceiling: Number) -> Number:
    return x.clip(max=ceiling)


def root(x: Number) -> Number:
    return x**0.5


# Inside a kernel, each of those three is the function that its inner lambda gives.
overload(at_least, _OPTIONS)(lambda x, floor: lambda x, floor: max(x, floor))
overload(at_most, _OPTIONS)(lambda x, ceiling: lambda x, ceiling: min(x, ceiling))
overload(root, _OPTIONS)(lambda x: lambda x: np.sqrt(x))
