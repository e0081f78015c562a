"""The mark in an output's encoder or Software tag that says what it was made from, and how.

It is how a run tells its own finished work from every other file. Versions 2 and 3 are "issfd2 "
or "issfd3 ", then 18 bytes in base 64, which together fill the 31 characters of MP4's compressor
name. Version 3 also states that the file was written with a checksum record (`video/checksum`).
"""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Literal

from issfd_cli.settings import EngineSettings, Look
from issfd_cli.video.options import MAX_SECONDS, VideoOptions
from issfd_cli.video.snapshot import HEAD, Content, Snapshot
from issfd_cli.video.time_range import TimeRange

# Pictures that no later run needs to match with their source say only what they are.
PICTURE_LABELS = "issfd preview", "issfd still", "issfd report"
PREVIEW_STAMP, STILL_STAMP, PLOT_STAMP = PICTURE_LABELS
SHIPPED_MODELS = ("full", "fast")
Footage = Literal["same", "grown", "other"]


@dataclass(frozen=True)
class Request:
    """What the user asked for. `model` is its name; `weights` gives the SHA-256 behind the name."""

    model: str
    look: Look
    options: VideoOptions
    weights: Callable[[], str]

    def differences(self) -> dict[str, object]:
        """The settings that are not at their defaults. So a new setting changes no old digest."""
        found: dict[str, object] = (
            {} if self.model == EngineSettings.model else {"model": self.model}
        )
        for settings in (self.look, self.options):
            for field in fields(settings):
                if (value := getattr(settings, field.name)) != field.default:
                    found[field.name] = Fraction(value) if isinstance(value, int | float) else value
        return found

    def digest(self, version: int = 2) -> bytes:
        """Version 3 normalizes the range, and leaves a custom model to the checksum record."""
        settings = self.differences()
        if version >= 3:
            for name in ("start", "duration", "end"):
                settings.pop(name, None)
            if self.options.trimmed:
                settings["range"] = TimeRange.from_options(self.options)
            if self.model not in SHIPPED_MODELS:
                settings["model"] = "custom"
        text = ";".join(f"{name}={value!s}" for name, value in sorted(settings.items()))
        return hashlib.sha256(text.encode(errors="surrogateescape")).digest()[:4]

    def list_spellings(self) -> list["Request"]:
        """This request with `end` and with `duration`, which versions 1 and 2 tell apart."""
        options = self.options
        if options.length is None or not 1e-6 <= options.length <= MAX_SECONDS - options.start:
            return [self]
        by_end = replace(options, duration=None, end=round(options.start + options.length, 7))
        by_duration = replace(options, end=None, duration=round(options.length, 7))
        return [self, replace(self, options=by_end), replace(self, options=by_duration)]


@dataclass(frozen=True)
class Stamp:
    """frames: None in a file; in a folder of frames 0, but their number in the last of them."""

    source: Content
    request: bytes
    frames: int | None = None
    version: int = 2

    def __str__(self) -> str:
        code = base64.urlsafe_b64encode(bytes(self.source) + self.request).decode()
        return f"issfd{self.version} {code}" + ("" if self.frames is None else f" {self.frames}")

    @classmethod
    def parse(cls, text: str) -> "Stamp | None":
        if not (match := re.fullmatch(r"issfd([23]) ([\w-]{24})(?: (\d{1,12}))?", text, re.ASCII)):
            return None
        data = base64.urlsafe_b64decode(match[2])
        source = Content(int.from_bytes(data[:6]), data[6:9], data[9:14])
        return cls(source, data[14:], int(match[3]) if match[3] else None, int(match[1]))

    def footage(self, source: Snapshot) -> Footage:
        """How a source stands to the one that this was made from. A grown one holds all of it."""
        old = self.source
        if not 0 < old.size <= source.size:
            return "other"
        new = source.content(old.size)
        if new == old and old.size == source.size:
            return "same"
        # A header may have been rewritten, but only a body of some length shows the same footage.
        return "grown" if new == old or (new.body == old.body and old.size >= 2 * HEAD) else "other"

    def answers(self, request: Request) -> bool:
        return self.request == request.digest(self.version)
