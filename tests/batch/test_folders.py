import subprocess
from pathlib import Path

import fake_engine
import pytest
from clips import command, entries, listing, make_clip, statuses
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from issfd_cli import VideoOptions
from issfd_cli.batch.discovery import plan_jobs


@pytest.fixture
def card(tmp_path):
    card = tmp_path / "card"
    make_clip(card / "night" / "a.MP4", 3)
    make_clip(card / "b.mkv", 4)
    Image.new("RGB", (8, 8), (9, 9, 9)).save(card / "c.JPG")
    for name in ("broken.mp4", "notes.txt", "._a.mp4"):
        (card / name).write_text("not a video")
    return card


def test_a_tree_is_mirrored_once_and_a_bad_file_costs_only_itself(issfd, card, standin):
    out = card / "out"
    first = issfd("enhance", card, "-o", out, "--json")
    expected = {"a.MP4": "done", "b.mkv": "done", "c.JPG": "done", "broken.mp4": "failed"}
    assert (first.exit_code, statuses(first)) == (1, expected)
    assert "broken.mp4 is not a video" in first.stderr.splitlines()[-2]
    assert listing(out) == ["b.mkv", "c.JPG", "night/a.mp4"]
    assert len(fake_engine.events(standin, "load")) == 1
    (card / "broken.mp4").unlink()
    standin.unlink()
    second = issfd("enhance", card, "-o", out, "--json")
    assert (second.exit_code, set(statuses(second).values())) == (0, {"skipped"})
    assert not fake_engine.events(standin, "load")
    elsewhere = issfd("enhance", card, "--json")  # finds `out`, and knows its own work
    assert statuses(elsewhere) == {"a.MP4": "done", "b.mkv": "done", "c.JPG": "done"}
    assert len(elsewhere.stdout.splitlines()) == 3


def test_a_dry_run_writes_and_loads_nothing(issfd, card, standin):
    result = issfd("enhance", card, "-o", card.parent / "out", "--dry-run")
    assert f"{card / 'b.mkv'} -> {card.parent / 'out' / 'b.mkv'}" in result.stdout
    assert (result.exit_code, entries(card.parent), standin.exists()) == (0, ["card"], False)


def test_enhancing_a_folder_into_itself_harms_no_input(issfd, tmp_path):
    originals = {name: make_clip(tmp_path / name).read_bytes() for name in ("a.mp4", "a.avi")}
    for _ in range(2):
        assert issfd("enhance", tmp_path, "-o", tmp_path, "--overwrite").exit_code == 0
        assert listing(tmp_path) == ["a.avi", "a.avi.enhanced.mp4", "a.enhanced.mp4", "a.mp4"]
    assert {name: (tmp_path / name).read_bytes() for name in originals} == originals


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["one", "two"]),
            st.sampled_from(["a", "A", "a.avi", "a.2", "a.enhanced", "b"]),
            st.sampled_from([".mp4", ".MP4", ".avi", ".ts"]),
        ),
        min_size=1,
    ),
    st.sampled_from([None, Path("/absent/one"), Path("/absent/out")]),
)
def test_no_two_inputs_share_an_output_and_no_output_is_an_input(names, folder):
    inputs = [Path("/absent", parent, stem + suffix) for parent, stem, suffix in sorted(names)]
    outputs = [job.destination for job in plan_jobs(inputs, folder, VideoOptions(), False)]
    keys = {str(path).lower() for path in outputs}
    assert len(keys) == len(inputs)
    assert not keys & {str(path).lower() for path in inputs}


def test_folders_of_frames_are_mirrored_and_skipped(issfd, tmp_path):
    names = [f"{clip}/{number}.png" for clip in ("pair1", "pair2") for number in (1, 2)]
    for name in names:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (9, 9, 9)).save(tmp_path / "in" / name)
    arguments = "enhance", tmp_path / "in", "--frames", "--json", "-o"
    for status in ("done", "skipped"):
        assert statuses(issfd(*arguments, tmp_path / "out")) == {"pair1": status, "pair2": status}
    assert listing(tmp_path / "out") == names
    issfd(*arguments, tmp_path / "videos", "--fps", 30)
    assert listing(tmp_path / "videos") == ["pair1.mp4", "pair2.mp4"]
    issfd("enhance", tmp_path / "in" / "pair1", "--frames", "-o", tmp_path / "one")
    assert listing(tmp_path / "one") == ["1.png", "2.png"]


def test_missing_weights_stop_the_batch_at_once(issfd, card, standin):
    (card / "notes.txt").unlink()
    result = issfd("enhance", card, "--model", "missing")
    assert (result.exit_code, result.stderr) == (1, "Error: no such weights\n")


def test_two_runs_at_once_share_the_work(tmp_path, standin, monkeypatch):
    monkeypatch.setenv("STANDIN_DELAY", "0.02")
    for number in range(8):
        make_clip(tmp_path / "in" / f"{number}.mp4", 5)
    arguments = command("enhance", tmp_path / "in", "-o", tmp_path / "out")
    runs = [subprocess.Popen(arguments) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(fake_engine.events(standin, "frame")) == 40
    assert entries(tmp_path / "out") == listing(tmp_path / "in")
