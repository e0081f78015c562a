import os

import pytest

from issfd_cli.video import digest_cache
from issfd_cli.video.snapshot import Snapshot


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(digest_cache, "SMALLEST", 1)
    monkeypatch.setattr(digest_cache, "SETTLED", 0)
    (tmp_path / "a.mp4").write_bytes(bytes(1 << 20))
    return tmp_path / "a.mp4"


def stored(source):
    return list(source.parent.glob("cache/issfd/digests/*"))


def test_an_untouched_file_is_read_through_once(source, monkeypatch):
    whole, part = Snapshot(source).content(), Snapshot(source).content(99)
    monkeypatch.setattr(Snapshot, "_digest", lambda *_: pytest.fail("it was read again"))
    assert (Snapshot(source).content(), Snapshot(source).content(99)) == (whole, part)


@pytest.mark.skipif(os.name != "posix", reason="needs a time of change that cannot be set")
def test_an_edit_between_the_samples_shows_with_its_time_put_back(source):
    before, old = Snapshot(source).content(), source.stat()
    while source.stat().st_ctime_ns == old.st_ctime_ns:
        with source.open("r+b") as file:
            file.seek(300_000)
            file.write(b"x")
        os.utime(source, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert Snapshot(source).content() != before


def test_a_file_that_was_just_written_is_not_remembered(source, monkeypatch):
    monkeypatch.setattr(digest_cache, "SETTLED", 1e6)
    Snapshot(source).content()
    assert not stored(source)


def test_a_damaged_or_unwritable_cache_changes_nothing(source, monkeypatch):
    right = Snapshot(source).content()
    (entry,) = stored(source)
    entry.write_bytes(b"cut")
    assert Snapshot(source).content() == right
    monkeypatch.setenv("XDG_CACHE_HOME", str(source))
    assert Snapshot(source).content() == right
