import json
import os
import random
import subprocess
import sys
from contextlib import closing

import fake_engine
import numpy as np
import pytest
from clips import clicks, command, entries, faults, make_clip, read_video

from issfd_cli import EngineSettings, Look, OutputError, VideoOptions, enhance_video
from issfd_cli.pipeline.workspace import Workspace
from issfd_cli.video.reader import open_clip

pytestmark = pytest.mark.usefixtures("standin")
LOSSLESS = VideoOptions(crf=0)
FRAMES, RATE, SEGMENT = 230, 5, 50


def interrupt(source, output, at, **arguments):
    def stop(progress):
        if progress.done >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        enhance_video(source, output, on_progress=stop, **arguments)
    assert not output.exists()


def unbroken(source):
    """The luma of one pass over the whole clip, with no segments or encoder."""
    with closing(open_clip(source)) as clip:
        pictures = fake_engine.Enhancer().pictures(frame.picture for frame in clip.frames())
        return np.array([picture.planes[0] for picture in pictures])


def long_clip(folder, name):
    if name == "joined.ts":
        half = make_clip(folder / name, FRAMES // 2, RATE, sound=None).read_bytes()
        (folder / name).write_bytes(half * 2)
        return folder / name
    if name == "uneven.mkv":
        times = np.cumsum(np.random.default_rng(0).choice([30, 70, 500], FRAMES)).tolist()
        return make_clip(folder / name, times=times)
    return make_clip(folder / name, FRAMES, RATE, sound=None if name == "raw.h264" else "aac")


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "raw.h264", "joined.ts", "uneven.mkv"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, standin, name):
    source, output = long_clip(tmp_path, name), tmp_path / "out.mp4"
    interrupt(source, output, 175, options=LOSSLESS)
    standin.unlink()
    result = enhance_video(source, output, options=LOSSLESS)
    assert result.notices[0].startswith("resuming")
    assert len(fake_engine.events(standin, "frame")) <= FRAMES - 175 + SEGMENT + 15
    times, lumas = read_video(output)
    assert np.array_equal(lumas, unbroken(source))
    assert result.journal["after"] == pytest.approx((lumas.mean((1, 2)) - 16) * 255 / 219, abs=0.01)
    assert np.diff(result.journal["seconds"]) == pytest.approx(np.diff(times), abs=1e-3)
    expected = np.diff(read_video(source)[0]) if name == "uneven.mkv" else 1 / RATE
    assert np.diff(times) == pytest.approx(expected, abs=1e-3)
    assert entries(tmp_path) == sorted([name, "out.mp4"])


@pytest.mark.shared
@pytest.mark.parametrize(("name", "suffix"), [("a.mp4", ".mp4"), ("uneven.mkv", ".mkv")])
def test_joined_segments_pass_the_checker(tmp_path, name, suffix):
    source = long_clip(tmp_path, name)
    assert not faults(source, enhance_video(source, tmp_path / f"out{suffix}").output)


@pytest.mark.parametrize("change", ["input", "settings", "weights", "format"])
def test_a_change_starts_over_and_says_so(tmp_path, standin, monkeypatch, change):
    source, output = long_clip(tmp_path, "a.mp4"), tmp_path / "out.mp4"
    interrupt(source, output, 120)
    if change == "input":
        make_clip(source, FRAMES, RATE, gop=7)
    if change == "format":
        state = Workspace(output).folder / "state.json"
        assert json.loads(state.read_text())["format"] == 2
        state.write_text('{"format": 3}')
    changed = {"settings": EngineSettings(look=Look(1)), "weights": EngineSettings()}
    if change == "weights":
        monkeypatch.setattr(fake_engine, "fingerprint", lambda *_: "newer weights")
    standin.unlink()
    result = enhance_video(source, output, enhancer=changed.get(change))
    assert result.notices == (f"starting over: the {change} changed",)
    assert len(fake_engine.events(standin, "frame")) == FRAMES


def test_a_segment_that_lost_its_end_is_redone(tmp_path):
    source, output = long_clip(tmp_path, "a.mp4"), tmp_path / "out.mp4"
    interrupt(source, output, 175, options=LOSSLESS)
    segment = sorted(Workspace(output).folder.glob("*/*.segment"))[0]
    segment.write_bytes(segment.read_bytes()[:-100])
    enhance_video(source, output, options=LOSSLESS)
    assert np.array_equal(read_video(output)[1], unbroken(source))


def test_two_runs_never_share_an_output(tmp_path):
    source, output = make_clip(tmp_path / "a.mp4"), tmp_path / "out.mp4"
    with Workspace(output).claimed(), pytest.raises(OutputError, match="another run"):
        enhance_video(source, output)
    assert entries(tmp_path) == ["a.mp4"]


def test_kills_at_random_frames_lose_nothing(tmp_path, standin):
    source, output = long_clip(tmp_path, "a.mp4"), tmp_path / "out.mp4"
    original, arguments = source.read_bytes(), command("enhance", source, "-o", output, "--crf", 0)
    for frame in random.Random(0).sample(range(1, 100), 3):
        standin.with_suffix(".killed").unlink(missing_ok=True)
        killing = os.environ | {"STANDIN_KILL_AT": str(frame)}
        assert subprocess.run(arguments, env=killing, check=False).returncode == -9
        assert not output.exists()
    subprocess.run(arguments, check=True)
    assert np.array_equal(read_video(output)[1], unbroken(source))
    assert clicks(output) == pytest.approx(clicks(source))
    assert (source.read_bytes(), entries(tmp_path)) == (original, ["a.mp4", "out.mp4"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("frames", "redone"), [(20, 20), (FRAMES, 0)])
def test_running_out_of_room_costs_no_finished_segment(tmp_path, standin, frames, redone):
    import resource

    source, output = make_clip(tmp_path / "a.mp4", frames, RATE), tmp_path / "out.mp4"
    limit = enhance_video(source, options=LOSSLESS).output.stat().st_size // 2
    result = subprocess.run(
        command("enhance", source, "-o", output, "--crf", 0),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (
        1,
        f"Error: cannot write {output}: File too large\n",
    )
    assert not output.exists()
    standin.unlink()
    assert enhance_video(source, output, options=LOSSLESS).frames == frames
    assert len(fake_engine.events(standin, "frame")) == redone


def test_no_segment_is_looked_up_before_it_exists(tmp_path, monkeypatch):
    """NFS would go on saying that it is absent after another machine had written it."""
    absent, stat = [], os.stat

    def spy(path, **options):
        if str(path).endswith(".segment") and not os.access(path, os.F_OK):
            absent.append(path)
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", spy)
    assert enhance_video(long_clip(tmp_path, "a.mp4")).frames == FRAMES
    assert not absent
