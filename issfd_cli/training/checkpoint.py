"""A run's resumable state, as one safetensors file that is replaced atomically."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from issfd_cli.errors import TrainingError
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.network import Network
from issfd_cli.weights.store import config_from, load_tensors, own_tensors
from issfd_cli.weights.tensors import read_tensors, write_tensors

FORMAT = 3
FILE = "checkpoint.safetensors"


@dataclass
class Position:
    step: int = 0
    seconds: float = 0.0


def save(
    path: Path,
    network: Network,
    optimisers: list[torch.optim.Optimizer],
    position: Position,
    run: dict[str, Any],
) -> None:
    """Optimiser state is stored under each parameter's name, so it outlives a reordering."""
    tensors = {f"model/{name}": value for name, value in own_tensors(network).items()}
    for name, parameter in network.named_parameters():
        for optimiser in optimisers:
            for key, value in optimiser.state.get(parameter, {}).items():
                tensors[f"optimiser/{name}/{key}"] = value
    write_tensors(path, tensors, {"format": FORMAT, "run": run, **vars(position)})


def stored_config(path: Path) -> ModelConfig:
    header = _header(path)
    return config_from(header["run"]["model"], header["format"])


def read_identity(path: Path) -> dict[str, Any]:
    """The `run` that was passed to `save`."""
    return _header(path)["run"]


def stored_tensors(path: Path) -> dict[str, Tensor]:
    """The network's tensors, as the checkpoint's version has them."""
    tensors = read_tensors(path, ("model/",))[0]
    return {name.removeprefix("model/"): value for name, value in tensors.items()}


def restore(
    path: Path, network: Network, optimisers: list[torch.optim.Optimizer], run: dict[str, Any]
) -> Position:
    """`run` holds the settings that must not change between the two starts."""
    header, tensors = _header(path), read_tensors(path, ("optimiser/",))[0]
    stored = {"teacher": None} | header["run"] | {"model": asdict(stored_config(path))}
    stored, now = json.loads(json.dumps([stored, run]))
    if changed := [key for key, value in stored.items() if now.get(key) != value]:
        raise TrainingError(
            f"{path.parent} holds a run with a different {', '.join(changed)}; choose another --out"
        )
    try:
        load_tensors(network, stored_tensors(path), header["format"])
    except (KeyError, RuntimeError) as error:
        raise TrainingError(f"{path} is damaged: its tensors do not fit its model") from error
    names = {parameter: name for name, parameter in network.named_parameters()}
    for optimiser in optimisers:
        for parameter in (p for group in optimiser.param_groups for p in group["params"]):
            prefix = f"optimiser/{names[parameter]}/"
            for name in (name for name in tensors if name.startswith(prefix)):
                key = name.removeprefix(prefix)
                # Adam counts its steps on the CPU.
                value = (
                    tensors[name].clone()
                    if key == "step"
                    else tensors[name].to(parameter.device, copy=True)
                )
                optimiser.state[parameter][key] = value
    return Position(header["step"], header["seconds"])


def _header(path: Path) -> dict[str, Any]:
    header = json.loads(read_tensors(path, ())[1])
    if not isinstance(header, dict) or "run" not in header:
        raise TrainingError(f"{path} is not a training checkpoint; choose another --out")
    if header["format"] > FORMAT:
        raise TrainingError(f"{path} is from a newer issfd (format {header['format']}); upgrade")
    return header
