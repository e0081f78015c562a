"""`strip_metadata` keeps only what is on its allow-list, and names the rest."""

import io
import itertools
import re
import subprocess

import av
import numpy as np
import pytest
from clips import clicks, ffmpeg, files, make_clip, needs_ffmpeg
from PIL import Image

from issfd_cli import VideoOptions, enhance_video
from issfd_cli.video.clip import packet_of

pytestmark = pytest.mark.usefixtures("standin")
STRIP = VideoOptions(strip_metadata=True)
SECRET = b"SECRET-Baker-Street"


@pytest.fixture
def tagged_source(tmp_path, monkeypatch):
    """A Matroska file with SECRET in every track and at every level of tags."""
    monkeypatch.chdir(tmp_path)
    secret = SECRET.decode()
    Image.new("RGB", (16, 16)).save("photo.jpg", comment=SECRET)
    (tmp_path / "font.ttf").write_bytes(SECRET)
    (tmp_path / "cue.srt").write_text(f"1\n00:00:00,000 --> 00:00:00,400\n{secret}\n")
    chapter = f";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=300\ntitle={secret}\n"
    (tmp_path / "chapters.txt").write_text(chapter)
    keys = "filename", "mimetype", "language", "title", "handler_name"
    arguments = [
        "-i photo.jpg -i cue.srt -i chapters.txt -map 0 -map 1 -map 1 -map 2 -map 3",
        "-c:v:1 copy -c:a flac -timecode 01:02:03:04",
        "-attach font.ttf -metadata:s:5 mimetype=font/ttf",
        "-attach photo.jpg -metadata:s:6 mimetype=image/jpeg",
        *(f"-metadata{level} {key}={secret}" for key in keys for level in ("", ":s:0", ":s:1")),
        "-metadata:s:2 language=fra",
    ]
    return ffmpeg(" ".join(arguments), tmp_path / "a.mkv")


@needs_ffmpeg
@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize("name", ["b.mp4", "b.mov", "b.mkv", "b.webm", None])
def test_only_the_video_and_the_audio_remain(tagged_source, name, is_piped):
    source = io.BytesIO(tagged_source.read_bytes()) if is_piped else tagged_source
    stream = io.BytesIO()
    result = enhance_video(source, name or stream, options=STRIP)
    data = result.output.read_bytes() if name else stream.getvalue()
    assert not [text for text in (b"SECRET", b"Baker", b"01:02:03") if text in data]
    with av.open(io.BytesIO(data)) as container:
        assert [each.type for each in container.streams] == ["video", "audio", "audio"]
        languages = [each.language or "und" for each in container.streams]
        assert (languages, container.chapters()) == (["und", "und", "fra"], [])
    warnings = " ".join(notice for notice in result.notices if notice.is_warning)
    tracks = "video track 3", "subtitle track 4", "attachment track 5", "cover art 6"
    names = *tracks, "chapters", "filename", "title", "timecode", "language"
    assert [name for name in names if name not in warnings] == []


@needs_ffmpeg
def test_frames_are_stripped_and_info_names_the_losses(tagged_source, issfd):
    options = VideoOptions(strip_metadata=True, frames=True)
    frames = files(enhance_video(tagged_source, "frames", options=options).output)
    assert len(frames) == 15 and SECRET not in b"".join(frames.values())
    lines = issfd("info", tagged_source, "--strip-metadata").stdout.splitlines()
    assert sum(line.startswith("dropped:") for line in lines) == 6
    assert not [line for line in lines if line.startswith("kept:") and "tags" in line]


def read_audio_packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def decode_audio(path):
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])


@needs_ffmpeg
@pytest.mark.parametrize(
    ("codec", "suffix"),
    [
        *((codec, ".mkv") for codec in ("libvorbis", "libopus", "pcm_s16le")),
        *((codec, ".mov") for codec in ("aac", "alac")),
        *((codec, ".ts") for codec in ("aac", "ac3 -ac 6", "eac3", "mp2", "dca -strict -2")),
        *((codec, ".mp4") for codec in ("ac3 -ar 44100", "eac3", "flac -strict -2")),
        *((codec, ".avi") for codec in ("libmp3lame", "ac3", "mp2 -ar 22050")),
        ("flac", ".mkv"),
        *((f"aac -af aformat=cl={layout}", ".mp4") for layout in ("quad", "5.1(side)", "2.1")),
    ],
)
def test_allowed_audio_is_copied_exactly(tmp_path, codec, suffix):
    source = ffmpeg(f"-c:a {codec}", tmp_path / f"a{suffix}")
    plain = enhance_video(source).output
    stripped = enhance_video(source, plain.with_stem("b"), options=STRIP).output
    assert read_audio_packets(stripped) == read_audio_packets(plain)
    assert np.array_equal(decode_audio(stripped), decode_audio(plain))


def add_vorbis_comment(header):
    vendor_end = header.index(b"\3vorbis") + 11 + header[header.index(b"\3vorbis") + 7]
    return header[: vendor_end - 6] + SECRET[:6] + header[vendor_end:]


def append_id3_tag(data):
    return data + b"ID3\4\0\0\0\0\0" + bytes([len(SECRET)]) + SECRET


def pad_opus_packet(data):
    return bytes([data[0] | 3, 0x41, len(SECRET)]) + data[1:] + SECRET


@needs_ffmpeg
@pytest.mark.parametrize(
    ("codec", "edit_header", "edit_packet"),
    [
        ("libvorbis", add_vorbis_comment, bytes),
        ("libopus", lambda header: header + SECRET, bytes),
        ("libopus", bytes, pad_opus_packet),
        ("aac", lambda header: header + SECRET, bytes),
        ("aac -af aformat=cl=quad", lambda header: re.sub(rb"Lavc..", b"SECRET", header), bytes),
        ("aac", bytes, lambda data: bytes([0x81, len(SECRET)]) + SECRET + data),
        ("libmp3lame", bytes, lambda data: data + (b"TAG" + SECRET).ljust(128)),
        ("flac", bytes, lambda data: data + (b"TAG" + SECRET).ljust(128)),
        ("aac", bytes, append_id3_tag),
        ("ac3", bytes, lambda data: data + SECRET),
        ("eac3", bytes, lambda data: SECRET + data),
        ("dca -strict -2", bytes, lambda data: data + SECRET),
    ],
)
def test_comments_inside_audio_are_removed(tmp_path, codec, edit_header, edit_packet):
    suffix = ".ts" if edit_packet is append_id3_tag else ".mkv"
    plain, source = ffmpeg(f"-c:a {codec}", tmp_path / f"plain{suffix}"), tmp_path / f"a{suffix}"
    with av.open(str(plain)) as container, av.open(str(source), "w") as output:
        streams = [output.add_stream_from_template(each, True) for each in container.streams]
        context = streams[1].codec_context
        context.extradata = edit_header(context.extradata or b"") or None
        audio_indices = itertools.count()
        for packet in filter(lambda packet: packet.size, container.demux()):
            is_edited = packet.stream_index == 1 and next(audio_indices) == 3
            copy = packet_of((edit_packet if is_edited else bytes)(bytes(packet)))
            copy.stream, copy.time_base = streams[packet.stream_index], packet.time_base
            copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
            output.mux(copy)
    assert b"SECRET" in enhance_video(source, tmp_path / "kept.mkv").output.read_bytes()
    output = enhance_video(source, tmp_path / "b.mkv", options=STRIP).output
    assert b"SECRET" not in output.read_bytes()
    assert decode_audio(output).std() == pytest.approx(decode_audio(plain).std(), rel=0.2)
    if codec.split()[0] not in ("aac", "libopus"):  # These two keep the cleared field.
        assert read_audio_packets(output) == read_audio_packets(plain)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp3", ".ac3", ".flac"])
def test_tags_of_concatenated_audio_files_are_removed(tmp_path, suffix):
    tags = "-write_id3v1 1 -write_xing 0" if suffix == ".mp3" else ""
    part = ffmpeg(f"-map 1 -metadata title={SECRET.decode()} {tags}", tmp_path / f"part{suffix}")
    joined = part.with_stem("joined")
    joined.write_bytes(2 * append_id3_tag(part.read_bytes()))
    arguments = f"-i {joined} -map 0 -map 2 -map_metadata -1 -c:a copy"
    source = ffmpeg(arguments, tmp_path / "a.mkv")
    result = enhance_video(source, tmp_path / "b.mkv", options=STRIP)
    assert b"SECRET" in source.read_bytes() and b"SECRET" not in result.output.read_bytes()
    assert b"".join(read_audio_packets(result.output)) == 2 * b"".join(read_audio_packets(part))
    assert not [notice for notice in result.notices if "audio" in notice]


@needs_ffmpeg
def test_mp4_handler_names_are_removed_and_audio_stays_in_sync(tmp_path):
    plain, source = make_clip(tmp_path / "plain.mp4", 40), tmp_path / "a.mp4"
    tags = "-metadata:s", f"handler_name={SECRET.decode()}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", plain, "-c", "copy", *tags, source], check=True)
    result = enhance_video(source, options=STRIP)
    assert SECRET in source.read_bytes() and SECRET not in result.output.read_bytes()
    assert result.notices == ("dropped: tags (handler_name)",)
    assert clicks(result.output) == pytest.approx([1.0], abs=0.002)
    assert enhance_video(plain, options=STRIP).notices == ()
