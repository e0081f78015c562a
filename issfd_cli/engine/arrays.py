"""A caller's array or tensor as a picture, and a picture back in the caller's form."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from issfd_cli.errors import InputError
from issfd_cli.picture import Colour, Picture

_TOP = 2**16 - 1


def to_picture[Image: (NDArray[Any], torch.Tensor)](
    frame: Image,
) -> tuple[Picture, Callable[[Picture], Image]]:
    """The picture is a copy, since callers often read the next frame into the same buffer."""
    if isinstance(frame, torch.Tensor):
        device, dtype = frame.device, frame.dtype
        plain = frame.detach().cpu()
        picture, restore = _from_array(
            (plain.float() if plain.is_floating_point() else plain).numpy()
        )
        return picture, lambda done: torch.from_numpy(restore(done)).to(device, dtype)
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be a NumPy array or a tensor, not {type(frame).__name__}")
    return _from_array(frame)


def _from_array(array: NDArray[Any]) -> tuple[Picture, Callable[[Picture], NDArray[Any]]]:
    shape, dtype = array.shape, array.dtype
    if not (array.ndim == 2 or (array.ndim == 3 and shape[2] in (1, 3))) or not array.size:
        raise InputError(f"a frame must be height x width x 3 or height x width, not {shape}")
    if dtype.kind == "f":
        if not -0.5 <= array.min() <= array.max() <= 1.5:
            raise InputError("a float frame must hold finite values from 0 to 1")
        array = (array.astype(np.float32).clip(0, 1) * _TOP).round().astype(np.uint16)
    elif dtype not in (np.uint8, np.uint16):
        raise InputError(f"a frame must be uint8, uint16 or float, not {dtype}")
    planes = tuple(np.moveaxis(np.atleast_3d(array), 2, 0).copy())
    colour = Colour("rgb" if len(planes) == 3 else "bt709", True, 8 * array.itemsize)

    def restore(done: Picture) -> NDArray[Any]:
        result = np.stack(done.planes, -1).reshape(shape)
        return (result / np.float32(_TOP)).astype(dtype) if dtype.kind == "f" else result

    return Picture(planes, colour), restore
