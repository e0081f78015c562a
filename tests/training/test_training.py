import json
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from clips import make_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import MODELS, filmed, needs_clip, needs_cuda, planar, psnr, scene

from issfd_cli import Enhancer, Look, SettingsError, TrainingError
from issfd_cli.model.cells import pack, unpack
from issfd_cli.training import checkpoint, clips, losses, replay, setup
from issfd_cli.training.loop import Callbacks, train
from issfd_cli.training.pooled import denoise
from issfd_cli.training.ranks import joined
from issfd_cli.training.replay import turned
from issfd_cli.training.settings import TrainSettings
from issfd_cli.training.sources import gather_sources
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.store import read_network
from issfd_cli.weights.tensors import read_tensors

SMALL = ["--model", "fast", "--batch", "2", "--crop", "64", "--device", "cpu"]


@pytest.fixture
def lit(tmp_path):
    (tmp_path / "lit").mkdir()
    for seed, name in enumerate("abc"):
        Image.fromarray(filmed([scene(seed)], 0)[0]).save(tmp_path / "lit" / f"{name}.png")
    small = {"model": "fast", "batch": 4, "crop": 64, "steps": 2, "device": "cpu", "reuse": 50}
    return TrainSettings(tmp_path / "lit", tmp_path / "run", "synthetic", **small)


@pytest.fixture
def dark(tmp_path, lit):
    """SDSD's layout. Reading a reference or the test clip would fail."""
    root = tmp_path / "SDSD/indoor_np"
    for folder in ("input/pair2", "input/pair13", "GT/pair2"):
        (root / folder).mkdir(parents=True)
        for index, frame in enumerate(filmed([scene(mean=0.1)] * 4, 0.02)):
            np.save(root / folder / f"{index}.npy", frame if folder == "input/pair2" else frame[0])
    return replace(lit, data=tmp_path / "SDSD", recipe="adapt", batch=32)


def log_of(settings):
    return [json.loads(line) for line in (settings.out / "log.jsonl").read_text().splitlines()]


def same_weights(a, b):
    a, b = (read_network(model_file(str(model))).state_dict() for model in (a, b))
    return all(torch.equal(a[name], b[name]) for name in a)


def test_the_synthetic_recipe_learns_and_leaves_a_model_a_card_and_a_preview(lit):
    seen = []
    train(replace(lit, steps=100), Callbacks(progress=lambda step, done, loss: seen.append(loss)))
    assert np.mean(seen[-30:]) < 0.7 * np.mean(seen[:10])
    assert [row["step"] for row in log_of(lit)] == [50, 100]
    assert Enhancer(lit.out).image(filmed([scene(mean=0.1)])[0]).mean() > 90
    assert str(lit.data) not in (lit.out / "README.md").read_text()
    assert Image.open(lit.out / "previews/0000100.jpg").size == (240, 180)


@pytest.mark.parametrize("teacher", MODELS)
def test_a_teacher_moves_the_targets_a_little_and_leaves_the_inputs(lit, teacher):
    def first_batch(settings):
        with joined("cpu") as ranks:
            network = setup.build_network(settings, ranks, None)
            sources = gather_sources(settings, print)
            recipe = setup.build_recipe(settings, network, sources, ranks)
        recipe.begin(0)
        return recipe.draw()

    alone, taught = first_batch(lit), first_batch(replace(lit, teacher=teacher))
    assert torch.equal(alone["pixels"], taught["pixels"])
    moved, noise = ((x - alone["clean"]).std() for x in (taught["clean"], alone["pixels"]))
    assert 0 < moved < 0.4 * noise


def test_a_run_keeps_its_teacher_and_its_card_names_no_path(lit):
    teacher = str(model_file("fast"))
    train(replace(lit, teacher=teacher))
    assert "| Taught by | local weights |" in (lit.out / "README.md").read_text()
    with pytest.raises(TrainingError, match="a different teacher"):
        train(replace(lit, steps=4))
    with pytest.raises(SettingsError, match="--teacher needs --recipe synthetic"):
        replace(lit, recipe="adapt", teacher="full")


def test_a_seed_repeats_a_run(lit):
    runs = [train(replace(lit, out=lit.out / str(n), seed=s)) for n, s in enumerate((1, 1, 2))]
    assert same_weights(runs[0], runs[1])
    assert not same_weights(runs[0], runs[2])


def test_adapting_reads_no_reference_and_keeps_weights_that_it_cannot_better(dark):
    notes = []
    train(dark, Callbacks(notes.append, verdict=notes.append))
    assert "Leaving out 1 clips" in notes[0]
    assert notes[1].startswith("Training did not help")
    assert same_weights(dark.out, "fast")
    assert {"neighbour", "anchor", "residual"} <= set(log_of(dark)[0])


def test_the_papers_recipe_has_its_settings_and_losses(dark):
    values = TrainSettings(dark.data, recipe="paper").recipe_values
    assert (values.batch, values.crop, values.rate, values.epochs) == (4, 256, 3e-4, 50)
    train(replace(dark, recipe="paper", steps=None, epochs=2, batch=4, changes={"scales": (1,)}))
    row = log_of(dark)[0]
    assert row["step"] == 2
    assert {"residual", "consistency", "global", "pixel", "smooth", "temporal"} < set(row)
    assert read_network(model_file(str(dark.out))).config.scales == (1,)


@needs_clip
@pytest.mark.parametrize("changes", [{}, {"frequency": False}, {"denoiser": False}])
def test_full_trains_on_camera_files(dark, tmp_path, changes):
    make_clip(tmp_path / "card/one.mp4", 4, sound=None)
    (tmp_path / "card/broken.mp4").touch()
    settings = replace(dark, data=tmp_path / "card", model="full", recipe="paper", batch=2)
    train(replace(settings, changes=changes))
    assert Enhancer(dark.out).image(filmed([scene(mean=0.1)])[0]).mean() > 80


@needs_cuda
def test_cuda_trains_in_mixed_precision_with_workers(lit):
    train(replace(lit, device="cuda", steps=100, workers=2))
    first, last = log_of(lit)
    assert last["fidelity"] < first["fidelity"]


def test_a_killed_run_resumes(lit):
    command = [sys.executable, "-m", "issfd_cli", "train", "--recipe", "synthetic", *SMALL]
    command += ["--data", lit.data, "--out", lit.out, "--checkpoint-seconds", "0"]
    with subprocess.Popen([*command, "--steps", "9999"]) as process:
        try:
            while not (lit.out / checkpoint.FILE).exists():
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(TrainingError, match="another run"):
                train(replace(lit, batch=2))
        finally:
            process.kill()
    step, notes = json.loads(read_tensors(lit.out / checkpoint.FILE)[1])["step"], []
    train(replace(lit, batch=2, steps=step + 2), Callbacks(notes.append))
    assert notes == [f"Resuming from step {step}"]
    tensors = read_tensors(lit.out / checkpoint.FILE)[0]
    assert tensors["optimiser/denoiser.local.bias/step"] == step + 2
    with pytest.raises(TrainingError, match="different seed"):
        train(replace(lit, batch=2, seed=5))


def test_a_non_finite_loss_leaves_the_checkpoint(lit, monkeypatch):
    train(lit)
    before = (lit.out / checkpoint.FILE).read_bytes()
    monkeypatch.setattr(losses, "fidelity", lambda output, clean: output.mean() * torch.nan)
    with pytest.raises(TrainingError, match="not finite at step 3"):
        train(replace(lit, steps=4, checkpoint_seconds=0))
    assert (lit.out / checkpoint.FILE).read_bytes() == before


def test_a_folder_with_someones_readme_is_left_alone(lit):
    lit.out.mkdir()
    (lit.out / "README.md").write_text("mine")
    with pytest.raises(TrainingError, match="already holds"):
        train(lit)


def test_two_ranks_share_one_run(lit):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--master-addr", "127.0.0.1", "--master-port", str(port), "-m", "issfd_cli"]
    command += ["train", "--recipe", "synthetic", *SMALL, "--data", lit.data, "--out", lit.out]
    subprocess.run([*command, "--steps", "3"], check=True, timeout=300)
    assert "3 of 4 crops" in (lit.out / "README.md").read_text()
    alone = train(replace(lit, out=lit.out / "alone", batch=2, steps=3, reuse=TrainSettings.reuse))
    assert not same_weights(lit.out, alone)


def test_only_one_length_is_taken(lit):
    with pytest.raises(SettingsError, match="only one"):
        replace(lit, minutes=1)


@given(st.integers(0, 7))
def test_turning_a_packed_frame_turns_its_planes(way):
    planes = [torch.rand(1, 3 * side, 3 * side) for side in (4, 2, 2)]
    for plane, got in zip(planes, unpack(turned(pack(planes), way)), strict=True):
        plane = plane.flip([axis for axis, bit in ((2, 1), (1, 2)) if way & bit])
        plane = plane.mT if way & 4 else plane
        assert torch.equal(got, plane[:, : got.shape[1], : got.shape[2]])


@given(st.floats(1, 100), st.floats(0, 1))
def test_eq_9_cannot_overflow(alpha, luma):
    assert 0 <= losses.pixel_adjustment(*torch.tensor([0.0, luma, alpha]).half()) <= 1


def test_ipd_takes_the_two_diagonals():
    planes = [torch.tensor([[1.0, 2], [4, 9]]).tile(1, n, n) for n in (4, 2, 2)]
    first, second = losses.image_pair(pack(planes))
    assert (first.unique().item(), second.unique().item()) == (3, 5)


@pytest.mark.parametrize("model", MODELS)
@torch.no_grad()
def test_training_and_the_engine_make_the_same_frames(model, monkeypatch):
    monkeypatch.setattr("issfd_cli.model.network.shading", lambda x: 0 * x[:, :3].float())
    wide = scene(size=(64, 120), mean=0.09)[..., 1]
    frames = filmed([wide[:, t // 4 : t // 4 + 96] * (1 + 0.1 * (t % 2)) for t in range(10)], 0.02)
    pictures = [planar(frame + 16.0) for frame in frames]
    engine = Enhancer(model, "cpu", look=Look(exposure="keep"))
    engine.prepare()
    network = engine._tuned.network
    moments = replay.play(network, clips.measure(network, pictures))
    batch = moments[-1] if model == "fast" else moments[5]  # `fast` looks ahead only at first.
    future = replay.stack_of("future", batch) if model == "full" else None
    taught = denoise(
        network, batch["pixels"], batch["gain"], replay.stack_of("past", batch), future
    )
    used = list(engine.pictures(pictures, depth=16))[-1 if model == "fast" else 5].planes[0]
    taught, used = unpack(taught)[0][0].numpy(), (used / 256 - 16) / 219
    assert psnr(taught, used, 1) > 60


def test_the_light_recipe_learns_and_leaves_the_denoiser_alone(lit):
    train(replace(lit, recipe="light", batch=8, steps=100))
    first, last = log_of(lit)
    assert last["shape"] + last["level"] < 0.9 * (first["shape"] + first["level"])
    new, old = (read_network(model_file(str(model))).state_dict() for model in (lit.out, "fast"))
    changed = {name.split(".")[0] for name in new if not torch.equal(new[name], old[name])}
    assert changed == {"light"}


def test_other_data_with_the_same_counts_is_not_resumed_but_moved_data_is(lit, tmp_path):
    train(lit)
    moved = replace(lit, data=lit.data.rename(tmp_path / "moved"), steps=3)
    train(moved)
    Image.fromarray(filmed([scene(9)], 0)[0]).save(moved.data / "a.png")
    with pytest.raises(TrainingError, match="different footage"):
        train(moved)


def test_a_broken_photo_is_named_and_skipped(lit):
    (lit.data / "d.png").write_bytes((lit.data / "a.png").read_bytes()[:200])
    notes = []
    train(replace(lit, steps=4), Callbacks(notes.append))
    assert len(notes) == 1
    assert notes[0].startswith("Skipping") and "d.png" in notes[0]


@pytest.mark.parametrize("size", [{"crop": 64 * 10**6}, {"batch": 10**9}, {"workers": 10**6}])
def test_absurd_sizes_are_refused(lit, size):
    with pytest.raises(SettingsError):
        replace(lit, **size)
