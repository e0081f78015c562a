"""Success means that the output is whole, and is what this command asked for."""

import os
import shutil

import av
import numpy as np
import pytest
from clips import enhance, entries, listing, make_clip, read_video, records, statuses
from PIL import Image

from issfd_cli import InputError, NoticeKind, VideoOptions
from issfd_cli.pipeline.workspace import Workspace
from issfd_cli.weights.catalogue import model_file


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def raw_video(path, frames, level=30):
    """Uncompressed, so that it is large and any byte may be changed."""
    frame = b"FRAME\n" + bytes([level]) * 128 * 96 + b"\x80" * (128 * 96 // 2)
    path.write_bytes(b"YUV4MPEG2 W128 H96 F25:1 Ip C420\n" + frame * frames)
    return path


def edit_in_secret(path, position):
    """Change one byte, and neither the size nor the time."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("rate", [25, 1], ids=["direct", "segments"])
@pytest.mark.parametrize("change", ["replaced", "grown", "edited"])
def test_a_source_that_changes_during_the_run_gives_no_output(tmp_path, rate, change):
    source, other = (
        make_clip(tmp_path / name, 30, rate, gop=n) for name, n in (("a.ts", 5), ("b.ts", 7))
    )

    def meddle(progress):
        if progress.done == 15 and change == "replaced":
            other.replace(source)
        elif progress.done == 15 and change == "grown":
            source.write_bytes(source.read_bytes() + other.read_bytes())
        elif progress.done == 15:
            edit_in_secret(source, 30)

    with pytest.raises(InputError, match="changed while it was being read"):
        enhance(source, "out.mp4", on_progress=meddle)
    assert not (tmp_path / "out.mp4").exists()
    assert enhance(source, "out.mp4").frames == (60 if change == "grown" else 30)


def test_a_change_of_permissions_is_no_change(tmp_path):
    source = make_clip(tmp_path / "a.mp4")
    assert enhance(source, on_progress=lambda _: source.chmod(0o400)).frames == 10


@pytest.mark.parametrize("header", ["kept", "rewritten"])
def test_a_file_that_grew_is_made_again_in_place(issfd, tmp_path, header):
    for frames in (3, 6):
        source = raw_video(tmp_path / "a.y4m", frames)
        if header == "rewritten" and frames == 6:
            source.write_bytes(source.read_bytes().replace(b"F25", b"F30", 1))
        assert statuses(issfd("enhance", source, "-o", "out", "--json")) == {"a.y4m": "done"}
        assert listing(tmp_path / "out") == ["a.mp4"]
        assert len(read_video(tmp_path / "out/a.mp4")[0]) == frames


@pytest.mark.parametrize("share", [0.01, 0.3, 0.7, 0.99])
def test_an_edit_anywhere_in_the_source_is_noticed(issfd, tmp_path, share):
    source = raw_video(tmp_path / "a.y4m", 24)
    arguments = "enhance", source, "-o", "out", "--json", "--duration", 0.04
    issfd(*arguments)
    edit_in_secret(source, int(source.stat().st_size * share))
    assert [statuses(issfd(*arguments))["a.y4m"] for _ in range(2)] == ["done", "skipped"]


@pytest.mark.parametrize("output", [["-o", "out"], ["-o", "b.mp4"], []])
def test_other_options_make_the_output_again(issfd, tmp_path, output):
    def place(container, _):
        container.metadata["location"] = "+48.8577+002.2950/"

    make_clip(tmp_path / "a.mp4", 12, setup=place)

    def run(*options):
        record = records(issfd("enhance", "a.mp4", "--json", *output, *options))["a.mp4"]
        with av.open(record["output"]) as result:
            return record["status"], result.streams.video[0].frames, "location" in result.metadata

    assert run("--duration", 0.3) == ("done", 8, True)
    assert run() == ("done", 12, True)
    assert run("--threads", os.cpu_count(), "--device", "cpu", "--start", 0) == (
        "skipped",
        12,
        True,
    )
    assert run("--strip-metadata") == ("done", 12, False)
    assert run("--strip-metadata", "--overwrite") == ("done", 12, False)
    assert len(listing(tmp_path)) == (2 if "b.mp4" in output else 3)  # A range has its own name.


def test_newer_weights_skip_but_another_model_does_not(issfd, tmp_path, standin, monkeypatch):
    arguments = "enhance", make_clip(tmp_path / "a.mp4"), "-o", "out", "--json", "--model"
    issfd(*arguments, "fast")
    monkeypatch.setattr("fake_engine.fingerprint", lambda *_: "newer weights")
    assert statuses(issfd(*arguments, "fast")) == {"a.mp4": "skipped"}
    assert statuses(issfd(*arguments, "full")) == {"a.mp4": "done"}


def test_python_and_the_command_know_each_others_work(issfd, tmp_path):
    source = make_clip(tmp_path / "a.mp4")
    issfd("enhance", source, "--crf", 20, "--model", shutil.copy(model_file("fast"), "mine"))
    redone = enhance(source, options=VideoOptions(crf=20))
    assert [notice.kind for notice in redone.notices] == [NoticeKind.REDONE]
    assert statuses(issfd("enhance", source, "--crf", 20, "--json")) == {"a.mp4": "skipped"}
    assert enhance(source, options=VideoOptions(crf=20.0)).skipped


@pytest.mark.parametrize("end", [-5, -40, 800])
@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".png", ".jpg", ".tif"])
def test_a_truncated_output_is_made_again(tmp_path, suffix, end):
    source = make_clip(tmp_path / "a.mp4")
    if suffix in (".png", ".jpg", ".tif"):
        source = tmp_path / "a.png"
        Image.fromarray(np.random.default_rng(0).integers(30, size=(64, 64), dtype=np.uint8)).save(
            source
        )
    output = enhance(source, tmp_path / f"b{suffix}").output
    assert enhance(source, output).skipped
    output.write_bytes(output.read_bytes()[:end])
    assert "is incomplete" in enhance(source, output).notices[0]
    assert enhance(source, output).skipped


@pytest.mark.parametrize("gone", [[1], [3], [5], [2, 3, 4, 5]])
def test_a_folder_that_lost_frames_is_made_again(tmp_path, gone):
    source, options = make_clip(tmp_path / "a.mp4", 5), VideoOptions(frames=True)
    folder = enhance(source, options=options).output
    assert enhance(source, options=options).skipped
    for number in gone:
        (folder / f"{number:06}.png").unlink()
    assert enhance(source, options=options).frames == len(listing(folder)) == 5


def test_a_folder_that_gained_frames_is_made_again(tmp_path):
    (tmp_path / "pair").mkdir()
    for count in (1, 2):
        Image.new("RGB", (16, 16), (9, 9, 9)).save(tmp_path / f"pair/{count}.png")
        result = enhance("pair", options=VideoOptions(frames=True))
        assert (result.output.name, len(listing(result.output))) == ("pair.enhanced", count)


@pytest.mark.parametrize("rate", [25, 1], ids=["direct", "segments"])
def test_a_kill_just_after_publishing_is_cleaned_up(issfd, tmp_path, monkeypatch, rate):
    source, publish = make_clip(tmp_path / "a.mp4", 25, rate), Workspace.publish

    def keep_a_copy(workspace, replace):
        shutil.copytree(workspace.folder, "left")
        publish(workspace, replace)

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "publish", keep_a_copy)
        enhance(source, "b.mp4")
    (tmp_path / "left").rename(".b.mp4.issfd")
    assert issfd("enhance", source, "-o", "b.mp4").exit_code == 0
    assert entries(tmp_path) == ["a.mp4", "b.mp4"]
