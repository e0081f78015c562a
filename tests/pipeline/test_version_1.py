"""What issfd 0.1.0 stored still counts.

It wrote everything in made_by_0_1_0 but the sources: the outputs with its real models, and the
segments with the stand-in engine.
"""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import fake_engine
import numpy as np
import pytest
from clips import entries, files, read_video, statuses

from issfd_cli import Look, VideoOptions, enhance_video
from issfd_cli.video.outputs import read_stamp
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.stamp import Request, Stamp


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("made_by_0_1_0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "card -o out --brightness 0.5",
        "card/a.mp4 -o default --model full",
        "card/a.mp4 -o default/a.mp4 --model full",
        "pair card/a.mp4 --frames -o frames",
    ],
)
def test_its_outputs_are_finished(issfd, tmp_path, line):
    before = files(tmp_path)
    result = issfd("enhance", *line.split(), "--json")
    assert (result.exit_code, set(statuses(result).values())) == (0, {"skipped"})
    assert files(tmp_path) == before


def test_its_outputs_are_made_again_for_other_options_or_when_incomplete(issfd, tmp_path):
    assert set(statuses(issfd("enhance", "card", "-o", "out", "--json")).values()) == {"done"}
    assert entries(tmp_path / "out") == ["a.mp4", "b.mkv", "c.jpg"]
    (tmp_path / "frames/a/000004.png").unlink()
    result = issfd("enhance", "pair", "card/a.mp4", "--frames", "-o", "frames", "--json")
    assert statuses(result) == {"pair": "skipped", "a.mp4": "done"}


@pytest.fixture
def same_release(monkeypatch):
    monkeypatch.setattr("issfd_cli.pipeline.clip.version", lambda package: "0.1.0")


def test_its_segments_are_resumed(standin, same_release):
    source, options = Path("resume/long.mp4"), VideoOptions(crf=0)
    os.utime(source, ns=(10**18, 10**18))  # Git keeps no times, and version 1 went by them.
    result = enhance_video(source, "resume/out.mp4", options=options)
    assert result.notices == ("resuming: 20 of 36 frames are already done",)
    assert len(fake_engine.events(standin, "frame")) == 16
    assert (result.frames, result.gain) == (36, None)  # Its segments do not say what was done.
    unbroken = enhance_video(source, "unbroken.mp4", options=options).output
    assert all(map(np.array_equal, read_video(result.output), read_video(unbroken)))
    assert entries(source.parent) == ["long.mp4", "out.mp4"]


def test_its_segments_are_not_joined_to_another_releases_picture(standin):
    os.utime("resume/long.mp4", ns=(10**18, 10**18))
    result = enhance_video("resume/long.mp4", "resume/out.mp4", options=VideoOptions(crf=0))
    assert result.notices == ("starting over: the software changed",)


def test_its_segments_are_not_used_for_other_settings(standin, same_release):
    os.utime("resume/long.mp4", ns=(10**18, 10**18))
    result = enhance_video("resume/long.mp4", "resume/out.mp4", options=VideoOptions(crf=1))
    assert result.notices == ("starting over: the settings changed",)


def test_a_new_setting_changes_no_stamp_until_it_is_used():
    @dataclass(frozen=True)
    class LaterLook(Look):
        sparkle: float = 1.0

    today = Request("fast", Look(0.5), VideoOptions(), str)
    for stamp in (read_stamp(Path("out/a.mp4")), Stamp(None, today.digest())):
        assert stamp.answers(replace(today, look=LaterLook(0.5)))
        assert not stamp.answers(replace(today, look=LaterLook(0.5, sparkle=2)))


def test_version_2_stamps_stay_as_they_are():
    options = VideoOptions(crf=20, fps=29.97, encoder_options=(("g", "2"),), strip_metadata=True)
    request = Request("fast", Look(0.5), options, str)
    stamps = [
        Stamp(Snapshot(Path(name)).content(), request.digest()) for name in ("card/a.mp4", "pair")
    ]
    assert list(map(str, stamps)) == [
        "issfd2 AAAAAAcpGoZE47DEQph19s00",
        "issfd2 AAAAAADCAqER47DEQph19s00",
    ]
    assert [Stamp.parse(str(stamp)) for stamp in stamps] == stamps
