"""YCbCr to RGB and back. Y, R, G and B are in [0, 1]; Cb and Cr in [-0.5, 0.5]."""

from collections.abc import Sequence

import torch
from torch import Tensor

from issfd_cli.picture import LUMA_WEIGHTS, Matrix


def to_ycbcr(rgb: Sequence[Tensor], matrix: Matrix = "bt709") -> list[Tensor]:
    kr, kb = LUMA_WEIGHTS[matrix]
    red, green, blue = rgb
    luma = (green * (1 - kr - kb)).add_(red, alpha=kr).add_(blue, alpha=kb)
    return [luma, (blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)]


def to_rgb(ycbcr: Sequence[Tensor], matrix: Matrix = "bt709") -> list[Tensor]:
    kr, kb = LUMA_WEIGHTS[matrix]
    luma, cb, cr = ycbcr
    red, blue = luma.add(cr, alpha=2 - 2 * kr), luma.add(cb, alpha=2 - 2 * kb)
    return [red, luma.sub(red, alpha=kr).sub_(blue, alpha=kb).div_(1 - kr - kb), blue]


# BT.709 as 3x3 matrices. The networks and the tone curve take every source for BT.709.
TO_RGB = torch.stack(to_rgb(torch.eye(3).unbind())).numpy()
TO_YCBCR = torch.stack(to_ycbcr(torch.eye(3).unbind())).numpy()
