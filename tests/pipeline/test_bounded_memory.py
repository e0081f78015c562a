"""Peak memory does not grow with the length of a clip."""

import gc
import subprocess
import sys

import av
import numpy as np
import pytest
from clips import enhance, make_clip

WIDTH, HEIGHT = 320, 240
FRAME_SIZE = WIDTH * HEIGHT * 3 // 2  # bytes
SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 110, 330
# Unlike ru_maxrss, VmHWM does not include the memory of the parent process.
SCRIPT = """
import sys
from issfd_cli import VideoOptions, enhance_video

mode, path, output_path = sys.argv[1:]
options = VideoOptions(crf=0, preset="ultrafast")
source = sys.stdin.buffer if mode == "pipe" else path
print(enhance_video(source, output_path, options=options).frames)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def write_noise(path, frame_count):
    """Noise does not compress, so a leak of packets is about as large as a leak of frames."""
    noise = np.random.default_rng(0).integers(16, 240, (8, HEIGHT * 3 // 2, WIDTH), np.uint8)
    with av.open(str(path), "w") as output:
        video = output.add_stream("rawvideo", 10)
        video.codec_context.width, video.codec_context.height = WIDTH, HEIGHT
        audio = output.add_stream("pcm_s16le", 8000, layout="mono")
        for index in range(frame_count):
            output.mux(video.encode(av.VideoFrame.from_ndarray(noise[index % 8], format="yuv420p")))
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = 8000, 800 * index
            output.mux(audio.encode(samples))
    return path


def measure_peak_memory(directory, mode, frame_count):
    """Return the peak resident size, in bytes, of a process that enhances `frame_count` frames."""
    source, output = write_noise(directory / "a.nut", frame_count), directory / "b.mp4"
    with source.open("rb") as file:
        arguments = [sys.executable, "-c", SCRIPT, mode, source, output]
        written_count, kilobytes = map(int, subprocess.check_output(arguments, stdin=file).split())
    assert written_count == frame_count
    source.unlink()
    output.unlink()
    return 1024 * kilobytes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
@pytest.mark.usefixtures("standin")
@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_a_long_clip_needs_no_more_memory_than_a_short_one(tmp_path, mode):
    short, long = (
        measure_peak_memory(tmp_path, mode, count)
        for count in (SHORT_FRAME_COUNT, LONG_FRAME_COUNT)
    )
    assert long - short < (LONG_FRAME_COUNT - SHORT_FRAME_COUNT) * FRAME_SIZE / 3


def test_the_engine_holds_no_more_tensors_late_in_a_clip_than_early(tmp_path):
    import torch

    counts = {}

    def count_tensors(progress):
        if progress.done in (96, 144):  # The engine works in groups of 12 frames.
            gc.collect()
            counts[progress.done] = sum(type(each) is torch.Tensor for each in gc.get_objects())

    enhance(make_clip(tmp_path / "a.mp4", 180, sound=None), on_progress=count_tensors)
    assert counts[144] - counts[96] < (144 - 96) / 2
