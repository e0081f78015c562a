"""The layout that the networks work in: 4:2:0 YCbCr with each 4x4 cell packed into channels.

A packed frame is (batch, 24, height / 4, width / 4), channels last: 16 of luma in [0, 1], then 4
each of Cb and Cr in [-0.5, 0.5]. It holds half the numbers of RGB, and video needs no conversion.
"""

from collections.abc import Sequence

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor, nn

CELL = 4
LUMA = 16
CHANNELS = 24
PLANES = ((slice(0, 16), 4), (slice(16, 20), 2), (slice(20, 24), 2))
CODE = 1 / 255  # One step of 8-bit, full-range luma.
_WIDE = {2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


def pack(planes: Sequence[Tensor]) -> Tensor:
    """Pack Y (batch, height, width) with Cb and Cr at half that size."""
    batch, height, width = planes[0].shape
    packed = planes[0].new_empty(batch, height // CELL, width // CELL, CHANNELS)
    for plane, (channels, side) in zip(planes, PLANES, strict=True):
        source, target = _as_cells(plane.contiguous(), packed[..., channels], side)
        target.copy_(source)
    return packed.permute(0, 3, 1, 2)


def unpack(packed: Tensor) -> list[Tensor]:
    """Y, Cb and Cr, each (batch, height, width)."""
    batch, _, rows, columns = packed.shape
    last = packed.permute(0, 2, 3, 1).contiguous()
    planes = [last.new_empty(batch, rows * side, columns * side) for _, side in PLANES]
    for plane, (channels, side) in zip(planes, PLANES, strict=True):
        target, source = _as_cells(plane, last[..., channels], side)
        target.copy_(source)
    return planes


def _as_cells(plane: Tensor, channels: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Views of a plane and of its packed channels, in one shape."""
    batch, rows, columns, _ = channels.shape
    pair = (
        plane.view(batch, rows, side, columns, side).transpose(2, 3),
        channels.view(batch, rows, columns, side, side),
    )
    if plane.is_cpu and not (plane.requires_grad or channels.requires_grad):
        # A cell's row copies several times faster as one wide number than as 2 or 4 narrow ones.
        wide = _WIDE[side * plane.element_size()]
        return pair[0].view(wide), pair[1].view(wide)
    return pair


def cell_means(packed: Tensor) -> Tensor:
    """The frame at quarter size, as (batch, 3, rows, columns) YCbCr."""
    return mix(packed, plane_means(packed))


def cell_luma(packed: Tensor) -> Tensor:
    """The first channel of `cell_means`, in half the time."""
    return (packed.permute(0, 2, 3, 1) @ plane_means(packed)[0])[:, None]


def plane_means(like: Tensor) -> Tensor:
    """The (3, 24) weights that take a cell's channels to the mean of each plane."""
    weights = like.new_zeros(3, CHANNELS)
    for index, (channels, side) in enumerate(PLANES):
        weights[index, channels].fill_(1 / side**2)
    return weights


def mix(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A 1x1 convolution. It serves pixels too, which cuDNN would round to TF32's ten bits."""
    if x.is_cpu and torch.backends.mkldnn.is_available() and not torch.is_grad_enabled():
        # The dilation changes no result. It has torch pick oneDNN, at up to twice MKL's speed.
        return F.conv2d(x, weight.flatten(1)[..., None, None], bias, dilation=2)
    return F.linear(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)


class Mix(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return mix(x, self.weight, self.bias)


def times(scratch: Tensor, factor: Tensor) -> Tensor:
    """The product, written over `scratch` where no gradient needs it."""
    if torch.is_grad_enabled():
        return scratch * factor
    return scratch.mul_(spread(factor, scratch))


def spread(factor: Tensor, like: Tensor) -> Tensor:
    """A map of one channel, in the form that multiplies `like` fastest.

    A CPU broadcasts over bfloat16 channels 32 at a time, and over any that are left one by one.
    """
    if like.is_cpu and like.dtype == torch.bfloat16 and like.shape[1] % 32 and factor.shape[1] == 1:
        column = factor.permute(0, 2, 3, 1)
        return column.expand(-1, -1, -1, like.shape[1]).contiguous().permute(0, 3, 1, 2)
    return factor


def resize(x: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resampling to (height, width)."""
    if tuple(x.shape[-2:]) == tuple(size):
        return x
    if _suits_opencv(x):
        return torch.from_numpy(cv2.resize(x[0, 0].numpy(), (size[1], size[0])))[None, None]
    return F.interpolate(x, tuple(size), mode="bilinear")


def shrink(x: Tensor, size: Sequence[int]) -> Tensor:
    """Area means of (height, width), whatever the ratio."""
    if x.device.type == "mps":  # Its adaptive pooling takes whole ratios only.
        return shrink(x.cpu(), size).to(x.device)
    return F.adaptive_avg_pool2d(x, (size[0], size[1]))


def blur(x: Tensor, side: int) -> Tensor:
    """The mean over a square of an odd `side` around each place."""
    if _suits_opencv(x):
        total, count = (
            cv2.blur(each[0, 0].numpy(), (side, side), borderType=cv2.BORDER_CONSTANT)
            for each in (x, torch.ones_like(x))
        )
        return torch.from_numpy(total / count)[None, None]
    return F.avg_pool2d(x, side, 1, side // 2, count_include_pad=False)


def log_in_place(x: Tensor) -> Tensor:
    """For positive values. On AMD's processors OpenCV takes a third of torch's time."""
    last = x.permute(0, 2, 3, 1)
    if x.is_cpu and x.dtype == torch.float32 and not x.requires_grad and last.is_contiguous():
        rows = last.flatten(2).flatten(0, 1).numpy()
        cv2.log(rows, rows)
        return x
    return x.log_()


def _suits_opencv(x: Tensor) -> bool:
    """torch vectorises across channels, so it takes five times as long over a single map."""
    return x.is_cpu and x.shape[:2] == (1, 1) and x.dtype == torch.float32 and not x.requires_grad


def in_working_precision(x: Tensor) -> Tensor:
    """As the next convolution would round it. Until then it is half the bytes to move."""
    kind = x.device.type
    casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return x.to(torch.get_autocast_dtype(kind)) if casts else x


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)
