"""The checksum record tells an intact output from a truncated one and from an edited one."""

import errno
import gzip
import io
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from clips import entries, files, make_clip, read_video, records, statuses
from PIL import Image

from issfd_cli import OutputError, VideoOptions, enhance_still, enhance_video
from issfd_cli.video import digest_cache
from issfd_cli.video.checksum import container
from issfd_cli.video.checksum.record import Integrity, Record
from issfd_cli.video.outputs import is_output, read_stamp, verify_output


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(30, size=(48, 48, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("p.png")
    return make_clip(tmp_path / "n.mp4", 14)


class UnseekableStream(io.BytesIO):
    def seekable(self):
        return False


def remux(path, packet_count=None, **options):
    """Rewrite the video track by stream copy, with its tags."""
    temporary = path.with_stem("remuxed")
    with av.open(path) as reader, av.open(temporary, "w", container_options=options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        stream.metadata.update(reader.streams.video[0].metadata)
        for packet in [each for each in reader.demux(video=0) if each.size][:packet_count]:
            packet.stream = stream
            writer.mux(packet)
    temporary.replace(path)


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[-200] ^= 1
    path.write_bytes(data)


def retouch(path):
    with Image.open(path) as image:
        exif = Image.Exif()
        exif[305] = image.getexif()[305]  # Software
        retouched = image.copy()
    retouched.paste(0, (0, 0, 40, 40))
    retouched.save(path, exif=exif)


EDITS = {
    "remove audio": remux,
    "trim": lambda path: remux(path, 12),
    "remux as a stream": lambda path: remux(path, live="1"),
    "flip a bit": flip_bit,
    "append": lambda path: path.write_bytes(path.read_bytes() + b"a trailer of another program"),
    "retouch": retouch,
}


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        *((name, edit) for name in ("o.mp4", "o.mkv") for edit in ("trim", "flip a bit", "append")),
        ("o.mov", "remove audio"),
        ("o.webm", "remux as a stream"),
        *((f"o.{suffix}", "retouch") for suffix in ("jpg", "png", "tif", "webp")),
        ("o.jpg", "append"),
    ],
)
def test_an_edited_output_is_neither_finished_nor_replaced(name, edit):
    source = "p.png" if name.endswith(("jpg", "png", "tif", "webp")) else "n.mp4"
    output = enhance_video(source, name).output
    assert is_output(output)
    EDITS[edit](output)
    edited = output.read_bytes()
    assert read_stamp(output) and not is_output(output)
    for options in (VideoOptions(), VideoOptions(strip_metadata=True)):
        with pytest.raises(OutputError, match="was edited after issfd wrote it"):
            enhance_video(source, name, options=options)
    assert output.read_bytes() == edited
    enhance_video(source, name, overwrite=True)
    assert enhance_video(source, name).skipped


@pytest.mark.parametrize("arguments", ["", "--overwrite", "-o out", "-o out --overwrite"])
def test_a_default_name_avoids_an_edited_output(issfd, arguments):
    command = "enhance", "n.mp4", "--json", *arguments.split()
    output = Path(records(issfd(*command))["n.mp4"]["output"])
    remux(output)
    edited = output.read_bytes()
    for _ in range(2):
        assert records(issfd(*command))["n.mp4"]["output"] == str(output).replace("n.", "n.2.", 1)
    assert output.read_bytes() == edited


@pytest.mark.parametrize("release", ["0_1_0", "0_2_0"])
def test_a_remuxed_mp4_of_an_earlier_release_is_edited(release):
    fixtures = Path(__file__).with_name(f"made_by_{release}")
    remux(output := Path(shutil.copy(fixtures / "out/a.mp4", "o.mp4")))
    assert not is_output(output)
    with pytest.raises(OutputError, match="was edited"):
        enhance_video(fixtures / "card/a.mp4", output)


@pytest.mark.parametrize("release", ["0_1_0", "0_2_0"])
@pytest.mark.parametrize("name", ["a.mp4", "b.mkv"])
def test_an_earlier_output_that_another_muxer_rewrote_is_edited(release, name):
    fixtures = Path(__file__).with_name(f"made_by_{release}")
    output = Path(shutil.copy(fixtures / "out" / name, name))
    assert is_output(output)
    remux(output, **({"movflags": "faststart"} if name == "a.mp4" else {}))
    output.write_bytes(output.read_bytes().replace(b"Lavf6", b"Lavf5"))
    assert not is_output(output)
    with pytest.raises(OutputError, match="was edited"):
        enhance_video(fixtures / "card" / name, output, options=VideoOptions(crf=30))


def test_an_edit_during_an_overwriting_job_is_kept():
    output = enhance_video("n.mp4").output
    with pytest.raises(OutputError, match="was edited"):
        enhance_video("n.mp4", overwrite=True, on_progress=lambda now: now.done or remux(output))
    assert not is_output(output)


def test_a_batch_takes_edited_outputs_as_inputs(issfd, tmp_path):
    issfd("enhance", ".", "-o", "card", "--report", "plot.png")
    Path("plot.png").rename("card/plot.png")
    issfd("preview", "p.png", "-o", "card/sheet.jpg")
    enhance_still("n.mp4", "card/still.png", at=0)
    assert "no videos or pictures" in issfd("enhance", "card").stderr
    for path in Path("card").iterdir():
        (remux if path.suffix == ".mp4" else retouch)(path)
    names = ["n.mp4", "p.png", "plot.png", "sheet.jpg", "still.png"]
    result = issfd("enhance", "card", "--json", "--dry-run")
    assert statuses(result) == dict.fromkeys(names, "planned")
    assert "exists" in issfd("enhance", "p.png", "--report", "card/plot.png").stderr


@pytest.mark.parametrize(
    ("codec", "edit"), [(None, "retouch"), ("tiff", "retouch"), (None, "duplicate")]
)
def test_one_edited_frame_makes_its_directory_the_users(tmp_path, codec, edit):
    options = VideoOptions(codec, frames=True, duration=0.2)
    directory = enhance_video("n.mp4", options=options).output
    assert enhance_video("n.mp4", options=options).skipped
    frames = sorted(directory.iterdir())
    retouch(frames[2]) if edit == "retouch" else shutil.copy(frames[1], frames[2])
    frames[0].unlink()
    before = files(directory)
    with pytest.raises(OutputError, match="was edited"):
        enhance_video("n.mp4", directory, options=options)
    assert enhance_video("n.mp4", options=options, overwrite=True).output != directory
    assert files(directory) == before


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv", "o.png", "o.jpg", "o.tif"])
def test_a_truncation_is_not_an_edit_and_a_copy_is_finished(name):
    source = "n.mp4" if name in ("o.mp4", "o.mkv") else "p.png"
    output = enhance_video(source, name).output
    data = output.read_bytes()
    for missing_count in (*range(1, 80), 300):
        output.write_bytes(data[:-missing_count])
        assert verify_output(output).integrity is Integrity.INCOMPLETE, missing_count
    copy = output.with_stem("copy")
    copy.write_bytes(data)
    os.utime(copy, (0, 0))
    assert enhance_video(source, copy).skipped


@pytest.mark.parametrize("stream_type", [io.BytesIO, UnseekableStream])
def test_an_output_written_to_a_stream_has_a_record(tmp_path, stream_type):
    def attach_font(output, _):
        output.add_attachment("a.ttf", "font/ttf", bytes(100_000))

    source = make_clip(tmp_path / "a.mkv", setup=attach_font)
    enhance_video(source, stream := stream_type())
    (output := tmp_path / "o.mkv").write_bytes(stream.getvalue())
    assert enhance_video(source, output).skipped
    flip_bit(output)
    assert not is_output(output)


@pytest.mark.parametrize(
    ("open_stream", "prefix", "decompress"),
    [
        (lambda path: path.open("ab"), b"", bytes),
        # A shell's `>>`: only the descriptor's flags show the mode.
        (lambda path: os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND), "wb"), b"", bytes),
        (lambda path: path.open("wb"), b"prefix", bytes),
        (lambda path: gzip.open(path, "wb"), b"", gzip.decompress),  # noqa: SIM115
    ],
    ids=["append", "append descriptor", "offset", "gzip"],
)
def test_a_stream_that_cannot_be_rewritten_gets_an_intact_output(
    source, tmp_path, open_stream, prefix, decompress
):
    (path := tmp_path / "stream").touch()
    with open_stream(path) as stream:
        stream.write(prefix)
        enhance_video(source, stream)
    (output := tmp_path / "o.mkv").write_bytes(decompress(path.read_bytes()).removeprefix(prefix))
    assert len(read_video(output)[1]) == 14
    assert verify_output(output).integrity is Integrity.INTACT


def test_an_interrupted_stream_is_an_incomplete_output(tmp_path):
    def raise_interrupt(progress):
        if progress.done == 45:
            raise KeyboardInterrupt

    source = make_clip(tmp_path / "a.mkv", 50)
    with pytest.raises(KeyboardInterrupt):
        options = VideoOptions(preset="ultrafast")
        enhance_video(source, stream := io.BytesIO(), options=options, on_progress=raise_interrupt)
    (tmp_path / "o.mkv").write_bytes(stream.getvalue())
    assert "is incomplete" in enhance_video(source, "o.mkv", options=options).notices[0]


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv"])
@pytest.mark.parametrize("strip", [False, True])
def test_the_record_is_not_carried_over_or_reported(name, strip):
    output = enhance_video("n.mp4", name).output
    result = enhance_video(output, options=VideoOptions(strip_metadata=strip))
    assert not [notice for notice in result.notices if "box" in notice or notice.kind == "damaged"]
    assert result.output.read_bytes().count(b"issfd3") == 2  # The stamp and the record.


def test_the_record_precedes_a_samsung_trailer(tmp_path):
    path, trailer = tmp_path / "n.mp4", b"\0\0\0\x10sefddataSEFT"
    path.write_bytes(path.read_bytes() + trailer)
    container.append_record(path, Record())
    assert path.read_bytes().endswith(trailer)
    assert container.verify_container(path).integrity is Integrity.INTACT


def test_a_large_output_is_digested_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(digest_cache, "SMALLEST", 1)
    monkeypatch.setattr(digest_cache, "SETTLED", 0)
    output = enhance_video("n.mp4").output
    container.verify_container(output)
    monkeypatch.setattr(container, "_compute_digest", lambda *_: pytest.fail("digested again"))
    assert container.verify_container(output).integrity is Integrity.INTACT


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_recording_is_published_if_its_record_fails(tmp_path, monkeypatch, name, error):
    def raise_error(*_):
        raise error

    stream = UnseekableStream(make_clip(tmp_path / "a.mkv").read_bytes())
    monkeypatch.setattr(container, "_compute_digest", raise_error)
    if isinstance(error, OSError):
        assert enhance_video(stream, name).frames == 10
    else:
        with pytest.raises(KeyboardInterrupt):
            enhance_video(stream, name)
    assert len(read_video(tmp_path / name)[0]) == 10
    with Path(name).open("rb") as file:
        assert container.check_structure(file) is Integrity.INTACT


def test_a_recording_that_cannot_be_renamed_outlasts_later_jobs(tmp_path, monkeypatch):
    def raise_error(*_):
        raise OSError(errno.ENOSPC, "full")

    data = make_clip(tmp_path / "a.mkv").read_bytes()
    with monkeypatch.context() as patch:
        for function in ("link", "rename", "replace"):
            patch.setattr(os, function, raise_error)
        with pytest.raises(OutputError, match="the output is ") as caught:
            enhance_video(UnseekableStream(data), "o.mkv")
    recording = Path(str(caught.value).partition("the output is ")[2])
    assert str(recording) in enhance_video(UnseekableStream(data), "o.mkv").notices[0]
    assert len(read_video(recording)[0]) == 10
    assert entries(recording.parent) == [recording.name]
