import io
import threading

import av
import fake_engine
import numpy as np
import pytest
from clips import clicks, enhance, entries, first_frame, listing, make_clip, psnr, read_video
from PIL import Image

from issfd_cli import InputError, OutputError, SettingsError, VideoOptions, enhance_video
from issfd_cli.atomic import atomic_path


@pytest.fixture
def source(tmp_path):
    return make_clip(tmp_path / "a.mp4")


def test_the_default_output(source):
    seen = []
    result = enhance(source, on_progress=seen.append)
    assert listing(source.parent) == ["a.enhanced.mp4", "a.mp4"]
    assert (result.frames, result.notices) == (10, ())
    assert [(each.done, each.total) for each in seen] == [(done, 10) for done in range(11)]
    assert read_video(result.output)[1].mean() > 1.5 * read_video(source)[1].mean()


@pytest.mark.parametrize(
    ("options", "suffix", "codec", "pixel_format"),
    [
        (VideoOptions(), ".mp4", "h264", "yuv420p"),
        (VideoOptions(depth=10), ".mp4", "hevc", "yuv420p10le"),
        (VideoOptions("h264", depth=10), ".mp4", "h264", "yuv420p10le"),
        (VideoOptions("av1"), ".mp4", "av1", "yuv420p"),
        (VideoOptions("vp9"), ".mp4", "vp9", "yuv420p"),
        (VideoOptions("prores"), ".mov", "prores", "yuv422p10le"),
        (VideoOptions("ffv1", depth=16), ".mkv", "ffv1", "yuv420p16le"),
    ],
)
def test_codecs_directly_and_in_segments(tmp_path, options, suffix, codec, pixel_format, capfd):
    for rate in (25, 2):
        source = make_clip(tmp_path / f"{rate}.mp4", 30, rate, sound=None)
        output = enhance(source, options=options).output
        with av.open(str(output)) as container:
            context = container.streams.video[0].codec_context
            assert (context.codec.canonical_name, context.pix_fmt) == (codec, pixel_format)
        assert output.suffix == suffix
        assert read_video(output)[0] == pytest.approx(read_video(source)[0], abs=1e-3)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "name", "cause"),
    [
        (VideoOptions(encoder_options=(("tunne", "grain"),)), "b.mp4", "no option named tunne"),
        (VideoOptions(encoder_options=(("x264-params", "rfe=2"),)), "b.mp4", "rfe"),
        (VideoOptions("hevc", encoder_options=(("x265-params", "rfe=2"),)), "b.mp4", "rfe"),
        (VideoOptions("av1", encoder_options=(("svtav1-params", "rfe=2"),)), "b.mp4", "rfe"),
        (VideoOptions(preset="quick"), "b.mp4", "preset=quick"),
        (VideoOptions(crf=99), "b.mp4", "between 0 and 51"),
        (VideoOptions("prores"), "b.mp4", "MP4 cannot hold prores"),
        (VideoOptions("h264", depth=12), "b.mp4", "8 or 10 bits"),
        (VideoOptions(), "b.avi", "use .mp4"),
        (VideoOptions(), "a.mp4/b.mp4", "cannot write"),
    ],
)
def test_refusals_come_before_any_work(source, standin, options, name, cause):
    with pytest.raises((OutputError, SettingsError), match=cause):
        enhance_video(source, source.parent / name, options=options)
    assert not fake_engine.events(standin, "load")
    assert entries(source.parent) == ["a.mp4"]


def test_an_encoder_option_reaches_the_encoder(source):
    options = VideoOptions(encoder_options=(("g", "2"),))
    with av.open(str(enhance(source, options=options).output)) as container:
        assert sum(frame.key_frame for frame in container.decode(video=0)) >= 5


def test_oversized_frames_are_refused(tmp_path):
    with pytest.raises(InputError, match="8200x16, over the limit"):
        enhance(make_clip(tmp_path / "wide.mp4", 1, size=(8200, 16)))


def test_nothing_is_overwritten_unasked_and_the_input_never(source):
    original, other = source.read_bytes(), source.with_name("b.mp4")
    other.write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        enhance(source, other)
    assert other.read_text() == "mine"
    assert enhance(source, other, overwrite=True).frames == 10
    source.with_name("soft.mp4").symlink_to(source)
    source.with_name("hard.mp4").hardlink_to(source)
    for name in ("a.mp4", "soft.mp4", "hard.mp4", "new/../a.mp4"):
        with pytest.raises(OutputError, match="is the input"):
            enhance(source, source.parent / name, overwrite=True)
    assert source.read_bytes() == original


def test_a_name_taken_during_the_write_is_left_alone(tmp_path):
    path = tmp_path / "a"
    with pytest.raises(FileExistsError), atomic_path(path, overwrite=False) as temporary:
        temporary.write_text("new")
        path.write_text("theirs")
    assert (path.read_text(), listing(tmp_path)) == ("theirs", ["a"])


def test_a_callback_can_stop_the_job(source):
    def stop(progress):
        if progress.done == 5:
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        enhance(source, on_progress=stop)
    assert entries(source.parent) == ["a.mp4"]
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_part_is_exact_with_sound_in_step(tmp_path, name, suffix):
    source = make_clip(tmp_path / name, 200)
    whole = enhance(source, tmp_path / "whole.mkv", options=VideoOptions("ffv1")).output
    all_times, all_lumas = read_video(whole)
    options = VideoOptions(crf=0, start=4.4, duration=2)
    part = enhance(source, tmp_path / f"part{suffix}", options=options).output
    times, lumas = read_video(part)
    first = int(np.searchsorted(all_times, 4.399)) if name == "a.ts" else 110
    assert psnr(lumas, all_lumas[first : first + 50]).min() > 30  # A frame early or late gives 25.
    expected = np.array(clicks(whole)[4:6]) - all_times[first]
    assert np.array(clicks(part)) - times[0] == pytest.approx(expected, abs=0.003)


def test_a_start_past_the_end_is_an_error(source):
    with pytest.raises(InputError, match="no frames between"):
        enhance(source, options=VideoOptions(start=60))
    assert entries(source.parent) == ["a.mp4"]


def test_compare_puts_the_input_on_the_left(source):
    _, pair = read_video(enhance(source, options=VideoOptions("ffv1", compare=True)).output)
    assert np.array_equal(pair[..., :64], read_video(source)[1])
    assert pair[..., 64:].mean() > 1.5 * pair[..., :64].mean()


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_streams_in_and_out(tmp_path, name):
    source, sink = make_clip(tmp_path / name, 60), Pipe()
    assert enhance(Pipe(source.read_bytes()), sink).frames == 60
    (tmp_path / "b.mkv").write_bytes(sink.getvalue())
    heard = [
        np.array(clicks(path)) - read_video(path)[0][0] for path in (source, tmp_path / "b.mkv")
    ]
    assert heard[1] == pytest.approx(heard[0], abs=0.003)


def test_a_folder_of_frames_to_frames_and_to_video(tmp_path):
    (tmp_path / "clip").mkdir()
    for number in range(1, 13):
        array = np.zeros((16, 24, 3), np.uint8)
        array[:, 2 * number - 2 : 2 * number] = 25
        Image.fromarray(array).save(tmp_path / "clip" / f"{number}.png")
    frames = enhance(tmp_path / "clip", options=VideoOptions(frames=True)).output
    assert (frames.name, listing(frames)) == ("clip.enhanced", listing(tmp_path / "clip"))
    assert np.asarray(Image.open(frames / "12.png"))[0, -1].min() > 50
    video = enhance(tmp_path / "clip", options=VideoOptions(frames=True, fps=30)).output
    times, lumas = read_video(video)
    assert times == pytest.approx(np.arange(12) / 30)
    assert (lumas.mean(axis=1).argmax(axis=1) // 2).tolist() == list(range(12))
    enhance(tmp_path / "clip", options=VideoOptions(frames=True), overwrite=True)
    Image.new("L", (2, 2)).save(frames / "mine.png")
    with pytest.raises(OutputError, match="more than enhanced frames"):
        enhance(tmp_path / "clip", options=VideoOptions(frames=True), overwrite=True)


def test_a_turned_video_gives_upright_frames(tmp_path):
    source = make_clip(tmp_path / "a.mp4", setup=lambda _, video: video.set_display_rotation(90))
    folder = enhance(source, options=VideoOptions(frames=True)).output
    frame = np.asarray(Image.open(folder / "000001.png").convert("L"), float)
    luma = read_video(enhance(source, options=VideoOptions(crf=0)).output)[1][0]
    assert first_frame(source).rotation == 90
    assert psnr(frame, np.rot90((luma - 16) * 255 / 219)) > 45
