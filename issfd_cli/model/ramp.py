"""A soft threshold, so that no measurement makes the picture jump when it crosses one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # Of any float type, which OpenCV's stubs do not track.


def ramp[Values: (float, Floats)](x: Values, start: float, end: float) -> Values:
    """Rises smoothly from 0 at `start` to 1 at `end`, which may lie either side of it."""
    t = np.clip((x - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)
