"""How SDSD, DID and plain folders are laid out, and which of their clips are for testing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from PIL import Image

from issfd_cli.errors import InputError
from issfd_cli.video.kinds import FRAME_SUFFIXES, VIDEO_SUFFIXES, natural_key

LAYOUTS = (
    "expected SDSD (indoor_png/input/pair1/*.png, or LQ and .npy), DID (input/video1/*.jpg), "
    "input/ beside GT/, or any folder of videos or of numbered frames"
)
DARK, REFERENCE = ("input", "lq"), "gt"
OFFICIAL_FRAMES, SDSD_SIZE = 30, (512, 960)


def _names(prefix: str, numbers: str) -> frozenset[str]:
    return frozenset(prefix + number for number in numbers.split())


SDSD_INDOOR = _names("pair", "13 15 21 23 31 33 50 52 58 60 68 70")
SDSD_OUTDOOR = _names("pair", "1 5 14 36 46 48 49 60 62 63 66 75 76")
STATIC_INDOOR = _names("pair", "1 4 9 11 19 21")
STATIC_OUTDOOR = _names("mvi_", "0898 0906 0928 0975 0997 1001 1003 1026 1030 1032")
DID = _names(
    "video",
    "9 14 16 18 19 23 24 27 34 40 41 44 51 55 59 60 67 77 88 90 92 93 95 97 102 108 120 129 159"
    " 178 193 194 200 208 212 217 219 228 237 240 243 247 251 261 264 269 271 284 288 300 302 303"
    " 305 309 313 314 315 316 317 319 322 323 327 328 332 333 337 344 345 353 356 360 361 376 383"
    " 387 389 391 394 396 397 399 400 403 405 409 410",
)


@dataclass(frozen=True)
class Protocol:
    """A published benchmark: its test clips, how many frames of each count, and at what size."""

    name: str
    test: frozenset[str]
    frames: int | None = OFFICIAL_FRAMES
    size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Item:
    """A video, a folder of frames or a photo. `root` is the `input` or `GT` folder above it."""

    path: Path
    root: Path | None = None

    @property
    def is_reference(self) -> bool:
        return self.root is not None and self.root.name.lower() == REFERENCE

    @property
    def protocol(self) -> Protocol | None:
        if not self.root or not self.path.is_dir():
            return None
        if re.fullmatch(r"video\d+", self.path.name):
            return Protocol("DID", DID)
        if not re.fullmatch(r"(pair|MVI_)\d+(_2)?", self.path.name):
            return None
        for folder in (parent.name.lower() for parent in self.root.parents):
            if "indoor" in folder or "outdoor" in folder:
                indoor = "indoor" in folder
                name = "SDSD indoor" if indoor else "SDSD outdoor"
                if "static" in folder:
                    tests = STATIC_INDOOR if indoor else STATIC_OUTDOOR
                    return Protocol(f"{name} static", tests, None, SDSD_SIZE)
                return Protocol(name, SDSD_INDOOR if indoor else SDSD_OUTDOOR, size=SDSD_SIZE)
        return None

    @property
    def is_test(self) -> bool:
        protocol = self.protocol
        return protocol is not None and self.path.name.lower().removesuffix("_2") in protocol.test

    @property
    def is_training(self) -> bool:
        """DID has clips in neither split, so its own list decides where it is present."""
        if self.root and (protocol := self.protocol) and protocol.name == "DID":
            for folder in self.root.parents[:2]:
                for listed in (folder / "train_list.txt", folder / "DID_dataset/train_list.txt"):
                    if listed.is_file():
                        names = listed.read_text("utf-8-sig", "replace").split()
                        return self.path.name in names and not self.is_test
        return not self.is_test


def find(folder: Path, references: bool = False) -> list[Item]:
    """All footage under a folder, in natural order. `GT` is entered only with `references`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: {LAYOUTS}")
    top = absolute(folder)
    items = [Item(path, _root(path, top)) for path in _walk(top, references, set())]
    if not items:
        raise InputError(f"found no footage in {folder}: {LAYOUTS}")
    return items


def absolute(folder: Path) -> Path:
    """Links keep the names that they were given, since the names say what a folder holds."""
    return Path(os.path.abspath(folder))  # noqa: PTH100


def _root(path: Path, top: Path) -> Path | None:
    """Looks one folder above `top` at most: further up, the name would be chance."""
    inside = (p for p in (path, *path.parents) if p.is_relative_to(top.parent))
    return next((p for p in inside if p.name.lower() in (*DARK, REFERENCE)), None)


def _walk(folder: Path, references: bool, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    entries = sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=natural_key)
    files = [path for path in entries if path.is_file()]
    pictures = [path for path in files if path.suffix.lower() in FRAME_SUFFIXES]
    yield from [folder] if _is_sequence(pictures) else pictures
    yield from (path for path in files if path.suffix.lower() in VIDEO_SUFFIXES)
    for path in entries:
        if path.is_dir() and (references or path.name.lower() != REFERENCE):
            yield from _walk(path, references, seen)


def _is_sequence(pictures: list[Path]) -> bool:
    """Frames share a name and count up in even steps; anything else is a set of photos."""
    parts = [re.fullmatch(r"(.*?)(\d+)(\D*)", path.name) for path in pictures]
    matched = [part for part in parts if part]
    if len(pictures) < 2 or len(matched) < len(parts) or len({m.group(1, 3) for m in matched}) > 1:
        return False
    if re.fullmatch(r"(pair|video|MVI_)\d+(_2)?", pictures[0].parent.name):
        return True
    numbers = [int(match[2]) for match in matched]
    steps = [b - a for a, b in pairwise(numbers)]
    is_camera_roll = re.fullmatch(r"(?i)(img_?|_?dsc[_fn]?|p|gopr|dji_)", matched[0][1])
    is_even = steps.count(min(steps)) >= 0.9 * len(steps)
    return is_even and not is_camera_roll and len(set(map(_size, pictures[:8])) - {None}) <= 1


def _size(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as image:
        return image.size
    return None
