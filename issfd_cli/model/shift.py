"""The CPU's warp. It moves each cell as a whole, so it works on a packed frame as it lies.

Luma is interpolated by cubics, and chroma linearly.
"""

import numpy as np
import torch
from torch import Tensor

from issfd_cli.model.cells import CELL, CHANNELS, LUMA
from issfd_cli.model.kernels import ONE, Number, f32, formula, in_bands, kernel
from issfd_cli.model.ramp import Floats

HALF = CELL // 2  # The side of a cell's chroma.
BORDER = 2 * CELL  # In pixels: more than the interpolation of one cell reaches.
Numbers = tuple[Number, ...]


def shift_cells(pixels: Tensor, flow: Tensor, factor: Tensor) -> Tensor:
    """pixels(p + flow) * factor, for a flow per cell in pixels and a factor per frame."""
    rows, columns = pixels.shape[-2:]
    sources, flows = pixels.permute(0, 2, 3, 1).contiguous(), flow.contiguous()
    places = [
        _places(cells, side, *strides)
        for side in (CELL, HALF)
        for cells, *strides in ((rows, columns * CHANNELS, side), (columns, CHANNELS, 1))
    ]
    moved = torch.empty_like(sources)
    for source, field, scale, target in zip(sources, flows, factor.flatten(), moved, strict=True):
        arrays = source.numpy().ravel(), field.numpy(), target.numpy()
        in_bands(rows, _shift_rows, *arrays, f32(scale.item()), *places)
    return moved.permute(0, 3, 1, 2)


def _places(cells: int, side: int, cell_stride: int, pixel_stride: int) -> Floats:
    """Where each row, or each column, of a plane lies in a flat frame, from -BORDER on.

    Outside the picture its edge is repeated. Unsigned indices spare a check for negative ones.
    """
    cell, pixel = divmod(np.pad(np.arange(cells * side), BORDER, "edge"), side)
    return (cell * cell_stride + pixel * pixel_stride).astype(np.uint64)


@kernel
def _shift_rows(
    first: int,
    end: int,
    source: Floats,
    flow: Floats,
    target: Floats,
    factor: Number,
    luma_rows: Floats,
    luma_columns: Floats,
    chroma_rows: Floats,
    chroma_columns: Floats,
) -> None:
    """`source` is flat, `flow` (2, rows, columns), and `target` (rows, columns, 24)."""
    columns = target.shape[1]
    for row in range(first, end):
        for column in range(columns):
            across, down = flow[0, row, column], flow[1, row, column]
            if across == 0 and down == 0:
                start = (row * columns + column) * CHANNELS
                for channel in range(CHANNELS):
                    target[row, column, channel] = source[np.uint64(start + channel)] * factor
                continue

            top, lower = _split(row * CELL - 1, down, len(luma_rows))
            left, right = _split(column * CELL - 1, across, len(luma_columns))
            down_weights, weights = _cubic(lower, factor), _cubic(right, ONE)
            xs = _seven(luma_columns, left)
            a = _luma_line(source, luma_rows[top], xs, weights)
            b = _luma_line(source, luma_rows[top + 1], xs, weights)
            c = _luma_line(source, luma_rows[top + 2], xs, weights)
            for y in range(CELL):
                d = _luma_line(source, luma_rows[top + 3 + y], xs, weights)
                for x in range(CELL):
                    target[row, column, y * CELL + x] = _dot(down_weights, a[x], b[x], c[x], d[x])
                a, b, c = b, c, d

            top, lower = _split(row * HALF, down * f32(0.5), len(chroma_rows))
            left, right = _split(column * HALF, across * f32(0.5), len(chroma_columns))
            three = chroma_columns[left], chroma_columns[left + 1], chroma_columns[left + 2]
            for plane in range(LUMA, CHANNELS, HALF * HALF):
                above = _chroma_line(source, chroma_rows[top] + np.uint64(plane), three, right)
                for y in range(HALF):
                    line = chroma_rows[top + 1 + y] + np.uint64(plane)
                    below = _chroma_line(source, line, three, right)
                    for x in range(HALF):
                        value = above[x] + lower * (below[x] - above[x])
                        target[row, column, plane + y * HALF + x] = value * factor
                    above = below


@formula
def _split(place: int, shift: Number, count: int) -> tuple[int, Number]:
    """`place + shift` as an index that is safe in `count` of `_places`, and the fraction left."""
    whole = np.floor(shift)
    return min(max(place + BORDER + int(whole), 0), count - BORDER), shift - whole


@formula
def _cubic(share: Number, factor: Number) -> Numbers:
    """Keys's four weights with a = -0.75, as `grid_sample` has them, times `factor`."""
    rest = ONE - share
    before, after = f32(-0.75) * share * rest * rest, f32(-0.75) * share * share * rest
    near = (f32(1.25) * share - f32(2.25)) * share * share + ONE
    return factor * before, factor * near, factor * (ONE - before - near - after), factor * after


@formula
def _luma_line(source: Floats, start: Number, xs: Numbers, weights: Numbers) -> Numbers:
    """Four pixels, interpolated from the seven at `start + xs`."""
    a, b, c = source[start + xs[0]], source[start + xs[1]], source[start + xs[2]]
    d, e = source[start + xs[3]], source[start + xs[4]]
    f, g = source[start + xs[5]], source[start + xs[6]]
    return (
        _dot(weights, a, b, c, d),
        _dot(weights, b, c, d, e),
        _dot(weights, c, d, e, f),
        _dot(weights, d, e, f, g),
    )


@formula
def _chroma_line(source: Floats, start: Number, xs: Numbers, share: Number) -> Numbers:
    """Two pixels, interpolated from the three at `start + xs`."""
    a, b, c = source[start + xs[0]], source[start + xs[1]], source[start + xs[2]]
    return a + share * (b - a), b + share * (c - b)


@formula
def _seven(x: Floats, at: int) -> Numbers:
    """As a tuple, which stays in registers where a slice would be an array to keep count of."""
    return x[at], x[at + 1], x[at + 2], x[at + 3], x[at + 4], x[at + 5], x[at + 6]


@formula
def _dot(weights: Numbers, a: Number, b: Number, c: Number, d: Number) -> Number:
    return weights[0] * a + weights[1] * b + weights[2] * c + weights[3] * d
