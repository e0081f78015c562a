"""Stores a training clip as a camera and a messaging app would: rounded, and compressed."""

from fractions import Fraction

import av
import numpy as np
from numpy.random import Generator

from issfd_cli.model.ramp import Floats
from issfd_cli.picture import Colour
from issfd_cli.training.scenes import Frames

LEVELS = Colour().levels()
QUIET_X265 = {"x265-params": "log-level=none:pools=none:frame-threads=1"}
# Without this, x264's AVX-512 code gives small frames other bytes from one run to the next.
REPEATABLE_X264 = {"x264-params": "cpu-independent=1"}


def store(planes: list[Floats], rng: Generator, compressed: bool, gently: bool) -> list[Floats]:
    """Y, Cb and Cr, each (time, height, width), through 8-bit 4:2:0 and back."""
    codes = [
        (plane * scale + (zero + 0.5)).astype(np.uint8)
        for plane, (zero, scale) in zip(planes, LEVELS, strict=True)
    ]
    if compressed:
        crf = int(rng.integers(12, 18 if gently else 30))
        if rng.random() < 0.1:
            options = {"crf": str(crf), "preset": "superfast"} | QUIET_X265
            codes = _compress(codes, "libx265", "hevc", options)
        else:
            codes = _x264(codes, crf, rng)
        if not gently and rng.random() < 0.08:
            codes = _x264(codes, int(rng.integers(18, 28)), rng)
    return [
        (code.astype(np.float32) - zero) / scale
        for code, (zero, scale) in zip(codes, LEVELS, strict=True)
    ]


def _x264(codes: list[Frames], crf: int, rng: Generator) -> list[Frames]:
    options = {"crf": str(crf), "preset": str(rng.choice(("veryfast", "fast", "medium")))}
    if rng.random() < 0.2:  # Cameras' own encoders use no B-frames.
        options["bf"] = "0"
    return _compress(codes, "libx264", "h264", options | REPEATABLE_X264)


def _compress(codes: list[Frames], name: str, codec: str, options: dict[str, str]) -> list[Frames]:
    encoder, decoder = av.CodecContext.create(name, "w"), av.CodecContext.create(codec, "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = codes[0].shape[1:]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.options = {**options}
    encoder.thread_count = decoder.thread_count = 1
    packets = []
    for time, planes in enumerate(zip(*codes, strict=True)):
        frame = av.VideoFrame.from_dlpack(
            tuple(map(np.ascontiguousarray, planes)), format="yuv420p"
        )
        frame.pts = time
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    frames = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return [np.stack([np.from_dlpack(f.planes[index]) for f in frames]) for index in range(3)]
