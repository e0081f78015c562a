"""The Haar DWT, folded into the 1x1 convolution that follows it."""

import torch
from torch import Tensor, nn

# LL, LH, HL and HH over a 2x2 block, in PyWavelets' order and with its signs.
HAAR = (
    ((0.5, 0.5), (0.5, 0.5)),
    ((0.5, 0.5), (-0.5, -0.5)),
    ((0.5, -0.5), (0.5, -0.5)),
    ((0.5, -0.5), (-0.5, 0.5)),
)
LOW, HIGH = slice(0, 1), slice(1, 4)


class BandMix(nn.Module):
    """A learnt mix of sub-bands. As one 2x2 kernel of stride 2, it never stores the bands."""

    basis: Tensor

    def __init__(self, inputs: int, outputs: int, bands: slice) -> None:
        super().__init__()
        self.register_buffer("basis", torch.tensor(HAAR[bands]), persistent=False)
        count = len(self.basis)
        self.weight = nn.Parameter(torch.randn(outputs, inputs, count) / (4 * inputs) ** 0.5)

    def kernel(self) -> Tensor:
        return (self.weight @ self.basis.flatten(1)).unflatten(2, (2, 2))

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.conv2d(x, self.kernel(), stride=2)
