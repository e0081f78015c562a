"""Whether a frame starts a new scene."""

import cv2
import numpy as np

from issfd_cli.model.cells import CODE
from issfd_cli.model.ramp import Floats

MOST_STEP = 3.0  # In log light. More is a cut from or to black, and no flash.
LEAST_CHANGE = 0.12  # Frames whose log lumas differ by a smaller deviation are one scene.
LEAST_LIKENESS = 0.65  # Of two correlations' sum. Unrelated frames stay under it.
FAINTEST_EDGE = 0.02  # In log luma. Fainter ones are noise, and count for less.


def is_cut(thumbnails: Floats, log_step: float) -> bool:
    """`thumbnails` is this frame's luma and the last one's, aligned and not: (3, rows, columns).

    A change of light leaves edges alone. The flow can make anything match a little, and fast
    motion spoils a plain comparison, so both have a say.
    """
    if abs(log_step) > MOST_STEP:
        return True
    thumbnails = _inside_black_bars(thumbnails)
    if not thumbnails.size:
        return False
    logs = [np.log(np.maximum(x, 0) + 0.2 * max(x.mean(), 0) + CODE) for x in thumbnails]
    if (logs[0] - logs[2]).std() < LEAST_CHANGE:
        return False
    edges = [x - cv2.blur(x, (5, 5)) for x in logs]
    now, moved, unmoved = (x / np.sqrt(cv2.blur(x * x, (7, 7)) + FAINTEST_EDGE**2) for x in edges)
    likeness = sum(
        (now * x).sum() / (np.linalg.norm(now) * np.linalg.norm(x) + 1e-9) for x in (moved, unmoved)
    )
    return bool(likeness < LEAST_LIKENESS)


def _inside_black_bars(thumbnail: Floats) -> Floats:
    """Without the rows and columns that are black from end to end, or the ones that they cut."""
    for axis in (1, 2):
        seen = np.flatnonzero(thumbnail[0].max(2 - axis, initial=0) > 0.6 * CODE)
        if not seen.size:
            return thumbnail[:, :0]
        inset = int(len(seen) > 8)
        first = seen[0] + inset * (seen[0] > 0)
        last = seen[-1] - inset * (seen[-1] < thumbnail.shape[axis] - 1)
        thumbnail = thumbnail.take(np.arange(first, last + 1), axis)
    return thumbnail
