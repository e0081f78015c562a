"""What lies at the bottom of a picture, and must not be amplified: its floor and its cast.

Arguments hold one value for each place of a thumbnail that recorded something.
"""

import numpy as np

from issfd_cli.model.cells import CODE
from issfd_cli.model.ramp import Floats, ramp
from issfd_cli.model.tone import TOE, lift

FLOOR_SHARE = 0.01  # The floor is the level that this share of a picture is under.
# A floor at the first levels may be lifted to the second. More is fog.
FLOORS, LIFTED_FLOORS = (1 * CODE, 5 * CODE), (24 * CODE, 38.5 * CODE)
MOST_STRETCH = 2.0  # The most that the gain rises to make up for a floor that is held down.
DARKEST_SHARE = 0.3  # Of a picture, in which its chroma offset is measured.
COLOURED = 8 * CODE  # Places darker than this hold more offset than colour.
LARGEST_CAST = 3.5 * CODE, 2.2 * CODE  # Rounding and a sensor's floor give no more than this.


def hold_floor(luma: Floats, extra: Floats, most_gain: float) -> tuple[float, float]:
    """The largest shadow offset that keeps the floor dark, and a factor on the `extra` gain.

    That factor makes up half of the brightness that the smaller offset costs.
    """
    floor, mean = np.quantile(luma, FLOOR_SHARE), np.average(luma, weights=extra + 1e-6)
    offsets = np.linspace(-floor, TOE, 48)
    floors, means = (lift(x, offsets.clip(min=0), (-offsets).clip(min=0)) for x in (floor, mean))
    stretches = np.minimum(np.sqrt(means[-1] / (means + 1e-6)), MOST_STRETCH)
    gains = np.minimum(stretches * extra[luma <= floor].mean(), most_gain - 1)
    landings = np.maximum.accumulate(floor + gains * floors + 1e-6 * offsets)
    offset = np.interp(np.interp(floor, FLOORS, LIFTED_FLOORS), landings, offsets)
    return float(offset), float(np.interp(offset, offsets, stretches))


def measure_cast(luma: Floats, chroma: Floats) -> Floats:
    """Cb and Cr at the picture's floor, by a line through the darkest places.

    An offset is small and the same everywhere. A real colour varies from place to place, and the
    more light there is, the likelier it is. So the result counts as far as it looks like an offset.
    """
    floor, top = np.quantile(luma, (FLOOR_SHARE, DARKEST_SHARE))
    luma, chroma = luma[luma <= top], chroma[:, luma <= top]
    centred = luma - luma.mean()
    slopes = (chroma * centred).mean(1) / (luma.var() + CODE**2)
    cast = chroma.mean(1) - slopes * (luma.mean() - floor)
    doubt = (chroma - slopes[:, None] * centred).var(1).sum() * (luma.mean() / COLOURED) ** 2
    size = float(np.hypot(*cast))
    return np.asarray(cast * ramp(size, *LARGEST_CAST) * size**2 / (size**2 + doubt + 1e-12))
