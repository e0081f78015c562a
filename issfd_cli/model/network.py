"""The learnt parts of the method. `analysis` measures their inputs, and `tone` follows them."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from torch import Tensor, nn

from issfd_cli.model.cells import CODE, cell_luma, cell_means
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.gie.estimator import Estimate, Estimator, even_light
from issfd_cli.model.sgrd.correction import corrected, shading
from issfd_cli.model.sgrd.denoiser import Denoiser
from issfd_cli.model.sgrd.merge import Merge, bounded, empty, single
from issfd_cli.model.sgrd.semantic import Held, Semantic
from issfd_cli.model.sgrd.tiles import in_tiles
from issfd_cli.model.state import FrameInputs, MergedFrames, Stack
from issfd_cli.model.warp import align

BLACK = 2 * CODE  # Under this reflectance nothing was filmed, as in bars, so nothing is made up.
JITTER = 0.005  # How far a codec's rounding moves a frame's mean, as a share of it.


class Network(nn.Module):
    """Each frame takes `estimate_light`, `advance` and `restore`, in that order.

    Convolutions run in `precision`; pixels stay float32.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, self.precision = config, torch.float32
        self.light = Estimator()
        self.merge = Merge(config.merge_width, config.merge_pool)
        self.denoiser = Denoiser(config)
        self.clip: Semantic | None = None
        self.tile = 1024
        """Frames with a side of more cells than this are denoised in tiles."""

    def estimate_light(self, thumbnail: Tensor) -> Estimate:
        """GIE-Net's L for one frame alone, from Y, Cb and Cr on its grid."""
        estimate: Estimate = (self.light if self.config.illumination else even_light)(thumbnail)
        return estimate

    def advance(self, frame: FrameInputs, before: Stack | None) -> MergedFrames:
        """Merge a frame with the `stack` of the last step, which is None at a scene's start.

        Stepping through frames in reverse gives each one's future in the same way.
        """
        if before is None:
            return self.merge_past(frame.pixels, frame.gain, empty(frame.pixels))
        past = align(before, frame.flow, frame.light_ratio)
        return self.merge_past(frame.pixels, frame.gain, past)

    def merge_past(self, pixels: Tensor, gain: Tensor, past: Stack) -> MergedFrames:
        """The learnt part of `advance`, for a past that is already aligned."""
        luma = cell_luma(pixels)
        gain, stack = _below_white(gain, luma), single(pixels)
        if self.config.denoiser:
            stack = bounded(self.merge(stack, past, gain, self.mixed_precision(gain)))
        return MergedFrames(stack, past, gain, (luma * gain).mean((2, 3), keepdim=True))

    def restore(self, merged: MergedFrames, held: Held | None = None) -> Tensor:
        """The clean frame, still as dark as it was filmed. No stack depends on it.

        With one `held` for a scene's frames, in order, most of CLIP runs only now and then.
        """
        stack, past, gain, level, future, anchoring = merged
        if not self.config.denoiser:
            return stack.pixels.clone()
        if future is not None:
            stack = self.merge(stack, future, gain, self.mixed_precision(gain))
        means = cell_means(stack.pixels) * gain
        hints = torch.cat([means, (stack.frames.detach().log() - 1) / 4, (gain.log() - 1.5) / 4], 1)
        sides = (*past, *(future or (None, None)))
        held = held if max(gain.shape) <= self.tile else None  # Tiles can't share features.
        denoiser = partial(self.denoiser, clip=self.clip and partial(self.clip, held=held))
        with self.mixed_precision(gain):
            correction = in_tiles(denoiser, self.tile, stack.pixels, gain, hints, *sides)
        filmed = (means.detach()[:, :1] / BLACK).clamp_(0, 1)
        if anchoring is None:
            unshaded, unscaled = torch.zeros_like(means), torch.ones_like(level)
            return corrected(stack.pixels, correction, unshaded, filmed, unscaled)
        merged_level = means[:, :1].mean((2, 3), keepdim=True)
        error = (level - merged_level) / merged_level.clamp(min=BLACK)
        factor = 1 + anchoring * error**3 / (error**2 + JITTER**2)
        return corrected(stack.pixels, correction, shading(correction), filmed, factor)

    def mixed_precision(self, like: Tensor) -> AbstractContextManager[object]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(like.device.type, self.precision, cache_enabled=False)


def below_white(gain: Tensor, pixels: Tensor) -> Tensor:
    """A gain for each cell, bent so that the cell's mean luma times it stays under 1."""
    return _below_white(gain, cell_luma(pixels))


def _below_white(gain: Tensor, luma: Tensor) -> Tensor:
    return gain * (1 + (gain * gain - 1) * luma.clamp(0, 1) ** 2).rsqrt()
