"""What issfd 0.2.0 stored still counts. It wrote made_by_0_2_0 with the stand-in engine."""

import os
import shutil
from pathlib import Path

import pytest
from clips import files, records, statuses

from issfd_cli import EngineSettings, Look, OutputError, VideoOptions, enhance_video
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.stamp import Request, Stamp


@pytest.fixture(autouse=True)
def fixtures(tmp_path, monkeypatch, standin):
    shutil.copytree(Path(__file__).with_name("made_by_0_2_0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def write_output(source, model):
    """A version 2 stamp depends on absolute paths, so this one is patched into a fixture."""
    request = Request(model, Look(), VideoOptions(), str)
    stamp = Stamp(Snapshot(Path(source), follow_references=False).content(), request.digest(2))
    before, _, after = Path("out/a.mp4").read_bytes().partition(b"issfd2 ")
    Path("o.mp4").write_bytes(before + str(stamp).encode() + after[24:])


@pytest.mark.parametrize(
    "arguments",
    [
        "card -o out",
        "pair card/a.mp4 --frames -o frames",
        "card/a.mp4 -o range --start 0.04 --duration 0.08",
        "card/a.mp4 -o range --start 0.04 --end 0.12",
        "card/a.mp4 -o range/a.mp4 --start 0.04 --end 0.12",
    ],
)
def test_its_outputs_are_finished(issfd, tmp_path, arguments):
    before = files(tmp_path)
    result = issfd("enhance", *arguments.split(), "--json")
    assert (result.exit_code, set(statuses(result).values())) == (0, {"skipped"})
    assert all(Path(record["output"]).exists() for record in records(result).values())
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["out/a.mp4", "range/a.mp4"])
def test_only_a_whole_job_replaces_an_output_of_unknown_range(issfd, tmp_path, name):
    before = files(tmp_path)
    result = issfd("enhance", "card/a.mp4", "-o", name, "--end", 0.08)
    expected = f"{name} may cover more than 0s-0.08s; name another output, or give --overwrite"
    assert (result.stderr, files(tmp_path)) == (f"Error: {expected}\n", before)
    assert enhance_video("card/a.mp4", name, options=VideoOptions(crf=30)).frames == 4


def test_its_truncated_output_is_made_again(issfd):
    for path in Path("out").iterdir():
        path.write_bytes(path.read_bytes()[:-30])
    assert set(statuses(issfd("enhance", "card", "-o", "out", "--json")).values()) == {"done"}


def test_a_trial_keeps_its_segments(tmp_path):
    before = files(tmp_path)
    with pytest.raises(OutputError, match="unfinished job"):
        enhance_video("resume/long.mp4", "resume/out.mp4", options=VideoOptions(end=2))
    assert files(tmp_path) == before


def test_its_segments_start_over_in_a_later_release(monkeypatch):
    monkeypatch.setattr("issfd_cli.pipeline.clip.version", lambda package: "0.3.0")
    result = enhance_video("resume/long.mp4", "resume/out.mp4", options=VideoOptions(crf=0))
    assert (result.notices, result.frames) == (("starting over: the software changed",), 36)


def test_weights_that_are_newer_than_its_output_count_as_changed(tmp_path):
    (weights := tmp_path / "w.safetensors").write_text("weights")
    write_output("card/a.mp4", str(weights))
    settings = EngineSettings(str(weights))
    assert enhance_video("card/a.mp4", "o.mp4", enhancer=settings).skipped
    os.utime("o.mp4", (0, 0))
    assert "other weights" in enhance_video("card/a.mp4", "o.mp4", enhancer=settings).notices[0]


def test_a_segment_that_is_newer_than_its_output_counts_as_changed():
    Path("list.txt").write_text("ffconcat version 1.0\nfile card/a.mp4\n")
    write_output("list.txt", "full")
    assert enhance_video("list.txt", "o.mp4").skipped
    os.utime("o.mp4", (0, 0))
    with pytest.raises(OutputError, match="not made from this input"):
        enhance_video("list.txt", "o.mp4")
