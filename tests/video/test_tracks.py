"""What travels beside the picture."""

from fractions import Fraction

import av
import numpy as np
import pytest
from clips import clicks, enhance, ffmpeg, first_frame, make_clip, needs_ffmpeg, read_video

from issfd_cli import VideoOptions

MILLISECOND = Fraction(1, 1000)


def with_track(path, codec, payloads):
    """A clip with one more track, of one-second packets."""
    plain = make_clip(path.with_stem("plain"), 50, sound=None)
    with av.open(str(plain)) as source, av.open(str(path), "w") as output:
        video = output.add_stream_from_template(source.streams[0], opaque=True)
        extra = output.add_mux_stream(codec, time_base=MILLISECOND)
        for index, payload in enumerate(payloads):
            packet = av.Packet(payload)
            packet.stream, packet.time_base, packet.duration = extra, MILLISECOND, 1000
            packet.pts = packet.dts = 1000 * index
            output.mux(packet)
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = video
            output.mux(packet)
    return path


def payloads(path, index=1):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(index) if packet.size]


def test_telemetry_is_copied_unless_stripped(tmp_path):
    source = with_track(tmp_path / "gopro.mp4", "bin_data", [b"DEVC here", b"DEVC there"])
    assert payloads(enhance(source).output) == [b"DEVC here", b"DEVC there"]
    stripped = enhance(source, tmp_path / "b.mp4", options=VideoOptions(strip_metadata=True))
    assert b"DEVC" not in stripped.output.read_bytes()


def test_tracks_that_cannot_be_kept_are_named(tmp_path):
    data = with_track(tmp_path / "phone.mp4", "bin_data", [b"1234"])
    data.write_bytes(data.read_bytes().replace(b"gpmd", b"mebx"))
    sound = make_clip(tmp_path / "spatial.mp4")
    sound.write_bytes(sound.read_bytes().replace(b"mp4a", b"zzzz").replace(b"esds", b"free"))
    pictures = with_track(tmp_path / "disc.mkv", "hdmv_pgs_subtitle", [b"\x80\0\0"])
    for source, kind in ((data, "data"), (sound, "audio"), (pictures, "subtitle")):
        result = enhance(source, source.with_suffix(".out.mp4"))
        assert [text.startswith(f"dropped: {kind} track 1") for text in result.notices] == [True]
    assert payloads(enhance(pictures).output) == [b"\x80\0\0"]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_text_subtitles_are_converted_and_cut(tmp_path, suffix):
    source = with_track(tmp_path / "a.mkv", "subrip", [b"first", "café".encode()])
    output = enhance(source, tmp_path / f"b{suffix}", options=VideoOptions(start=1.2)).output
    with av.open(str(output)) as container:
        (cue,) = (packet for packet in container.demux(subtitles=0) if packet.size > 2)
        assert "café".encode() in bytes(cue)
        assert (cue.pts, cue.duration * cue.time_base) == (0, Fraction(4, 5))


@pytest.mark.parametrize(
    ("sound", "suffix"), [("pcm_s16le", ".mp4"), ("pcm_alaw", ".mp4"), ("pcm_alaw", ".mkv")]
)
def test_converted_sound_stays_in_step(tmp_path, sound, suffix):
    source = make_clip(tmp_path / "a.avi", 60, sound=sound)
    result = enhance(source, tmp_path / f"b{suffix}")
    assert result.notices[0].startswith(f"converted: audio track 1 ({sound})")
    assert clicks(result.output) == pytest.approx(clicks(source), abs=0.002)
    assert len(clicks(source)) == 2


def test_a_mirrored_turn_is_kept(tmp_path):
    def mirror(output, video):
        video.set_display_rotation(90, hflip=True)

    source = make_clip(tmp_path / "a.mp4", setup=mirror)
    before, after = (first_frame(path) for path in (source, enhance(source).output))
    assert bytes(after.side_data["DISPLAYMATRIX"]) == bytes(before.side_data["DISPLAYMATRIX"])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_tags_are_kept_or_stripped(tmp_path, suffix):
    def tag(output, video):
        output.metadata.update(title="Secret", CAMERA="Secret too")
        video.metadata["language"] = "fra"

    source = make_clip(tmp_path / "a.mkv", setup=tag)
    with av.open(str(enhance(source, tmp_path / f"b{suffix}").output)) as kept:
        found = {key.lower(): value for key, value in kept.metadata.items()}
        assert (found["title"], found["camera"]) == ("Secret", "Secret too")
    options = VideoOptions(strip_metadata=True)
    output = enhance(source, tmp_path / f"c{suffix}", options=options).output
    assert b"Secret" not in output.read_bytes()
    with av.open(str(output)) as stripped:
        assert stripped.streams[0].language == "fra"


def test_joined_recordings_play_one_after_another(tmp_path):
    first = make_clip(tmp_path / "a.ts", 40, sound=None).read_bytes()
    upright = make_clip(tmp_path / "b.ts", 40, sound=None, size=(24, 48)).read_bytes()
    (tmp_path / "both.ts").write_bytes(first + upright)
    result = enhance(tmp_path / "both.ts")
    times, lumas = read_video(result.output)
    assert times == pytest.approx(np.arange(80) / 25, abs=1e-3)
    assert any("changes size" in text for text in result.notices)
    assert lumas[-1, :, :16].mean() < 18 < lumas[-1, :, 24:40].mean()  # bars, not a stretch


def test_uneven_times_and_the_length_are_kept(tmp_path):
    source = make_clip(tmp_path / "a.mp4", times=[0, 31, 70, 100, 400, 2000, 2033], sound=None)
    output = enhance(source).output
    assert read_video(output)[0] == pytest.approx(read_video(source)[0], abs=1e-4)
    with av.open(str(output)) as container:
        assert container.duration / 1e6 == pytest.approx(2.07, abs=0.02)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_cut_file_gives_its_readable_part_and_a_warning(tmp_path, name):
    whole = make_clip(tmp_path / name, 100, sound=None).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2 + 1])
    result = enhance(tmp_path / name)
    assert 30 < result.frames < 70
    assert any("cut short" in text for text in result.notices)


@needs_ffmpeg
@pytest.mark.parametrize("codec", ["ffv1", "prores"])
def test_matroska_keeps_the_pixel_aspect_ratio_without_a_warning(tmp_path, codec):
    source = ffmpeg("-vf setsar=4/3 -an", tmp_path / "a.mp4")
    result = enhance(source, tmp_path / "b.mkv", options=VideoOptions(codec))
    with av.open(str(result.output)) as container:
        assert float(container.streams.video[0].sample_aspect_ratio) == 4 / 3
    assert not [notice for notice in result.notices if notice.is_warning]
