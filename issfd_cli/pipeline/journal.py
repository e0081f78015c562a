"""What was done to each frame of a job: the source of its closing figures and of its plot."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from issfd_cli.picture import Picture
from issfd_cli.treatment import Treatment

# Segments store entries in this form. `before` and `after` are mean luma, from 0 to 255.
ENTRY = np.dtype(
    [
        ("seconds", "<f8"),
        ("before", "<f4"),
        ("after", "<f4"),
        ("gain", "<f4"),
        ("noise", "<f4"),
        ("untouched", "?"),
    ]
)
Entries = NDArray[np.void]
_LUMA_WEIGHTS = 0.2126, 0.7152, 0.0722
_SAMPLED_ROWS = 100


def entry(seconds: float, before: Picture, after: Picture, treatment: Treatment) -> bytes:
    return np.array((seconds, brightness(before), brightness(after), *treatment), ENTRY).tobytes()


def brightness(picture: Picture) -> float:
    """Mean luma from 0 to 255, by a sample of the pixels."""
    step = len(picture.planes[0]) // _SAMPLED_ROWS | 1  # An even step would meet one field only.
    is_rgb = picture.colour.matrix == "rgb" and len(picture.planes) == 3
    weights: Iterable[float] = _LUMA_WEIGHTS if is_rgb else [1.0]
    pairs = zip(weights, picture.planes, strict=False)
    code = sum(weight * float(plane[::step, ::step].mean()) for weight, plane in pairs)
    zero, span = picture.colour.levels()[0]
    return 255 * (code - zero) / span
