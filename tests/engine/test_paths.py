"""Layouts, arrays, precisions, tiles and devices."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import MODELS, enhancer, filmed, gpu_flow, needs_clip, needs_cuda, planar, psnr, scene

from issfd_cli import DeviceError, Enhancer, InputError, Look, SettingsError
from issfd_cli.analysis import flow
from issfd_cli.engine.canvas import Canvas
from issfd_cli.engine.stream import Stream
from issfd_cli.model import warp
from issfd_cli.model.cells import unpack
from issfd_cli.model.sgrd import semantic
from issfd_cli.picture import Colour, Picture
from issfd_cli.settings import CONTEXT_AFTER


@st.composite
def pictures(draw):
    height, width = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    model = draw(st.sampled_from(["rgb", "grey", (1, 1), (1, 2), (2, 2), (2, 1), (1, 4)]))
    depth, matrix = draw(st.sampled_from([8, 10, 16])), "rgb" if model == "rgb" else "bt601"
    transfer = "sdr" if model == "rgb" else draw(st.sampled_from(["sdr", "hlg", "pq"]))
    down, across = model if isinstance(model, tuple) else (1, 1)
    shapes = [(height, width)] + [(-(-height // down), -(-width // across))] * 2 * (model != "grey")
    rng, unit = np.random.default_rng(0), 2 ** (depth - 8)
    planes = [
        rng.uniform(*((126, 130) if index and model != "rgb" else (40, 60)), shape) * unit
        for index, shape in enumerate(shapes)
    ]
    planes = tuple(plane.astype(np.uint8 if depth == 8 else np.uint16) for plane in planes)
    colour = Colour(matrix, model == "rgb" or draw(st.booleans()), depth, transfer)
    return Picture(planes, colour, draw(st.booleans()))


@given(pictures())
def test_any_layout_survives_packing(picture):
    canvas = Canvas(picture, torch.device("cpu"))
    planes = [plane[0] for plane in unpack(canvas.pixels())]
    for a, b in zip(canvas.finish(planes, None, 1)().planes, picture.planes, strict=True):
        assert a.dtype == b.dtype
        assert np.abs(a.astype(int) - b).max() <= 2 ** (picture.colour.depth - 8) // 32


@given(pictures(), st.sampled_from([None, 10]))
def test_any_layout_is_brightened_in_place(picture, depth):
    outs = list(enhancer(exposure="keep", brightness=2).pictures([picture] * 2, depth=depth))
    assert len(outs) == 2
    assert [plane.shape for plane in outs[1].planes] == [plane.shape for plane in picture.planes]
    assert outs[1].colour.depth == (depth or picture.colour.depth)
    old, new = (p.planes[0].mean() / 2**p.colour.depth for p in (picture, outs[1]))
    assert new > old + 0.05


def test_arrays_and_tensors_come_back_as_they_went_in():
    frame = filmed([scene(mean=0.1)])[0]
    usual = enhancer().image(frame)
    forms = [(frame / 255, 1), (frame.astype(np.uint16) * 257, 65535), (torch.tensor(frame), 255)]
    for given_frame, white in [*forms, (torch.tensor(frame / 255).half(), 1)]:
        out = enhancer().image(given_frame)
        assert (type(out), out.dtype) == (type(given_frame), given_frame.dtype)
        assert psnr(np.asarray(out, float) / white * 255, usual) > 45
    assert enhancer().image(frame[..., 0]).shape == frame.shape[:2]


def test_push_matches_frames_though_the_caller_reuses_its_buffer():
    frames = filmed([scene(size=(32, 48), mean=0.1)] * (CONTEXT_AFTER + 3))
    engine, buffer, ready = enhancer(), np.empty_like(frames[0]), []
    engine.push(frames[0] // 2)
    engine.reset()
    for frame in frames:
        buffer[:] = frame
        ready += engine.push(buffer)
    assert len(ready) == 2
    assert np.array_equal(ready + engine.flush(), list(engine.frames(frames)))


def test_a_change_of_size_starts_a_new_scene():
    frames = filmed([scene(size=size, mean=0.1) for size in [(32, 48), (32, 48), (64, 40)]])
    assert [out.shape for out in enhancer().frames(frames)] == [frame.shape for frame in frames]


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((3, 8, 8), np.uint8),
        np.zeros((8, 8), np.int64),
        np.full((8, 8), 200.0),
        np.full((8, 8), np.nan),
        np.zeros((0, 8), np.uint8),
        np.zeros((1, 8193), np.uint8),
        "frame.png",
    ],
)
def test_bad_frames_are_refused(frame):
    with pytest.raises(InputError):
        enhancer().image(frame)


def test_bad_devices_are_refused():
    with pytest.raises(SettingsError, match="unknown device"):
        Enhancer("fast", "gpu")
    with pytest.raises(DeviceError, match="--device cpu"):
        Enhancer("fast", "cuda:99")


def outputs(engine, count=6):
    wide = scene(size=(128, 200), mean=0.08)
    return list(engine.frames(filmed([wide[:, t : t + 160] for t in range(count)], 0.015)))


def test_restoring_on_a_second_thread_changes_nothing():
    engine = Enhancer("fast", "cpu")
    with ThreadPoolExecutor(1) as engine._tuned._helper:
        overlapped = outputs(engine, CONTEXT_AFTER + 4)
    engine._tuned._helper = None
    assert np.array_equal(overlapped, outputs(engine, CONTEXT_AFTER + 4))


def plain(model):
    engine = Enhancer(model, "cpu")
    network = engine._tuned.network.float()
    network.precision = torch.float32
    return engine, network


@pytest.mark.parametrize("model", MODELS)
def test_bfloat16_is_within_48_db_of_float32(model):
    engine, network = plain(model)
    exact = outputs(engine, 2)
    network.precision = torch.bfloat16
    assert psnr(outputs(engine, 2), exact) > 48


@pytest.mark.parametrize("model", MODELS)
def test_the_gpus_flow_and_warp_are_within_38_db_of_the_cpus(model, monkeypatch):
    exact = outputs(enhancer(model))
    monkeypatch.setattr(flow, "dense_inverse_search", gpu_flow)
    monkeypatch.setattr(warp, "shift_cells", warp.sample_cells)
    assert psnr(outputs(enhancer(model)), exact) > 38


@needs_cuda
@pytest.mark.parametrize("model", MODELS)
def test_cuda_graphs_in_float16_are_within_45_db_of_float32(model, monkeypatch):
    monkeypatch.setattr(flow, "dense_inverse_search", gpu_flow)
    assert psnr(outputs(Enhancer(model, "cuda"), 30), outputs(plain(model)[0], 30)) > 45


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB")],
)
@pytest.mark.parametrize("model", MODELS)
def test_a_frame_that_does_not_fit_is_tiled_with_no_seam(model, error):
    frame = filmed([scene(size=(64, 1500), mean=0.08)], 0.02)[0]
    engine = Enhancer(model, "cpu")
    whole, widths = engine.image(frame), []

    def small_memory(_, inputs):
        if inputs[0].shape[-1] > 300:
            raise error
        widths.append(inputs[0].shape[-1])

    engine._tuned.network.denoiser.register_forward_pre_hook(small_memory)
    assert np.abs(engine.image(frame).astype(int) - whole).max() <= 2
    assert len(widths) > 1


def test_reading_measurements_a_frame_late_as_on_cuda_changes_no_picture():
    pictures = [planar(16 + 219 * frame[..., 1] / 255) for frame in filmed([scene(mean=0.1)] * 28)]
    results = []
    for lag in (0, 1):
        stream = Stream(enhancer()._tuned, Look())
        stream.lag = lag
        results.append([each.planes[0] for each in stream.run(pictures)])
    assert len(results[0]) == len(pictures)
    assert np.array_equal(*results)


@needs_clip
def test_clip_is_built_only_for_footage_that_needs_it():
    engine = Enhancer("full", "cpu")
    list(engine.frames(filmed([scene()] * 3, 0)))
    assert engine._tuned.network.clip is None
    engine.image(filmed([scene(mean=0.08)])[0])
    assert engine._tuned.network.clip is not None


@needs_clip
def test_holding_clips_coarse_features_saves_work_and_keeps_the_picture(monkeypatch):
    engine, runs = Enhancer("full", "cpu"), []
    engine.prepare()
    engine._tuned.network.clip.stages[0].register_forward_hook(lambda *_: runs.append(1))
    first, second = scene(mean=0.08), scene(mean=0.05)[::-1, ::-1]
    frames = filmed([np.roll(each, 2 * n, 1) for each in (first, second) for n in range(10)])
    held = np.stack(list(engine.frames(frames)))
    assert len(runs) == 4  # At each scene's first and ninth frames
    monkeypatch.setattr(semantic, "HELD_FRAMES", 1)
    assert psnr(held, np.stack(list(engine.frames(frames)))) > 45
