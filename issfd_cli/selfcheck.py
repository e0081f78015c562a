"""Checks a device on footage that is made up here. It loads no codec, and downloads nothing."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from issfd_cli.engine.canvas import Canvas
from issfd_cli.engine.device import Device, choose
from issfd_cli.engine.stream import Stream
from issfd_cli.engine.tuned import TunedNetwork
from issfd_cli.model.config import PRESETS
from issfd_cli.model.network import Network
from issfd_cli.model.sgrd.semantic import WIDTHS, Held, Semantic
from issfd_cli.picture import Colour, Picture
from issfd_cli.settings import CONTEXT_AFTER, Look
from issfd_cli.training.examples import LENGTH, Batch, Examples
from issfd_cli.training.settings import TrainSettings
from issfd_cli.training.synthetic import Synthetic
from issfd_cli.weights.catalogue import listing, model_file
from issfd_cli.weights.loading import find_clip
from issfd_cli.weights.store import read_network

# Heights and widths in pixels. More frames are compared than it takes to start a CUDA graph.
COMPARED_SIZE, COMPARED_FRAMES, LEAST_PSNR = (288, 512), 40, 35
TIMED_SIZE, TIMED_FRAMES = (1080, 1920), {"cpu": 12, "gpu": 240}
TRAINING_STEPS, CROP = 100, 64
LEVEL, NOISE = 20, 3  # The scene's mean above black, and the noise's deviation, in 8-bit codes.
EVEN_FEATURE = 0.3  # CLIP's have means from 0.1 to 0.9.


class Finding(NamedTuple):
    name: str
    figure: str
    passed: bool = True


class _EvenFeatures(Semantic):
    """In place of CLIP. Given no features at all, a network leaves noise that differs by device."""

    def __init__(self) -> None:
        nn.Module.__init__(self)

    def forward(self, ycbcr: Tensor, held: Held | None = None) -> list[Tensor]:
        even = torch.full_like(ycbcr[:, :1], EVEN_FEATURE)
        return [
            even[..., :: 2 << level, :: 2 << level].repeat(1, width, 1, 1)
            for level, width in enumerate(WIDTHS)
        ]


def findings(device_name: str) -> Iterator[Finding]:
    device = choose(device_name)
    yield Finding("device", f"{device.name}, {device.description}, {device.precision}")
    rng = np.random.default_rng(0)
    small, large = _pan(rng, COMPARED_SIZE, COMPARED_FRAMES)[0], _pan(rng, TIMED_SIZE, 8)[0]
    has_clip = bool(find_spec("open_clip") and find_spec("huggingface_hub"))
    has_clip = has_clip and all(entry.path for entry in listing())
    for model, config in PRESETS.items():
        name = f"{model} without CLIP" if config.semantic and not has_clip else model
        load_clip = find_clip(None) if config.semantic and has_clip else _EvenFeatures
        path, clip = model_file(model), load_clip if config.semantic else None
        tuned, on_cpu = (TunedNetwork(read_network(path), d, clip) for d in (device, choose("cpu")))
        psnr = _psnr(_enhanced(tuned, small), _enhanced(on_cpu, small))
        yield Finding(f"{name}, picture", f"{psnr:.1f} dB from the CPU's", psnr >= LEAST_PSNR)
        yield Finding(f"{name}, speed", _speed(tuned, large))
    yield _training(device)


def _enhanced(tuned: TunedNetwork, pictures: Iterable[Picture]) -> Iterator[Picture]:
    return Stream(tuned, Look()).run(pictures)


def _pan(
    rng: Generator, size: tuple[int, int], count: int, speed: int = 2
) -> tuple[list[Picture], list[Picture]]:
    """Dark 4:2:0 pictures of a texture that moves an even `speed` in pixels: noisy, and clean."""
    height, width = size
    canvas = width + speed * count, height
    octaves = (rng.normal(size=(height // n + 2, width // n + 2, 3)) for n in (4, 16, 64))
    texture = np.mean([cv2.resize(x, canvas, interpolation=cv2.INTER_CUBIC) for x in octaves], 0)
    noisy: list[Picture] = []
    clean: list[Picture] = []
    for index in range(count):
        view = texture[:, speed * index :][:, :width]
        planes = 16 + LEVEL * (1 + view[..., 0] / 2), *(128 + 3 * view[::2, ::2, k] for k in (1, 2))
        for pictures, noise in ((noisy, NOISE), (clean, 0)):
            codes = (rng.normal(plane, noise).round().clip(0, 255).astype("u1") for plane in planes)
            pictures.append(Picture(tuple(codes), Colour()))
    return noisy, clean


def _psnr(first: Iterator[Picture], second: Iterator[Picture]) -> float:
    """Of the worst plane of the worst frame."""
    pairs = (zip(a.planes, b.planes, strict=True) for a, b in zip(first, second, strict=True))
    return min(min(cv2.PSNR(a, b), 100) for planes in pairs for a, b in planes)


def _speed(tuned: TunedNetwork, pictures: list[Picture]) -> str:
    on_cuda, on_cpu = tuned.device.type == "cuda", tuned.device.type == "cpu"
    if on_cuda:
        torch.cuda.reset_peak_memory_stats(tuned.device)
    stream = _enhanced(tuned, cycle(pictures + pictures[::-1]))
    count = TIMED_FRAMES["cpu" if on_cpu else "gpu"]
    sum(1 for _ in islice(stream, 1 if on_cpu else CONTEXT_AFTER))
    began = time.perf_counter()
    sum(1 for _ in islice(stream, count))
    figure = f"{(time.perf_counter() - began) / count * 1000:.1f} ms a frame at {TIMED_SIZE[0]}p"
    if on_cuda:
        figure += f", {torch.cuda.max_memory_reserved(tuned.device) / 1e9:.2f} GB at the peak"
    return figure


class _StillScenes(Examples):
    def make(self, rng: Generator) -> Batch:
        noisy, clean = (
            torch.cat([Canvas(picture, torch.device("cpu")).pixels() for picture in pictures])
            for pictures in _pan(rng, (CROP, CROP), LENGTH, speed=0)
        )
        return {
            "pixels": noisy,
            "clean": clean,
            "gain": torch.full_like(noisy[:, :1], 100 / LEVEL),
            "flow": torch.zeros_like(noisy[:, :2]),
            "light_ratio": torch.ones(LENGTH, 1, 1, 1),
            "photo": torch.zeros(LENGTH, 1, 1, 1),
        }


def _training(device: Device) -> Finding:
    """The synthetic recipe's steps on an untrained `full`, whose loss must fall."""
    torch.manual_seed(0)
    network = Network(replace(PRESETS["full"], semantic=False))
    network.precision = device.training_dtype
    network.to(device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]
    settings = TrainSettings(Path(), recipe="synthetic", batch=4, crop=CROP, rate=1e-3)
    recipe = Synthetic(network, _StillScenes((0,)), settings, workers=0)
    optimisers, losses, began = recipe.optimisers(), [], time.perf_counter()
    recipe.begin(0)
    for step in range(TRAINING_STEPS):
        loss = torch.stack(list(recipe.losses(step).values())).sum()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
        network.zero_grad()
        losses.append(loss.item())
    first, last, seconds = fmean(losses[:3]), fmean(losses[-10:]), time.perf_counter() - began
    figure = f"loss {first:.4f} to {last:.4f} in {TRAINING_STEPS} steps, {seconds:.1f} s"
    return Finding("training", figure, last < 0.9 * first)
