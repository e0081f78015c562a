"""Decode, enhance and encode a span of a clip. The three overlap, each on a thread of its own."""

import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple

from issfd_cli.picture import Picture
from issfd_cli.pipeline.journal import entry
from issfd_cli.pipeline.runners import Advance
from issfd_cli.pipeline.threads import map_behind, produce_ahead
from issfd_cli.settings import CONTEXT_AFTER, CONTEXT_BEFORE
from issfd_cli.treatment import Treatment
from issfd_cli.video.clip import SLACK, AnyPacket, Clip, ClipInfo, Frame
from issfd_cli.video.geometry import compose
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.reader import on_gpu
from issfd_cli.video.write.codecs import Encoding
from issfd_cli.video.write.encoder import Encoder
from issfd_cli.video.write.user_data import filter_user_data

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer


class Span(NamedTuple):
    """Frames shown from `start` up to but not at `end`, in ticks. None is no bound."""

    start: int | None = None
    end: int | None = None


def requested_span(info: ClipInfo, options: VideoOptions) -> Span:
    start = info.start + info.ticks(options.start - SLACK)
    end = None if options.length is None else start + info.ticks(options.length)
    return Span(start if options.start else None, end)


def enhanced(
    clip: Clip,
    span: Span,
    enhancer: "Enhancer",
    options: VideoOptions,
    encoding: Encoding,
    advance: Advance,
) -> Generator[tuple[Frame, bytes]]:
    """Each frame with its journal entry.

    The engine also sees the frames around the span, so the result matches an unbroken run.
    """
    with ExitStack() as stack:
        if faster := on_gpu(clip, options.fps, enhancer.device):
            clip = stack.enter_context(closing(faster))
        decoded = produce_ahead(clip.frames(span.start, CONTEXT_BEFORE), may_stall=clip.piped)
        frames = stack.enter_context(closing(decoded))
        before: deque[Picture] = deque(maxlen=CONTEXT_BEFORE)
        for first in frames:
            if span.start is None or first.pts >= span.start:
                break
            before.append(first.picture)
        else:
            return
        waiting: deque[Frame] = deque()
        pictures = _pictures(before, itertools.chain([first], frames), span.end, waiting)
        info, depth = clip.info, encoding.layout.depth
        treatments: deque[Treatment] = deque()
        for picture in enhancer.pictures(
            pictures, skip=len(before), depth=depth, on_treatment=treatments.append
        ):
            if not waiting:  # Only the context after the span is left.
                return
            frame = filter_user_data(waiting.popleft(), encoding, options, clip.damage)
            noted = entry(info.seconds(frame.pts), frame.picture, picture, treatments.popleft())
            yield compose(frame, picture, options.compare, info.display_matrix), noted
            advance(1)


def noting(frames: Iterable[tuple[Frame, bytes]], journal: bytearray) -> Iterator[Frame]:
    """The frames of `enhanced`. Their entries go into `journal`."""
    for frame, noted in frames:
        journal += noted
        yield frame


def encoded(frames: Iterable[Frame], encoder: Encoder) -> Generator[AnyPacket]:
    with closing(map_behind(encoder.encode, itertools.chain(frames, [None]))) as batches:
        yield from itertools.chain.from_iterable(batches)


def _pictures(
    before: deque[Picture], frames: Iterator[Frame], end: int | None, waiting: deque[Frame]
) -> Iterator[Picture]:
    """What the engine is shown. The frames of the span itself are also put in `waiting`."""
    while before:
        yield before.popleft()
    for frame in frames:
        if end is not None and frame.pts >= end:
            after = itertools.islice(itertools.chain([frame], frames), CONTEXT_AFTER)
            yield from (each.picture for each in after)
            return
        waiting.append(frame)
        yield frame.picture
