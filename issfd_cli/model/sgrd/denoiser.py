"""SGRD-Net's encoder and decoder (section 3.3): the noise left in the merged reflectance."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from issfd_cli.model.cells import CHANNELS, Mix, channels_last, in_working_precision, times
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.residual import Residual
from issfd_cli.model.sgrd import semantic
from issfd_cli.model.sgrd.fusion import PAST_WIDTH, Fusion
from issfd_cli.model.sgrd.neighbours import Neighbours
from issfd_cli.model.sgrd.transform import Transform, log_magnitude

STRIDE = 16  # Cells per step of the coarsest scale.


class Denoiser(nn.Module):
    """A U-Net of four SFFMs that decides how much of each coefficient is noise."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        widths, steps = config.widths, list(pairwise(config.widths))
        sizes = list(zip(widths, config.blocks, strict=True))
        self.transform = Transform(widths[0])
        self.hint = nn.Conv2d(5, widths[1], 2, 2)
        self.past = Mix(CHANNELS, PAST_WIDTH) if config.attention else None
        self.fusions = nn.ModuleList(
            Fusion(a, b, clip, config) for (a, b), clip in zip(steps, semantic.WIDTHS, strict=True)
        )
        # The decoder gets the odd block, since by then the coarser scales have had their say.
        self.encoders = nn.ModuleList(_blocks(width, count // 2) for width, count in sizes[1:])
        self.decoders = nn.ModuleList(_blocks(w, count - count // 2) for w, count in sizes)
        self.ups = nn.ModuleList(Mix(b, a) for a, b in steps)
        self.local = Mix(widths[0], widths[0])
        self.offset = Mix(widths[1], widths[0])
        self.neighbours = (
            Neighbours(widths[0], 1 + config.look_ahead) if config.neighbours else None
        )

    def forward(
        self,
        noisy: Tensor,
        gain: Tensor,
        hints: Tensor,
        past: Tensor,
        past_frames: Tensor,
        future: Tensor | None,
        future_frames: Tensor | None,
        clip: Callable[[Tensor], list[Tensor]] | None,
    ) -> Tensor:
        """What to add to the merged frame `noisy` to clean it: (batch, 24, rows, columns).

        `gain` is 1 / L. `hints` has five channels: the reflectance's cell means, the frames merged
        and the gain. `past` and `future` are the fields of the two stacks that were merged.
        """
        rows, columns = noisy.shape[-2:]
        down, across = STRIDE - rows % STRIDE, STRIDE - columns % STRIDE

        def padded(x: Tensor, lead: int = 0) -> Tensor:
            return channels_last(F.pad(x, (lead, across, lead, down), mode="replicate"))

        hints, padded_gain = padded(hints), padded(gain)
        coefficients = self.transform.analyse(padded(in_working_precision(noisy), 1), padded_gain)
        energy = log_magnitude(coefficients)
        if self.neighbours is not None:
            sides = [(past, past_frames), (future, future_frames)]
            energy = padded(self.neighbours(noisy, gain, sides)).add_(energy)
        before = None
        if self.past is not None:
            before = (past * (gain * past_frames.clamp(max=1))).clamp_(max=1)
            before = padded(self.past(before).mul_(4))
        scales = self._encode(energy, hints, before, clip(hints[:, :3]) if clip else None)

        x = self.decoders[4](scales.pop())
        for level in (3, 2, 1):
            x = self.decoders[level](_plus_doubled(scales.pop(), self.ups[level](x)))
        logits = _plus_doubled(self.local(energy), self.ups[0](x))
        del energy
        logits = self.decoders[0](logits)
        noise = _plus_doubled(times(logits.sigmoid_(), coefficients), self.offset(x))
        return self.transform.synthesise(noise, padded_gain)[..., :rows, :columns]

    def _encode(
        self, x: Tensor, hints: Tensor, before: Tensor | None, clip: list[Tensor] | None
    ) -> list[Tensor]:
        """The encoder's output at each scale, from half the size of `x` down."""
        scales: list[Tensor] = []
        for fuse, encode in zip(self.fusions, self.encoders, strict=True):
            x = fuse(x, before, clip.pop(0) if clip else None).output
            before = None if before is None else F.avg_pool2d(before, 2)
            x = encode(x if scales else x.add_(self.hint(hints * 4)))
            scales.append(x)
        return scales


def _blocks(width: int, count: int) -> nn.Module:
    return nn.Sequential(*(Residual(width) for _ in range(count)))


def _plus_doubled(fine: Tensor, coarse: Tensor) -> Tensor:
    """`fine` plus `coarse` at twice its size, in place where there is no gradient."""
    if fine.requires_grad:  # The backward pass of a broadcast is the slower one.
        return fine + F.interpolate(coarse, scale_factor=2.0)
    batch, channels, rows, columns = coarse.shape
    widened = torch.cat([coarse.permute(0, 2, 3, 1)] * 2, -1).view(batch, rows, 1, -1)
    blocks = fine.permute(0, 2, 3, 1).reshape(batch, rows, 2, -1).add_(widened)
    return blocks.reshape(batch, 2 * rows, 2 * columns, channels).permute(0, 3, 1, 2)
