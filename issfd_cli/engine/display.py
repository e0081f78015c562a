"""A picture as an ordinary screen shows it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from issfd_cli.engine import hdr
from issfd_cli.engine.samples import rgb_image
from issfd_cli.picture import Picture

_GAMMA = 2.4
_KNEE = 0.8  # Above this level HDR's highlights are pressed together, to end at white.
_BT2020_TO_BT709 = (  # In linear light, from BT.2407.
    (1.6605, -0.5876, -0.0728),
    (-0.1246, 1.1329, -0.0083),
    (-0.0182, -0.1006, 1.1187),
)


def shown_rgb(picture: Picture) -> NDArray[np.float32]:
    """(height, width, 3) from 0 to 1. HDR is taken for BT.2020, and becomes BT.709."""
    rgb, transfer = rgb_image(picture), picture.colour.transfer
    if transfer != "sdr":
        rgb = _as_sdr(hdr.from_pq(rgb) if transfer == "pq" else rgb / hdr.HLG_WHITE)
    return rgb.numpy()


def _as_sdr(rgb: Tensor) -> Tensor:
    """`rgb` is gamma-coded, with reference white at 1."""
    rgb = (rgb**_GAMMA @ torch.tensor(_BT2020_TO_BT709).T).clamp(min=0) ** (1 / _GAMMA)
    brightest = rgb.amax(-1, keepdim=True).clamp(min=_KNEE)
    pressed = _KNEE + (1 - _KNEE) * torch.tanh((brightest - _KNEE) / (1 - _KNEE))
    return (rgb * (pressed / brightest)).clamp(0, 1)
