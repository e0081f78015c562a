"""A piped source cannot be read again, so what has been enhanced of it is always kept."""

import gzip
import io
import os
import signal
import subprocess
import time

import av
import pytest
from clips import clicks, command, entries, make_clip, read_video
from fake_engine import events

from issfd_cli import InputError, VideoOptions, enhance_video

pytestmark = pytest.mark.usefixtures("standin")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
FRAME_COUNT = 150
TIMEOUT_SECONDS = 60


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("recording") / "a.mkv", FRAME_COUNT).read_bytes()


def read_packets(path):
    with av.open(str(path)) as container:
        packets = (packet for packet in container.demux() if packet.size)
        return sorted((packet.stream_index, packet.pts, bytes(packet)) for packet in packets)


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_completed_recording_equals_the_output_of_a_file(tmp_path, name, suffix):
    source = make_clip(tmp_path / name, 60)
    expected = enhance_video(source, tmp_path / f"b{suffix}").output
    output = enhance_video(io.BytesIO(source.read_bytes()), tmp_path / f"c{suffix}").output
    assert read_packets(output) == read_packets(expected)
    data = output.read_bytes()
    assert len(data) == expected.stat().st_size and data.index(b"moov") < data.index(b"mdat")


@posix_only
@pytest.mark.parametrize(("name", "fraction"), [("b.mp4", 0.5), ("b.mov", 0.99)])
def test_a_failed_write_keeps_the_frames_and_their_audio(tmp_path, recording, name, fraction):
    import resource

    output, options = tmp_path / name, VideoOptions(crf=0)
    enhance_video(io.BytesIO(recording), output, options=options)
    limit, (expected_times, expected_lumas) = (
        int(fraction * output.stat().st_size),
        read_video(output),
    )
    output.unlink()
    process = subprocess.run(
        command("enhance", "-", "-o", output, "--crf", 0),
        input=recording,
        capture_output=True,
        env=os.environ | {"STANDIN_LOG": ""},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert process.returncode == 1 and b"File too large" in process.stderr
    times, lumas = read_video(output)
    assert 0.75 * fraction * FRAME_COUNT < len(times) < FRAME_COUNT
    assert list(times) == list(expected_times[: len(times)])
    assert (lumas == expected_lumas[: len(times)]).all()
    assert clicks(output)[:2] == pytest.approx([1, 2], abs=0.002)
    assert entries(tmp_path) == [name]


def start_recording(output, recording, log, **arguments):
    """Return a process that has been given all of `recording`, and waits for more."""
    process = subprocess.Popen(
        command("enhance", "-", "-o", output), stdin=subprocess.PIPE, **arguments
    )
    process.stdin.write(recording)
    process.stdin.flush()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not events(log, "frame"):
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.02)
    return process


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGTERM"])
def test_a_stop_signal_keeps_every_frame(tmp_path, recording, standin, name):
    number, output = signal.Signals[name], tmp_path / "b.mp4"
    with start_recording(
        output, recording, standin, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        for _ in range(2 if name == "SIGHUP" else 1):
            process.send_signal(number)
            time.sleep(0.02)
        assert process.wait(TIMEOUT_SECONDS) == 128 + number
    assert len(read_video(output)[0]) == FRAME_COUNT
    assert clicks(output) == pytest.approx([1, 2, 3, 4, 5], abs=0.002)


@posix_only
def test_nohup_outlives_its_terminal(tmp_path, recording, standin):
    controller, terminal = os.openpty()
    with start_recording(
        tmp_path / "b.mp4",
        recording,
        standin,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    ) as process:
        os.close(terminal)
        os.close(controller)
        process.send_signal(signal.SIGHUP)
        process.stdin.close()
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert len(read_video(tmp_path / "b.mp4")[0]) == FRAME_COUNT


@pytest.mark.parametrize("suffix", [".mkv", ".ts"])
def test_a_truncated_gzip_gives_its_readable_part_and_a_warning(tmp_path, suffix):
    data = make_clip(tmp_path / f"a{suffix}", FRAME_COUNT).read_bytes()
    compressed = gzip.compress(data, compresslevel=0)
    with gzip.open(io.BytesIO(compressed[: len(compressed) // 2])) as stream:
        result = enhance_video(stream, tmp_path / "b.mp4")
    expected = enhance_video(io.BytesIO(data[: len(data) // 2]), tmp_path / "c.mp4")
    assert len(read_video(result.output)[0]) == pytest.approx(expected.frames, abs=1)
    assert any("input stream is cut short" in n and n.is_warning for n in result.notices)


class FailingStream:
    def __init__(self, data, error):
        self._file, self._error = io.BytesIO(data), error

    def read(self, size):
        if data := self._file.read(size):
            return data
        raise self._error


@pytest.mark.parametrize("error", [OSError(5, "lost"), ValueError("lost"), StopIteration("lost")])
def test_a_read_error_is_raised_after_the_readable_part_is_saved(tmp_path, recording, error):
    with pytest.raises(InputError, match="cannot read the input stream: lost") as raised:
        enhance_video(FailingStream(recording, error), tmp_path / "b.mp4")
    assert raised.value.__cause__ is error
    assert len(read_video(tmp_path / "b.mp4")[0]) == FRAME_COUNT
    with pytest.raises(InputError, match="cannot read the input stream: lost"):
        enhance_video(FailingStream(b"", error), tmp_path / "c.mp4")
    assert entries(tmp_path) == ["b.mp4"]
