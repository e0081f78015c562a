"""A damaged or unwritable Numba cache costs only a compilation."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from issfd_cli.model.kernels import kernel


def double_value(value):
    return 2 * value


def run_kernel(value=21):
    """Call a new dispatcher, as a new process would. Returns whether the cache had the kernel."""
    dispatcher = kernel(double_value)
    assert dispatcher(value) == 2 * value
    return bool(dispatcher.stats.cache_hits)


@pytest.fixture(autouse=True)
def set_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "zeroed"])
def test_a_damaged_cache_is_rewritten(tmp_path, pattern, damage):
    assert not run_kernel()
    (path,) = tmp_path.rglob(pattern)
    data = path.read_bytes()
    variants = {
        "empty": b"",
        "truncated": data[:100],
        "zeroed": data[:150] + bytes(80) + data[230:],
    }
    path.write_bytes(variants[damage])
    assert not run_kernel()
    assert run_kernel()


def test_a_full_disk_fails_nothing_and_leaves_no_stale_code(tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert not run_kernel(21)
    next(tmp_path.rglob("*.nbi")).unlink()
    with monkeypatch.context() as patch:  # The index now maps floats to the integer kernel's file.
        patch.setattr(IndexDataCacheFile, "_save_data", raise_disk_full)
        assert not run_kernel(1.25)
    assert not run_kernel(1.25)
    assert run_kernel(1.25)
