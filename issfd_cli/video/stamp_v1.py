"""Recognise the stamps and the resume state of issfd 0.1.0. Nothing here may change its results."""

import hashlib
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from issfd_cli.video.failures import reading
from issfd_cli.video.kinds import list_frames
from issfd_cli.video.options import CODECS
from issfd_cli.video.snapshot import Snapshot
from issfd_cli.video.stamp import Footage, Request

_SAMPLE = 1 << 16
_WEIGHTS = {
    "full": "9637abfcb91450fc7fd8de0a457d6582dc4a2505ebff75e4791f22829635cd09",
    "fast": "1830ac2dc84391ae7743743919c88631dce5a77a4243dce065e38b8214c41fc1",
}
_LOOK = ("brightness", "denoise", "neutral")
_OPTIONS = (
    *("codec", "crf", "preset", "depth", "encoder_options", "start", "duration"),
    *("compare", "strip_metadata", "frames", "fps"),
)


@dataclass(frozen=True)
class StampV1:
    """Digests of samples of the source, and of the settings and weights."""

    source: str
    request: str

    @classmethod
    def parse(cls, text: str) -> "StampV1 | None":
        match = re.fullmatch(r"issfd (\w+) (\w+)", text)
        return cls(*match.groups()) if match else None

    def footage(self, source: Snapshot) -> Footage:
        return "same" if self.source == digest_samples(source.path) else "other"

    def answers(self, request: Request) -> bool:
        weights = _WEIGHTS.get(request.model) or request.weights()
        return self.request == digest(weights, *_settings(request))


def resume_state(source: Path, request: Request, codec: str) -> dict[str, object]:
    """What 0.1.0 would have stored for the same input and settings."""
    modified = max(path.stat().st_mtime_ns for path in [source, *source.glob("*")])
    return {
        "input": digest(digest_samples(source), modified),
        "settings": digest(*_settings(request), codec),
    }


def list_resume_digests(request: Request) -> list[str]:
    """The values that `resume_state` may give for "settings", whichever codec is chosen."""
    return [digest(*_settings(request), codec) for codec in (*CODECS, "png")]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(_plain(parts)).encode()).hexdigest()[:12]


def _settings(request: Request) -> list[object]:
    """With any later setting that is in use, so that the digest then matches none of 0.1.0's."""
    look = tuple(getattr(request.look, name) for name in _LOOK)
    options = tuple(getattr(request.options, name) for name in _OPTIONS)
    return [look, options, *(request.differences().keys() - {"model", *_LOOK, *_OPTIONS})]


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return Fraction(value) if isinstance(value, int | float) else value


def digest_samples(path: Path) -> str:
    with reading(path):
        if path.is_dir():
            frames = list_frames(path)
            sizes = [(frame.name, frame.stat().st_size) for frame in frames]
            return digest(sizes, *map(digest_samples, frames[:1] + frames[-1:]))
        size = path.stat().st_size
        samples = hashlib.sha256()
        with path.open("rb") as file:
            for position in (0, size // 2, max(0, size - _SAMPLE)):
                file.seek(position)
                samples.update(file.read(_SAMPLE))
        return digest(size, samples.digest())
