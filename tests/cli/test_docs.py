"""The docs, and the command with the real engine."""

import json
import re
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from clips import ROOT, first_frame, invoke, make_clip, read_video
from PIL import Image

from issfd_cli.cli.main import cli
from issfd_cli.cli.reference import reference


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == reference()


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clip(tmp_path / "night.mp4", 4)
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["result"].frames == 4


def test_the_sample_is_brightened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in ("sample", "enhance sample.mp4 --model fast --duration 0.1"):
        result = CliRunner().invoke(cli, line.split())
        assert result.exit_code == 0, result.output
    after = read_video(tmp_path / "sample.0s-0.1s.enhanced.mp4")[1]
    assert after.mean() > read_video(tmp_path / "sample.mp4")[1][: len(after)].mean() + 10


def test_info_describes_the_machine():
    shown = CliRunner().invoke(cli, ["info", "--device", "cpu"]).stdout
    assert re.search(r"device: +cpu", shown)
    assert re.search(r"encoders: +h264, hevc, av1, vp9, prores, dnxhr, ffv1, tiff", shown)
    assert "weights:" in shown


def run_recipe(title):
    """In the current folder, with the `fast` model."""
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    assert page.count("\n## ") == 4, "each recipe needs a test"
    (block,) = re.findall(r"```sh\n(.*?)```", page.split(f"## {title}")[1].split("\n## ")[0], re.S)
    for line in block.splitlines():
        words, _, log = line.partition(" >> ")
        result = invoke(*words.split()[1:])
        assert result.exit_code == 0, result.output
        if log:
            with Path(log).open("a") as file:
                file.write(result.stdout)


def test_the_phone_recipe(tmp_path, monkeypatch):
    def setup(output, video):
        video.set_display_rotation(-90)
        output.metadata["location"] = "+48.8577+002.2950/"

    monkeypatch.chdir(tmp_path)
    source = make_clip(tmp_path / "IMG_0042.MOV", 3, setup=setup)
    run_recipe("A phone clip")
    assert Path("IMG_0042.preview.png").exists() and first_frame("party.mp4").rotation == -90
    assert b"48.8577" in source.read_bytes() and b"48.8577" not in Path("party.mp4").read_bytes()


def test_the_dashcam_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clip(tmp_path / "drive.mp4", 8, 5, (256, 120))
    run_recipe("A dashcam still")
    assert (Image.open("moment.png").size, Image.open("plate.png").size) == ((256, 120), (96, 64))


def test_the_editors_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = make_clip(tmp_path / "scene.mov", 16, 10, (256, 120))
    run_recipe("A night look")
    luma = read_video(tmp_path / "scene.clean.mov")[1] / 4
    assert np.abs(luma - read_video(source)[1][10:15]).mean() < 1
    assert len(list(tmp_path.glob("frames/scene.1s-1.5s/*.tif"))) == 5


def test_the_cctv_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for night in ("monday", "tuesday"):
        make_clip(tmp_path / "cctv" / f"{night}.ts", 3)
        run_recipe("A nightly CCTV folder")
    log = [json.loads(line)["status"] for line in Path("log.jsonl").read_text().splitlines()]
    assert log == ["done", "skipped", "done"] and Path("last-night.png").exists()
