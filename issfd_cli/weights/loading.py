"""Builds CLIP, fetches what a model needs, and exports it for machines with no network."""

from collections.abc import Callable
from pathlib import Path

from issfd_cli.errors import OutputError, WeightsError
from issfd_cli.model.sgrd.semantic import PREFIXES, Semantic
from issfd_cli.settings import OnDownload
from issfd_cli.weights.catalogue import clip_file, model_file
from issfd_cli.weights.manifest import CLIP, CLIP_FILE, MODEL_FILE, manifest
from issfd_cli.weights.store import read_network, save_network
from issfd_cli.weights.tensors import read_tensors, write_tensors


def find_clip(beside: Path | None, on_download: OnDownload | None = None) -> Callable[[], Semantic]:
    """Fetch and read CLIP now. The result builds it, which takes far longer than the reading."""
    path = clip_file(beside, on_download)
    tensors = read_tensors(path, PREFIXES)[0]
    wrong = WeightsError(f"{path} does not hold CLIP RN50")
    if not all(any(name.startswith(prefix) for name in tensors) for prefix in PREFIXES):
        raise wrong

    def build() -> Semantic:
        try:
            return Semantic(tensors)
        except RuntimeError as error:
            raise wrong from error

    return build


def fetch(model: str, on_download: OnDownload | None = None) -> list[Path]:
    """The files that a model needs. Unlike a run, this hashes a cached CLIP again."""
    path = model_file(model, on_download)
    if not read_network(path).config.semantic:
        return [path]
    clip = clip_file(path, on_download)
    return [path, clip if clip.name == CLIP_FILE else manifest()[CLIP].verify(clip)]


def export(model: str, folder: Path, on_download: OnDownload | None = None) -> list[Path]:
    """Write a folder that `--model` loads with no cache, holding only the tensors in use."""
    written = [folder / MODEL_FILE, folder / CLIP_FILE]
    if any(path.exists() for path in written):
        raise OutputError(f"{folder} already holds weights; choose another folder")
    source = model_file(model, on_download)
    network = read_network(source)
    folder.mkdir(parents=True, exist_ok=True)
    if network.config.semantic:
        write_tensors(written[1], read_tensors(clip_file(source, on_download), PREFIXES)[0])
    save_network(network, written[0])
    return [path for path in written if path.exists()]
