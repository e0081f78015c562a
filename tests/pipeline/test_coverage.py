"""An output or a resume state is never replaced by one that covers less."""

import pytest
from clips import files, listing, make_clip, read_video, records
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from issfd_cli import OutputError, VideoOptions, enhance_video
from issfd_cli.video.time_range import TimeRange


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    return make_clip(tmp_path / "n.mp4", 20, sound=None)


def interrupt_job(source, **options):
    def raise_interrupt(progress):
        if progress.done >= 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        enhance_video(source, "o.mp4", options=VideoOptions(**options), on_progress=raise_interrupt)


@pytest.mark.parametrize(
    ("arguments", "expected_name"),
    [
        ("", "n.0.4s-0.6s.enhanced.mp4"),
        ("-o out", "out/n.0.4s-0.6s.mp4"),
        ("--frames", "n.0.4s-0.6s.enhanced"),
    ],
)
def test_a_range_gets_its_own_default_name(issfd, tmp_path, arguments, expected_name):
    command = "enhance", "n.mp4", "--json", *arguments.split()
    issfd(*command)
    before = files(tmp_path)
    for spelling, status in (("--end=0.6", "done"), ("--duration=0.2", "skipped")):
        record = records(issfd(*command, "--start=0.4", spelling))["n.mp4"]
        assert (record["output"], record["status"]) == (expected_name, status)
    assert before.items() < files(tmp_path).items()


def test_the_api_names_ranges_and_a_photograph_ignores_them(tmp_path):
    ranges = [{"start": 0.4}, {"duration": 0.4}, {"start": 0.0401, "end": 0.4}]
    names = [enhance_video("n.mp4", options=VideoOptions(**each)).output.name for each in ranges]
    assert names == [f"n.{each}.enhanced.mp4" for each in ("0.4s-end", "0s-0.4s", "0.0401s-0.4s")]
    Image.new("RGB", (8, 8), (9, 9, 9)).save("p.png")
    assert enhance_video("p.png").output.name == "p.enhanced.png"
    assert enhance_video("p.png", options=VideoOptions(start=1)).skipped


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("o.mp4", {}, {"start": 0.4, "end": 0.6}),
        ("o.mkv", {}, {"end": 0.76, "crf": 30}),
        ("o.mp4", {"start": 0.2}, {"start": 0.2, "end": 0.4}),
        ("o.mp4", {"end": 0.2}, {"start": 0.2}),
        ("o.mp4", {"start": 0.2, "end": 0.6}, {"start": 0.1, "end": 0.5, "compare": True}),
        ("o.mp4", {"end": 0.4, "fps": 25}, {"end": 0.4, "fps": 5}),
        ("o", {"frames": True}, {"frames": True, "duration": 0.2}),
    ],
)
def test_less_coverage_needs_overwrite(tmp_path, name, first, second):
    enhance_video("n.mp4", name, options=VideoOptions(**first))
    before = files(tmp_path)
    with pytest.raises(OutputError, match=r"covers .*; name another output, or give --overwrite"):
        enhance_video("n.mp4", name, options=VideoOptions(**second))
    assert files(tmp_path) == before
    assert enhance_video("n.mp4", name, options=VideoOptions(**second), overwrite=True).frames


@pytest.mark.parametrize(
    ("first", "second", "frame_count"),
    [
        ({"start": 0.4, "end": 0.6}, {}, 20),
        ({"start": 0.4, "end": 0.6}, {"start": 0.2}, 15),
        ({"start": 0.4, "end": 0.6}, {"start": 0.4, "duration": 0.2, "crf": 30}, 5),
        ({}, {"duration": 60, "crf": 30}, 20),
    ],
)
def test_at_least_as_much_coverage_replaces_the_output(tmp_path, first, second, frame_count):
    enhance_video("n.mp4", "o.mp4", options=VideoOptions(**first))
    assert not enhance_video("n.mp4", "o.mp4", options=VideoOptions(**second)).skipped
    assert len(read_video(tmp_path / "o.mp4")[0]) == frame_count


def test_a_trial_does_not_replace_a_truncated_whole_output(tmp_path):
    output = enhance_video("n.mp4", "o.mp4").output
    output.write_bytes(output.read_bytes()[:-100])
    with pytest.raises(OutputError, match=r"may cover more than 0s-0\.2s"):
        enhance_video("n.mp4", "o.mp4", options=VideoOptions(end=0.2))


@pytest.mark.parametrize("interrupted_range", [{}, {"start": 1}])
def test_a_trial_keeps_the_segments_of_an_interrupted_job(tmp_path, interrupted_range):
    source, trial = make_clip(tmp_path / "long.mp4", 36, 1, sound=None), VideoOptions(end=2)
    interrupt_job(source, **interrupted_range)
    before = files(tmp_path)
    with pytest.raises(OutputError, match=r"the unfinished job for o\.mp4 covers"):
        enhance_video(source, "o.mp4", options=trial)
    assert files(tmp_path) == before
    result = enhance_video(source, "o.mp4", options=VideoOptions(**interrupted_range))
    assert result.notices[0].startswith("resuming")


@pytest.mark.parametrize("piped", [False, True])
def test_an_excerpt_keeps_the_segments_of_an_interrupted_job(tmp_path, piped):
    source = make_clip(tmp_path / "long.mp4", 36, 1, sound=None)
    excerpt = make_clip(tmp_path / "excerpt.mkv", 2, 1, sound=None)
    interrupt_job(source)
    before = files(tmp_path)
    with excerpt.open("rb") as stream, pytest.raises(OutputError, match="has another input"):
        enhance_video(stream if piped else excerpt, "o.mp4")
    assert files(tmp_path) == before
    moved = source.rename("moved.mp4")
    assert enhance_video(moved, "o.mp4").notices[0].startswith("resuming")


def test_a_range_resumes_under_either_spelling_and_overwrite_discards_it(tmp_path):
    source = make_clip(tmp_path / "long.mp4", 36, 1, sound=None)
    interrupt_job(source, start=1, end=30)
    result = enhance_video(source, "o.mp4", options=VideoOptions(start=1, duration=29))
    assert result.notices[0].startswith("resuming")
    interrupt_job(source)
    assert enhance_video(source, "o.mp4", options=VideoOptions(start=1, end=30)).skipped
    assert any(name.endswith(".segment") for name in listing(tmp_path))
    enhance_video(source, "o.mp4", options=VideoOptions(end=2), overwrite=True)
    assert listing(tmp_path) == ["long.mp4", "n.mp4", "o.mp4"]


RANGES = st.tuples(st.integers(0, 30), st.none() | st.integers(1, 30))


@given(RANGES, RANGES)
def test_ranges_compare_as_the_sets_of_times_that_they_select(first, second):
    ranges, times = [], []
    for start, length in (first, second):  # In tenths of a second.
        by_duration = VideoOptions(start=start / 10, duration=length and length / 10)
        by_end = VideoOptions(start=start / 10, end=length and (start + length) / 10)
        assert TimeRange.from_options(by_end) == TimeRange.from_options(by_duration)
        ranges.append(TimeRange.from_options(by_end))
        times.append(set(range(start, start + length if length else 100)))
    assert ranges[0].contains(ranges[1]) == (times[0] >= times[1])
    assert (str(ranges[0]) == str(ranges[1])) == (times[0] == times[1])
