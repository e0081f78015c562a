"""The clearest picture of a moment, with the real engine."""

from contextlib import closing
from fractions import Fraction

import cv2
import numpy as np
import pytest
from clips import entries, fast, ffmpeg, make_clip, needs_ffmpeg, write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import enhancer, filmed, photo, psnr, scene

from issfd_cli import InputError, NoticeKind, OutputError, enhance_still
from issfd_cli.engine.display import shown_rgb
from issfd_cli.engine.follow import Window, follow
from issfd_cli.picture import Colour, Picture
from issfd_cli.video.outputs import is_output
from issfd_cli.video.read.excerpt import read_excerpt
from issfd_cli.video.reader import open_clip


def still(source, engine=None, **arguments):
    result = enhance_still(source, enhancer=engine or fast(), overwrite=True, **arguments)
    return np.asarray(Image.open(result.output))


def test_it_beats_the_grabbed_frame_and_the_video(tmp_path):
    wide, engine = photo(size=(96, 160)) * 0.6, enhancer(exposure="keep")
    clean = [wide[:, step : step + 128] for step in range(21)]
    frames = filmed(clean, 0.05)
    got = still(write_clip(tmp_path / "a.mkv", frames), engine, at=10 / 25)
    rivals = engine.image(frames[10]), list(engine.frames(frames))[10]
    own, grabbed, video = (psnr(each, clean[10] * 255) for each in (got, *rivals))
    assert own > grabbed + 2 and own > video


def test_a_region_follows_a_fast_car(tmp_path):
    car, engine = scene(1, (40, 64)), enhancer(exposure="keep")
    clean = [scene(2, (96, 400)) for _ in range(21)]
    for step, frame in enumerate(clean):
        frame[31 : 31 + 40, 15 * step + 1 :][:, :64] = car
    source = write_clip(tmp_path / "a.mkv", filmed(clean, 0.08))
    whole = still(source, engine, at=0.4)[31:71, 151:215]
    part = still(source, engine, at=0.4, region=(151, 31, 64, 40))
    assert psnr(part, car * 255) > psnr(whole, car * 255) + 2


def test_a_region_is_exposed_for_itself(tmp_path):
    image = photo(size=(96, 192))
    image[:, 128:] *= 0.1
    source = write_clip(tmp_path / "a.mkv", filmed([image * 1.3] * 3, 0.002))
    whole, part = still(source, at=0), still(source, at=0, region=(128, 0, 64, 96))
    assert part.mean() > 2 * whole[:, 128:].mean()


@given(st.floats(-7, 7), st.floats(-4, 4), st.integers(0, 9))
def test_a_window_is_followed_to_half_a_pixel(across, down, seed):
    grey = scene(seed, (128, 192))[..., 0]
    moved = (np.array([[1, 0, across * step], [0, 1, down * step]]) for step in range(4))
    frames = filmed([cv2.warpAffine(grey, matrix, (192, 128)) for matrix in moved], seed=seed)
    placements = follow([Picture((frame,)) for frame in frames], Window(60, 40, 64, 48))
    centres = [(placement @ (32, 24, 1))[:2] for placement in placements]
    assert (
        np.abs(np.subtract(centres, np.outer([1, 2, 3], (across, down)) + np.array([92, 64]))).max()
        < 0.5
    )


@pytest.mark.parametrize("aspect", [1, 2])
def test_it_is_upright_with_square_pixels_and_so_is_its_region(tmp_path, aspect):
    def setup(video):
        video.set_display_rotation(90)
        video.codec_context.sample_aspect_ratio = Fraction(aspect)

    image = (scene(size=(48, 64), mean=0.5) * 255).astype(np.uint8)
    source = write_clip(tmp_path / "a.mp4", [image] * 2, setup=setup)
    shown = np.rot90(cv2.resize(image, None, fx=aspect, fy=1, interpolation=cv2.INTER_CUBIC))
    assert psnr(still(source, at=0), shown) > 34
    assert psnr(still(source, at=0, region=(5, 22, 41, 40)), shown[22:62, 5:46]) > 34
    assert enhance_still(source, at=0.05, enhancer=fast()).notices[0].kind is NoticeKind.UNCHANGED


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264", "uneven.mkv", "joined.ts"])
def test_the_moment_is_the_frame_on_the_screen(tmp_path, name):
    uneven = np.cumsum(np.random.default_rng(0).choice([30, 70, 500], 90)).tolist()
    source = make_clip(tmp_path / name, 90, sound=None, times=uneven if "uneven" in name else None)
    if name == "joined.ts":
        source.write_bytes(source.read_bytes() * 2)
    with closing(open_clip(source)) as clip:
        every = list(clip.frames())
        times = [clip.info.seconds(frame.pts) for frame in every]
    for number in (0, 3, 61, len(every) - 20, len(every) - 1):
        for late in (0, 0.029):
            with closing(open_clip(source)) as clip:
                excerpt = read_excerpt(clip, times[number] + late, 8, 5)
            excerpt.check_reaches(times[number] + late)
            expected = every[max(number - 8, 0) : number + 6]
            assert (excerpt.seconds, excerpt.index) == (times[number], min(number, 8))
            for got, wanted in zip(excerpt.frames, expected, strict=True):
                assert np.array_equal(got.picture.planes[0], wanted.picture.planes[0])


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_it_seeks(tmp_path, monkeypatch, name):
    from issfd_cli.video.read.conform import Conformer

    source, decoded, conform = make_clip(tmp_path / name, 900, sound=None), [], Conformer.__call__
    monkeypatch.setattr(Conformer, "__call__", lambda *given: decoded.append(1) or conform(*given))
    still(source, at=30)
    assert 49 <= len(decoded) < 200


@needs_ffmpeg
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("-vf tinterlace=4 -flags +ildct+ilme", "progressive"),
        ("-pix_fmt yuv420p10le -color_trc arib-std-b67 -colorspace bt2020nc", "HLG"),
        ("-pix_fmt yuv422p -vf scale=94:61", ""),
        ("-c:v ffv1 -pix_fmt gray", ""),
        ("-c:v ffv1 -pix_fmt yuv411p", ""),
    ],
)
def test_other_kinds_of_picture(tmp_path, arguments, said):
    source = ffmpeg(f"-an {arguments}", tmp_path / "a.mkv")
    result = enhance_still(source, at=0.3, region=(3, 5, 51, 33), depth=16, enhancer=fast())
    array = cv2.imread(str(result.output), cv2.IMREAD_UNCHANGED)
    assert (array.shape, array.dtype) == ((33, 51, 3), np.uint16)
    assert array.mean() > 0.15 * 65535 and said in " ".join(result.notices)


@pytest.mark.parametrize(("transfer", "white"), [("hlg", 0.75), ("pq", 0.5806)])
def test_hdr_is_shown_with_its_white_near_the_screens(transfer, white):
    levels = np.array([[0, white / 2, white, 1]]) * 1023
    picture = Picture((levels.round().astype(np.uint16),), Colour("bt2020", True, 10, transfer))
    black, grey, paper, lamp = shown_rgb(picture)[0].mean(-1)
    assert black == 0 and 0.25 < grey < 0.55 and 0.93 < paper < lamp <= 1


def test_the_command_names_its_picture_and_replaces_nothing(issfd, tmp_path):
    source = make_clip(tmp_path / "a.mp4")
    result = issfd("still", source, "--at", "0:00.2")
    output = tmp_path / "a.0.2s.png"
    assert result.stderr.startswith(f"Wrote {output}: gain +") and is_output(output)
    output.write_bytes(b"mine")
    with pytest.raises(OutputError, match="exists"):
        enhance_still(source, at=0.2)
    assert output.read_bytes() == b"mine"
    with pytest.raises(InputError, match="photograph"):
        enhance_still(output, at=0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--at 0.5", "ends at 0.40 s"),
        ("--at 9999:00:00", "ends at 0.40 s"),
        ("--at 99999:00:00", "hours"),
        ("--at -1", "not a number"),
        ("--at 0 --region 1,2,3", "X,Y,W,H"),
        ("--at 0 --region 0,0,64,4", "at least 8"),
        ("--at 0 --region 1,0,64,48", "is 64x48"),
        ("--at 0 -o b.gif", "use .png"),
        ("--at 0 -o b.jpg --depth 16", "holds 8 bits"),
        ("--at 0 -o a.mp4 --overwrite", "is the input"),
        ("--at 0 -o a.mp4/b.png", "cannot write"),
    ],
)
def test_a_bad_value_is_one_line_before_any_work(
    issfd, tmp_path, monkeypatch, standin, words, cause
):
    monkeypatch.chdir(tmp_path)
    result = issfd("still", make_clip(tmp_path / "a.mp4"), *words.split())
    assert result.exit_code and cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert (entries(tmp_path), standin.exists()) == (["a.mp4"], False)
