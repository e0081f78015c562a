"""The transform whose coefficients SGRD-Net sorts into picture and noise."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from issfd_cli.model.cells import CHANNELS, PLANES, log_in_place, spread, times

SCALE = 20  # Brings typical noise in a reflectance to about 1.


class Transform(nn.Module):
    """A learnt lapped transform, 8x8 pixels every 4, that starts as a block DCT."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.analysis = nn.Conv2d(CHANNELS, width, 2)
        self.synthesis = nn.Conv2d(width, CHANNELS, 2, bias=False)
        with torch.no_grad():
            self.analysis.weight *= 0.3
            self.synthesis.weight *= 0.1
            for channels, side in PLANES:
                basis = F.pixel_unshuffle(F.pad(dct(side), [side // 2] * 4), side)
                self.analysis.weight[channels] = 0
                self.analysis.weight[channels, channels] = basis
                basis[0] = 0
                self.synthesis.weight[channels, channels] = -basis.transpose(0, 1).flip(2, 3)
            self.analysis.weight[0] *= 0.2

    def analyse(self, padded: Tensor, gain: Tensor) -> Tensor:
        """The coefficients of R = I / L. `padded` is I, with a row and a column more than `gain`.

        Scaling coefficients, not pixels, means that an edge in L draws no edge in the result.
        """
        # Damping each plane's mean keeps brightness from drowning the noise in the gradients.
        parts = [self.analysis.weight[:, channels] for channels, _ in PLANES]
        kernel = torch.cat([k - 0.85 * k.mean((1, 2, 3), keepdim=True) for k in parts], 1)
        coefficients = F.conv2d(padded, kernel * SCALE)
        assert self.analysis.bias is not None
        bias = self.analysis.bias.to(coefficients.dtype).view(-1, 1, 1)
        return torch.addcmul(bias, coefficients, spread(gain.to(coefficients.dtype), coefficients))

    def synthesise(self, coefficients: Tensor, gain: Tensor) -> Tensor:
        """Back to packed pixels as filmed. It may overwrite `coefficients`."""
        coefficients = times(coefficients, gain.reciprocal().to(coefficients.dtype))
        return F.conv2d(coefficients, self.synthesis.weight * (2 / SCALE))


def log_magnitude(coefficients: Tensor) -> Tensor:
    return log_in_place(coefficients.abs().add_(0.25))


def dct(side: int) -> Tensor:
    index = torch.arange(float(side))
    rows = F.normalize(torch.cos(index[:, None] * (index + 0.5) * torch.pi / side))
    return torch.kron(rows, rows).view(-1, 1, side, side)
