import fake_engine
import numpy as np
import pytest
from clips import enhance, entries, make_clip, write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import filmed, photo

from issfd_cli import EngineSettings, Look, VideoOptions
from issfd_cli.cli.look import as_options, variants_of
from issfd_cli.cli.preview import preview
from issfd_cli.pipeline.job import Source
from issfd_cli.pipeline.preview import make_preview
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.sheet import BACKGROUND, CAPTION, MARGIN


def cells(path, rows):
    """The pictures on a sheet, row by row."""
    found = []
    for row in np.split(np.asarray(Image.open(path)), rows):
        row = row[CAPTION:-MARGIN]
        edges = np.flatnonzero(np.diff((row != BACKGROUND).any((0, 2))))
        found.append([row[:, left + 1 : right + 1] for left, right in edges.reshape(-1, 2)])
    return found


def test_it_agrees_with_the_run_where_the_light_varies(issfd, tmp_path):
    image, beat = photo(size=(64, 64)), np.arange(110)
    lights = 0.12 + 0.05 * np.sin(beat / 7) + 0.1 * (beat > 60) + 0.01 * (-1) ** beat
    source = write_clip(tmp_path / "a.mkv", filmed([image * light for light in lights]))
    run = enhance(source, tmp_path / "run", options=VideoOptions(frames=True)).output
    assert issfd("preview", source, "--at", "4.36", "--at", 1, "--at", "0:02.8").exit_code == 0
    for number, row in zip((25, 70, 109), cells(tmp_path / "a.preview.png", 3), strict=True):
        assert (
            np.abs(row[3] - np.asarray(Image.open(run / f"{number + 1:06}.png"), float)).mean() < 2
        )
        assert row[3].mean() > 1.5 * row[2].mean()


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_it_enhances_only_a_few_frames(issfd, tmp_path, standin, name):
    result = issfd("preview", make_clip(tmp_path / name, 500, 5, sound=None))
    assert "Estimated time for all 500 frames on cpu: 0:00:" in result.stdout
    assert len(fake_engine.events(standin, "frame")) == 13 + 2  # Only the first moment is timed.
    for before, after, *_ in cells(tmp_path / "a.preview.png", 3):
        assert after.mean() > 2 * before.mean()


def test_the_estimate_counts_loading(tmp_path, standin):
    runner = Runner(EngineSettings())
    assert runner.enhancer and runner.seconds_to_load >= 0
    runner.seconds_to_load = 1e6
    source = Source(make_clip(tmp_path / "a.mp4"))
    assert make_preview(source, tmp_path / "a.png", runner, 1, {"": Look()}).seconds > 1e6


def test_one_frame_or_a_photograph(issfd, tmp_path):
    Image.new("L", (30, 20), 9).save(tmp_path / "b.png")
    for source in (make_clip(tmp_path / "a.mp4", 1), tmp_path / "b.png"):
        assert issfd("preview", source).exit_code == 0
        assert Image.open(source.with_suffix(".preview.png")).height < 100


@pytest.mark.parametrize("name", ["a.mkv", "a.png"])
def test_variants_are_the_looks_that_they_say(issfd, tmp_path, name):
    frames = filmed([photo(size=(48, 64)) * 0.15] * 3)
    write_clip(tmp_path / "a.mkv", frames)
    Image.fromarray(frames[0]).save(tmp_path / "a.png")
    assert issfd("preview", tmp_path / name, "--variants").exit_code == 0
    (before, usual, darker), (brighter, _, neutral) = cells(tmp_path / "a.preview.png", 2)
    assert before.mean() < darker.mean() < usual.mean() - 10 < brighter.mean() - 20
    assert np.ptp(neutral.mean((0, 1))) < np.ptp(usual.mean((0, 1))) / 2


@given(
    st.builds(
        Look,
        brightness=st.sampled_from([-4.0, 0.0, 0.5, 4.0]),
        shadows=st.sampled_from([0.0, 1.0, 1.25]),
        neutral=st.booleans(),
        deflicker=st.booleans(),
        exposure=st.sampled_from(["auto", "keep"]),
    )
)
def test_a_label_typed_back_gives_its_look(look):
    for variant in variants_of(look):
        typed = preview.make_context("preview", ["a.mp4", *as_options(variant).split()]).params
        typed["neutral"] = typed["light"] == "neutral"
        assert {name: typed[name] for name in vars(variant)} == vars(variant)


@pytest.mark.parametrize(
    ("words", "cause"),
    [("--at 9", "ends at 0.40 s"), ("--at 0 --moments 2", "not both"), ("--at soon", "soon")],
)
def test_a_bad_moment_is_one_line(issfd, tmp_path, standin, words, cause):
    result = issfd("preview", make_clip(tmp_path / "a.mp4"), *words.split())
    assert result.exit_code and cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert entries(tmp_path) == ["a.mp4"]
