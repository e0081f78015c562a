"""A weights file: a network's tensors, with its configuration in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from issfd_cli.errors import WeightsError
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.network import Network
from issfd_cli.weights import migration
from issfd_cli.weights.tensors import read_tensors, write_tensors

FORMAT = 3
LARGEST_WEIGHT = 1000  # Trained weights stay under 10. Far larger ones overflow half precision.


def own_tensors(network: Network) -> dict[str, Tensor]:
    """Everything but the frozen CLIP, which is stored apart."""
    return {k: v for k, v in network.state_dict().items() if not k.startswith("clip.")}


def save_network(network: Network, path: Path) -> None:
    write_tensors(path, own_tensors(network), {"format": FORMAT, "config": asdict(network.config)})


def config_from(fields: dict[str, object], version: int = FORMAT) -> ModelConfig:
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
    config = ModelConfig(**values)  # type: ignore[arg-type]
    return migration.config_from(config, version)


def load_tensors(network: Network, tensors: dict[str, Tensor], version: int) -> None:
    """Give `network` the tensors of a weights file or checkpoint of any version."""
    own = own_tensors(network)
    tensors = migration.tensors_from_1(tensors) if version == 1 else tensors
    if tensors.keys() != own.keys():
        raise KeyError(tensors.keys() ^ own.keys())
    network.load_state_dict(tensors, strict=False)


def read_network(path: Path) -> Network:
    """The network in a file, on the CPU and still without CLIP."""
    tensors, text = read_tensors(path)
    try:
        header = json.loads(text)
        version = header["format"]
        if version > FORMAT:
            raise WeightsError(f"{path} is from a newer issfd (format {version}); upgrade")
        if "run" in header:
            raise WeightsError(f"{path} is a training checkpoint; give its folder as the model")
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            network = Network(config_from(header["config"], version))
        load_tensors(network, tensors, version)
    except (TypeError, KeyError, ValueError, AttributeError, RuntimeError) as error:
        raise WeightsError(f"{path} does not hold an issfd model") from error
    if not all((tensor.abs() < LARGEST_WEIGHT).all() for tensor in tensors.values()):
        raise WeightsError(f"{path} holds weights that are not finite, or far too large")
    return network
