"""Scores of one clip. Frames are 8-bit RGB, height x width x 3."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean

import cv2
import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
Distance = Callable[[Frame, Frame], float]
LUMA = np.array([[0.2126, 0.7152, 0.0722]], np.float32)
WINDOW = 11
MOST_PSNR = 100.0  # Stands for identical frames, since JSON has no infinity.


def psnr(a: Frame, b: Frame) -> float:
    error = cv2.norm(a, b, cv2.NORM_L2SQR) / a.size
    return min(float(10 * np.log10(255**2 / error)), MOST_PSNR) if error else MOST_PSNR


def ssim(a: Frame, b: Frame) -> float:
    """Wang et al. 2004: an 11x11 Gaussian of sigma 1.5, on each colour, away from the edges."""

    def mean(x: NDArray[np.float32]) -> NDArray[np.float32]:
        edge = WINDOW // 2
        blurred = cv2.GaussianBlur(x, (WINDOW, WINDOW), 1.5)
        return np.asarray(blurred[edge:-edge, edge:-edge], np.float32)

    # Centred values keep the variances exact enough in float32.
    x, y = (frame.astype(np.float32) - 128 for frame in (a, b))
    mx, my = mean(x), mean(y)
    covariance, variances = mean(x * y) - mx * my, mean(x * x + y * y) - mx * mx - my * my
    mx, my, c1, c2 = mx + 128, my + 128, (0.01 * 255) ** 2, (0.03 * 255) ** 2
    light = (2 * mx * my + c1) / (mx * mx + my * my + c1)
    return float((light * (2 * covariance + c2) / (variances + c2)).mean(dtype=np.float64))


def luma(frame: Frame) -> NDArray[np.float32]:
    return np.asarray(cv2.transform(frame.astype(np.float32), LUMA), np.float32)


def warp_error(outputs: tuple[Frame, Frame], references: tuple[Frame, Frame]) -> float:
    """Lai et al. 2018, in [0, 1] units, for (before, now). The flow comes from the references,
    so every method is judged on the same one; the flow back again finds the occlusions."""
    before, now = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in references)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow, back = search.calc(now, before, None), search.calc(before, now, None)  # type: ignore[call-overload]

    def pulled(x: NDArray[np.float32]) -> NDArray[np.float32]:
        how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        return np.asarray(cv2.remap(x, flow, None, how, borderMode=cv2.BORDER_REPLICATE))

    def power(x: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(cv2.transform(x * x, np.ones((1, x.shape[2]), np.float32)), np.float32)

    back, (height, width) = pulled(back), now.shape
    x, y = flow[..., 0] + np.arange(width), flow[..., 1] + np.arange(height)[:, None]
    seen = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    seen &= power(flow + back) <= 0.01 * (power(flow) + power(back)) + 0.5
    errors = power(pulled(outputs[0].astype(np.float32)) - outputs[1])[seen]
    return float(errors.mean()) / (3 * 255**2) if errors.size else 0.0


@dataclass
class Tally:
    """Takes a clip one frame at a time. Each series is the output's, then the reference's."""

    lpips: Distance | None = None
    brightness: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    changes: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    per_frame: dict[str, list[float]] = field(default_factory=dict)
    last: tuple[Frame, Frame] | None = None

    def add(self, output: Frame, reference: Frame) -> None:
        found = {"psnr": psnr(output, reference), "ssim": ssim(output, reference)}
        if self.lpips:
            found["lpips"] = self.lpips(output, reference)
        for index, frame in enumerate((output, reference)):
            level = luma(frame)
            self.brightness[index].append(float(level.mean()))
            if self.last:
                self.changes[index].append(float(np.abs(level - luma(self.last[index])).mean()))
        if self.last:
            found["warp_error"] = warp_error((self.last[0], output), (self.last[1], reference))
        for name, value in found.items():
            self.per_frame.setdefault(name, []).append(value)
        self.last = output, reference

    def scores(self) -> dict[str, float]:
        """A still has no ALV, MABD or warp error."""
        scores = {name: fmean(values) for name, values in self.per_frame.items()}
        if self.changes[0]:
            scores["alv"] = float(np.var(self.brightness[0]))
            scores["mabd"] = float(np.square(np.subtract(*self.changes)).mean())
        return scores | {"brightness": fmean(self.brightness[0])}
