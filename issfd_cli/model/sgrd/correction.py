"""Adds the denoiser's packed correction, within two limits on faults that its loss hardly sees."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.model.cells import CHANNELS, CODE, LUMA, blur, cell_luma, cell_means, resize
from issfd_cli.model.kernels import ZERO, Number, at_least, at_most, formula, in_bands, kernel
from issfd_cli.model.ramp import Floats

OUTLIER = 5.0  # In mean absolute corrections. Normal noise passes it once in 30,000 pixels.
SHADING = 8  # In cells. A correction's mean over three times this side is taken out of it.
CHROMA = 4  # Channels of each of Cb and Cr.


def shading(correction: Tensor) -> Tensor:
    """The correction's mean over large areas, as Y, Cb and Cr for each cell.

    The denoiser shifts such areas by a little, and by another little in the next frame. In the
    shadows the tone curve would turn that into flicker.
    """
    coarse = blur(F.avg_pool2d(cell_means(correction).float(), SHADING, ceil_mode=True), 3)
    return torch.cat([resize(plane, correction.shape[-2:]) for plane in coarse.split(1, 1)], 1)


def corrected(
    pixels: Tensor, correction: Tensor, shade: Tensor, share: Tensor, factor: Tensor
) -> Tensor:
    """(pixels + (correction - shade) * share) * factor, with stars spared.

    `shade` is as `shading` gives it, `share` has one channel, and `factor` is (batch, 1, 1, 1).
    """
    limit = blur(cell_luma(correction.detach().abs()).float(), 3).mul_(OUTLIER).add_(CODE)
    add = add_by_kernel if pixels.is_cpu and not torch.is_grad_enabled() else add_by_tensors
    return add(pixels, correction.float(), limit, shade, share, factor)


def add_by_tensors(
    pixels: Tensor, correction: Tensor, limit: Tensor, shade: Tensor, share: Tensor, factor: Tensor
) -> Tensor:
    luma, cb, cr = correction.permute(0, 2, 3, 1).split([LUMA, CHROMA, CHROMA], 3)
    # Detached, so that the denoiser is still taught to leave stars alone.
    planes = luma + _given_back(luma.detach(), limit[:, 0, ..., None]), cb, cr
    unshaded = [plane - shade[:, index, ..., None] for index, plane in enumerate(planes)]
    return _added(pixels, torch.cat(unshaded, 3).permute(0, 3, 1, 2), share, factor)


def add_by_kernel(
    pixels: Tensor, correction: Tensor, limit: Tensor, shade: Tensor, share: Tensor, factor: Tensor
) -> Tensor:
    """It may overwrite `correction`."""
    pixels, result = (x.permute(0, 2, 3, 1).contiguous() for x in (pixels, correction))
    maps = limit[:, 0], shade, share[:, 0], factor[:, 0, 0]
    for frame in zip(pixels, result, *maps, strict=True):
        in_bands(len(frame[0]), _add_rows, *(each.contiguous().numpy() for each in frame))
    return result.permute(0, 3, 1, 2)


@kernel
def _add_rows(
    first: int,
    end: int,
    pixels: Floats,
    correction: Floats,
    limit: Floats,
    shade: Floats,
    share: Floats,
    factor: Floats,
) -> None:
    """The result takes the place of `correction`, (rows, columns, 24)."""
    # A row's maps are spread over its channels, since only a long, plain loop is vectorised.
    spread = np.zeros((3, pixels.shape[1], CHANNELS), np.float32)
    spread[0, :, LUMA:] = 1e9  # Chroma has no limit.
    limits, shades, shares = spread[0].ravel(), spread[1].ravel(), spread[2].ravel()
    for row in range(first, end):
        for column in range(pixels.shape[1]):
            for channel in range(CHANNELS):
                spread[2, column, channel] = share[row, column]
            for channel in range(LUMA):
                spread[0, column, channel] = limit[row, column]
                spread[1, column, channel] = shade[0, row, column]
            for channel in range(LUMA, LUMA + CHROMA):
                spread[1, column, channel] = shade[1, row, column]
                spread[1, column, channel + CHROMA] = shade[2, row, column]
        noisy, values = pixels[row].ravel(), correction[row].ravel()
        for index in range(len(values)):
            value = values[index] + _given_back(values[index], limits[index]) - shades[index]
            values[index] = _added(noisy[index], value, shares[index], factor[0])


@formula
def _given_back(correction: Number, limit: Number) -> Number:
    """Keeps stars: undoes a correction that takes far more from a pixel than from those around.

    From the limit to twice that, the share that is given back rises from none to all.
    """
    return at_least(at_most(-limit - limit - correction, ZERO) - correction, ZERO)


@formula
def _added(pixels: Number, correction: Number, share: Number, factor: Number) -> Number:
    return (pixels + correction * share) * factor
