"""How noisy a frame is, whatever its brightness: what is left of it that nothing explains.

A frame is sampled in small patches. In a clip, each is predicted from the last frame, which
explains texture and motion but not noise. A still has only the smoothness of its patches.
"""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from issfd_cli.model.cells import CELL, CODE, shrink
from issfd_cli.model.ramp import Floats

PATCHES = (7, 10)  # Down and across the frame.
SIDE, REACH = 12, 2  # In pixels: of a patch, and of the filter that predicts it.
UNEXPLAINED = 0.04  # The share of a clean texture's variance that the last frame can't predict.
SMOOTHEST, UNEVENNESS = 0.1, 1.3  # Noise is at most so many times that in this share of patches.
PLAIN, PLAIN_SHARE = 0.35, 0.12  # What exceeds so much of the texture in so many patches is noise.
CALMEST = 0.45  # The quantile of the patches that stands for the frame.


def sample_patches(pixels: Tensor, flow: Tensor | None = None) -> Tensor:
    """Luma patches with a margin of REACH from a packed frame, (patches, side, side).

    `flow` moves them. It is (1, 2, height, width) at any size, in its own pixels.
    """
    offsets = torch.arange(-SIDE // 2 - REACH, SIDE // 2 + REACH, device=pixels.device)
    places = []
    for axis, count in enumerate(PATCHES):
        length = CELL * pixels.shape[2 + axis]
        centres = (torch.arange(count, device=pixels.device) + 0.5) * (length / count)
        centres = (centres if axis else centres[:, None]).expand(PATCHES)
        if flow is not None:
            centres = centres + shrink(flow, PATCHES)[0, 1 - axis] * (length / flow.shape[2 + axis])
        places.append((centres.round().long().view(-1, 1) + offsets).clamp(0, length - 1))
    y, x = places[0][:, :, None], places[1][:, None]
    return pixels[0, y % CELL * CELL + x % CELL, y // CELL, x // CELL]


def measure_noise(patches: Floats, last: Floats | None) -> float:
    """The deviation of luma's noise. `last` holds the same patches in the last frame."""
    inner = patches[:, REACH:-REACH, REACH:-REACH].astype(float)
    means = inner.mean((1, 2))
    unclipped = (means > CODE) & (means < 1 - 8 * CODE)
    if not unclipped.any():
        return 0.0
    if last is None:
        # White noise comes through this difference with twice its deviation, and no straight edge.
        differences = np.diff(np.diff(inner, axis=1))
        # Noise is in most pixels. The corners of letters on a flat ground are in few.
        most = np.median(np.abs(differences), (1, 2)) + CODE
        deviations = np.minimum(differences.std((1, 2)) / 2, most)
        return float(np.quantile(deviations[unclipped], SMOOTHEST))
    target = (inner - means[:, None, None]).reshape(len(inner), -1)
    shifted = sliding_window_view(last, (SIDE, SIDE), (1, 2)).reshape(len(inner), -1, SIDE**2)
    shifted = shifted - shifted.mean(2, float, keepdims=True)
    taps = shifted.shape[1]
    normal, aligned = shifted @ shifted.mT + 1e-7 * np.eye(taps), shifted @ target[..., None]
    explained = (np.linalg.solve(normal, aligned) * aligned).sum((1, 2))
    variances = ((target * target).sum(1) - explained).clip(min=0) / (SIDE**2 - taps - 1)
    texture = explained / SIDE**2
    overall = np.quantile((variances - UNEXPLAINED * texture)[unclipped], CALMEST)
    # Strong texture hides noise from that measure, though not from the eye in the sky beside it.
    in_plain_parts = np.quantile((variances - PLAIN * texture)[unclipped], 1 - PLAIN_SHARE)
    typical = max(overall, in_plain_parts, 0) ** 0.5
    # Noise is in every patch, and what motion leaves unexplained is only in some.
    return float(min(typical, UNEVENNESS * np.quantile(variances[unclipped], SMOOTHEST) ** 0.5))
