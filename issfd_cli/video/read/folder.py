"""A folder of numbered pictures, read as one clip."""

import itertools
from collections.abc import Generator, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from issfd_cli.errors import InputError
from issfd_cli.video import pixels
from issfd_cli.video.clip import ClipInfo, Frame, Layout
from issfd_cli.video.failures import reading
from issfd_cli.video.geometry import upright
from issfd_cli.video.kinds import list_frames
from issfd_cli.video.options import DEFAULT_FPS
from issfd_cli.video.sample_depth import (
    apply_sample_depth,
    estimate_sample_depth,
    list_probe_indices,
)
from issfd_cli.video.stills.read import read_still
from issfd_cli.video.stills.still import Still

_STEP = 100  # ticks a frame


class FrameFolder:
    """A `Clip`."""

    piped, seekable = False, True

    def __init__(self, folder: Path, fps: Fraction | None = None) -> None:
        with reading(folder):
            self.paths = list_frames(folder)
        if not self.paths:
            raise InputError(f"{folder} holds no pictures")
        if len({path.stem for path in self.paths}) < len(self.paths):
            raise InputError(f"{folder} holds the same frame in more than one format")
        self.damage: set[str] = set()
        still, rate = read_still(self.paths[0]), fps or DEFAULT_FPS
        first = _to_rgb_frame(still)
        height, width = first.picture.planes[0].shape
        colour = first.picture.colour
        paths = (self.paths[index] for index in list_probe_indices(len(self.paths))[1:])
        others = (_read_frame(path, colour.depth).picture for path in paths)
        depth = estimate_sample_depth(itertools.chain([first.picture], others), still.declared_bits)
        self.info = ClipInfo(
            name=str(folder),
            width=width,
            height=height,
            layout=Layout("rgb", colour.depth, first.picture.alpha is not None),
            colour=colour,
            rate=rate,
            time_base=Fraction(1, rate.numerator * _STEP),
            duration=float(len(self.paths) / rate),
            transparent=first.picture.alpha is not None
            and not (first.picture.alpha == first.picture.alpha.max()).all(),
            sample_depth=depth,
        )

    def close(self) -> None:
        """Nothing stays open between frames."""

    def path_at(self, time: int) -> Path:
        return self.paths[time // self.info.step]

    def frames(self, start: int | None = None, context: int = 0) -> Generator[Frame]:
        info = self.info
        for time in self.times((start or 0) - context * info.step):
            frame = _read_frame(self.path_at(time), info.colour.depth)
            shape = frame.picture.planes[0].shape
            if (
                shape != (info.height, info.width)
                or (frame.picture.alpha is not None) != info.layout.alpha
            ):
                raise InputError(
                    f"{self.path_at(time)} differs from the first frame in size or transparency"
                )
            picture = apply_sample_depth(frame.picture, info.sample_depth)
            yield replace(frame, picture=picture, pts=time, duration=info.step)

    def frames_near(self, time: int) -> Generator[Frame]:
        return self.frames(time)

    def times(self, start: int | None = None, end: int | None = None) -> Iterator[int]:
        every = range(0, len(self.paths) * self.info.step, self.info.step)
        return (time for time in every if time >= (start or 0) and (end is None or time < end))


def _read_frame(path: Path, depth: int) -> Frame:
    return pixels.at_depth(_to_rgb_frame(read_still(path)), depth)


def _to_rgb_frame(still: Still) -> Frame:
    frame = upright(still.frame, still.display_matrix)
    picture = frame.picture
    planes = picture.planes * (3 // len(picture.planes))
    colour = replace(picture.colour, matrix="rgb")
    return replace(frame, picture=replace(picture, planes=planes, colour=colour))
