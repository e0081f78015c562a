"""Brings what earlier versions of the weights and checkpoint formats hold up to date.

SGRD-Net carries over whole. Version 1's GIE-Net estimated only changes of light, so nothing in it
corresponds to today's, and the shipped GIE-Net takes its place.

A header names `neighbours` from version 3 on. Version 1 never had that part, and version 2 always.
"""

from dataclasses import replace

from torch import Tensor

from issfd_cli.model.config import ModelConfig
from issfd_cli.settings import CONTEXT_BEFORE
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.tensors import read_tensors

_USUAL_MEMORY = 5  # Version 1's K, whose place a window of CONTEXT_BEFORE frames has taken.


def config_from(config: ModelConfig, version: int) -> ModelConfig:
    if version == 1:
        share = min(config.memory / _USUAL_MEMORY, 1)
        return replace(config, memory=round(share * CONTEXT_BEFORE), neighbours=False)
    return config


def tensors_from_1(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    kept = {name: value for name, value in stored.items() if not name.startswith("illumination.")}
    return kept | read_tensors(model_file("fast"), ("light.",))[0]
