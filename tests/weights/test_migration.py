"""`version1/` was written by issfd 0.1.0: 40 steps of the synthetic recipe on a tiny network.

`example.safetensors` holds three frames, and what that release made of them at a gain of 1.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from clips import write_clip
from PIL import Image
from scenes import filmed, night, scene

from issfd_cli import Enhancer, TrainingError, WeightsError
from issfd_cli.model.state import Stack
from issfd_cli.training import adapt, checkpoint
from issfd_cli.training.loop import Callbacks, train
from issfd_cli.training.settings import TrainSettings
from issfd_cli.weights.store import read_network, save_network
from issfd_cli.weights.tensors import read_tensors, write_tensors

STORED = Path(__file__).parent / "version1"
SHAPE = {"widths": (24, 4, 4, 4, 4), "blocks": (0, 1, 0, 0, 0), "merge_width": 4}


@torch.no_grad()
def test_version_1_weights_denoise_as_they_did(tmp_path):
    example = read_tensors(STORED / "example.safetensors")[0]
    own, past, future = example["frames"].float()
    gain = torch.ones_like(own[:, :1])
    save_network(read_network(STORED / "model.safetensors"), tmp_path / "saved again")
    for path in (STORED / "model.safetensors", tmp_path / "saved again"):
        network = read_network(path)
        merged = network.merge_past(own, gain, Stack(past, 3 * gain))
        output = network.restore(merged._replace(future=Stack(future, 3 * gain)))
        assert torch.allclose(output, example["output"], atol=1e-4)


def test_version_1_weights_get_the_shipped_light():
    frame = filmed([night()[0]], 0)[0]
    old, new = (Enhancer(model, "cpu").image(frame) for model in (STORED, "fast"))
    assert old.mean() == pytest.approx(new.mean(), abs=3)
    assert old.mean() > frame.mean() + 20


def test_a_version_1_run_resumes_with_its_optimiser(tmp_path):
    (tmp_path / "lit").mkdir()
    for seed, name in enumerate("abc"):
        Image.fromarray(filmed([scene(seed)], 0)[0]).save(tmp_path / "lit" / f"{name}.png")
    out = shutil.copytree(STORED, tmp_path / "run")
    changes = SHAPE | {"attention": True, "look_ahead": True}
    settings = TrainSettings(tmp_path / "lit", out, "synthetic", "fast", changes=changes)
    settings = replace(settings, batch=2, crop=64, steps=41, device="cpu")
    with pytest.raises(TrainingError, match="different seed"):
        train(replace(settings, seed=1))
    notes = []
    train(settings, Callbacks(notes.append))
    train(replace(settings, steps=42), Callbacks(notes.append))
    assert notes == ["Resuming from step 40", "Resuming from step 41"]
    old, (new, header) = (
        read_tensors(STORED / checkpoint.FILE)[0],
        read_tensors(out / checkpoint.FILE),
    )
    assert json.loads(header)["format"] == checkpoint.FORMAT
    assert new["optimiser/denoiser.local.bias/step"] == 42
    kept = [name for name in old if "illumination." not in name]
    assert set(kept) <= set(new)
    weights = [name for name in kept if name.startswith("model/")]
    assert all(torch.allclose(old[name], new[name], atol=0.01) for name in weights)


def test_a_version_2_run_keeps_the_part_that_later_models_lack(tmp_path):
    """Version 2 differs only in its header, which does not name the part."""
    (tmp_path / "lit").mkdir()
    Image.fromarray(filmed([scene()], 0)[0]).save(tmp_path / "lit" / "a.png")
    out = tmp_path / "run"
    settings = TrainSettings(tmp_path / "lit", out, "synthetic", "fast", changes=SHAPE)
    settings = replace(settings, batch=2, crop=64, steps=2, device="cpu")
    train(replace(settings, changes=SHAPE | {"neighbours": True}))
    for name in ("model.safetensors", checkpoint.FILE):
        tensors, text = read_tensors(out / name)
        header = json.loads(text) | {"format": 2}
        del (header.get("config") or header["run"]["model"])["neighbours"]
        write_tensors(out / name, {k: v.clone() for k, v in tensors.items()}, header)
    stored = read_network(out / "model.safetensors").denoiser.neighbours.describe.weight
    assert stored.abs().sum() > 0
    notes = []
    train(replace(settings, steps=3), Callbacks(notes.append))
    assert notes == ["Resuming from step 2"]
    assert read_network(out / "model.safetensors").config.neighbours


def test_a_run_resumes_when_its_named_model_has_changed_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "TRIAL_FRAMES", 8)
    (tmp_path / "dark").mkdir()
    write_clip(tmp_path / "dark" / "a.mkv", filmed([scene() * 0.1] * 10))
    out = tmp_path / "run"
    settings = TrainSettings(tmp_path / "dark", out, model="fast", batch=2, crop=64, device="cpu")
    train(replace(settings, steps=1, init="scratch", changes=SHAPE | {"merge_width": 16}))
    tensors, text = read_tensors(out / checkpoint.FILE)
    header = json.loads(text)
    header["run"]["start"] = "fast"
    # Far from a fresh network, which is what a run that lost its weights would fall back to.
    write_tensors(out / checkpoint.FILE, {k: v * 0.5 for k, v in tensors.items()}, header)
    before = {k: v.clone() for k, v in checkpoint.stored_tensors(out / checkpoint.FILE).items()}
    notes = []
    train(replace(settings, steps=2), Callbacks(notes.append))
    assert notes == ["Resuming from step 1"]
    after = read_network(out / "model.safetensors").state_dict()
    assert all(torch.allclose(after[name], value, atol=0.01) for name, value in before.items())


def test_a_checkpoint_and_a_model_are_not_taken_for_each_other(tmp_path):
    with pytest.raises(WeightsError, match="is a training checkpoint"):
        Enhancer(STORED / checkpoint.FILE)
    with pytest.raises(TrainingError, match="not a training checkpoint"):
        checkpoint.stored_config(STORED / "model.safetensors")
