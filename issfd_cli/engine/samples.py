"""Stored samples to YCbCr in [0, 1] and [-0.5, 0.5] and back, with no help from swscale."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from issfd_cli.model.cells import resize
from issfd_cli.model.transfer import upload
from issfd_cli.picture import Colour, Picture, Plane
from issfd_cli.video.chroma import upsample_chroma
from issfd_cli.video.matrices import convert_matrix

# Added before rounding down, so that a cleaned sky does not break into bands. Bayer's pattern is
# the same in every frame, so it adds no shimmer, and it leaves whole codes as they are.
_BAYER = (0, 8, 2, 10), (12, 4, 14, 6), (3, 11, 1, 9), (15, 7, 13, 5)
DITHER = (np.array(_BAYER, np.float32) + 0.5) / 16


def upload_codes(plane: Plane, device: torch.device) -> Tensor:
    """Codes as they are. torch computes little on uint16, so those are widened."""
    return upload(plane if plane.dtype == np.uint8 else plane.astype(np.int32), device)


def as_plane(codes: NDArray[Any]) -> Plane:
    """A result of `quantise`, in the type that pictures have."""
    return np.ascontiguousarray(codes, np.uint8 if codes.dtype == np.uint8 else np.uint16)


def decode(picture: Picture, device: torch.device) -> list[Tensor]:
    """Each plane as floats, still at its own size and in its own colour model."""
    pairs = zip(picture.planes, picture.colour.levels(), strict=False)
    return [
        upload_codes(plane, device).float().sub_(zero).div_(span) for plane, (zero, span) in pairs
    ]


def encode(planes: Sequence[Tensor], colour: Colour) -> tuple[Plane, ...]:
    return tuple(as_plane(codes.cpu().numpy()) for codes in quantise(planes, colour))


def quantise(planes: Sequence[Tensor], colour: Colour) -> list[Tensor]:
    """Dithered codes, still on the planes' device."""
    codes = [
        _dither(plane, zero).add_(plane, alpha=span).clamp_(0, colour.top_code).int()
        for plane, (zero, span) in zip(planes, colour.levels(), strict=False)
    ]
    return [each.byte() for each in codes] if colour.depth == 8 else codes


def _dither(plane: Tensor, zero: float) -> Tensor:
    rows, columns = plane.shape
    return _strip(zero, columns, plane.device).tile(rows // 4 + 1, 1)[:rows]


@lru_cache(8)
def _strip(zero: float, columns: int, device: torch.device) -> Tensor:
    return upload(np.tile(DITHER + np.float32(zero), columns // 4 + 1)[:, :columns], device)


def rescale(plane: Tensor, size: Sequence[int]) -> Tensor:
    """A 2-D plane enlarged bilinearly."""
    return resize(plane[None, None], size)[0, 0]


def rgb_image(picture: Picture) -> Tensor:
    """(height, width, 3) in [0, 1], on the CPU."""
    planes, colour = decode(picture, torch.device("cpu")), picture.colour
    if len(planes) == 1:
        planes *= 3
    elif colour.matrix != "rgb":
        luma, *chroma = (plane.numpy() for plane in planes)
        chroma = [upsample_chroma(plane, luma.shape, colour.siting) for plane in chroma]
        rgb = convert_matrix(np.stack([luma, *chroma]), colour.matrix, "rgb")
        planes = list(torch.from_numpy(rgb))
    return torch.stack(planes, -1).clamp_(0, 1)
