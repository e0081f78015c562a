"""Every output decodes to its source's RGB, whatever the matrix, range and chroma siting.

The reference decoder is the ffmpeg program's zscale filter, which shares no code with swscale.
"""

import itertools
import subprocess
from contextlib import closing

import av
import numpy as np
import pytest
from clips import ffmpeg, needs_ffmpeg
from hypothesis import given
from hypothesis import strategies as st

from issfd_cli import OutputError, VideoOptions, enhance_video
from issfd_cli.engine.display import shown_rgb
from issfd_cli.picture import LUMA_WEIGHTS
from issfd_cli.video.matrices import convert_matrix
from issfd_cli.video.reader import open_clip

pytestmark = [needs_ffmpeg, pytest.mark.usefixtures("standin")]
WIDTH, HEIGHT = 256, 120
# H.273 codes: BT.709, FCC, BT.470BG, SMPTE 170M, SMPTE 240M, YCgCo, BT.2020 NCL and CL.
MATRICES = 1, 4, 5, 6, 7, 8, 9, 10
LIMITED, FULL = 1, 2
# Every matrix in both ranges, and every siting at least twice.
SOURCES = [
    ("yuv420p", matrix, color_range, index % 7)
    for index, (matrix, color_range) in enumerate(itertools.product(MATRICES, (LIMITED, FULL)))
]
SOURCES += [("yuv422p10le", 6, FULL, 2), ("yuv422p10le", 9, LIMITED, 1), ("yuv411p", 5, LIMITED, 3)]
SOURCES += [("yuv444p10le", 6, FULL, 0), ("yuv440p", 1, FULL, 4), ("gbrp10le", 0, FULL, 0)]
SOURCES += [("yuv420p", 2, 0, 0), ("gray", 2, FULL, 0), ("gray10le", 2, LIMITED, 0)]
# Each codec gets every source. Its other containers and profiles share its choice of matrix, so
# they get a subset with every siting, both ranges, 4:2:2, RGB and gray.
ALL, SUBSET = list(range(len(SOURCES))), [0, 3, 4, 5, 9, 13, 15, 16, 21, 23]
OUTPUTS = [
    (VideoOptions("h264", crf=0, preset="ultrafast"), ".mp4", ALL),
    (VideoOptions("hevc", crf=0, preset="ultrafast"), ".mkv", ALL),
    (VideoOptions("av1", crf=1, preset="12"), ".mp4", ALL),
    (VideoOptions("av1", crf=1, preset="12"), ".webm", SUBSET),
    (VideoOptions("vp9", crf=0), ".mp4", ALL),
    (VideoOptions("vp9", crf=0), ".webm", SUBSET),
    (VideoOptions("prores"), ".mov", ALL),
    (VideoOptions("prores", profile="4444"), ".mkv", SUBSET),
    (VideoOptions("dnxhr"), ".mov", SUBSET),
    (VideoOptions("dnxhr", profile="hq"), ".mov", ALL),
    (VideoOptions("dnxhr", profile="444"), ".mov", SUBSET),
    (VideoOptions("ffv1"), ".mkv", ALL),
    (VideoOptions("tiff"), "", ALL),
    (VideoOptions(frames=True), "", SUBSET),
]


def write_source(path, pixel_format, matrix, color_range, location, transfer=1):
    """Sinusoids, which any siting error shifts. The mean is high, so the stand-in's gain is 1."""
    frame = av.VideoFrame(WIDTH, HEIGHT, pixel_format)
    bits = frame.format.components[0].bits
    for index, plane in enumerate(frame.planes):
        y, x = np.indices((plane.height, plane.width))
        x, y = x * WIDTH / plane.width, y * HEIGHT / plane.height
        wave = np.sin(x / 4 + 2 * index) + np.sin(y / 4 + index)
        values = 128 + 14 * wave if index else 130 + 60 * np.sin(x / 25)
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
        rows[:, : plane.width] = np.rint(values * 2 ** (bits - 8))
    # Only H.264 can signal the two bottom sitings.
    codec = ("libx264", 25, {"qp": "0"}) if location > 4 else ("ffv1", 25)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(*codec)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = WIDTH, HEIGHT, pixel_format
        context.colorspace = frame.colorspace = matrix
        context.color_range = frame.color_range = color_range
        context.color_trc = frame.color_trc = transfer
        context.color_primaries = frame.color_primaries = 9
        context.chroma_sample_location = location
        container.mux(stream.encode(frame) + stream.encode())
    return path


def build_conversion(frame):
    """Filters that decode `frame` by its tags, or as players do where one is missing."""
    if frame.format.is_rgb:
        return "null"
    if frame.format.name.startswith("gray"):
        neutral = 1 << frame.format.components[0].bits - 1
        color_range = "full" if frame.color_range == FULL else "limited"
        yuv = f"mergeplanes=0:yuv444p{frame.format.name[4:]},lutyuv=u={neutral}:v={neutral}"
        return f"{yuv},zscale=matrixin=709:rangein={color_range}"
    conversion = "zscale=filter=bicubic" + ":chromalin=left" * (not frame.chroma_location)
    if frame.colorspace == 10:  # zscale would encode the linear RGB with another curve, BT.1886.
        oetf = "'65535*if(lt(val,1183),4.5*val/65535,1.0993*pow(val/65535,0.45)-0.0993)'"
        return f"{conversion}:transfer=linear,format=gbrp16le,lutrgb=r={oetf}:g={oetf}:b={oetf}"
    return conversion + ":matrixin=170m" * (frame.colorspace == 2)


def decode_rgb(paths, width=WIDTH):
    """The first frame of each path, (paths, 3, height, width) from 0 to 255, by one process."""
    command, chains = ["ffmpeg", "-nostdin", "-v", "error", "-filter_complex_threads", "1"], []
    for index, path in enumerate(paths):
        path = next(path.iterdir()) if path.is_dir() else path
        with av.open(str(path)) as container:
            frame = next(container.decode(video=0))
        conversion = build_conversion(frame)
        command += ["-threads", "1", "-i", path]
        chains.append(f"[{index}:v]{conversion},format=gbrp16le,setparams=colorspace=gbr[v{index}]")
    labels = "".join(f"[v{index}]" for index in range(len(paths)))
    graph = f"{';'.join(chains)};{labels}concat={len(paths)}"
    command += ["-filter_complex", graph, "-fps_mode", "passthrough", "-f", "rawvideo", "-"]
    data = subprocess.run(command, capture_output=True, check=True).stdout
    planes = np.frombuffer(data, "<u2").reshape(len(paths), 3, HEIGHT, width)
    return planes[:, [2, 0, 1]] / np.float32(257)


def measure_errors(actual, expected):
    """Per frame, the RMS error, and the displacement in pixels by a least-squares fit."""
    interior = np.s_[..., 8:-8, 8:-8]
    gradients = np.stack(np.gradient(expected - expected.mean(1, keepdims=True), axis=(2, 3)))
    gradients, difference = gradients[interior], (actual - expected)[interior]
    shifts = (gradients * difference).sum((2, 3, 4)) / ((gradients**2).sum((2, 3, 4)) + 1000)
    return np.sqrt((difference**2).mean((1, 2, 3))), np.abs(shifts).max(0)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    paths = [write_source(directory / f"{k}.mkv", *source) for k, source in enumerate(SOURCES)]
    return paths, decode_rgb(paths)


def list_failures(actual, expected, indices=ALL):
    """(source, RMS error, displacement) for each of `indices` that `actual` does not match."""
    results = zip(indices, *measure_errors(actual, expected[indices]), strict=True)
    return [
        (SOURCES[k], error, shift) for k, error, shift in results if error > 1.5 or shift > 0.12
    ]


@pytest.mark.parametrize(
    ("options", "suffix", "indices"),
    OUTPUTS,
    ids=[f"{options.codec}-{options.profile}{suffix}" for options, suffix, _ in OUTPUTS],
)
def test_output_decodes_to_the_source_rgb(sources, tmp_path, options, suffix, indices):
    paths, expected = sources
    outputs = [
        enhance_video(paths[k], tmp_path / f"{k}{suffix}", options=options).output for k in indices
    ]
    assert not list_failures(decode_rgb(outputs), expected, indices)


def test_both_halves_of_a_comparison_are_converted(sources, tmp_path):
    paths, expected = sources
    options = VideoOptions("dnxhr", profile="hq", compare=True)
    outputs = [
        enhance_video(paths[k], tmp_path / f"{k}.mov", options=options).output for k in SUBSET
    ]
    for half in np.split(decode_rgb(outputs, 2 * WIDTH), 2, axis=3):
        assert not list_failures(half, expected, SUBSET)


def test_previews_and_stills_show_the_source_rgb(sources):
    paths, expected = sources
    images = []
    for path in paths:
        with closing(open_clip(path)) as clip:
            images.append(255 * shown_rgb(next(clip.frames()).picture).transpose(2, 0, 1))
    assert not list_failures(np.array(images), expected)


@pytest.mark.parametrize("codec", ["hevc", "prores", "dnxhr"])
@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_stays_bt2020(tmp_path, codec, transfer):
    source = write_source(tmp_path / "a.mkv", "yuv420p10le", 9, LIMITED, 3, transfer)
    output = enhance_video(source, tmp_path / "b.mov", options=VideoOptions(codec)).output
    with av.open(str(output)) as container:
        frame = next(container.decode(video=0))
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (9, 9, transfer)
    assert codec != "hevc" or frame.chroma_location == 3


@pytest.mark.parametrize(
    ("arguments", "codec"),
    [
        ("", "prores"),
        ("-colorspace smpte240m -chroma_sample_location center", "prores"),
        ("-colorspace bt2020nc -color_range pc", "prores"),
        ("-pix_fmt yuv422p -colorspace ycgco", "h264"),
    ],
)
def test_a_conversion_keeps_the_chroma_of_two_fields_apart(tmp_path, arguments, codec):
    pixel_format = "yuv422p" if codec == "h264" else "yuv420p"
    fields = f"format={pixel_format},geq=lum=128:cb='if(mod(Y,2),100,156)':cr=128,setfield=bff"
    source = ffmpeg(f"-an -frames:v 2 -vf {fields} -c:v ffv1 {arguments}", tmp_path / "a.mkv")
    options = VideoOptions(codec, crf=1 if codec == "h264" else None)
    with closing(open_clip(enhance_video(source, options=options).output)) as clip:
        assert clip.info.fields == "bff"
        cb = next(clip.frames()).picture.planes[1] / 2 ** (clip.info.colour.depth - 8) - 128
    expected = 28 * (224 / 255 if "range pc" in arguments else 1)
    assert np.abs(cb[::2] - expected).max() < 1.5 and np.abs(cb[1::2] + expected).max() < 1.5


def test_dnxhr_tags_its_stream_when_the_source_has_no_transfer_tag(tmp_path):
    source = write_source(tmp_path / "a.mkv", "yuv422p10le", 9, LIMITED, 1, transfer=2)
    with av.open(str(enhance_video(source, options=VideoOptions("dnxhr")).output)) as container:
        context = container.streams.video[0].codec_context
        assert (context.colorspace, context.color_primaries) == (9, 9)


def test_conversions_are_reported(tmp_path):
    source = write_source(tmp_path / "a.mkv", "yuv422p10le", 4, FULL, 1)
    assert enhance_video(source, options=VideoOptions("prores")).notices[:2] == (
        "converted: full range to limited range",
        "converted: matrix fcc to bt709",
    )


def test_ictcp_is_kept_or_refused(tmp_path):
    source = write_source(tmp_path / "a.mkv", "yuv420p10le", 14, LIMITED, 3, 16)
    with av.open(str(enhance_video(source).output)) as container:
        assert next(container.decode(video=0)).colorspace == 14
    with pytest.raises(OutputError, match="ICtCp matrix, which dnxhr cannot signal"):
        enhance_video(source, options=VideoOptions("dnxhr"))


@given(st.sampled_from(sorted(LUMA_WEIGHTS)), st.sampled_from(sorted(LUMA_WEIGHTS)))
def test_matrix_conversions_compose(first, second):
    rgb = np.random.default_rng(0).random((3, 8, 8), np.float32)
    converted = convert_matrix(convert_matrix(rgb, "rgb", first), first, second)
    assert np.abs(convert_matrix(converted, second, "rgb") - rgb).max() < 1e-4
