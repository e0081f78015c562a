"""`weights.json`: every file that issfd loads by name, with its size and checksum."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from issfd_cli.errors import WeightsError

PACKAGE = Path(__file__).parent.parent
CLIP = "clip-rn50"
MODEL_FILE, CLIP_FILE = "model.safetensors", "clip.safetensors"


@dataclass(frozen=True)
class Listed:
    """`file` is inside the package, or inside the Hub repository `repo` at `revision`."""

    name: str
    file: str
    size: int
    sha256: str
    licence: str
    repo: str | None = None
    revision: str | None = None

    def verify(self, path: Path) -> Path:
        if sha256(path) != self.sha256:
            remedy = "delete it to download it again" if self.repo else "reinstall issfd"
            raise WeightsError(f"{path} does not match its checksum; {remedy}")
        return path


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise WeightsError(f"cannot read {path}: {error.strerror}") from error


@cache
def manifest() -> dict[str, Listed]:
    # A wheel carries it inside the package; a checkout has it one level up.
    inside = PACKAGE / "weights.json"
    path = inside if inside.exists() else PACKAGE.parent / inside.name
    try:
        files = json.loads(path.read_bytes())["files"]
        return {name: Listed(name, **fields) for name, fields in files.items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise WeightsError(f"{path} is missing or damaged; reinstall issfd") from error
