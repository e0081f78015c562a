"""Interlaced frames, through FFmpeg's filters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from av import VideoFrame
from av.error import BlockingIOError, EOFError
from av.filter import Graph

from issfd_cli.video import pixels
from issfd_cli.video.clip import ClipInfo, Frame
from issfd_cli.video.filters import filter_graph


class FieldFilter:
    """Flags the field order, which only a filter can, and deinterlaces if it is asked to."""

    def __init__(self, info: ClipInfo, deinterlace: bool) -> None:
        self._info, self._deinterlace = info, deinterlace
        self._graph: Graph | None = None

    def push(self, frame: VideoFrame | None) -> Iterator[VideoFrame]:
        """The frames that are ready. None ends the clip. Progressive frames pass as they are."""
        if frame and self._info.fields and not self._graph:
            filters = [("setfield", str(self._info.fields))]
            if self._deinterlace:
                filters.append(("bwdif", "mode=send_frame"))
            self._graph = filter_graph(frame, self._info.time_base, filters)
        if self._graph:
            self._graph.vpush(frame)
            with suppress(BlockingIOError, EOFError):
                while True:
                    yield self._graph.vpull()
        elif frame:
            yield frame


def deinterlaced(frames: Sequence[Frame], info: ClipInfo) -> list[Frame]:
    """Each frame's first field, made whole."""
    fields = FieldFilter(info, deinterlace=True)
    done: list[VideoFrame] = []
    for frame in frames:
        raw = pixels.to_av(frame, info.layout)
        raw.pts, raw.time_base = frame.pts, info.time_base
        done += fields.push(raw)
    done += fields.push(None)
    pixel_format, colour = info.layout.pixel_format, info.colour
    results = []
    for frame, raw in zip(frames, done, strict=True):
        result = pixels.from_av(
            pixels.convert(raw, colour, pixel_format, colour), info.layout, colour
        )
        picture = replace(result.picture, inferred_bits=frame.picture.inferred_bits)
        results.append(replace(frame, picture=picture))
    return results
