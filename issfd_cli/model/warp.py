"""Backward warping: a kernel on the CPU, `grid_sample` elsewhere."""

import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.model.cells import CELL, pack, resize, unpack
from issfd_cli.model.shift import shift_cells
from issfd_cli.model.state import Stack


def sample(x: Tensor, flow: Tensor, mode: str = "bilinear", outside: str = "border") -> Tensor:
    """x(p + flow), with the flow on x's own grid and in its pixels."""
    height, width = x.shape[-2:]
    down, across = (torch.linspace(1 / n - 1, 1 - 1 / n, n, device=x.device) for n in x.shape[-2:])
    across = across.add(flow[:, 0], alpha=2 / width)
    grid = torch.stack([across, down[:, None].add(flow[:, 1], alpha=2 / height)], -1)
    return F.grid_sample(x, grid, mode, outside, align_corners=False)


def align(stack: Stack, flow: Tensor, factor: Tensor) -> Stack:
    """Move a stack along a flow per cell, and multiply its pixels by `factor`.

    What comes from outside the picture is worth nothing.
    """
    warp = shift_cells if flow.is_cpu else sample_cells
    frames = sample(stack.frames, flow / CELL, outside="zeros")
    return Stack(warp(stack.pixels, flow, factor), frames)


def sample_cells(pixels: Tensor, flow: Tensor, factor: Tensor) -> Tensor:
    luma, *chroma = unpack(pixels * factor)
    luma = sample(luma[:, None], resize(flow, luma.shape[-2:]), "bicubic")[:, 0]
    both = sample(torch.stack(chroma, 1), resize(flow / 2, chroma[0].shape[-2:]))
    return pack([luma, *both.unbind(1)])
