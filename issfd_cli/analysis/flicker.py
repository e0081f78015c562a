"""How a whole frame's light changes over time, and which changes are flicker.

A step is the log ratio of a frame's light to the last frame's. Arrays have one value a frame.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from issfd_cli.model.cells import CODE
from issfd_cli.model.gie.memory import gate
from issfd_cli.model.ramp import Floats, ramp
from issfd_cli.model.tone import TOE, lift

CLIPPED = 0.95  # A lamp this bright stays as it is whatever the light does.
SMOOTH_RATIOS = 0.04  # Rougher log ratios than this mean that the flow has failed there.
LEAST_ERROR, ERROR_PER_SCATTER = 0.002, 0.15  # Of a step, as measured on steady, noisy clips.
LONGEST_FLASH = 12  # frames
FADE_STEPS, FADE_STEP = 6, 0.004  # So many steps, each at least this large and all one way.
FADE_DEPTH = 0.4, 0.9  # In log light. A beat between the mains and the shutter is shallower.


class Step(NamedTuple):
    log_ratio: float = 0.0
    error: float = 1.0


class Changes(NamedTuple):
    """Each frame's log light, as the sum of three parts.

    flash: lightning and blackouts. fade: how far a fade has taken it down, at most 0.
    rest: flicker and lasting changes, up to a constant. gated: 1 for a flash, and else 0.
    """

    flash: Floats
    fade: Floats
    rest: Floats
    gated: Floats


def measure_step(now: Floats, before: Floats, inside: Floats, gain: float) -> Step:
    """The step that most of the picture agrees on, from two aligned thumbnails of luma.

    `inside` is 1 where the last frame saw the place too, and `gain` is about the one to come.
    """
    now, before = np.maximum(now, 0), np.maximum(before, 0)
    floor = 0.05 * (now.mean() + before.mean()) + 0.1 * CODE
    level, ratios = (now + before) / 2, np.log((now + floor) / (before + floor))
    telling = (level > floor) & (np.maximum(now, before) < CLIPPED) & (inside > 0.999)
    if not telling.any():
        return Step()
    rough = cv2.blur((ratios - cv2.blur(ratios, (3, 3))) ** 2, (3, 3))[telling]
    level, ratios, trust = level[telling], ratios[telling], (rough + SMOOTH_RATIOS**2) ** -1.5
    centre = np.quantile(ratios, 0.5, weights=trust, method="inverted_cdf")
    scatter = np.median(np.abs(ratios - centre))
    # Shadows swing more than highlights, so a large swing widens what counts as agreeing.
    reach = 5 * scatter + 0.01 + 4 * abs(centre)
    weights = trust * np.maximum(1 - ((ratios - centre) / reach) ** 2, 0) ** 2
    # Weighted by about the tone curve's slope, it is the mean of the output that stays level.
    lit = [x + (gain - 1) * lift(x, TOE, 0) for x in (level * 0.99, level * 1.01)]
    weights *= (lit[1] - lit[0]) / level / (1 + lit[0] ** 4) ** 1.25
    step = np.log((weights @ now[telling] + 1e-9) / (weights @ before[telling] + 1e-9))
    return Step(float(step), float(LEAST_ERROR + ERROR_PER_SCATTER * scatter))


def split_changes(steps: Floats, tau: float) -> Changes:
    """Tell what is part of the film from what may be evened out. The first step is 0."""
    light = steps.cumsum()
    around = sliding_window_view(np.pad(light, LONGEST_FLASH, "edge"), 2 * LONGEST_FLASH + 1)
    departures = light - np.median(around, 1)
    gated = gate(departures, float(np.median(np.abs(steps))), tau)
    flash = gated * departures
    fade = _fade(np.diff(light - flash, prepend=0))
    return Changes(flash, fade, light - flash - fade, gated)


def _fade(steps: Floats) -> Floats:
    fading = np.zeros(len(steps))
    for direction in (1, -1):
        edges = np.flatnonzero(np.diff(direction * steps > FADE_STEP, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2):
            if end - start >= FADE_STEPS:
                fading[start:end] = ramp(abs(float(steps[start:end].sum())), *FADE_DEPTH)
    light = (steps * fading).cumsum()
    return np.asarray(light - light.max())


def fit_flicker(light: Floats, errors: Floats, motions: Floats, weights: Floats) -> Floats:
    """Each frame's log light about the mean under `weights`, from a running sum of steps.

    That sum adds up the steps' errors too. This least-squares fit follows the steps as far as they
    stand out from their errors, and otherwise holds the light steady. Flow errors grow with motion,
    so a step must then be larger to count.
    """
    steps = np.diff(light, prepend=light[0])
    beyond = np.maximum(steps**2 - (3 * errors + 2 * motions) ** 2, 0)
    variance = weights @ beyond / 2 + 1e-3**2
    # Written out, since a matrix product would leave NumPy's BLAS threads spinning on a core.
    trust = errors[1:] ** -2
    diagonal = np.append(trust, 0) + np.append(0, trust) + 1 / variance
    system = np.diag(diagonal) - np.diag(trust, 1) - np.diag(trust, -1)
    flicker = np.linalg.solve(system, -np.diff(trust * steps[1:], prepend=0, append=0))
    return np.asarray(flicker - weights @ flicker)
