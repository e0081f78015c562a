"""Planning is linear in the number of inputs that share a name."""

import os

import pytest
from PIL import Image

from issfd_cli import VideoOptions
from issfd_cli.batch.discovery import plan_jobs
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.stamp import Stamp
from issfd_cli.video.stills.still import Tag, exif_bytes


def write_sources(directory, count, prefix):
    paths = [directory / str(index) / "a.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(prefix * 9 + b"%04d" % index + prefix * index)
    return paths


def plan_destinations(sources, directory):
    return [job.destination for job in plan_jobs(sources, directory / "out", VideoOptions(), False)]


def write_outputs(sources, destinations):
    destinations[0].parent.mkdir()
    for source, destination in zip(sources, destinations, strict=True):
        stamp = Stamp(Snapshot(source).content(), bytes(4))
        Image.new("L", (1, 1)).save(destination, exif=exif_bytes({Tag.Software: str(stamp)}))


def count_operations(directory, count, scenario, monkeypatch):
    sources = write_sources(directory, count, b"a")
    first = plan_destinations(sources, directory)
    if scenario != "first run":
        write_outputs(sources, first)
    if scenario == "other footage":
        write_sources(directory, count, b"bb")
    calls = []

    def count_calls(function):
        return lambda *arguments, **options: calls.append(1) or function(*arguments, **options)

    with monkeypatch.context() as patch:
        for owner, name in ((os, "stat"), (os, "lstat"), (Snapshot, "content")):
            patch.setattr(owner, name, count_calls(getattr(owner, name)))
        second = plan_destinations(sources[::-1], directory)[::-1]
    assert len(set(second)) == count
    if scenario != "first run":
        assert second == first if scenario == "rerun" else set(first).isdisjoint(second)
    return len(calls)


@pytest.mark.parametrize("scenario", ["first run", "rerun", "other footage"])
def test_operations_grow_linearly(tmp_path, monkeypatch, scenario):
    small, large = (
        count_operations(tmp_path / str(count), count, scenario, monkeypatch) for count in (20, 80)
    )
    assert large < 4.5 * small


def test_a_source_that_grew_keeps_its_numbered_output(tmp_path):
    sources = write_sources(tmp_path, 30, b"a")
    destinations = plan_destinations(sources, tmp_path)
    write_outputs(sources, destinations)
    sources[3].write_bytes(sources[3].read_bytes() + b"more")
    assert plan_destinations(sources, tmp_path) == destinations
    assert plan_destinations(sources[3:4], tmp_path) == destinations[3:4]
