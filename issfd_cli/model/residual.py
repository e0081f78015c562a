"""The block that both networks are built of."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.second.weight.data *= 0.2

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.second(self.first(x).relu_()).add_(x)
        return result
