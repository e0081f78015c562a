"""Frames that are lost are named, and sound files raise no alarm."""

import io
import random
from contextlib import closing

import av
import pytest
from clips import enhance, ffmpeg, make_clip, needs_ffmpeg, read_video

from issfd_cli import NoticeKind
from issfd_cli.video.read import pipe
from issfd_cli.video.reader import open_clip

FRAMES = 75
X264 = "-c:v libx264 -preset veryfast -g 10"
KINDS = {
    "a.flv": f"{X264} -c:a aac",
    "b.flv": "-c:v flv -an",
    "a.wmv": "-g 10",
    "a.avi": "-g 10 -c:a pcm_s16le",
    "b.avi": "-c:v mjpeg -pix_fmt yuvj420p -an",
    "c.avi": X264,
    "a.webm": "-deadline realtime -g 10 -cluster_time_limit 400",
    "a.mkv": f"{X264} -cluster_time_limit 400",
    "live.mkv": f"{X264} -cluster_time_limit 400 -live 1",
    "a.ts": f"{X264} -c:a aac",
    "a.mp4": f"{X264} -movflags faststart",
    "fragments.mp4": f"{X264} -movflags frag_keyframe+empty_moov",
    "a.ogv": "-g 10",
    "a.mpg": "-g 10",
    "a.y4m": "-an",
    "a.h264": "-g 10 -an",
}
HARMS = {
    "cut": lambda data, n: data[: n * 6 // 10 + 1],
    "zeroed middle": lambda data, n: data[: n // 2] + bytes(n // 5) + data[n // 2 + n // 5 :],
    "zeroed end": lambda data, n: data[: n * 6 // 10].ljust(n, b"\0"),
}


def film(path, options, filters=""):
    picture = f"testsrc2=s=128x96:r=25:d=3,noise=alls=12:allf=t{filters}"
    inputs = f"-f lavfi -i {picture} -f lavfi -i sine=r=44100:d=3 -map 2"
    sound = "" if "-an" in options else "-map 3"
    return ffmpeg(f"{inputs} {sound} -pix_fmt yuv420p {options}", path)


def read(path):
    with closing(open_clip(path)) as clip:
        return sum(1 for _ in clip.frames()), clip.damage


@needs_ffmpeg
@pytest.mark.parametrize("name", KINDS)
def test_no_frame_is_lost_in_silence(tmp_path, name):
    path = film(tmp_path / name, KINDS[name])
    assert read(path) == (FRAMES, set())
    data = path.read_bytes()
    for harm, apply in HARMS.items():
        path.write_bytes(apply(data, len(data)))
        frames, damage = read(path)
        undetectable = (name, harm) == ("a.h264", "cut")  # A raw stream may end anywhere.
        assert (damage or undetectable) and frames > FRAMES // 4, harm
    for start in random.Random(0).sample(range(len(data) // 4, len(data) - 8192), 8):
        path.write_bytes(data[:start] + bytes(8192) + data[start + 8192 :])
        frames, damage = read(path)
        assert damage or frames == FRAMES, start


@needs_ffmpeg
@pytest.mark.parametrize(
    "name", ["a.flv", "a.wmv", "a.avi", "a.webm", "a.mkv", "a.ts", "a.mp4", "a.ogv"]
)
def test_a_pause_in_the_recording_is_no_damage(tmp_path, name):
    pauses = ",select=lt(mod(n\\,25)\\,10)+gt(n\\,70)"
    assert read(film(tmp_path / name, f"{KINDS[name]} -fps_mode vfr", pauses)) == (34, set())


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_megabyte_of_zeros_costs_mpeg_ts_no_more_than_it_touches(tmp_path, share):
    data = make_clip(tmp_path / "a.ts", 50).read_bytes()
    at = int(len(data) * share) // 188 * 188
    (tmp_path / "a.ts").write_bytes(data[:at] + bytes(1 << 20) + data[at:])
    result = enhance(tmp_path / "a.ts")
    assert result.frames >= 48
    assert {notice.kind for notice in result.notices} == {NoticeKind.DAMAGED}


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_pause_of_hours_is_kept_or_named(tmp_path, name):
    times = [*range(0, 400, 40), *range(7_200_000, 7_200_400, 40)]
    result = enhance(make_clip(tmp_path / name, times=times, sound=None), tmp_path / "b.mp4")
    kept = read_video(result.output)[0][-1] > 7200
    assert (result.frames, kept) == (20, name == "a.mkv")
    assert kept or read_video(result.output)[0][-1] < 1
    assert any("pause was left out" in notice for notice in result.notices) != kept


@needs_ffmpeg
def test_piped_sound_that_outlasts_the_picture_waits_on_disk(tmp_path, monkeypatch):
    source = ffmpeg(
        f"-f lavfi -i sine=d=60 -map 0 -map 2 {X264} -c:a pcm_s16le", tmp_path / "a.mkv"
    )
    monkeypatch.setattr(pipe, "MOST_HELD", 100_000)
    held, put = [], pipe.PacketSpool.put
    monkeypatch.setattr(
        pipe.PacketSpool, "put", lambda s, p: held.append(len(s._held)) or put(s, p)
    )
    output = enhance(io.BytesIO(source.read_bytes()), tmp_path / "b.mkv").output

    def sound(path):
        with av.open(str(path)) as container:
            return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0)]

    assert sound(output) == sound(source)
    assert max(held) < 50 < len(held) / 20


@needs_ffmpeg
def test_zeros_among_the_last_packets_of_a_transport_stream_are_named(tmp_path):
    path = film(tmp_path / "a.ts", KINDS["a.ts"])
    data = path.read_bytes()
    for start in range(len(data) - 16000, len(data) - 8192, 397):
        path.write_bytes(data[:start] + bytes(8192) + data[start + 8192 :])
        assert read(path)[1], start
