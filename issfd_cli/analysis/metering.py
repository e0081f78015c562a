"""The gain that one frame asks for, from its thumbnail and GIE-Net's estimate of its light.

Levels are luma from 0 to 1, and maps are on the estimator's grid.
"""

from typing import NamedTuple

import cv2
import numpy as np

from issfd_cli.analysis.floor import FLOOR_SHARE, hold_floor, measure_cast
from issfd_cli.model.cells import CODE
from issfd_cli.model.colour import TO_RGB
from issfd_cli.model.gie.estimator import LOG_OFFSET
from issfd_cli.model.ramp import Floats, ramp
from issfd_cli.model.tone import TOE, lift

# From the light to the gain. A pair of numbers is the two ends of a `ramp`.
KEPT_RANGE = 1 / 3  # Of the light's range, in stops, so that a night still looks like one.
LIT_SHARE = 0.05  # The best-lit part of a picture that sets its level. Less is only a lamp.
HEADROOM = 0.23  # In log gain. People want dark footage lighter than the training photos are.
UNEVEN = 0.08, 0.22  # A spread of log light under the first is taken for the estimate's error.
# With no lamp in view one gain burns nothing out, and most of the shading is the scene's own.
LAMP, LAMP_SHARE, UNLIT_SHAPE = (75 * CODE, 110 * CODE), 0.0005, 0.25
EXPOSED_SHARE = 0.15  # Where the light is taken for even, the best-lit part that stands for it.
COLOUR_COST = 0.4  # How much less lift a coloured light gets, whose strongest channel clips first.

# What needs no lift.
WELL_LIT = 88 * CODE, 64 * CODE  # Mean levels: no lift from the first up, all from the second down.
FOOTAGE = 0.02, 0.08  # A smaller share of footage than this is the estimate's error on a card.
VISIBLE_GRAPHICS = 8 * CODE, 24 * CODE  # Darker bars are lit like the picture, to draw no edge.
ALREADY_LIT = 68 * CODE, 100 * CODE  # Such a place goes at most BURNING of the way to white.
BURNING = 0.65
# The highest mean of the result falls from the first level to the second as the source rises to it.
HIGHEST_MEANS = 160 * CODE, 96 * CODE

# What the recording can bear. Gains are on coded values: 12 is about 8.5 stops of light.
MOST_GAIN, BANDED_GAIN, FLAT_GAIN = 12.0, 5.5, 2.0
GRAIN = 0.15 * CODE, 0.5 * CODE  # With less, a codec has left nothing between two codes: banded.
SIGNAL = 0.75 * CODE, 3 * CODE  # A picture with less range, beyond specks, is flat.


class Balance(NamedTuple):
    """The numbers that hold for a whole frame.

    log_gain: the one gain that would serve it best.
    shadow_offset: the toe of the tone curve if it is positive, and else minus the black level.
    cast_cb, cast_cr: the chroma of black. tint_cb, tint_cr: the light's chroma over its luma.
    grainy: 1 where grain carries what lies between two codes, and 0 where a codec has smoothed it.
    """

    log_gain: float = 0.0
    shadow_offset: float = TOE
    cast_cb: float = 0.0
    cast_cr: float = 0.0
    tint_cb: float = 0.0
    tint_cr: float = 0.0
    grainy: float = 0.0


class Reading(NamedTuple):
    """level: log luma. log_gain: the gain that each place asks for."""

    level: Floats
    log_gain: Floats
    balance: Balance


def meter(thumbnail: Floats, log_light: Floats, footage: Floats, grain: float) -> Reading:
    """`thumbnail` is Y, Cb and Cr. `footage` is 1, or 0 on graphics and where it is transparent.

    `grain` is the deviation of the finest noise.
    """
    luma = thumbnail[0].clip(0, 1)
    level = np.log(luma + LOG_OFFSET)
    brightest = np.einsum("ck,kij->cij", TO_RGB, thumbnail).max(0).clip(0, 1)
    filmed = ((footage > 0.5) & (luma > CODE / 2)).astype(np.uint8)
    recorded = cv2.erode(filmed, np.ones((3, 3))) > 0  # Places beside a bar are partly bar.
    if not recorded.any():
        return Reading(level, np.zeros_like(level), Balance())
    weights = footage / footage.sum()
    mean = float((weights * luma).sum())
    unspecked = cv2.medianBlur(luma, 3)[footage > 0.5]
    floor, top = np.quantile(unspecked, (FLOOR_SHARE, 1 - FLOOR_SHARE)).tolist()
    grainy = ramp(grain, *GRAIN)
    most = BANDED_GAIN + (MOST_GAIN - BANDED_GAIN) * grainy
    most = FLAT_GAIN + (most - FLAT_GAIN) * ramp(top - floor, *SIGNAL)

    greyness = (mean + CODE) / ((weights * brightest).sum() + CODE)
    wanted = (_log_gain(log_light, brightest, recorded) * greyness**COLOUR_COST).clip(
        0, np.log(most)
    )
    need = ramp(mean, *WELL_LIT) * ramp(top, *SIGNAL) * ramp(float(footage.mean()), *FOOTAGE)
    extra = np.expm1(wanted * need * _share_under_ceiling(wanted, luma, weights))
    extra *= 1 - (1 - footage) * ramp(brightest, *VISIBLE_GRAPHICS)
    offset, stretch = hold_floor(luma[recorded], extra[recorded], most)
    gain = 1 + _spare_highlights(np.minimum(stretch * extra, most - 1), brightest)

    lit = luma + (gain - 1) * lift(luma, max(offset, 0), max(-offset, 0))
    # A change of gain shows most in the middle tones.
    shown = weights * np.minimum(lit, 1 / (lit + CODE)) + 1e-12
    cast = measure_cast(luma[recorded], thumbnail[1:, recorded])
    tint = ((thumbnail[1:] - cast[:, None, None]) * (gain * weights)).sum((1, 2))
    tint /= (weights * lit).sum() + CODE
    log_gain = np.log(gain, dtype=np.float32)
    balance = np.average(log_gain, weights=shown), offset, *cast, *tint, grainy
    return Reading(level, log_gain, Balance(*map(float, balance)))


def _log_gain(log_light: Floats, brightest: Floats, recorded: Floats) -> Floats:
    """Bring the best-lit part up to full light, and the rest most of the way to that part."""
    usual = np.quantile(log_light[recorded], 1 - EXPOSED_SHARE)
    unevenness = ramp(float(log_light[recorded].std()), *UNEVEN)
    lamplit = ramp(float(np.quantile(brightest[recorded], 1 - LAMP_SHARE)), *LAMP)
    unevenness *= UNLIT_SHAPE + (1 - UNLIT_SHAPE) * lamplit
    log_light = usual + unevenness * (log_light - usual) - HEADROOM
    best = np.quantile(log_light[recorded], 1 - LIT_SHARE)
    return np.asarray(-KEPT_RANGE * best - (1 - KEPT_RANGE) * log_light)


def _share_under_ceiling(log_gain: Floats, luma: Floats, weights: Floats) -> float:
    """The share of `log_gain` that keeps the mean under its ceiling."""
    shares = np.linspace(0, 1, 6, dtype=np.float32)
    lit = luma + np.expm1(shares[:, None, None] * log_gain) * lift(luma, TOE, 0)
    means = (lit.clip(max=1) * weights).sum((1, 2))
    ceiling = np.interp(means[0], (0, HIGHEST_MEANS[1]), HIGHEST_MEANS)
    return float(np.interp(ceiling, means, shares))


def _spare_highlights(extra: Floats, brightest: Floats) -> Floats:
    """Less extra gain on what was already lit, so that it keeps its detail."""
    overshoot = extra * lift(brightest, TOE, 0) / (1 + CODE - brightest)
    return np.asarray(
        extra / (1 + ramp(brightest, *ALREADY_LIT) * (overshoot / BURNING) ** 4) ** 0.25
    )
