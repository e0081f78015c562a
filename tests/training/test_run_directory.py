"""A run replaces none of the user's files, and takes none of issfd's files for footage."""

import re
import shutil
from dataclasses import replace

import pytest
from clips import files
from PIL import Image
from scenes import filmed, scene

from issfd_cli import TrainingError
from issfd_cli.training import muon, pooled, sources
from issfd_cli.training.loop import Callbacks, train
from issfd_cli.training.run_directory import check_run_directory
from issfd_cli.training.settings import TrainSettings
from issfd_cli.video.outputs import is_output
from issfd_cli.video.stamp import STILL_STAMP


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """The run's directory is inside the data directory. Steps are made cheap."""
    monkeypatch.setattr(pooled, "CLIPS_AT_ONCE", 1)
    monkeypatch.setattr(muon, "_orthogonal", lambda update: update)
    Image.fromarray(filmed([scene()], 0)[0]).save(tmp_path / "a.png")
    small = {"model": "fast", "batch": 1, "crop": 64, "steps": 1, "device": "cpu", "reuse": 50}
    return TrainSettings(tmp_path, tmp_path / "run", "synthetic", **small)


def write_output(path):
    exif = Image.Exif()
    exif[0x131] = STILL_STAMP
    Image.fromarray(filmed([scene(1)], 0)[0]).save(path, exif=exif)


def resume_run(settings, steps):
    notes = []
    train(replace(settings, steps=steps), Callbacks(note=notes.append))
    assert any(note.startswith("Resuming from step") for note in notes)
    return notes


@pytest.mark.parametrize("name", ["previews/0000001.jpg", "previews", "log.jsonl", "README.md"])
def test_a_new_run_refuses_a_directory_with_a_conflicting_file(settings, name):
    (settings.out / name).parent.mkdir(parents=True)
    (settings.out / name).write_text('{"step": "the user\'s"}\n')
    before = files(settings.data)
    with pytest.raises(TrainingError, match="choose another --out"):
        train(settings)
    assert files(settings.data) == before


def test_the_log_of_a_run_with_no_checkpoint_is_no_conflict(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"step": 50, "seconds": 9, "waited": 0, "pixels": 1}\n')
    assert check_run_directory(tmp_path, is_resuming=False) is None


def test_a_run_resumes_among_previews_and_outputs_and_keeps_edited_files(settings):
    train(settings)
    card, previews = settings.out / "README.md", settings.out / "previews"
    assert is_output(previews / "0000001.jpg")
    Image.new("RGB", (64, 64)).save(previews / "0000001.jpg")  # Untagged, as 0.2.0 wrote it.
    shutil.copytree(settings.out, settings.data / "other_run")
    write_output(settings.data / "b.png")
    assert "Leaving out 1 of issfd's own outputs" in resume_run(settings, 2)
    assert re.search(r"\| Steps \| 2 of", card.read_text())

    card.write_text(edited := card.read_text() + "\nFilmed by me.\n")
    (previews / "0000003.jpg").write_text("the user's")
    assert f"{card} was edited, so it was not updated" in resume_run(settings, 3)
    assert (card.read_text(), (previews / "0000003.jpg").read_text()) == (edited, "the user's")


def test_a_run_that_was_started_with_outputs_resumes_with_them(settings, monkeypatch):
    write_output(settings.data / "b.png")
    with monkeypatch.context() as patch:  # As 0.2.0 selected its sources.
        patch.setattr(sources, "is_output", lambda path: False)
        train(settings)
    assert resume_run(settings, 2) == ["Resuming from step 1"]
