"""Times issfd beside its baselines in one run. Needs the ffmpeg program and a Unix."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import click

Rows = Iterator[tuple[str, str]]
ISSFD = (sys.executable, "-m", "issfd_cli")
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")
X264 = ("-c:v", "libx264", "-preset", "veryfast", "-crf", "18")
MODELS = ("full", "fast")
TRANSCODE = """
import av, sys
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as output:
    video = source.streams.video[0]
    options = {"preset": "veryfast", "crf": "18"}
    stream = output.add_stream("libx264", video.guessed_rate, options, time_base=video.time_base)
    decoder, encoder = video.codec_context, stream.codec_context
    encoder.width, encoder.height = decoder.width, decoder.height
    decoder.thread_type = encoder.thread_type = "AUTO"
    for frame in source.decode(video):
        frame.pict_type = 0
        output.mux(stream.encode(frame))
    output.mux(stream.encode())
"""
# Each is an ffmpeg filter, a number of frames and an extension.
SHAPES = {
    "240p": ("scale=426:240", 60, "mp4"),
    "240p, ten times the frames": ("scale=426:240", 600, "mp4"),
    "540p": ("scale=960:540", 30, "mp4"),
    "1080p": ("scale=1920:1080", 30, "mp4"),
    "portrait": ("scale=1920:1080,transpose", 30, "mp4"),
    "10-bit, to HEVC": ("scale=1920:1080,format=yuv420p10le", 30, "mp4"),
    "4K": ("scale=3840:2160", 30, "mp4"),
    "12 MP still": ("scale=4000:3000", 1, "jpg"),
}


def timed(*command: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


class Bench:
    def __init__(self, clip: Path, device: str, peer: str | None, work: Path) -> None:
        self.clip, self.device, self.peer, self.work = clip.resolve(), device, peer, work

    def enhance(self, source: Path, model: str) -> tuple[float, float]:
        output = self.work / f"out{source.suffix}"
        options = "--model", model, "--device", self.device, "--overwrite", "--quiet"
        return timed(*ISSFD, "enhance", source, "-o", output, *options)

    def variant(self, name: str, filters: str, frames: int) -> Path:
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        source = "-stream_loop", -1, "-i", self.clip, "-an", "-vf", filters, "-frames:v", frames
        timed(*FFMPEG, *source, *(X264 if frames > 1 else ()), path)
        return path

    def whole(self) -> Rows:
        plain, _ = timed(sys.executable, "-c", TRANSCODE, self.clip, self.work / "plain.mp4")
        yield "plain PyAV transcode", f"{plain:.1f} s"
        peer = None
        if self.peer:
            places = {"{input}": self.clip, "{output}": self.work / "peer.mp4"}
            peer, _ = timed(*(places.get(word, word) for word in shlex.split(self.peer)))
            yield "peer", f"{peer:.1f} s"
        for model in MODELS:
            seconds, memory = self.enhance(self.clip, model)
            figure = f"{seconds:.1f} s, {memory:.2f} GB, {seconds / plain:.2f} transcodes"
            yield model, figure + (f", {peer / seconds:.2f} times the peer's speed" if peer else "")

    def start(self) -> Rows:
        def best(measure: Callable[[], tuple[float, float]]) -> float:
            return min(measure()[0] for _ in range(3))

        yield "--help", f"{best(lambda: timed(*ISSFD, '--help')):.2f} s"
        bare = best(lambda: timed(sys.executable, "-c", "import torch"))
        one = self.variant("one.mp4", "null", 1)
        yield "import torch", f"{bare:.2f} s"
        yield "a one-frame clip with fast", f"{best(lambda: self.enhance(one, 'fast')):.2f} s"

    def shapes(self) -> Rows:
        for name, (filters, frames, extension) in SHAPES.items():
            source = self.variant(f"shape.{extension}", filters, frames)
            figures = ("{:.1f} s, {:.2f} GB".format(*self.enhance(source, m)) for m in MODELS)
            yield f"{name} ({frames} frames): full; fast", "; ".join(figures)

    def features(self) -> Rows:
        options = "--device", self.device, "--quiet"
        for command, more in (("preview", ()), ("still", ("--at", 1))):
            output = self.work / f"{command}.png"
            yield (
                command,
                f"{timed(*ISSFD, command, self.clip, '-o', output, *more, *options)[0]:.1f} s",
            )
        for index in range(20):
            small = self.variant(f"small/{index}.mp4", f"scale=320:180,rotate={index / 50}", 10)
        seconds, _ = timed(*ISSFD, "enhance", small.parent, "-o", self.work / "done", *options)
        yield "a folder of 20 clips, each 10 frames of 180p", f"{seconds:.1f} s"

    def learning(self) -> Rows:
        import json

        for side in ("input", "GT"):
            self.variant(f"set/{side}/clip.mp4", "scale=960:540", 30)
        data = "--data", self.work / "set", "--device", self.device, "--quiet"
        for model in MODELS:
            out = self.work / model
            timed(*ISSFD, "train", *data, "--model", model, "--steps", 100, "--out", out)
            last = json.loads((out / "log.jsonl").read_text().splitlines()[-1])
            pace, waited = last["step"] / last["seconds"], last["waited"] / last["seconds"]
            yield f"train {model}", f"{pace:.1f} steps/s, {waited:.0%} waiting for clips"
        seconds, _ = timed(*ISSFD, "evaluate", *data, "--model", "fast")
        yield "evaluate fast, 30 frames of 540p", f"{seconds:.1f} s"

    def engine(self) -> Rows:
        """Last, since it loads torch here, which would count in each child's peak memory."""
        import torch

        from issfd_cli import Enhancer
        from issfd_cli.engine.samples import rgb_image
        from issfd_cli.video.reader import read_pictures

        planes = list(islice(read_pictures(self.clip), 24))
        arrays = [(rgb_image(picture) * 255).round().byte().numpy() for picture in planes]
        for model in MODELS:
            enhancer = Enhancer(model, self.device)
            on_cuda = enhancer.device.startswith("cuda")
            count = 240 if on_cuda else 24
            streams = {
                "planes": enhancer.pictures(cycle(planes + planes[::-1])),
                "RGB arrays": enhancer.frames(cycle(arrays + arrays[::-1])),
            }
            for kind in list(streams):
                stream = streams.pop(kind)
                sum(1 for _ in islice(stream, 12))
                began = time.perf_counter()
                sum(1 for _ in islice(stream, count))
                figure = f"{(time.perf_counter() - began) / count * 1000:.1f} ms a frame"
                if on_cuda:
                    figure += f", {torch.cuda.max_memory_reserved(enhancer.device) / 1e9:.2f} GB"
                yield f"Python API, {model}, {kind} ({enhancer.precision})", figure


SECTIONS = ("whole", "start", "shapes", "features", "learning", "engine")


@click.command(help=__doc__)
@click.argument("clip", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--device", default="auto")
@click.option("--peer", help="A command to time beside issfd, with {input} and {output} in it.")
@click.option("--only", type=click.Choice(SECTIONS), multiple=True)
def main(clip: Path, device: str, peer: str | None, only: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(clip, device, peer, Path(work))
        for section in (name for name in SECTIONS if name in only or not only):
            for name, figure in getattr(bench, section)():
                click.echo(f"{name}: {figure}")


if __name__ == "__main__":
    main()
