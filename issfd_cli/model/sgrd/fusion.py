"""The semantic-frequency fusion module, SFFM (Fig. 3). It halves the size."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from issfd_cli.model.cells import Mix
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.sgrd.wavelet import HIGH, LOW, BandMix

PAST_WIDTH = 16
HEAD = 16
WINDOW = 8


class Fused(NamedTuple):
    """What goes on to the next scale, and the paper's F_h, F_s and F_sf where they exist."""

    output: Tensor
    frequency: Tensor | None = None
    semantic: Tensor | None = None
    both: Tensor | None = None


class CrossAttention(nn.Module):
    """Eq. 3 inside windows: the flow has already brought what matches close together."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = Mix(width, HEAD)
        self.key_value = BandMix(PAST_WIDTH, 2 * HEAD, HIGH)
        self.out = Mix(HEAD, width, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, now: Tensor, past: Tensor) -> Tensor:
        batch, _, height, width = now.shape
        both = torch.cat([self.query(now), self.key_value(past)], 1)
        both = F.pad(both, (0, -width % WINDOW, 0, -height % WINDOW)).permute(0, 2, 3, 1)
        rows, columns = both.shape[1] // WINDOW, both.shape[2] // WINDOW
        windows = both.reshape(batch * rows, WINDOW, columns, WINDOW, -1).transpose(1, 2)
        query, key, value = windows.flatten(2, 3).chunk(3, -1)
        found = F.scaled_dot_product_attention(query, key, value)
        found = found.unflatten(2, (WINDOW, WINDOW)).transpose(1, 2)
        found = found.reshape(batch, rows * WINDOW, columns * WINDOW, HEAD)[:, :height, :width]
        result: Tensor = self.out(found.permute(0, 3, 1, 2))
        return result


class Fusion(nn.Module):
    def __init__(self, inputs: int, width: int, clip_width: int, config: ModelConfig) -> None:
        super().__init__()
        self.low = BandMix(inputs, width, LOW)
        self.high = BandMix(inputs, width, HIGH) if config.frequency else None
        self.attention = CrossAttention(width) if config.attention and config.frequency else None
        if config.semantic:
            self.semantic = Mix(clip_width, width)
            nn.init.zeros_(self.semantic.weight)
        if config.semantic and config.frequency:
            self.gate = Mix(2 * width, width)
            self.gate.weight.data *= 0.1

    def forward(self, now: Tensor, past: Tensor | None, clip: Tensor | None) -> Fused:
        if self.high is None:
            semantic = self.semantic(clip)
            return Fused(self.low(now) + semantic, None, semantic, semantic)
        if self.attention is None and clip is None:
            return Fused(F.conv2d(now, self.low.kernel() + self.high.kernel(), stride=2))
        frequency = self.high(now)
        if self.attention is not None:
            frequency = self.attention(frequency, past).add_(frequency)
        if clip is None:
            return Fused(self.low(now) + frequency, frequency, None, frequency)
        semantic = self.semantic(clip)
        gate = self.gate(torch.cat([frequency, semantic], 1)).sub_(3).sigmoid_()
        both = torch.lerp(frequency, semantic, gate)  # Eq. 4
        return Fused(self.low(now).add_(both), frequency, semantic, both)
