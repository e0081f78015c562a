"""Make, enhance and read small dark clips."""

import json
import shutil
import subprocess
import sys
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner

import issfd_cli

ROOT = Path(__file__).parent.parent
TOOLS = ROOT.parent / "shared" / "tools"
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
SOUND_RATE = 8000


@cache
def fast():
    return issfd_cli.Enhancer("fast", "cpu")


def enhance(source, destination=None, **arguments):
    """`enhance_video` with the real `fast` model."""
    return issfd_cli.enhance_video(source, destination, enhancer=fast(), **arguments)


def dark_frame(index, size=(64, 48)):
    """A ramp whose light drifts, with a bright bar that steps across to number the frame."""
    width, height = size
    ramp = np.add.outer(np.linspace(0, 8, height), np.linspace(0, 16, width))
    luma = 20 + ramp * (1 + 0.5 * np.sin(index / 9))
    luma[: height // 4, index * 4 % width :][:, :4] = 60
    return np.vstack([luma, np.full((height // 2, width), 128)]).astype(np.uint8)


def make_clip(path, frames=10, rate=25, size=(64, 48), sound="aac", times=None, setup=None, gop=12):
    """`times` are in milliseconds. The sound is silent until it clicks at each whole second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        tick = Fraction(1, 1000) if times else 1 / Fraction(rate)
        options = {"preset": "veryfast", "crf": "8", "g": str(gop)}
        video = output.add_stream("libx264", rate, options, time_base=tick)
        video.codec_context.width, video.codec_context.height = size
        audio = sound and output.add_stream(sound, SOUND_RATE, layout="mono")
        if setup:
            setup(output, video)
        for index, pts in enumerate(times or range(frames)):
            frame = av.VideoFrame.from_ndarray(dark_frame(index, size), format="yuv420p")
            frame.pts, frame.time_base = pts, tick
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            samples = np.zeros((1, int((pts + 1) * tick * SOUND_RATE)), np.int16)
            samples[0, SOUND_RATE::SOUND_RATE] = 30000
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.sample_rate, frame.pts = SOUND_RATE, 0
            for start in range(0, samples.size, 400):
                part = av.AudioFrame.from_ndarray(samples[:, start : start + 400], "s16", "mono")
                part.sample_rate, part.pts = SOUND_RATE, start
                output.mux(audio.encode(part))
            output.mux(audio.encode())
    return path


def write_clip(path, frames, rate=25, setup=None):
    """RGB frames, with no loss in .mkv."""
    with av.open(str(path), "w") as output:
        lossless = path.suffix == ".mkv"
        video = output.add_stream(
            *(("ffv1", rate) if lossless else ("libx264", rate, {"crf": "1"}))
        )
        context = video.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt = "bgr0" if lossless else "yuv420p"
        if setup:
            setup(video)
        for frame in frames:
            output.mux(video.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        output.mux(video.encode())
    return path


def read_video(source):
    """Each frame's time in seconds, and its luma."""
    with av.open(str(source) if isinstance(source, Path) else source, "r") as container:
        frames = list(container.decode(video=0))
    lumas = [np.from_dlpack(frame.planes[0]).astype(float) for frame in frames]
    return np.array([frame.time for frame in frames], float), np.array(lumas)


def clicks(path):
    """When the sound's clicks are heard, in seconds."""
    found = []
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            samples = np.abs(frame.to_ndarray()[0].astype(float))
            peak = 1 if frame.format.name.startswith("flt") else 2 ** (frame.format.bits - 1)
            if samples.max() > 0.3 * peak:
                found.append(frame.time + samples.argmax() / frame.sample_rate)
    return found


def first_frame(path):
    with av.open(str(path)) as container:
        return next(container.decode(video=0))


def psnr(a, b):
    """For each frame."""
    return 10 * np.log10(255**2 / np.maximum(((a - b) ** 2).mean(axis=(-2, -1)), 1e-6))


def entries(folder):
    """Names directly inside, hidden ones and folders too."""
    return sorted(path.name for path in folder.iterdir())


def files(folder):
    """Every file's bytes, by its name below the folder."""
    return {name: (folder / name).read_bytes() for name in listing(folder)}


def records(result):
    """What --json printed, by the name of each input."""
    return {Path(each["input"]).name: each for each in map(json.loads, result.stdout.splitlines())}


def statuses(result):
    return {name: record["status"] for name, record in records(result).items()}


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def ffmpeg(arguments, output):
    """Run ffmpeg on a dark picture and a tone, which are inputs 0 and 1."""
    picture = "testsrc2=s=96x64:r=25:d=0.6,lutyuv=y=16+(val-16)/5"
    inputs = f"-f lavfi -i {picture} -f lavfi -i sine=r=48000:d=0.6"
    command = f"ffmpeg -nostdin -v error {inputs} {arguments}".split()
    subprocess.run([*command, output], check=True)
    return output


def faults(source, output):
    """What the independent checker finds was not carried over."""
    command = [sys.executable, "-S", TOOLS / "check_output.py", source, output]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    return result.stdout + result.stderr


def invoke(*arguments):
    """Run the command in this process, with the `fast` model unless another is named."""
    from issfd_cli.cli.main import cli

    words = list(map(str, arguments))
    if words[0] in ("enhance", "preview", "still") and "--model" not in words:
        words += ["--model", "fast"]
    return CliRunner().invoke(cli, words, prog_name="issfd")


def command(*arguments):
    return [sys.executable, "-m", "issfd_cli", *map(str, arguments)]
