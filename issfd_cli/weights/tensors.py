"""Tensors and a JSON header in a safetensors file. Never a pickle."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from issfd_cli.atomic import atomic_path
from issfd_cli.errors import WeightsError


def write_tensors(path: Path, tensors: dict[str, Tensor], header: object = None) -> None:
    """One header key, because safetensors orders several at random and checksums must repeat."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(plain, {"issfd": json.dumps(header)}))


def read_tensors(path: Path, prefixes: tuple[str, ...] = ("",)) -> tuple[dict[str, Tensor], str]:
    """The tensors whose names start with one of `prefixes`, and the header's JSON."""
    try:
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefixes)]  # noqa: SIM118
            tensors = {name: file.get_tensor(name) for name in names}
            return tensors, (file.metadata() or {}).get("issfd", "null")
    except (SafetensorError, OSError) as error:
        raise WeightsError(f"{path} is not a readable safetensors file ({error})") from error
