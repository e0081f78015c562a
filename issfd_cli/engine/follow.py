"""Follow what is in a rectangle from frame to frame, and cut it out so that it stands still."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from issfd_cli.picture import Picture, Plane

# 3x3 and affine: from a pixel (x, y, 1) of a window to its place in a frame.
Placement = NDArray[np.float64]
Patch = NDArray[np.float32]

# People draw a box loosely, so only this share of each side is matched, or so many pixels of it.
MIDDLE, LEAST_MIDDLE = 0.7, 40
MATCHED_PIXELS = 20_000  # A larger window is matched at a smaller scale.
BLUR = 1.0  # In matched pixels, against noise.
REACH = 0.04  # How far the speed may change from one frame to the next, in frame widths.
MEMORY = 0.75  # The past's share of the template, which has less noise than one frame.
# Noise can always be matched a little better somewhere else. So a new placement must lower the
# mismatch by this share, and by more in a window of few pixels.
LEAST_GAIN, GAIN_BY_CHANCE = 0.05, 150
MOST_STRETCH = 0.15  # From one frame to the next.


class Window(NamedTuple):
    """A rectangle, in a frame's pixels."""

    left: int
    top: int
    width: int
    height: int


def shift(across: float, down: float) -> Placement:
    return np.array([[1, 0, across], [0, 1, down], [0, 0, 1]], float)


def follow(pictures: Sequence[Picture], window: Window) -> Iterator[Placement]:
    """For each picture after the first, where the first one's window has gone.

    It goes by the window's middle, and ends when the centre leaves the frame.
    """
    inset = [
        round(max(0, min((1 - MIDDLE) * side, side - LEAST_MIDDLE)) / 2) for side in window[2:]
    ]
    window = Window(*np.add(window[:2], inset), *np.subtract(window[2:], 2 * np.array(inset)))
    matcher = _Matcher(pictures[0].planes[0], window)
    last = shift(window.left, window.top)
    motion, centre = np.eye(3), (window.width / 2, window.height / 2, 1)
    for picture in pictures[1:]:
        luma = picture.planes[0]
        placement = matcher.place(luma, last, motion @ last)
        across, down, _ = placement @ centre
        if not (0 <= across < luma.shape[1] and 0 <= down < luma.shape[0]):
            return
        motion, last = shift(*((placement - last) @ centre)[:2]), placement
        yield placement @ shift(-inset[0], -inset[1])


def cut_out(picture: Picture, placement: Placement, size: tuple[int, int]) -> Picture:
    """A picture of `size` (width, height), in the same layout. A frame is mirrored at its edges."""
    frame_size = np.array(picture.planes[0].shape[::-1])

    def cut(plane: Plane) -> Plane:
        factors = 2 ** np.ceil(np.log2(frame_size / plane.shape[::-1]))  # Its subsampling.
        to_luma = _scaling(*factors)
        own = np.linalg.inv(to_luma) @ placement @ to_luma
        is_whole = np.allclose(own, own.round())
        warped = _warped(
            plane,
            own,
            np.ceil(size / factors),
            cv2.INTER_NEAREST if is_whole else cv2.INTER_LANCZOS4,
        )
        return np.minimum(warped, picture.colour.top_code)

    return replace(picture, planes=tuple(map(cut, picture.planes)), alpha=None)


class _Matcher:
    """Finds a window's content, whatever its brightness."""

    def __init__(self, luma: Plane, window: Window) -> None:
        self.step = int(np.ceil((window.width * window.height / MATCHED_PIXELS) ** 0.5))
        self.size = np.maximum([window.width // self.step, window.height // self.step], 2)
        self.reach = max(8, round(REACH * max(luma.shape) / self.step))
        self.needed = 1 + LEAST_GAIN + GAIN_BY_CHANCE / self.size.prod()
        self.template = _normalised(self._inner(self._view(luma, shift(window.left, window.top))))

    def place(self, luma: Plane, last: Placement, expected: Placement) -> Placement:
        """The simplest placement that fits: unmoved, shifted from `expected`, or stretched too."""
        view = self._view(luma, expected)
        scores = cv2.matchTemplate(view, self.template, cv2.TM_CCOEFF_NORMED)
        # Where several places match, as on a fence, the nearest wins.
        distances = np.hypot(*(np.indices(scores.shape) - self.reach)) / self.reach
        down, across = np.unravel_index(((1.05 - scores) * (1 + distances)).argmin(), scores.shape)
        shifted = self._refined(view, shift(across, down), cv2.MOTION_TRANSLATION)
        stretched = self._refined(view, shifted, cv2.MOTION_AFFINE)
        to_frame = self._to_frame(expected)
        found = (
            to_frame @ each @ np.linalg.inv(_scaling(self.step, self.step))
            for each in (shifted, stretched)
        )

        best, patch, least = last, self.template, np.inf
        for placement in (last, *found):
            candidate = _normalised(self._inner(self._view(luma, placement)))
            mismatch = np.square(candidate - self.template).mean()
            if mismatch * self.needed < least:
                best, patch, least = placement, candidate, mismatch
        self.template = _normalised(MEMORY * self.template + (1 - MEMORY) * patch)
        return best

    def _to_frame(self, placement: Placement) -> Placement:
        """From the pixels of a view to those of the frame."""
        return placement @ _scaling(self.step, self.step) @ shift(-self.reach, -self.reach)

    def _view(self, luma: Plane, placement: Placement) -> Patch:
        """The window with `reach` around it, smoothed and at the scale that is matched."""
        size, margin = self.size + 2 * self.reach, self.reach * self.step
        full = _warped(
            luma.astype(np.float32),
            placement @ shift(-margin, -margin),
            size * self.step,
            cv2.INTER_CUBIC,
        )
        small = cv2.resize(full, size.tolist(), interpolation=cv2.INTER_AREA)
        return _normalised(cv2.GaussianBlur(small, (0, 0), BLUR))

    def _inner(self, view: Patch) -> Patch:
        return view[self.reach : -self.reach, self.reach : -self.reach]

    def _refined(self, view: Patch, start: Placement, kind: int) -> Placement:
        """`start` is from the template's pixels to the view's."""
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4
        with suppress(cv2.error):  # It raises when there is nothing to match.
            _, rows = cv2.findTransformECC(
                self.template, view, start[:2].astype(np.float32), kind, until, None, 1
            )  # type: ignore[call-overload]
            if np.abs(rows[:, :2] - np.eye(2)).max() < MOST_STRETCH:
                return np.vstack([rows, (0, 0, 1)])
        return start


def _scaling(across: float, down: float) -> Placement:
    """From the pixels of a plane that is smaller by these factors to those of the full size."""
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _warped(plane: Plane, placement: Placement, size: Plane, interpolation: int) -> Plane:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        plane,
        placement[:2],
        size.astype(int).tolist(),
        flags=flags,
        borderMode=cv2.BORDER_REFLECT_101,
    )


def _normalised(patch: Plane) -> Patch:
    return ((patch - patch.mean()) / (patch.std() + 1e-6)).astype(np.float32)
