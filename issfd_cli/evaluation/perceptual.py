"""LPIPS with AlexNet, from the optional torchmetrics."""

import torch

from issfd_cli.errors import IssfdError, WeightsError
from issfd_cli.evaluation.metrics import Distance, Frame


def load_lpips(device: str) -> Distance:
    try:
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity
    except ImportError as error:
        raise IssfdError("LPIPS needs torchmetrics: install issfd with its lpips extra") from error
    try:
        metric = LearnedPerceptualImagePatchSimilarity("alex", normalize=True).to(device)
    except OSError as error:
        raise WeightsError(f"cannot download AlexNet for LPIPS ({error})") from error

    @torch.no_grad()
    def distance(a: Frame, b: Frame) -> float:
        metric.reset()
        return float(
            metric(*(torch.tensor(x).to(device).permute(2, 0, 1)[None] / 255 for x in (a, b)))
        )

    return distance
