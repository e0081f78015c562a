"""Lights a clean frame again: a gain for each place, on a curve that keeps black and white.

A value x becomes u = x + (gain - 1) * lift(x), and a shoulder then brings white back to white.
At a gain of 1 nothing changes, and no gain makes anything darker.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from issfd_cli.model.cells import CODE, cell_luma, resize, unpack
from issfd_cli.model.colour import TO_RGB
from issfd_cli.model.gie.estimator import log_luma
from issfd_cli.model.kernels import (
    ONE,
    ZERO,
    Number,
    at_least,
    at_most,
    f32,
    formula,
    in_bands,
    kernel,
    root,
)
from issfd_cli.model.ramp import Floats

# More light adds to a coded value as well as scaling it, by sRGB's offset times the extra gain.
TOE = 0.055
KNEE = f32(2.2 * CODE)  # Half of that is added at this level, and next to none under one code.
COLOURLESS = f32(3.5 * CODE)  # At this level half of the chroma is taken for offsets and rounding.
ROUNDING = f32(0.8 * CODE)  # So is half of a chroma this faint, at any level.
LAMP = f32(0.2), f32(0.5)  # Levels of the brightest channel over which a colour keeps its hue.
CLIPPED = 0.8, 0.95  # Levels over which a lamp or a caption stops following the light's flicker.
(_, _, RED_CR), (_, GREEN_CB, GREEN_CR), (_, BLUE_CB, _) = TO_RGB


class Curve(NamedTuple):
    """The numbers that hold for a whole frame.

    deflicker: the factor that evens out this frame's light. toe, black: see `lift`.
    cast_cb, cast_cr: the chroma of black. colour_doubt: a factor on COLOURLESS and ROUNDING.
    """

    deflicker: Number
    toe: Number
    black: Number
    cast_cb: Number
    cast_cr: Number
    colour_doubt: Number


class Tone(NamedTuple):
    """All that `relight` needs, as tensors on the frame's device.

    gain_map: the slope and offset of log gain against log luma, (1, 2, *GRID).
    curve: the fields of `Curve`. to_ycbcr: the final Y, Cb and Cr from R, G and B, (3, 3).
    """

    gain_map: Tensor
    curve: Tensor
    to_ycbcr: Tensor


def relight(pixels: Tensor, tone: Tone) -> list[Tensor]:
    """The Y, Cb and Cr planes of a packed frame (1, 24, rows, columns), lit. It overwrites it."""
    means = cell_luma(pixels)
    clipped = ((means - CLIPPED[0]) / (CLIPPED[1] - CLIPPED[0])).clamp_(0, 1)
    deflicker = torch.lerp(Curve(*tone.curve).deflicker, torch.ones_like(means), clipped)
    slope, offset = (resize(each, means.shape[-2:]) for each in tone.gain_map.split(1, 1))
    extra = torch.addcmul(offset, slope, log_luma(means * deflicker)).clamp_(min=0).exp_().sub_(1)
    luma, cb, cr = (plane[0] for plane in unpack(pixels.mul_(deflicker)))
    fine, coarse = (resize(extra, plane.shape)[0, 0] for plane in (luma, cb))
    light = light_by_kernel if pixels.is_cpu else light_by_tensors
    return light([luma, cb, cr], fine, coarse, tone)


def light_by_kernel(planes: list[Tensor], fine: Tensor, coarse: Tensor, tone: Tone) -> list[Tensor]:
    """`fine` and `coarse` are the gain less 1, at luma's size and at chroma's."""
    arrays = (each.numpy() for each in (*planes, fine, coarse, tone.to_ycbcr))
    in_bands(len(coarse), _light_rows, *arrays, Curve(*tone.curve.numpy()))
    return planes


def light_by_tensors(
    planes: list[Tensor], fine: Tensor, coarse: Tensor, tone: Tone
) -> list[Tensor]:
    """`light_by_kernel` for a GPU."""
    (luma, cb, cr), curve = planes, Curve(*tone.curve)
    blocks = luma.clamp_(min=0).view(len(cb), 2, -1, 2)
    factor, cb, cr = _lit_colour(blocks.mean((1, 3)), cb, cr, coarse, tone.to_ycbcr, curve)
    blocks = _lit_luma(blocks, fine.view_as(blocks), curve) * factor[:, None, :, None]
    return [blocks.view_as(luma), cb, cr]


@kernel
def _light_rows(
    first: int,
    end: int,
    luma: Floats,
    cb: Floats,
    cr: Floats,
    fine: Floats,
    coarse: Floats,
    to_ycbcr: Floats,
    curve: Curve,
) -> None:
    """Light rows of chroma, and their luma, in place."""
    factors = np.empty(luma.shape[1], f32)
    for row in range(first, end):
        upper, lower = luma[2 * row], luma[2 * row + 1]
        for x in range(cb.shape[1]):
            left = max(upper[2 * x], ZERO) + max(lower[2 * x], ZERO)
            right = max(upper[2 * x + 1], ZERO) + max(lower[2 * x + 1], ZERO)
            factor, cb[row, x], cr[row, x] = _lit_colour(
                (left + right) * f32(0.25), cb[row, x], cr[row, x], coarse[row, x], to_ycbcr, curve
            )
            factors[2 * x] = factors[2 * x + 1] = factor
        for y in range(2 * row, 2 * row + 2):
            for x in range(len(factors)):
                luma[y, x] = _lit_luma(max(luma[y, x], ZERO), fine[y, x], curve) * factors[x]


@formula
def lift(level: Number, toe: Number, black: Number) -> Number:
    """What each unit of gain adds to a level."""
    square = level * level
    return at_least(level + toe * square / (square + KNEE * KNEE) - black, ZERO)


@formula
def _lit_luma(luma: Number, extra: Number, curve: Curve) -> Number:
    """`extra` is the gain less 1."""
    lit = luma + extra * lift(luma, curve.toe, curve.black)
    return _shoulder(lit, _excess(luma, lit))


@formula
def _lit_colour(
    luma: Number, cb: Number, cr: Number, extra: Number, to_ycbcr: Number, curve: Curve
) -> tuple[Number, Number, Number]:
    """For a block of 2x2 pixels: its lit luma over that of a grey as bright, and its Cb and Cr."""
    red, green, blue = _rgb(luma, cb, cr)
    added = _rgb(lift(luma, curve.toe, curve.black), *_lifted_chroma(luma, cb, cr, curve))
    lit = red + extra * added[0], green + extra * added[1], blue + extra * added[2]
    excess = _excess(red, lit[0]), _excess(green, lit[1]), _excess(blue, lit[2])
    # In what was bright already, the brightest of R, G and B sets one factor, which keeps the hue.
    lamp = _share((at_least(at_least(red, green), blue) - LAMP[0]) / (LAMP[1] - LAMP[0]))
    most = at_least(at_least(excess[0], excess[1]), excess[2])
    red = _shoulder(lit[0], excess[0] + lamp * (most - excess[0]))
    green = _shoulder(lit[1], excess[1] + lamp * (most - excess[1]))
    blue = _shoulder(lit[2], excess[2] + lamp * (most - excess[2]))
    coloured = to_ycbcr[0, 0] * red + to_ycbcr[0, 1] * green + to_ycbcr[0, 2] * blue
    return (
        (coloured + f32(1e-4)) / (_lit_luma(luma, extra, curve) + f32(1e-4)),
        to_ycbcr[1, 0] * red + to_ycbcr[1, 1] * green + to_ycbcr[1, 2] * blue,
        to_ycbcr[2, 0] * red + to_ycbcr[2, 1] * green + to_ycbcr[2, 2] * blue,
    )


@formula
def _lifted_chroma(luma: Number, cb: Number, cr: Number, curve: Curve) -> tuple[Number, Number]:
    """What each unit of gain adds to Cb and Cr.

    Chroma is a difference between R, G and B, so it follows the slope of `lift`. Lifting each of
    them alone would turn a dark orange yellow, as its blue is too faint to get the toe.
    """
    slope = ONE + f32(2) * KNEE * KNEE * curve.toe * luma / _square(luma * luma + KNEE * KNEE)
    # That slope is 0 under the black level.
    slope = slope * _share((luma - (curve.black - KNEE + at_most(curve.black, KNEE))) / KNEE)
    # Only a real colour is amplified. A deep blue or red has little luma, so its chroma counts too.
    cb, cr = cb - curve.cast_cb, cr - curve.cast_cr
    level = luma + f32(0.45) * at_least(at_least(cb, cr), ZERO)
    slope = slope * _above(level * level, COLOURLESS * curve.colour_doubt)
    slope = slope * _above(cb * cb + cr * cr, ROUNDING * curve.colour_doubt)
    return cb * slope, cr * slope


@formula
def _excess(before: Number, lit: Number) -> Number:
    """How far the gain has pushed a value towards white and past it."""
    return at_least(_square(_square(lit)) - _square(_square(_share(before))), ZERO)


@formula
def _shoulder(lit: Number, excess: Number) -> Number:
    """Brings white back to white."""
    return lit / root(root(excess + ONE))


@formula
def _rgb(luma: Number, cb: Number, cr: Number) -> tuple[Number, Number, Number]:
    return luma + cr * RED_CR, luma + cb * GREEN_CB + cr * GREEN_CR, luma + cb * BLUE_CB


@formula
def _above(square: Number, threshold: Number) -> Number:
    """From 0 to 1, and a half where the root of `square` is at `threshold`."""
    fourth = _square(square)
    return fourth / (fourth + _square(_square(threshold)))


@formula
def _share(x: Number) -> Number:
    return at_most(at_least(x, ZERO), ONE)


@formula
def _square(x: Number) -> Number:
    return x * x
