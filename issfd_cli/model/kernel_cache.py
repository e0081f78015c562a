"""Numba's disk cache, made optional: a failed read is a cache miss, and a failed write is ignored.

A miss compiles the kernel and rewrites its entry, which repairs a damaged cache.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps


class _VerifiedCacheFile(IndexDataCacheFile):
    """Each entry has a checksum, since damaged machine code would crash the process.

    It also repeats its key: Numba writes the index first, so after a failed write the index may
    name a data file that holds another kernel's code.
    """

    def save(self, key: object, data: object) -> None:
        payload = dumps(((self._version, self._source_stamp, key), data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: object) -> object:
        if (entry := super().load(key)) is None:
            return None
        checksum, payload = entry
        if hashlib.sha256(payload).digest() != checksum:
            return None
        identity, data = pickle.loads(payload)
        return data if identity == (self._version, self._source_stamp, key) else None

    def _load_index(self) -> dict[object, str]:
        with suppress(Exception):  # Unpickling damaged data can raise any exception.
            return dict(super()._load_index())
        return {}


class KernelCache(FunctionCache):
    """The constructor raises RuntimeError if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _VerifiedCacheFile(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, sig: object, target_context: object) -> object:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)
