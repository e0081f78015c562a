"""Real worker processes, one of which kills itself in the middle of a segment."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import fake_engine
import numpy as np
import pytest
from clips import command, listing, make_clip, read_video, records
from PIL import Image

from issfd_cli import VideoOptions, enhance_video


@pytest.fixture
def spread(tmp_path, standin, monkeypatch):
    """A check that enhances a folder with the given options, and compares it with a local run."""
    source = make_clip(tmp_path / "in" / "long.mp4", 300, 5)
    make_clip(tmp_path / "in" / "short.mkv", 3)
    Image.new("RGB", (8, 8), (9, 9, 9)).save(tmp_path / "in" / "still.png")
    (tmp_path / "in" / "broken.mp4").touch()
    local = enhance_video(source, tmp_path / "local.mp4", options=VideoOptions(crf=0))
    standin.unlink()
    monkeypatch.setenv("STANDIN_KILL_AT", "70")
    monkeypatch.setenv("STANDIN_DELAY", "0.005")

    def check(*options):
        arguments = command(
            "enhance", tmp_path / "in", "-o", tmp_path / "out", "--crf", 0, "--json", *options
        )
        result = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False)
        assert result.stderr.endswith("3 done, 1 failed\n"), result.stderr
        assert standin.with_suffix(".killed").exists()
        assert listing(tmp_path / "out") == ["long.mp4", "short.mkv", "still.png"]
        assert all(
            map(np.array_equal, read_video(tmp_path / "out/long.mp4"), read_video(local.output))
        )
        said = records(result)
        assert said["long.mp4"]["gain"] == pytest.approx(local.gain, abs=0.01)
        assert (said["still.png"]["gain"], said["broken.mp4"]["gain"]) == (3, None)
        frames = fake_engine.events(standin, "frame")
        assert len(set(frames)) >= 2
        assert len(frames) < 304 + 70

    return check


def test_several_devices(spread):
    spread("--device", "cpu,cpu")


def test_a_dask_cluster(spread, tmp_path):
    distributed = pytest.importorskip("distributed")
    details = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            private = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            line = [sys.executable, "-m", "dask", *arguments, *private, "--scheduler-file", details]
            process = stack.enter_context(subprocess.Popen(line))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path / "dask")
        while not (details.exists() and details.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(details.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        spread("--scheduler", address)


def test_a_pipe_is_not_spread(issfd, tmp_path):
    result = issfd("enhance", make_clip(tmp_path / "a.mp4"), "-o", "-", "--device", "cpu,cpu")
    assert (result.exit_code, result.stdout) == (2, "")


def test_a_missing_device_stops_the_batch_at_once(issfd, tmp_path, standin):
    for name in ("a.mp4", "b.mp4"):
        make_clip(tmp_path / name)
    result = issfd("enhance", tmp_path, "--device", "absent,absent")
    assert (result.exit_code, result.stderr) == (1, "Error: no such device\n")
