"""Does `issfd train` help on a new camera, and do no harm on a familiar one?

Simulated cameras film the well-lit clips in FOLDER. Half of the dark clips are trained on; the
other half are scored with the starting weights and with the result.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import av
import click
import cv2
import numpy as np

from issfd_cli.engine.samples import rgb_image
from issfd_cli.picture import Plane
from issfd_cli.video.reader import read_pictures

SIZE, FRAMES, LEVEL = (384, 256), 20, 0.1
Noise = Callable[[np.random.Generator], Plane]


def grain(rng: np.random.Generator) -> Plane:
    return cv2.GaussianBlur(rng.normal(0, 0.05, (*SIZE[::-1], 3)), (0, 0), 0.6)


def stripes(rng: np.random.Generator) -> Plane:
    """Columns whose offsets change with every frame, as from a poor read-out."""
    return grain(rng) / 3 + rng.normal(0, 0.02, (1, SIZE[0], 1))


def speckle(rng: np.random.Generator) -> Plane:
    """Sparse bright and dark specks, as from an image intensifier."""
    shape = (*SIZE[::-1], 1)
    return grain(rng) / 4 + rng.choice([-0.1, 0, 0.1], shape, p=[0.02, 0.96, 0.02])


# Each camera's noise, and the crf that it compresses with.
CAMERAS: dict[str, tuple[Noise, int]] = {
    "stripes": (stripes, 12),
    "speckle": (speckle, 12),
    "grain": (grain, 12),
    "compressed-grain": (grain, 27),
}


def write(frames: list[Plane], path: Path, crf: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 30, {"crf": str(crf), "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for frame in frames:
            codes = (frame.clip(0, 1) * 255).round().astype(np.uint8)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(codes, format="rgb24")))
        output.mux(stream.encode())


def film(clips: list[Path], noise: Noise, crf: int, work: Path) -> None:
    """A reference is the clean dark clip after issfd's own tone curve, so only noise is scored."""
    rng = np.random.default_rng(0)
    for index, path in enumerate(clips):
        images = (rgb_image(picture).numpy() for picture in islice(read_pictures(path), FRAMES))
        clean = np.stack([cv2.resize(x, SIZE, interpolation=cv2.INTER_AREA) for x in images])
        clean *= LEVEL / clean.mean()
        folder = work / ("test/input" if index % 2 else "train")
        write([frame + noise(rng) for frame in clean], folder / f"{index}.mp4", crf)
        if index % 2:
            write(list(clean), work / "clean" / f"{index}.mp4", 1)
    plain = "--model", "fast", "--denoise", 0, "--crf", 4
    issfd("enhance", work / "clean", "-o", work / "test/GT", *plain)


def issfd(*arguments: object) -> str:
    command = [sys.executable, "-m", "issfd_cli", *map(str, arguments), "--quiet"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="fast")
@click.option("--minutes", default=2.0)
@click.option("--camera", "cameras", type=click.Choice(list(CAMERAS)), multiple=True)
def main(folder: Path, model: str, minutes: float, cameras: tuple[str, ...]) -> None:
    for name in cameras or CAMERAS:
        with tempfile.TemporaryDirectory() as temporary:
            work = Path(temporary)
            film(sorted(folder.glob("*.mp4"))[:10], *CAMERAS[name], work)
            options = "--model", model, "--minutes", minutes, "--out", work / "run"
            issfd("train", "--data", work / "train", *options)
            for label, weights in (("before", model), ("after", work / "run")):
                report = issfd("evaluate", "--data", work / "test", "--model", weights, "--json")
                scores = json.loads(report)["means"]["all"]
                click.echo(f"{name} {label}: {scores['psnr']:.2f} dB, SSIM {scores['ssim']:.3f}")


if __name__ == "__main__":
    main()
