"""Semantic features F_s from the frozen CLIP RN50 image encoder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from issfd_cli.model.cells import channels_last
from issfd_cli.model.colour import TO_RGB
from issfd_cli.process import lazy_imports_in

WIDTHS = (64, 256, 512, 1024)
# The stem, two stages and the first block of the third: one feature for each SFFM.
STEM = ("conv1", "bn1", "conv2", "bn2", "conv3", "bn3")
PREFIXES = tuple(f"visual.{name}." for name in (*STEM, "layer1", "layer2", "layer3.0"))
HELD_FRAMES = 8


@dataclass
class Held:
    """The coarser features of a recent frame of one scene, and how many frames they have served.

    They describe areas of 16 pixels and more, so they change slowly and need no warping.
    """

    features: list[Tensor] = field(default_factory=list)
    served: int = 0


class Semantic(nn.Module):
    to_rgb: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        """`tensors` are CLIP's own, with names that start with one of `PREFIXES`."""
        super().__init__()
        with lazy_imports_in("open_clip"):  # All of it would take seconds, and 200 MB.
            from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD
            from open_clip.modified_resnet import ModifiedResNet

            with torch.device("meta"):
                resnet = ModifiedResNet((3, 4, 1, 1), 1024, 32)
        del resnet.layer4, resnet.attnpool
        own = {name.removeprefix("visual."): value.float() for name, value in tensors.items()}
        resnet.load_state_dict(own, assign=True)
        _fold_batch_norm(resnet.eval())
        self.stem = nn.Sequential(
            resnet.conv1, resnet.act1, resnet.conv2, resnet.act2, resnet.conv3, resnet.act3
        )
        first = nn.Sequential(resnet.avgpool, resnet.layer1)
        self.stages = nn.ModuleList([first, resnet.layer2, resnet.layer3])
        self.register_buffer("to_rgb", torch.tensor(TO_RGB).view(3, 3, 1, 1))
        self.register_buffer("mean", torch.tensor(OPENAI_DATASET_MEAN).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(OPENAI_DATASET_STD).view(3, 1, 1))
        self.requires_grad_(False)

    @torch.no_grad()
    def forward(self, ycbcr: Tensor, held: Held | None = None) -> list[Tensor]:
        """Features at 1/2, 1/4, 1/8 and 1/16 of the picture's size. `held` is used and updated."""
        rgb = nn.functional.conv2d(ycbcr, self.to_rgb).clamp(0, 1)
        features = [self.stem(channels_last((rgb - self.mean) / self.deviation))]
        held = held or Held()
        if held.served % HELD_FRAMES == 0:
            for stage in self.stages:
                features.append(stage(features[-1]))
            held.features = features[1:]
        held.served += 1
        return [features[0], *held.features]


def _fold_batch_norm(root: nn.Module) -> None:
    for parent in list(root.modules()):
        children = list(parent.named_children())
        for (name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
