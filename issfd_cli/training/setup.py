"""From settings to a network and a recipe that are ready to step."""

import os
from dataclasses import replace
from pathlib import Path

import torch

from issfd_cli.errors import SettingsError
from issfd_cli.model.config import PRESETS, ModelConfig
from issfd_cli.model.network import Network
from issfd_cli.process import usable_cores
from issfd_cli.settings import OnDownload
from issfd_cli.training import checkpoint
from issfd_cli.training.adapt import Adapt
from issfd_cli.training.clips import DarkClips, DarkenedClips
from issfd_cli.training.light import Light, Nights
from issfd_cli.training.paper import Paper
from issfd_cli.training.ranks import Ranks
from issfd_cli.training.recipe import Recipe
from issfd_cli.training.settings import SCRATCH, TrainSettings
from issfd_cli.training.synthetic import Synthetic
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.loading import find_clip
from issfd_cli.weights.store import read_network

# Fields of `ModelConfig` in which a named model differs between releases.
KEPT_BY_A_RUN = "widths", "blocks", "attention", "neighbours"


def starting_point(settings: TrainSettings) -> str:
    fresh = settings.recipe_values.from_scratch and settings.model in PRESETS
    return settings.init or (SCRATCH if fresh else settings.model)


def build_network(settings: TrainSettings, ranks: Ranks, on_download: OnDownload | None) -> Network:
    base = read_network(model_file(settings.model, on_download))
    torch.manual_seed(settings.seed)
    network, path = Network(_config(settings, base.config)), None
    parts, own = settings.recipe_values.parts, network.state_dict()
    given = {k: v for k, v in base.state_dict().items() if not k.startswith(parts)}
    start, stored = starting_point(settings), settings.out / checkpoint.FILE
    if stored.exists() and network.config.widths != base.config.widths:
        # No weights at hand have this run's shape, so `adapt` measures from where it has got to.
        given |= checkpoint.stored_tensors(stored)
    elif start != SCRATCH:
        path = model_file(start, on_download)
        initial = read_network(path)
        if initial.config.widths != network.config.widths and "denoiser" in parts:
            raise SettingsError(f"{start} has other widths than {settings.model}")
        given |= {k: v for k, v in initial.state_dict().items() if k.startswith(parts)}
    fitting = {k: v for k, v in given.items() if k in own and own[k].shape == v.shape}
    network.load_state_dict(fitting, strict=False)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(name.startswith(parts))
    return _on_device(network, path, ranks, on_download)


def _on_device(
    network: Network, path: Path | None, ranks: Ranks, on_download: OnDownload | None
) -> Network:
    """With its CLIP, which may lie beside the weights at `path`."""
    if network.config.semantic:
        network.clip = find_clip(path, on_download)()
    network.precision = ranks.device.training_dtype
    return network.to(ranks.device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _config(settings: TrainSettings, shape: ModelConfig) -> ModelConfig:
    """`full` leaves out Eq. 3, which the paper's recipe has. A stored run keeps its own shape."""
    if settings.model in PRESETS and (path := settings.out / checkpoint.FILE).exists():
        stored = checkpoint.stored_config(path)
        shape = replace(shape, **{name: getattr(stored, name) for name in KEPT_BY_A_RUN})
    if settings.model == "full" and settings.recipe == "paper":
        shape = replace(shape, attention=True)
    return replace(shape, **settings.changes)


def build_recipe(
    settings: TrainSettings,
    network: Network,
    sources: dict[Path, int],
    ranks: Ranks,
    on_download: OnDownload | None = None,
) -> Recipe:
    workers = settings.workers
    if workers is None:  # On a CPU the steps themselves need every core.
        spare = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 2
        workers = 0 if ranks.device.name == "cpu" else min(max(spare, 1), 14)
    crop, seed = settings.recipe_values.crop, (settings.seed, ranks.index)
    if settings.recipe == "light":
        return Light(network, Nights(sources, seed), settings, workers)
    if settings.recipe == "synthetic":
        teacher = None
        if settings.teacher is not None:
            path = model_file(settings.teacher, on_download)
            teacher = _on_device(read_network(path), path, ranks, on_download)
        return Synthetic(network, DarkenedClips(sources, crop, seed), settings, workers, teacher)
    kind = Adapt if settings.recipe == "adapt" else Paper
    return kind(network, DarkClips(sources, crop, seed, network), settings, workers)
