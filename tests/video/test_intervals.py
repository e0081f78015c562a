"""Audio, subtitles, chapters, cover art and timecode, in whole clips and in ranges."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import dark_frame, read_video
from PIL import Image

from issfd_cli import VideoOptions, enhance_video

pytestmark = pytest.mark.usefixtures("standin")
MILLISECOND = Fraction(1, 1000)
SAMPLE_RATE = 8000
DURATION = 40
CHAPTERS = [(0, 15, "one"), (15, 30.5, "two"), (30.5, DURATION, "three")]
CUES = [(9, 12), (20, 21), (33, 34)]
FRAME_TIMES = {  # in milliseconds
    "gap": [*range(0, 2000, 40), *range(30_000, 32_000, 40), *range(39_000, 40_000, 40)],
    "late": list(range(30_000, 34_000, 40)),
    "slow": list(range(0, 40_000, 4000)),
}


def make_cover():
    file = io.BytesIO()
    Image.new("RGB", (16, 16), "red").save(file, "PNG")
    return file.getvalue()


def mux_packet(output, stream, data, start=0, end=0):
    packet = av.Packet(data)
    packet.stream, packet.time_base, packet.is_keyframe = stream, MILLISECOND, True
    packet.pts = packet.dts = 1000 * start
    packet.duration = 1000 * (end - start)
    output.mux(packet)


def write_source(path, frame_times, has_subtitles=True, audio_seconds=range(DURATION)):
    """During each second `n`, the audio is a tone of 100 + 50 n Hz."""
    is_matroska = path.suffix == ".mkv"
    flags = {} if is_matroska else {"movflags": "faststart"}
    with av.open(str(path), "w", container_options=flags) as output:
        video = output.add_stream("libx264", 25, {"g": "10"}, time_base=MILLISECOND)
        video.codec_context.width, video.codec_context.height = 64, 48
        video.metadata["timecode"] = "10:00:00:00"
        audio = output.add_stream("aac", SAMPLE_RATE, layout="mono")
        subtitles = has_subtitles and output.add_mux_stream("subrip", time_base=MILLISECOND)
        if is_matroska:
            output.add_attachment("cover.png", "image/png", make_cover())
        output.set_chapters(
            [
                {"id": index, "start": int(1000 * start), "end": int(1000 * end)}
                | {"time_base": MILLISECOND, "metadata": {"title": title}}
                for index, (start, end, title) in enumerate(CHAPTERS, 1)
            ]
        )
        packets = []
        for index, pts in enumerate(frame_times):
            frame = av.VideoFrame.from_ndarray(dark_frame(index), format="yuv420p")
            frame.pts, frame.time_base = pts, MILLISECOND
            packets += video.encode(frame)
        for second in range(DURATION):
            phase = 2 * np.pi * (100 + 50 * second) * np.arange(SAMPLE_RATE) / SAMPLE_RATE
            frame = av.AudioFrame.from_ndarray(np.sin(phase, dtype="f4")[None] / 2, "fltp", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, second * SAMPLE_RATE
            packets += [each for each in audio.encode(frame) if second in audio_seconds]
        cues = list(CUES) if subtitles else []
        for packet in sorted(
            packets + video.encode() + audio.encode(), key=lambda p: float(p.dts * p.time_base)
        ):
            while cues and cues[0][0] <= packet.dts * packet.time_base:
                mux_packet(output, subtitles, b"cue", *cues.pop(0))
            output.mux(packet)
    return path


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("intervals")
    return {
        (name, suffix): write_source(directory / f"{name}{suffix}", times, suffix == ".mkv")
        for name, times in FRAME_TIMES.items()
        for suffix in (".mkv", ".mp4")
    }


def read_tones(path):
    """Return each audio frame's centre time, and the source second that its pitch encodes."""
    with av.open(str(path)) as container:
        frames = [frame for frame in container.decode(audio=0) if frame.samples == 1024]
    peaks = np.array([np.abs(np.fft.rfft(frame.to_ndarray()[0])).argmax() for frame in frames])
    times = np.array([frame.time + 512 / SAMPLE_RATE for frame in frames])
    return times, np.rint((peaks * SAMPLE_RATE / 1024 - 100) / 50)


def read_spans(path):
    """Return the chapters' spans and titles, and the subtitles' spans."""
    with av.open(str(path)) as container:
        chapters = container.chapters()
        spans = [[float(c[key] * c["time_base"]) for key in ("start", "end")] for c in chapters]
        cues = [
            [float(packet.pts * packet.time_base), float(packet.duration * packet.time_base)]
            for packet in container.demux()
            if packet.stream.type == "subtitle" and packet.size > 2
        ]
    return spans, [c["metadata"]["title"] for c in chapters], [[a, a + b] for a, b in cues]


def read_timecode(path):
    with av.open(str(path)) as container:
        tags = container.streams.video[0].metadata
        return tags.get("timecode") or tags.get("TIMECODE")


def clip_spans(spans, start, end):
    overlapping = [span for span in spans if span[0] < end and span[1] > start]
    return [[max(a, start) - start, min(b, end) - start] for a, b, *_ in overlapping]


@pytest.mark.parametrize(
    ("suffix", "output_name", "is_piped"),
    [(".mkv", "b.mp4", False), (".mp4", "b.mkv", False), (".mkv", "b.mov", True)],
)
@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("gap", 10, 31), ("gap", 1, 25), ("gap", 0, None), ("late", 10, 31), ("slow", 9, 18)],
)
def test_every_track_covers_the_interval(
    sources, tmp_path, name, start, end, suffix, output_name, is_piped
):
    source, options = sources[name, suffix], VideoOptions(start=start, end=end)
    origin = io.BytesIO(source.read_bytes()) if is_piped else source
    output = enhance_video(origin, tmp_path / output_name, options=options).output
    end = end or DURATION
    expected = [time / 1000 - start for time in FRAME_TIMES[name] if start <= time / 1000 < end]
    frame_times = read_video(output)[0]
    delay = frame_times[0] - expected[0]  # Matroska delays all tracks by one audio packet at most.
    assert 0 <= round(delay, 3) <= (0.128 if output_name == "b.mkv" else 0)
    assert frame_times - delay == pytest.approx(expected, abs=0.002)
    times, seconds = read_tones(output)
    times += start - delay
    is_steady = (abs(times - np.rint(times)) > 0.07) & (times > 0)
    assert list(seconds[is_steady]) == list(np.floor(times[is_steady]))
    assert (times[0], times[-1]) == pytest.approx((start, end), abs=0.35)
    with av.open(str(output)) as container:
        assert container.duration / 1e6 == pytest.approx(end - start, abs=0.3)
    chapters, titles, cues = read_spans(output)
    assert np.allclose(chapters, clip_spans(CHAPTERS, start, end), atol=0.3)
    assert titles == [title for first, last, title in CHAPTERS if first < end and last > start]
    assert cues == (clip_spans(CUES, start, end) if suffix == ".mkv" else [])
    if name != "slow":
        assert read_timecode(output) == f"10:00:{start:02}:00"


def test_audio_from_before_a_gap_in_the_audio_is_left_out(tmp_path):
    seconds = [0, 1, *range(30, 40)]
    source = write_source(tmp_path / "a.mp4", FRAME_TIMES["gap"], False, seconds)
    output = enhance_video(
        source, tmp_path / "b.mkv", options=VideoOptions(start=10, end=31)
    ).output
    assert read_video(output)[0][0] == pytest.approx(20)
    assert read_tones(output)[0][0] == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("options", [VideoOptions(), VideoOptions(start=30.2, end=31)])
def test_cover_art_and_timecode_pass_between_containers(sources, tmp_path, options):
    first = enhance_video(sources["gap", ".mkv"], tmp_path / "b.mp4", options=options).output
    second = enhance_video(first, tmp_path / "c.mkv").output
    third = enhance_video(io.BytesIO(second.read_bytes()), tmp_path / "d.mp4").output
    for output in (first, second, third):
        with av.open(str(output)) as container:
            _, cover = container.streams.video
            assert cover.disposition & av.stream.Disposition.attached_pic
            assert bytes(next(container.demux(cover))) == make_cover()
        assert read_timecode(output) == ("10:00:30:05" if options.start else "10:00:00:00")
        assert read_spans(output)[1] == ["one", "two", "three"][options.trimmed :]


def test_info_gives_the_length_of_the_video_track(sources, issfd):
    assert issfd("info", sources["late", ".mkv"]).stdout.splitlines()[0].endswith("0:00:04")
