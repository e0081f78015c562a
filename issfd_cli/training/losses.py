"""The paper's losses (Eq. 5-10), and those for footage whose clean form is known."""

import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.model.cells import LUMA, cell_means, pack, unpack

Pair = tuple[Tensor, Tensor]


def squared_error(a: Tensor, b: Tensor) -> Tensor:
    """Per cell, Y^2 + Cb^2 + Cr^2, which is close to the mean squared error in RGB."""
    return cell_means((a - b).square()).sum(1, keepdim=True)


def fidelity(output: Tensor, clean: Tensor) -> Tensor:
    """RMS error per frame, so that heavy noise does not drown the rest, plus luma SSIM.

    An error in a frame's mean hardly adds to either, but shows as flicker, so it counts apart.
    """
    rms = (squared_error(output, clean).mean((1, 2, 3)) + 2e-5).sqrt().mean()
    a, b = output[:, :LUMA], clean[:, :LUMA]
    moments = torch.stack([x.mean(1) for x in (a, b, a * a + b * b, a * b)], 1)
    mean_a, mean_b, power, product = F.avg_pool2d(moments, 2, 1).unbind(1)
    covariance, variances = product - mean_a * mean_b, power - mean_a**2 - mean_b**2
    structure = (1 - (2 * covariance + 9e-4) / (variances + 9e-4)).mean()
    return rms + 0.08 * structure + 0.3 * (mean_a - mean_b).mean((1, 2)).abs().mean()


def temporal(similarity: Tensor, light: Tensor, last_light: Tensor) -> Tensor:
    """Eq. 5, on L itself. `last_light` is aligned to this frame."""
    return (similarity * (light - last_light)).square().mean()


def image_pair(packed: Tensor) -> Pair:
    """IPD: two half-size frames, from the two diagonals of each 2x2 block."""
    planes = unpack(packed[..., : packed.shape[2] // 2 * 2, : packed.shape[3] // 2 * 2])
    first = [(p[:, ::2, 1::2] + p[:, 1::2, ::2]) / 2 for p in planes]
    second = [(p[:, ::2, ::2] + p[:, 1::2, 1::2]) / 2 for p in planes]
    return pack(first), pack(second)


def residual(denoised: Pair, noisy: Pair, weight: Tensor) -> Tensor:
    """Eq. 6: each denoised half should predict the other noisy half. `weight` is 1 / L^2."""
    errors = squared_error(denoised[0], noisy[1]) + squared_error(denoised[1], noisy[0])
    return (errors * weight).mean()


def consistency(whole: Tensor, denoised: Pair, weight: Tensor) -> Tensor:
    """Eq. 7: denoising and IPD should commute."""
    first, second = image_pair(whole)
    errors = squared_error(first, denoised[0]) + squared_error(second, denoised[1])
    return (errors * weight).mean()


def global_adjustment(light: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 8."""
    return (light - 1 / alpha.clamp(1, 25)).square().mean()


def pixel_adjustment(light: Tensor, luma: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 9, with alpha held to [1, 25] and the target to 1, so that it can't overflow."""
    alpha = alpha.clamp(1, 25)
    exponent = alpha * (alpha * luma.clamp(min=1e-6) / 0.7).log() - alpha.log()
    return (light - exponent.clamp(max=0).exp()).square().mean()


def smoothness(light: Tensor, ycbcr: Tensor) -> Tensor:
    """Eq. 10: total variation, and differences within 5x5 weighted by likeness in colour."""
    down, across = light.diff(dim=2)[..., :-1], light.diff(dim=3)[..., :-1, :]
    both = torch.cat([light, ycbcr], 1)
    patches = F.unfold(both, 5).unflatten(1, (4, 25))
    differences = patches - patches[:, :, 12:13]
    weights = (-differences[:, 1:].square().sum(1) / (2 * 0.1**2)).exp()
    return (down.abs() + across.abs()).square().mean() + (weights * differences[:, 0].abs()).mean()
