"""What a run leaves for people to read: preview pictures and the model card."""

import io
import json
import re
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from issfd_cli.atomic import atomic_path
from issfd_cli.engine.samples import rescale
from issfd_cli.model.cells import unpack
from issfd_cli.model.colour import to_rgb
from issfd_cli.training.checkpoint import Position
from issfd_cli.training.ranks import Ranks
from issfd_cli.training.settings import GIE_NET, SCRATCH, SGRD_NET, TrainSettings
from issfd_cli.video.checksum.image import PLACEHOLDER, embed_record
from issfd_cli.video.checksum.record import Record
from issfd_cli.video.stamp import PREVIEW_STAMP
from issfd_cli.video.stills.still import Tag, exif_bytes

CARD = "README.md"
_LICENSE_LINE = "license: cc-by-sa-4.0"
_CARD_HEADER = """\
library_name: issfd
pipeline_tag: video-to-video
tags: [low-light, denoising]
---

# Weights for issfd

    issfd enhance night.mp4 --model THIS_FOLDER
    hf upload OWNER/REPO THIS_FOLDER --include model.safetensors --include README.md

`previews/` shows crops of the training footage, so that command leaves it out.

| | |
|---|---|
"""
# A card as any release writes it: the header, the table's rows, and the verdict of `adapt`.
_GENERATED_CARD = re.compile(
    rf"---\n({re.escape(_LICENSE_LINE)}\n)?{re.escape(_CARD_HEADER)}"
    r"(\| (Recipe|Started from|Taught by|Data|Steps|Learning rate, seed|Time) \| .* \|\n)+"
    r"\| Configuration \| `.*` \|\n"
    r"(\n(Training|Adapted|Kept) .*, amount removed \S+\.\n)?"
)


def write_preview(path: Path, rows: list[Tensor]) -> None:
    """Each row is a batch of packed frames: noisy, enhanced and, where it is known, clean.

    Raises FileExistsError if `path` exists.
    """
    sheet = torch.cat([torch.cat(list(row), 2) for row in rows], 1)[None].float().cpu()
    planes = [plane[0] for plane in unpack(sheet)]
    rgb = torch.stack(to_rgb([rescale(p, planes[0].shape) for p in planes], "bt709"), -1)
    path.parent.mkdir(exist_ok=True)
    image, file = Image.fromarray((rgb.clamp(0, 1) * 255).round().byte().numpy()), io.BytesIO()
    image.save(
        file, "JPEG", quality=95, exif=exif_bytes({Tag.Software: PREVIEW_STAMP + PLACEHOLDER})
    )
    with atomic_path(path, overwrite=False) as temporary:
        temporary.write_bytes(embed_record(file.getvalue(), Record()))


def write_card(
    settings: TrainSettings, run: dict[str, Any], end: Position, ranks: Ranks, verdict: str | None
) -> None:
    """It names no path or file of the user's, since it is written to be published.

    Raises FileExistsError if the user has written or edited the card.
    """
    start, values = run["start"], settings.recipe_values
    all_new = start == SCRATCH and values.parts == GIE_NET + SGRD_NET
    facts = {
        "Recipe": settings.recipe,
        "Started from": _public_name(start),
        **({"Taught by": _public_name(settings.teacher)} if settings.teacher else {}),
        "Data": "{} sources, {} frames".format(*run["data"]),
        "Steps": f"{end.step} of {values.batch * ranks.count} crops, {values.crop} pixels square",
        "Learning rate, seed": f"{values.rate}, {settings.seed}",
        "Time": f"{end.seconds / 60:.1f} minutes on {ranks.count} x {ranks.device.description}",
        "Configuration": f"`{json.dumps(run['model'])}`",
    }
    lines = [
        "---",
        *([] if all_new else [_LICENSE_LINE]),
        *_CARD_HEADER.splitlines(),
        *(f"| {name} | {value} |" for name, value in facts.items()),
        *(["", verdict] if verdict else []),
    ]
    path = settings.out / CARD
    is_generated = path.is_file() and _GENERATED_CARD.fullmatch(path.read_text("utf-8", "replace"))
    with atomic_path(path, overwrite=bool(is_generated)) as temporary:
        temporary.write_text("\n".join(lines) + "\n", "utf-8")


def _public_name(model: str) -> str:
    public = model in (SCRATCH, "full", "fast") or model.startswith("hf://")
    return model if public else "local weights"
