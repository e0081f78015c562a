"""The closing figures, and the plot."""

import re

import numpy as np
import pytest
from clips import enhance, entries, files, make_clip, records, statuses, write_clip
from PIL import Image
from scenes import enhancer, filmed, photo

from issfd_cli import NoticeKind, VideoOptions, enhance_video
from issfd_cli.pipeline import plot

LIT = photo(size=(96, 128))


def test_the_gain_is_in_stops_and_the_noise_in_codes(tmp_path):
    grey = filmed([np.full((96, 128, 1), 0.2)] * 8, 5 / 255)
    source = write_clip(tmp_path / "a.mkv", [frame.repeat(3, 2) for frame in grey])
    result = enhance_video(source, enhancer=enhancer(exposure="keep", brightness=1.5))
    assert (result.gain, result.untouched) == (pytest.approx(1.5), 0)
    assert result.noise == pytest.approx(5, rel=0.25)


def test_a_clip_that_needs_nothing_says_so(tmp_path):
    result = enhance(write_clip(tmp_path / "a.mkv", filmed([LIT] * 4, 0)))
    assert (result.gain, result.untouched) == (0, 1)
    assert [notice.kind for notice in result.notices] == [NoticeKind.UNCHANGED]
    assert enhance(tmp_path / "a.mkv").gain is None


def test_only_the_frames_that_are_written_count(issfd, tmp_path):
    dark = photo("chelsea", (96, 128)) * 0.1
    source = write_clip(tmp_path / "a.mkv", filmed([LIT] * 6 + [dark] * 6, 0))
    result = issfd("enhance", source, "--start", 0.12, "--end", 0.28, "--compare", "--json")
    record = records(result)["a.mkv"]
    assert (record["frames"], record["untouched"], record["notices"]) == (4, 0.75, [])
    said = re.search(
        r"fps\): gain \+(.*) stops, noise .*, 75% of frames left alone\n", result.stderr
    )
    assert float(said[1]) == pytest.approx(record["gain"], abs=0.06) and record["gain"] > 0.5


@pytest.fixture
def panels(monkeypatch):
    """The lines of each panel in the last plot, as (x, before, after)."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    found, draw = [], FigureCanvasAgg.draw

    def spy(canvas):
        lines = [axes.lines for axes in canvas.figure.axes]
        found[:] = [(a.get_xdata(), a.get_ydata(), b.get_ydata()) for a, b in lines]
        draw(canvas)

    monkeypatch.setattr(FigureCanvasAgg, "draw", spy)
    return found


def test_the_plot_shows_the_frames_brightness_at_their_times(tmp_path, panels):
    frames = filmed([LIT[..., 1:2].repeat(3, 2) * light for light in np.linspace(0.1, 0.2, 8)])
    source, options = write_clip(tmp_path / "a.mkv", frames), VideoOptions(start=0.08, frames=True)
    output = enhance(source, options=options, report=tmp_path / "plot.png").output
    ((seconds, before, after),) = panels
    assert seconds == pytest.approx(np.arange(2, 8) / 25)
    assert before == pytest.approx(np.mean(frames[2:], (1, 2, 3)), abs=0.1)
    assert after == pytest.approx(
        [np.mean(Image.open(path)) for path in sorted(output.iterdir())], abs=0.5
    )
    assert Image.open(tmp_path / "plot.png").format == "PNG"


def test_a_batch_has_one_plot(issfd, tmp_path, standin, monkeypatch, panels):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp4", "$\\b$ 夜.mp4"):
        make_clip(tmp_path / "in" / name, 5)
    for name in ("c.png", "$\\d$.png"):
        Image.new("L", (8, 8), 9).save(tmp_path / "in" / name)
    words = "enhance", "in", "-o", "out", "--report", "out/plot.png", "--json"
    assert issfd(*words).exit_code == 0
    assert [len(x) for x, _, _ in panels] == [5, 5, 2]

    before, again = files(tmp_path), issfd(*words)
    assert "plot.png was not written" in again.stderr and files(tmp_path) == before

    monkeypatch.setattr(plot, "MOST_PANELS", 1)
    assert set(statuses(issfd(*words, "--brightness", 1)).values()) == {"done"}
    assert [len(x) for x, _, _ in panels] == [4]
    assert "no videos or pictures" in issfd("enhance", "out").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--report mine.png", "exists"),
        ("--report a.png --overwrite", "an input or an output"),
        ("--report a.enhanced.png", "an input or an output"),
        ("--report plot.csv", "use .png"),
    ],
)
def test_a_bad_report_is_refused_before_any_work(
    issfd, tmp_path, standin, monkeypatch, words, cause
):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "mine.png"):
        Image.new("L", (8, 8), 9).save(name)
    result = issfd("enhance", "a.png", *words.split())
    assert result.exit_code == 1 and cause in result.stderr
    assert (entries(tmp_path), standin.exists()) == (["a.png", "mine.png"], False)
