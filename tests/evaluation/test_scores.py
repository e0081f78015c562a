import json

import numpy as np
import pytest
from click.testing import CliRunner
from clips import files
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import filmed, scene
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from issfd_cli.cli.main import cli
from issfd_cli.evaluation import metrics
from issfd_cli.video.outputs import is_output


def scores(outputs, references):
    tally = metrics.Tally()
    for pair in zip(outputs, references, strict=True):
        tally.add(*pair)
    return tally.scores()


def evaluate(*arguments):
    return CliRunner().invoke(cli, ["evaluate", *map(str, arguments)])


def save(folder, frames, suffix="png"):
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        path = folder / f"{index}.{suffix}"
        np.save(path, frame[..., ::-1]) if suffix == "npy" else Image.fromarray(frame).save(path)


@given(st.integers(0, 99), st.floats(0.005, 0.3))
def test_psnr_and_ssim_match_scikit_image(seed, noise):
    a, b = filmed([scene(seed, (32, 48))] * 2, noise, seed)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    options["data_range"] = 255
    assert metrics.psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b))
    assert metrics.ssim(a, b) == pytest.approx(structural_similarity(a, b, **options), abs=1e-4)


def test_a_flickering_still_clip_scores_badly_over_time():
    still = filmed([scene(mean=0.3)], 0)[0]
    found = scores([still, still + 10] * 3, [still] * 6)
    assert found["alv"] == pytest.approx(25, abs=0.01)
    assert found["mabd"] == pytest.approx(100, abs=0.01)
    assert found["warp_error"] == pytest.approx((10 / 255) ** 2, rel=0.02)


def test_motion_is_not_warp_error():
    wide = filmed([scene(size=(96, 160))], 0)[0]
    pan = [np.ascontiguousarray(wide[:, 3 * t : 3 * t + 128]) for t in range(3)]
    assert scores(pan, pan)["warp_error"] < 1e-4


def test_a_model_is_scored_and_plotted(tmp_path):
    save(tmp_path / "input/[red]$x^", filmed([scene(mean=0.1)] * 3))
    save(tmp_path / "GT/[red]$x^", filmed([scene()] * 3, 0))
    done = evaluate("--data", tmp_path, "--model", "fast", "--json", "--plot", tmp_path / "p.svg")
    assert json.loads(done.stdout)["means"]["all"]["psnr"] > 20
    assert "<svg" in (tmp_path / "p.svg").read_text()
    assert "[red]$x^" in evaluate("--data", tmp_path, "--outputs", tmp_path / "input").stdout
    assert evaluate("--data", tmp_path, "--plot", tmp_path / "p.svg").exit_code == 1


def test_sdsd_counts_30_frames_of_its_test_clips_and_its_arrays_are_bgr(tmp_path):
    frames = filmed([scene(size=(32, 48))] * 31)
    for name in ("pair13", "pair2"):
        save(tmp_path / "indoor_np/GT" / name, frames, "npy")
    save(tmp_path / "out/pair13", [*frames[:30], frames[0] // 2])
    done = evaluate("--data", tmp_path / "indoor_np", "--outputs", tmp_path / "out", "--json")
    assert json.loads(done.stdout)["means"]["SDSD indoor"]["psnr"] == metrics.MOST_PSNR


def test_clips_of_different_lengths_are_refused(tmp_path):
    save(tmp_path / "input/a", filmed([scene()] * 2))
    save(tmp_path / "GT/a", filmed([scene()] * 3))
    done = evaluate("--data", tmp_path, "--model", "fast")
    assert done.exit_code == 1
    assert "differ in length" in done.stderr


@pytest.mark.parametrize(
    "name", ["GT/b.png", "input/b.png", "out/b.png", "GT/a/1.png", "GT/a/new.png", "link.png"]
)
def test_a_plot_never_replaces_or_joins_an_input(tmp_path, name):
    frames = filmed([scene(size=(32, 48))] * 2)
    for side in ("GT", "input", "out"):
        save(tmp_path / side / "a", frames)
        Image.fromarray(frames[0]).save(tmp_path / side / "b.png")
    (tmp_path / "link.png").hardlink_to(tmp_path / "GT/b.png")
    before = files(tmp_path)
    arguments = "--data", tmp_path, "--outputs", tmp_path / "out", "--overwrite", "--plot"
    result = evaluate(*arguments, tmp_path / name)
    assert result.exit_code == 1 and "the input" in result.stderr
    assert files(tmp_path) == before


def test_overwrite_replaces_an_earlier_plot_in_the_data_directory(tmp_path):
    for side in ("GT", "input"):
        save(tmp_path / side / "a", filmed([scene(size=(32, 48))] * 2))
    plot = tmp_path / "plot.png"
    plot.write_bytes(b"earlier")
    arguments = "--data", tmp_path, "--outputs", tmp_path / "input", "--plot", plot, "--overwrite"
    assert evaluate(*arguments).exit_code == 0 and is_output(plot)
