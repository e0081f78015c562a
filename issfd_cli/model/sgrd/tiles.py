"""Runs the denoiser on a large frame in overlapping tiles."""

from collections.abc import Callable

import torch
from torch import Tensor

# In cells. Both are multiples of the coarsest scale and of the attention windows at the finest
# three, so that a tile sees the same grid as the whole frame would.
MARGIN, ALIGNMENT = 64, 64


def in_tiles(function: Callable[..., Tensor], tile: int, *inputs: Tensor | None) -> Tensor:
    """`function(*inputs)`, computed `tile` cells square at a time. The first input is a tensor."""
    first = inputs[0]
    assert first is not None
    rows, columns = first.shape[-2:]
    if max(rows, columns) <= tile:
        return function(*inputs)
    tile = max(tile // ALIGNMENT, 1) * ALIGNMENT
    result = torch.empty_like(first)
    for top in range(0, rows, tile):
        for left in range(0, columns, tile):
            up, back = min(top, MARGIN), min(left, MARGIN)
            around = (
                ...,
                slice(top - up, top + tile + MARGIN),
                slice(left - back, left + tile + MARGIN),
            )
            part = function(*(None if x is None else x[around] for x in inputs))
            inner = part[..., up : up + tile, back : back + tile]
            result[..., top : top + tile, left : left + tile] = inner
    return result
