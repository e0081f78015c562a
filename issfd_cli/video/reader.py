"""Open any kind of source."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

from av.codec.hwaccel import HWAccel
from av.error import FFmpegError

from issfd_cli.errors import InputError
from issfd_cli.picture import Picture
from issfd_cli.settings import CONTEXT_AFTER
from issfd_cli.video.clip import Clip
from issfd_cli.video.kinds import is_still
from issfd_cli.video.read.conform import Conformer
from issfd_cli.video.read.demux import Origin
from issfd_cli.video.read.folder import FrameFolder
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.sample_depth import (
    estimate_sample_depth,
    list_probe_indices,
    start_sample_depth,
)
from issfd_cli.video.stills.read import read_still

# Up to this size the CPU decodes faster than a frame comes back from the GPU.
_NVDEC_ABOVE = 1920 * 1088


class _PipedSource(VideoSource):
    """Decides a provisional sample depth from several frames, since a fade-in starts dark.

    The engine waits for `CONTEXT_AFTER` frames too, so this adds no latency.
    """

    def __init__(self, origin: Origin, fps: Fraction | None, threads: int | None) -> None:
        super().__init__(origin, fps, threads)
        if self.info.sample_depth and self.info.sample_depth.is_provisional:
            decoded = list(islice(self._from_start, CONTEXT_AFTER))
            # An exhausted list iterator releases its frames, whereas `chain` would keep a list.
            self._from_start = chain(iter(decoded), self._from_start)
            conform = Conformer(replace(self.info, sample_depth=None), set())
            pictures = [conform(frame, aspect).picture for frame, aspect, _ in decoded]
            depth = start_sample_depth(pictures, self.info.declared_bits)
            self.info = replace(self.info, sample_depth=depth)


def open_clip(origin: Origin, fps: Fraction | None = None, threads: int | None = None) -> Clip:
    if not isinstance(origin, Path):
        return _PipedSource(origin, fps, threads)
    if origin.is_dir():
        return FrameFolder(origin, fps)
    clip = VideoSource(origin, fps, threads)
    info = clip.info
    is_certain = info.sample_depth and info.sample_depth.is_certain
    if info.layout.depth == 16 and not is_certain:
        # The same frames decide at every opening, so segments, ranges and previews agree.
        with closing(VideoSource(origin, fps, threads)) as source:
            depth = estimate_sample_depth(_probe_pictures(source), info.declared_bits)
        clip.info = replace(info, sample_depth=depth)
    return clip


def _probe_pictures(source: VideoSource) -> Iterator[Picture]:
    """Unscaled pictures, spread evenly over a newly opened `source`."""
    info = source.info = replace(source.info, sample_depth=None)
    yield next(source.frames()).picture
    count = round(info.duration * info.rate) if info.duration else sum(1 for _ in source.times())
    for index in list_probe_indices(count)[1:]:
        for frame in islice(source.frames_near(info.start + index * info.step), 1):
            yield frame.picture


def on_gpu(clip: Clip, fps: Fraction | None, device: str) -> Clip | None:
    """The same file decoded by NVDEC, where that is worthwhile and works."""
    if (
        device.startswith("cuda")
        and isinstance(clip, VideoSource)
        and not clip.piped
        and clip.info.width * clip.info.height > _NVDEC_ABOVE
        and clip.info.layout.model == "yuv420"
        and clip.info.fields is None
    ):
        with suppress(InputError, FFmpegError, RuntimeError):
            hardware = HWAccel("cuda", device.partition(":")[2] or None, True)
            source = VideoSource(clip.origin, fps, hardware=hardware)
            source.seekable = clip.seekable
            source.damage = source.demuxer.damage = clip.damage
            if source.info == clip.info:
                return source
            source.close()
    return None


def read_pictures(path: Path) -> Iterator[Picture]:
    """Every picture of a video, a folder of frames or a still."""
    if is_still(path) and not path.is_dir():
        yield read_still(path).resolve_sample_depth()[0].frame.picture
        return
    with closing(open_clip(path)) as clip:
        for frame in clip.frames():
            yield frame.picture
