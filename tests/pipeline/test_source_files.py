"""Every file that a job reads counts towards "finished", and is never overwritten."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from clips import command, files, make_clip, records
from PIL import Image

from issfd_cli import EngineSettings, OutputError, enhance_video
from issfd_cli.weights.manifest import sha256

HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n{}#EXT-X-ENDLIST\n"
PLAYLISTS = {
    "plain.m3u8": HLS.format("#EXTINF:0.2,\nv/0.ts\n#EXTINF:0.2,\r\nv/1.ts\r\n"),
    "v/inner.m3u8": HLS.format("#EXTINF:0.2,\n1.ts\n"),
    "master.m3u8": "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nv/inner.m3u8\n",
    "init.m3u8": HLS.format('#EXT-X-MAP:URI="v/1.ts"\n#EXTINF:0.2,\nv/0.ts\n'),
    "list.txt": "ffconcat version 1.0\nfile v/0.ts\n  file 'v/1.ts'\n",
    "nested.ffconcat": "ffconcat version 1.0\nfile list.txt\n",
}


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    return make_clip(tmp_path / "s.mkv", 4, sound=None)


def write_playlists():
    for number in range(2):
        make_clip(Path(f"v/{number}.ts"), 5, sound=None)
    for name, text in PLAYLISTS.items():
        Path(name).write_bytes(text.encode())


@pytest.mark.parametrize("name", PLAYLISTS)
def test_a_changed_segment_is_other_footage(name):
    write_playlists()
    first = enhance_video(name).output
    os.utime("v/1.ts")
    assert enhance_video(name).skipped
    make_clip(Path("v/1.ts"), 5, sound=None, gop=2)
    result = enhance_video(name)
    assert not result.skipped and result.output != first


def test_a_playlist_that_gained_entries_is_made_again_in_place():
    write_playlists()
    first = enhance_video("list.txt")
    Path("list.txt").write_text(PLAYLISTS["list.txt"] + "file v/2.ts\n")
    shutil.copy("v/0.ts", "v/2.ts")
    second = enhance_video("list.txt")
    assert (second.output, second.frames) == (first.output, 15)


def test_a_referenced_file_is_never_overwritten(issfd, tmp_path):
    Path("s.ffconcat").write_text("ffconcat version 1.0\nfile s.mp4\n")
    original = make_clip(tmp_path / "s.mp4", 3, sound=None).read_bytes()
    assert "is the input" in issfd("enhance", "s.ffconcat", "-o", "s.mp4", "--overwrite").stderr
    result = issfd("enhance", "s.ffconcat", "-o", ".", "--overwrite", "--json")
    assert records(result)["s.ffconcat"]["output"] == "s.enhanced.mp4"
    assert Path("s.mp4").read_bytes() == original


@pytest.mark.parametrize(
    ("model", "changed"),
    [
        ("m/model.safetensors", "m/model.safetensors"),
        ("m", "m/model.safetensors"),
        ("m", "m/clip.safetensors"),
    ],
)
def test_changed_weights_at_the_same_path_are_not_finished(monkeypatch, model, changed):
    monkeypatch.setattr("fake_engine.fingerprint", lambda *_: sha256(Path("m/model.safetensors")))
    Path("m").mkdir()
    for name in ("model", "clip"):
        Path(f"m/{name}.safetensors").write_text("old")
    settings = EngineSettings(model)
    enhance_video("s.mkv", enhancer=settings)
    Path(changed).write_text("old")
    assert enhance_video("s.mkv", enhancer=settings).skipped
    Path(changed).write_text("new")
    assert "other weights" in enhance_video("s.mkv", enhancer=settings).notices[0]
    assert enhance_video("s.mkv", enhancer=settings).skipped


@pytest.mark.parametrize("name", ["s.mkv", "hard.mkv", "soft.mkv"])
def test_the_file_behind_a_source_stream_is_never_overwritten(source, tmp_path, name):
    Path("hard.mkv").hardlink_to(source)
    Path("soft.mkv").symlink_to(source)
    before = files(tmp_path)
    with source.open("rb") as stream, pytest.raises(OutputError, match="is the input"):
        enhance_video(stream, name, overwrite=True)
    assert files(tmp_path) == before


def test_a_destination_stream_is_never_the_input(source):
    original = source.read_bytes()
    with source.open("r+b") as stream, pytest.raises(OutputError, match="is the input"):
        enhance_video(source, stream)
    with pytest.raises(OutputError, match="is the input"):
        enhance_video(buffer := io.BytesIO(original), buffer)
    assert source.read_bytes() == buffer.getvalue() == original


@pytest.mark.parametrize("arguments", ["- -o s.mkv --overwrite", "s.mkv --json"])
def test_redirected_standard_streams_never_modify_the_input(source, arguments):
    original = source.read_bytes()
    with source.open("rb") as stdin, source.open("ab") as stdout:
        streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
        result = subprocess.run(command("enhance", *arguments.split()), **streams, check=False)
    assert (result.returncode, source.read_bytes()) == (1, original)
    assert b"is the input" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "enhance s.mkv --model w.mp4 -o w.mp4",
        "enhance s.mkv --model w.png --report w.png",
        "enhance p.png --report hard.png",
        "enhance list.txt --report p.png",
    ],
)
def test_no_output_replaces_the_weights_or_an_input(issfd, tmp_path, arguments):
    Image.new("RGB", (8, 8)).save("p.png")
    Path("hard.png").hardlink_to("p.png")
    Path("list.txt").write_text("ffconcat version 1.0\nfile p.png\n")
    for name in ("w.mp4", "w.png"):
        Path(name).write_text("weights")
    before = files(tmp_path)
    assert "is the input" in issfd(*arguments.split(), "--overwrite").stderr
    assert files(tmp_path) == before
