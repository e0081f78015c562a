"""A NumPy engine that keeps the real one's contract, for tests of kills and scheduling.

Its gain follows the brightness of the frames on both sides, so a missing context shows.
STANDIN_LOG names a file that gets a line for each load and frame, STANDIN_DELAY is seconds a
frame, and the first process to reach frame STANDIN_KILL_AT kills itself.
"""

import os
import signal
import sys
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from issfd_cli.errors import DeviceError, WeightsError
from issfd_cli.settings import Look
from issfd_cli.treatment import Treatment

REPLACES = ("issfd_cli.engine.enhancer", "issfd_cli.weights.catalogue")
BEHIND, AHEAD = 30, 8


def install():
    sys.modules.update(dict.fromkeys(REPLACES, sys.modules[__name__]))


def fingerprint(model, on_download=None):
    return f"weights of {model}"


def note(event):
    if log := os.environ.get("STANDIN_LOG"):
        with Path(log).open("a") as file:
            file.write(f"{event} {os.getpid()}\n")


def events(log, kind):
    """The process id of each such event."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith(kind)]


class Enhancer:
    device, precision = "cpu", "fp32"

    def __init__(self, model="full", look=None):
        if model == "missing":
            raise WeightsError("no such weights")
        self.look, self.fingerprint, self.made = look or Look(), fingerprint(model), 0
        note("load")

    @classmethod
    def from_settings(cls, settings, on_download=None):
        if settings.device == "absent":
            raise DeviceError("no such device")
        return cls(settings.model, settings.look)

    def prepare(self):
        pass

    def pictures(
        self,
        pictures,
        *,
        skip=0,
        count=None,
        depth=None,
        look=None,
        thorough=False,
        on_treatment=None,
    ):
        for index, (picture, level) in enumerate(self._with_levels(pictures)):
            if count is not None and index >= skip + count:
                return
            if index >= skip:
                self._count()
                gain = np.clip(0.4 / max(level, 1e-3), 1, 8) * 2 ** (look or self.look).brightness
                if on_treatment:
                    on_treatment(Treatment(float(np.log2(gain)), 2.0, bool(gain == 1)))
                yield self._apply(picture, gain, depth or picture.colour.depth)

    def _count(self):
        self.made += 1
        note("frame")
        time.sleep(float(os.environ.get("STANDIN_DELAY", 0)))
        if self.made == int(os.environ.get("STANDIN_KILL_AT", 0)):
            try:
                Path(os.environ["STANDIN_LOG"] + ".killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    @staticmethod
    def _with_levels(pictures):
        levels, waiting = deque(maxlen=BEHIND + AHEAD), deque()
        for picture in pictures:
            levels.append(picture.planes[0].mean() / (1 << picture.colour.depth))
            waiting.append(picture)
            if len(waiting) > AHEAD:
                yield waiting.popleft(), np.mean(levels)
        for picture in waiting:
            yield picture, np.mean(levels)

    @staticmethod
    def _apply(picture, gain, depth):
        colour, planes = picture.colour, []
        for index, plane in enumerate(picture.planes):
            chroma = index and colour.matrix != "rgb"
            black = 128 if chroma else 0 if colour.full_range else 16
            values = black + (plane / 2.0 ** (colour.depth - 8) - black) * gain
            values = np.rint(values * 2.0 ** (depth - 8)).clip(0, (1 << depth) - 1)
            planes.append(values.astype(np.uint8 if depth == 8 else np.uint16))
        return replace(picture, planes=tuple(planes), colour=replace(colour, depth=depth))
