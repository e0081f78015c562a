"""A frame's pixels as they are stored: what the video layer and the engine hand each other."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

Plane = NDArray[Any]
Matrix = Literal["bt601", "bt709", "bt2020", "fcc", "smpte240m", "ycgco", "bt2020c", "rgb"]
Transfer = Literal["sdr", "hlg", "pq"]
# The (x, y) of a chroma sample, from 0 at its block's first luma sample to 1 at the last.
Siting = tuple[float, float]

MAX_SIDE = 8192
LEFT: Siting = 0.0, 0.5
CENTER: Siting = 0.5, 0.5
# The weights of red and blue in luma. The engine processes RGB sources as BT.709.
LUMA_WEIGHTS: dict[Matrix, tuple[float, float]] = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
    "fcc": (0.30, 0.11),
    "smpte240m": (0.212, 0.087),
    "ycgco": (0.25, 0.25),
    "bt2020c": (0.2627, 0.0593),
    "rgb": (0.2126, 0.0722),
}


@dataclass(frozen=True)
class Colour:
    """What the numbers in a picture's planes mean."""

    matrix: Matrix = "bt709"
    full_range: bool = False
    depth: int = 8
    transfer: Transfer = "sdr"
    siting: Siting = CENTER

    @property
    def top_code(self) -> int:
        return (1 << self.depth) - 1

    def levels(self) -> list[tuple[float, float]]:
        """For each of three planes, the code of zero and the number of codes from zero to one."""
        unit, top = 2.0 ** (self.depth - 8), float(self.top_code)
        luma = (0.0, top) if self.full_range else (16 * unit, 219 * unit)
        chroma = (128 * unit, top if self.full_range else 224 * unit)
        return [luma] * 3 if self.matrix == "rgb" else [luma, chroma, chroma]


@dataclass(frozen=True)
class Picture:
    """Y, Cb and Cr at any subsampling; Y alone; or R, G and B when the matrix is "rgb".

    Planes are 2-D, may be strided and are never written to. They are uint8 at a depth of 8 and
    uint16 above it, with the value in the low bits. An interlaced picture holds two woven fields.

    alpha has the first plane's size and type. 0 is transparent, and the top code of the colour's
    depth (255, 1023, 4095 or 65535) is opaque, whatever the range. The engine hands it back
    untouched, so a caller that asks for another depth converts it.

    inferred_bits: 16-bit samples appear to use only this many low bits. Automatic exposure scales
    them to 16 bits first.
    """

    planes: tuple[Plane, ...]
    colour: Colour = Colour()
    interlaced: bool = False
    alpha: Plane | None = None
    inferred_bits: int | None = None
