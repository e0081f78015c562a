import io
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import fake_engine
import pytest
from clips import clicks, command, entries, listing, make_clip, read_video, statuses

from issfd_cli.cli.options import parse_time

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")


@pytest.fixture
def source(tmp_path):
    return make_clip(tmp_path / "a.mp4", 30)


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from issfd_cli.cli.main import cli\n"
        "for name in cli.commands: cli([name, '--help'], standalone_mode=False)\n"
        "sys.exit(str({'torch', 'av', 'numpy', 'rich'} & set(sys.modules)))"
    )
    environment = os.environ | {"PYTHONPATH": ""}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.stderr.strip() == b"set()"


def test_version_and_completion(issfd):
    assert issfd("--version").stdout == f"issfd {version('issfd')}\n"
    words = {"_ISSFD_COMPLETE": "bash_complete", "COMP_WORDS": "issfd enhance --ove"}
    environment = os.environ | words | {"COMP_CWORD": "2"}
    assert subprocess.check_output(command(), env=environment).strip() == b"plain,--overwrite"


def test_times():
    assert [parse_time(text) for text in ("1.5", "2:03", "01:00:00.25")] == [1.5, 123, 3600.25]


@pytest.mark.parametrize(
    "options",
    [
        *("--brightness 9", "--denoise nan", "--start -1", "--duration 0", "-x g", "-x zz=1"),
        *("--fps 0", "--fps 1e999999999", "--fps 1e-999999999", "--fps 1/0", "--fps 1/99999"),
        *(
            f"--{name} {10**n}"
            for name in ("start", "duration", "threads", "crf")
            for n in (18, 400)
        ),
    ],
)
def test_bad_options_are_usage_errors(issfd, source, options):
    result = issfd("enhance", source, *options.split())
    assert (result.exit_code, listing(source.parent)) == (2, ["a.mp4"])
    assert result.stderr.startswith("Error: ") and len(result.stderr.splitlines()) == 1
    assert "unexpected" not in result.stderr


def test_a_second_run_skips_and_another_file_is_refused_in_one_line(issfd, source):
    first, second = issfd("enhance", source, "--quiet"), issfd("enhance", source)
    assert (first.exit_code, first.output) == (0, "")
    output = source.with_name("a.enhanced.mp4")
    assert (second.exit_code, second.output) == (0, f"Skipped {source}: {output} is finished\n")
    output.write_text("mine")
    third = issfd("enhance", source)
    assert (third.exit_code, output.read_text()) == (1, "mine")
    assert third.output.endswith("not made from this input; --overwrite replaces it\n")


def test_the_look_reaches_the_engine(issfd, source, standin, monkeypatch):
    seen, load = [], fake_engine.Enhancer.from_settings
    monkeypatch.setattr(
        fake_engine.Enhancer, "from_settings", lambda s, _: seen.append(s) or load(s)
    )
    options = "--brightness -1 --denoise 0.5 --light neutral --threads 1 --model fast --device cpu"
    assert issfd("enhance", source, *options.split()).exit_code == 0
    from issfd_cli import EngineSettings, Look

    assert seen == [EngineSettings("fast", "cpu", Look(-1, 0.5, True), 1)]


@posix
def test_names_are_shown_as_text(issfd, tmp_path):
    name = os.fsdecode(b"[red]\x1b[2J\n:smile:\xff.mp4")
    make_clip(tmp_path / "a.mp4").rename(tmp_path / name)
    for _ in range(2):  # once written, once refused
        assert "[red]\\x1b[2J\\n:smile:\\udcff.enhanced" in issfd("enhance", tmp_path / name).stderr


@posix
@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_gets_a_bar(source, standin, colour):
    import pty

    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "STANDIN_DELAY": "0.02", "NO_COLOR": "" if colour else "1"}
    with subprocess.Popen(command("enhance", source), stderr=theirs, env=os.environ | environment):
        shown = b""
        while b"fps)" not in shown and b"Error" not in shown:
            shown += os.read(ours, 1 << 16)
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert b"/30 frames" in shown
    assert (b"\x1b[3" in shown) == colour


@posix
@pytest.mark.parametrize(
    ("number", "status", "said"),
    [(signal.SIGINT, 130, b"Interrupted.\n"), (signal.SIGTERM, 143, b"")],
)
@pytest.mark.parametrize("piped", [False, True])
def test_a_signal_keeps_a_recording_and_nothing_else(
    tmp_path, standin, number, status, said, piped
):
    source = make_clip(tmp_path / "a.mkv", 60)
    with subprocess.Popen(
        command("enhance", "-" if piped else source, "-o", tmp_path / "b.mp4", "--quiet"),
        env=os.environ | {"STANDIN_DELAY": "0.01" if piped else "0.1"},
        stdin=subprocess.PIPE,  # left open, as by a writer that has stalled
        stderr=subprocess.PIPE,
    ) as process:
        process.stdin.write(source.read_bytes())
        process.stdin.flush()
        while not fake_engine.events(standin, "frame"):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (status, said)
    assert entries(tmp_path) == (["a.mkv", "b.mp4"] if piped else ["a.mkv"])
    if piped:
        assert len(read_video(tmp_path / "b.mp4")[0]) == 60
        assert len(clicks(tmp_path / "b.mp4")) == 2


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_stdin(tmp_path, number):
    import fcntl
    import termios

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("enhance", "-", "-o", tmp_path / "b.mp4"), **pipes) as process:
        process.stdin.write(b"\x1a\x45\xdf\xa3")
        process.stdin.flush()
        while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))):
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert b"Error" not in process.stderr.read()
    assert entries(tmp_path) == []


@pytest.mark.parametrize("broken", [False, True])
def test_a_batch_outlives_the_reader_of_its_report(tmp_path, standin, broken):
    for name in "abc":
        make_clip(tmp_path / "in" / f"{name}.mp4", 2)
    if broken:
        (tmp_path / "in" / "z.mp4").touch()
    arguments = command("enhance", tmp_path / "in", "-o", tmp_path / "out", "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert (process.returncode, listing(tmp_path / "out")) == (broken, ["a.mp4", "b.mp4", "c.mp4"])


@pytest.mark.parametrize("verb", ["enhance", "preview", "info"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([""], "empty"),
        (["a.mp4", "-o", ""], "empty"),
        (["rtsp://camera.invalid/night"], "is a URL"),
        (["a.mp4", "-o", "s3://bucket/b.mp4"], "is a URL"),
    ],
)
def test_what_is_no_file_name_is_refused(issfd, source, monkeypatch, verb, words, cause):
    monkeypatch.chdir(source.parent)
    result = issfd(verb, *words)
    assert (result.exit_code, entries(source.parent)) == (2, ["a.mp4"])
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1


@posix
def test_a_fifo_in_a_folder_is_refused_and_not_waited_for(issfd, source):
    os.mkfifo(source.with_name("b.mp4"))
    result = issfd("enhance", source.parent, "--json")
    assert statuses(result) == {"a.mp4": "done", "b.mp4": "failed"}


def test_between_two_pipes(tmp_path):
    video = make_clip(tmp_path / "a.mkv", 30).read_bytes()
    result = subprocess.run(
        command("enhance", "-", "--model", "fast"), input=video, capture_output=True, check=True
    )
    assert result.stdout.startswith(b"\x1a\x45\xdf\xa3")
    assert (len(read_video(io.BytesIO(result.stdout))[0]), result.stderr) == (30, b"")


def test_a_closed_pipe_ends_quietly(source, standin):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("enhance", source, "-o", "-"), **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_stdin_is_not_read_unasked(source, standin):
    with source.open("rb", buffering=0) as stdin:
        subprocess.run(command("enhance", source), stdin=stdin, check=True)
        assert stdin.tell() == 0


def test_info_says_what_becomes_of_a_file(issfd, tmp_path, standin):
    source = make_clip(tmp_path / "a.avi", sound="pcm_alaw")
    assert "converted: audio track 1 (pcm_alaw) to aac" in issfd("info", source).stdout
    assert "copied:    audio track 1" in issfd("info", source, "-o", "b.mov").stdout
    assert (listing(tmp_path), standin.exists()) == (["a.avi"], False)


def test_an_unset_pixel_aspect_is_not_mentioned(issfd, source):
    for options in ([], ["--codec", "ffv1"]):
        shown = issfd("info", source, *options).stdout
        assert "picture:" in shown and "pixel aspect" not in shown
