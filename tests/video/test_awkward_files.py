"""Files as people really have them, judged by a checker that shares no code with the product."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from clips import TOOLS, enhance, faults, ffmpeg, first_frame, listing, needs_ffmpeg, read_video

from issfd_cli import InputError, VideoOptions
from issfd_cli.video.reader import read_pictures

pytestmark = needs_ffmpeg
X264 = "-c:v libx264 -preset veryfast"
HDR10 = (
    "-pix_fmt yuv420p10le -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084"
    " -c:v libx265 -preset ultrafast -x265-params log-level=error:max-cll=1000,400:master-display="
    "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
)
HARDER = {
    "hdr10.mp4": HDR10,
    "raw.hevc": "-an -preset ultrafast -x265-params log-level=error",
    "b_frames.avi": f"{X264} -c:a pcm_u8",
    "clock_wraps.ts": f"{X264} -c:a aac -output_ts_offset 95442.1",
    "latm.ts": f"{X264} -c:a aac -mpegts_flags latm",
    "camera_pcm.mp4": f"{X264} -c:a pcm_s24be -f mov -brand XAVC",
    "bottom_first.mp4": f"{X264} -vf interlace=scan=bff -flags +ildct -top 0",
    "interlaced_10_bit.mov": "-vf interlace,format=yuv422p10le -c:v prores_ks -flags +ildct",
    "palette.mov": "-pix_fmt pal8 -c:v png",
    "rgb48.mkv": "-pix_fmt rgb48be -c:v png",
    "nv12.avi": "-pix_fmt nv12 -c:v rawvideo",
    "bottom_up.avi": "-pix_fmt bgr24 -c:v rawvideo",
    "twins.mkv": f"{X264} -bf 0 -vf setpts=floor(N/2)*2 -fps_mode passthrough",
    "phone.mov": f"{X264} -movflags use_metadata_tags -metadata creation_time=2024-03-01T22:15:00Z"
    " -metadata com.apple.quicktime.location.ISO6709=+48.85+002.29/"
    " -metadata com.apple.quicktime.creationdate=2024-03-01T23:15:00+0100",
}


@pytest.mark.shared
def test_the_awkward_set(tmp_path):
    subprocess.run(["bash", TOOLS / "make_awkward_videos.sh", tmp_path / "in"], check=True)
    sources, outputs = [], []
    for source in (tmp_path / "in").iterdir():
        suffix = ".mkv" if source.suffix in (".mkv", ".webm") else ".mp4"
        output = tmp_path / "out" / f"{source.stem}{suffix}"
        if source.name.startswith("broken"):
            with pytest.raises(InputError, match=source.name):
                enhance(source, output)
            continue
        notices = enhance(source, output).notices
        assert any("readable" in text for text in notices) == source.name.startswith("damaged")
        sources.append(source)
        outputs.append(output)
    assert listing(tmp_path / "out") == sorted(output.name for output in outputs)
    assert len(outputs) == 32
    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(sources, pool.map(faults, sources, outputs), strict=True))
    assert not {source.name: fault for source, fault in found.items() if fault}


@pytest.mark.parametrize("name", HARDER)
def test_harder_files_keep_their_frames_and_sound(tmp_path, name):
    source = ffmpeg(HARDER[name], tmp_path / name)
    result = enhance(source)
    with av.open(str(source)) as before, av.open(str(result.output)) as after:
        assert len(after.streams.audio) == len(before.streams.audio)
        old, new = (
            [f.to_ndarray(format="gray") for f in c.decode(video=0)] for c in (before, after)
        )
    assert np.shape(new) == np.shape(old)
    assert np.mean(new) > np.mean(old) + 3
    assert not [notice for notice in result.notices if notice.is_warning]


@pytest.mark.shared
@pytest.mark.parametrize("name", HARDER)
def test_harder_files_pass_the_checker(tmp_path, name):
    source = ffmpeg(HARDER[name], tmp_path / name)
    assert not faults(source, enhance(source).output)


@pytest.mark.parametrize("codec", ["hevc", "h264", "av1"])
def test_hdr10_values_survive(tmp_path, codec):
    from issfd_cli.video.read.source import VideoSource

    source = ffmpeg(HDR10, tmp_path / "a.mp4")
    output = enhance(source, options=VideoOptions(codec)).output
    before, after = (VideoSource(path).info for path in (source, output))
    assert after.colour == before.colour
    assert after.mastering.light == (1000, 400)
    assert after.mastering.display == pytest.approx(before.mastering.display, abs=1e-4)


def test_a_codec_without_fields_gets_progressive_frames(tmp_path):
    source = ffmpeg(HARDER["bottom_first.mp4"], tmp_path / "a.mp4")
    result = enhance(source, options=VideoOptions("hevc"))
    assert "converted: interlaced to progressive" in result.notices
    assert not first_frame(result.output).interlaced_frame
    assert read_video(result.output)[0] == pytest.approx(read_video(source)[0])


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_transparency_is_kept_by_default(tmp_path, name):
    source = ffmpeg("-vf format=rgba,colorchannelmixer=aa=0.5 -c:v png", tmp_path / name)
    alpha = first_frame(enhance(source).output).to_ndarray(format="rgba")[..., 3]
    assert np.abs(alpha - 127.5).max() < 2
    assert np.abs(next(read_pictures(source)).alpha - 127.5).max() < 2


def test_rgb_keeps_its_colours(tmp_path):
    source = ffmpeg("-vf format=rgb24,lutrgb=200:40:40 -c:v png", tmp_path / "a.mov")
    pair = enhance(source, options=VideoOptions(compare=True)).output
    untouched = first_frame(pair).to_ndarray(format="gbrpf32le")[:, :80]
    assert untouched.mean(axis=(0, 1)) * 255 == pytest.approx([200, 40, 40], abs=2)


def test_a_second_picture_is_copied_and_named(tmp_path):
    result = enhance(ffmpeg(f"-map 0 -map 0 {X264}", tmp_path / "a.mp4"))
    assert result.notices == ("copied: video track 1 (h264), not enhanced",)
    with av.open(str(result.output)) as container:
        assert len(list(container.decode(video=1))) == 15
