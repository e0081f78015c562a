"""Tells SGRD-Net how the aligned frames on either side differ from the merged one.

Texture is in all of them and noise is not, so this measures the noise, place by place and band by
band.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from issfd_cli.model.cells import CHANNELS, PLANES, Mix, mix, times
from issfd_cli.model.sgrd.transform import SCALE, dct, log_magnitude


class Neighbours(nn.Module):
    def __init__(self, width: int, sides: int) -> None:
        super().__init__()
        self.sides = sides
        basis = torch.block_diag(*(dct(side).flatten(1) for _, side in PLANES))
        self.analysis = nn.Parameter(basis[..., None, None])
        self.describe = Mix(CHANNELS * sides, width, bias=False)
        nn.init.zeros_(self.describe.weight)

    def forward(
        self, merged: Tensor, gain: Tensor, sides: Sequence[tuple[Tensor | None, Tensor | None]]
    ) -> Tensor:
        """Features, (batch, width, rows, columns). A side is a stack's pixels and frames.

        Where a side is missing, its difference is 0.
        """
        bands = []
        for pixels, frames in sides[: self.sides]:
            if pixels is None or frames is None:
                pixels, frames = merged, gain
            difference = times(pixels - merged, gain * frames.clamp(max=1))
            bands.append(mix(difference, self.analysis * SCALE))
        features: Tensor = self.describe(log_magnitude(torch.cat(bands, 1)))
        return features
