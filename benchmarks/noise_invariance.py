"""The paper's A.4: how alike are SGRD-Net's features for a clean frame and for a noisy one?

DATA is a paired set. The noisy frame is the dark one after R = I / L, with no denoising. Prints
the mean cosine similarity of the semantic, frequency and fused features at each of four scales.
"""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import click
import torch
import torch.nn.functional as F

from issfd_cli import Enhancer, Look
from issfd_cli.engine.canvas import Canvas
from issfd_cli.evaluation.pairs import find_pairs
from issfd_cli.model.network import Network
from issfd_cli.model.sgrd.fusion import Fused
from issfd_cli.model.sgrd.merge import empty
from issfd_cli.picture import Picture
from issfd_cli.video.reader import read_pictures
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.loading import find_clip
from issfd_cli.weights.store import read_network

KINDS = {"semantic": "F_s", "frequency": "F_h", "both": "F_sf"}


@torch.no_grad()
def features(network: Network, picture: Picture) -> list[Fused]:
    pixels = Canvas(picture, torch.device("cpu")).pixels()
    found: list[Fused] = []
    with ExitStack() as hooks:
        for fusion in network.denoiser.fusions:
            hooks.enter_context(fusion.register_forward_hook(lambda _, __, out: found.append(out)))
        network.restore(network.merge_past(pixels, torch.ones_like(pixels[:, :1]), empty(pixels)))
    return found


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="full")
def main(data: Path, model: str) -> None:
    network, brighten = read_network(model_file(model)), Enhancer(model, look=Look(denoise=0))
    network.clip = find_clip(model_file(model))()
    found: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for pair in find_pairs(data):
        noisy = next(brighten.pictures([next(read_pictures(pair.source))]))
        both = features(network, noisy), features(network, next(read_pictures(pair.reference)))
        for scale, (a, b) in enumerate(zip(*both, strict=True)):
            for kind in (kind for kind in KINDS if getattr(a, kind) is not None):
                similarity = F.cosine_similarity(getattr(a, kind), getattr(b, kind))
                found[kind][scale].append(float(similarity.mean()))
    for kind, scales in found.items():
        click.echo(f"{KINDS[kind]:5}" + " ".join(f"{fmean(v):.3f}" for v in scales.values()))


if __name__ == "__main__":
    main()
