"""GIE-Net's gate and F-S memory (Eq. 1 and 2): one steady map from many frames' estimates.

The memory is a window of the frames before and after, so the map neither lags nor depends on where
a segment started. Maps are NumPy arrays on the estimator's grid; they are too small for a GPU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from issfd_cli.model.ramp import Floats, ramp

FLASH = 0.45  # A frame whose log light is this far from its neighbours' has a score of 1 / e.
SIMILAR_LEVELS = 0.3  # The same for S, in log luma.
LEAST_SIMILARITY = 0.05  # So that a brief local change is outweighed by the frames around it.
EDGE = 0.15  # A spread of log luma under this is texture, which the map does not follow.
STEEPEST = -0.8  # Of log gain against log luma. At -1, brighter would no longer stay brighter.
NEIGHBOURHOOD = (3, 3)  # Of the guided filter, in places of the grid.


class GainMap(NamedTuple):
    """log gain = slope * log luma + offset. Enlarged apart, the two follow a frame's own edges."""

    slope: Floats
    offset: Floats


def gate(departures: Floats, flicker: float, tau: float) -> Floats:
    """For each frame, 1 if it is a flash or a blackout and 0 if it is steady.

    `departures` is each frame's log light less its neighbours' median, and `flicker` the usual
    step between frames. Under tau, a frame is not stored, and takes its map from the memory.
    """
    if not tau:
        return np.zeros_like(departures)
    scores = np.exp(-((departures / max(FLASH, 6 * flicker)) ** 2))
    return ramp(scores, tau, 0.7 * tau)


def similarity(levels: Floats, own: Floats, scales: Sequence[int]) -> Floats:
    """MFE-SE's S: how like `own` each of (frames, rows, columns) log lumas is at each place."""
    # Frames are stacked into one tall image. Each is a whole number of pooling windows high.
    changes = (levels - own).reshape(-1, own.shape[-1])
    distance = np.zeros_like(changes)
    for scale in scales:
        pooled = cv2.resize(changes, None, None, 1 / scale, 1 / scale, cv2.INTER_AREA)
        distance += cv2.resize(pooled * pooled, changes.shape[::-1], None, 0, 0, cv2.INTER_NEAREST)
    return cv2.exp(distance * (-1 / (len(scales) * SIMILAR_LEVELS**2))).reshape(levels.shape)


def recall(
    levels: Floats, log_gains: Floats, weights: Floats, own: Floats, scales: Sequence[int]
) -> GainMap:
    """Eq. 2 as a guided filter over space and time.

    `levels` and `log_gains` are the window's log lumas and estimates, (frames, rows, columns).
    `weights` is the paper's alpha for each frame, and `own` the log luma of the frame to light.
    """
    shares = (similarity(levels, own, scales) + LEAST_SIMILARITY) * weights[:, None, None]
    weighted, total = shares * levels, shares.sum(0)
    products = (shares, levels), (shares, log_gains), (weighted, levels), (weighted, log_gains)
    level, log_gain, squares, crossed = (
        cv2.blur(np.einsum("fij,fij->ij", *pair) / total, NEIGHBOURHOOD) for pair in products
    )
    slope = ((crossed - level * log_gain) / (squares - level * level + EDGE**2)).clip(STEEPEST, 0)
    offset = log_gain - slope * level
    return GainMap(cv2.blur(slope, NEIGHBOURHOOD), cv2.blur(offset, NEIGHBOURHOOD))
