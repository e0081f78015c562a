"""What the engine did to a frame. Standard library only."""

from typing import NamedTuple


class Treatment(NamedTuple):
    """gain: stops of light added, as one figure for the whole frame.

    noise: the deviation of luma's noise as filmed, where white is 255.
    untouched: the frame needed nothing, so its pixels were handed back as they came.
    """

    gain: float
    noise: float
    untouched: bool
