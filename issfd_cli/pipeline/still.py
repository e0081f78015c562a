"""Save the clearest picture of one moment of a clip."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from pathlib import Path

import numpy as np

from issfd_cli.errors import InputError, SettingsError
from issfd_cli.notices import Notice, NoticeKind, converted, dropped
from issfd_cli.picture import Plane
from issfd_cli.pipeline.job import Kind, Source
from issfd_cli.pipeline.names import naming
from issfd_cli.pipeline.picture_file import PictureFile
from issfd_cli.pipeline.report import Reporter, Result
from issfd_cli.pipeline.runners import Runner
from issfd_cli.settings import CONTEXT_AFTER
from issfd_cli.treatment import Treatment
from issfd_cli.video import geometry
from issfd_cli.video.checksum.image import PLACEHOLDER
from issfd_cli.video.clip import ClipInfo
from issfd_cli.video.fields import deinterlaced
from issfd_cli.video.options import VideoOptions, check_time
from issfd_cli.video.read.excerpt import Excerpt, read_excerpt
from issfd_cli.video.reader import open_clip
from issfd_cli.video.sample_depth import describe_sample_depth
from issfd_cli.video.stamp import STILL_STAMP
from issfd_cli.video.stills.read import as_frame
from issfd_cli.video.stills.still import Still
from issfd_cli.video.stills.write import StillContents, check_depth

SMALLEST_REGION = 8  # pixels a side


@dataclass(frozen=True)
class Moment:
    """at: seconds from the beginning. region: x, y, width and height, as a player shows the clip.

    depth: bits a sample to write. fps: the rate of a source that has no timestamps.
    """

    at: float
    region: Sequence[int] | None = None
    depth: int = 8
    fps: Fraction | None = None

    def __post_init__(self) -> None:
        check_time("the time", self.at)
        object.__setattr__(self, "fps", VideoOptions(fps=self.fps).fps)
        if self.depth not in (8, 16):
            raise SettingsError("a still's depth must be 8 or 16")
        if (region := self.region) is None:
            return
        if len(region) != 4 or not all(isinstance(n, Integral) and n >= 0 for n in region):
            raise SettingsError("a region is X, Y, width and height: whole numbers, from 0 up")
        if min(region[2:]) < SMALLEST_REGION:
            raise SettingsError(f"a region must be at least {SMALLEST_REGION} pixels a side")


def make_still(
    source: Source,
    destination: Path | None,
    moment: Moment,
    runner: Runner,
    reporter: Reporter,
    overwrite: bool = False,
) -> Result:
    if source.kind is Kind.STILL:
        raise InputError(f"{source.path} is a photograph already; `issfd enhance` takes those")
    inputs = [*source.snapshot().files, *runner.weights_files]
    file = PictureFile(destination or _default_name(source, moment), inputs, overwrite)
    check_depth(file.format, moment.depth)
    with closing(open_clip(source.path, moment.fps, runner.settings.threads)) as clip:
        region = _checked_region(moment.region, clip.info)
        excerpt = read_excerpt(clip, moment.at, CONTEXT_AFTER, CONTEXT_AFTER)
        excerpt.check_reaches(moment.at)
        reporter.notice(*map(Notice, sorted(clip.damage)), *_changes(clip.info))

    rgb, treatment = _enhanced(excerpt, region, runner)
    top_code, code_type = (255, np.uint8) if moment.depth == 8 else (65535, np.uint16)
    frame = as_frame((rgb.clip(0, 1) * top_code).round().astype(code_type))
    contents = StillContents(Still(frame), file.format, moment.depth, (), ())
    file.write(contents.encode(frame, STILL_STAMP + PLACEHOLDER))
    if treatment.untouched:
        reporter.notice(
            Notice("the picture needed nothing, so it is as it was filmed", NoticeKind.UNCHANGED)
        )
    gain, noise, untouched = map(float, treatment)
    return Result(file.name, 1, tuple(reporter.notices), False, gain, noise, untouched)


def _default_name(source: Source, moment: Moment) -> Path:
    beside = naming(source, VideoOptions())
    seconds = f"{moment.at:.3f}".rstrip("0").rstrip(".")
    region = "" if moment.region is None else ".{}-{}-{}x{}".format(*moment.region)
    return beside.folder / f"{beside.stem}.{seconds}s{region}.png"


def _checked_region(region: Sequence[int] | None, info: ClipInfo) -> Sequence[int] | None:
    width, height = geometry.shown_size(info)
    if region is not None and (region[0] + region[2] > width or region[1] + region[3] > height):
        raise SettingsError(f"the region reaches outside the picture, which is {width}x{height}")
    return None if region is None else [int(number) for number in region]


def _changes(info: ClipInfo) -> list[Notice]:
    found = describe_sample_depth(info.sample_depth)
    if info.fields:
        found.append(converted("interlaced to progressive"))
    if info.colour.transfer != "sdr":
        found.append(converted(f"{info.colour.transfer.upper()} to standard dynamic range"))
    if info.transparent:
        found.append(dropped("transparency"))
    return found


def _enhanced(
    excerpt: Excerpt, region: Sequence[int] | None, runner: Runner
) -> tuple[Plane, Treatment]:
    """RGB from 0 to 1, upright and with square pixels."""
    enhancer = runner.enhancer
    import cv2

    from issfd_cli.engine.clearest import clearest
    from issfd_cli.engine.follow import Window

    info = excerpt.info
    frames = deinterlaced(excerpt.frames, info) if info.fields else excerpt.frames
    pictures = [geometry.upright(frame, info.display_matrix).picture for frame in frames]
    size, window = geometry.shown_size(info), None
    left, top, right, bottom = geometry.get_visible_box(info)
    if region:
        stored = np.array([right - left, bottom - top])
        corners = np.array([region[:2], np.add(region[:2], region[2:])]) * stored / size
        start, end = corners.round().astype(int) + np.array([left, top])
        window, size = (
            Window(*start.tolist(), *np.maximum(end - start, 1).tolist()),
            (region[2], region[3]),
        )
    rgb, treatment = clearest(enhancer, pictures, excerpt.index, window)
    rgb = rgb if window else rgb[top:bottom, left:right]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC), treatment
