"""A job removes or replaces only what it made."""

import io

import pytest
from clips import enhance, entries, files, listing, make_clip, read_video, records, statuses
from PIL import Image

from issfd_cli import OutputError, VideoOptions


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photo(path, level=9):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (16, 16), (level,) * 3).save(path)
    return path


@pytest.mark.parametrize("names", [["a.mp4", "b.mp4"], ["a.png"], ["a.png", "b.png"]])
def test_frames_never_replace_a_folder_of_other_outputs(issfd, tmp_path, names):
    for name in names:
        (make_clip if name.endswith("mp4") else photo)(tmp_path / "card" / name)
    photo(tmp_path / "pair" / "1.png")
    issfd("enhance", "card", "-o", "night/")
    before = files(tmp_path)
    result = issfd("enhance", "pair", "--frames", "-o", "night/", "--overwrite")
    assert (result.exit_code, files(tmp_path)) == (1, before)
    assert listing(tmp_path / "night") == names


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_originals_are_inputs_whatever_their_name_or_place(issfd, tmp_path, flags):
    names = ["a.mp4", "night/a.mp4", "trip.preview.mp4", "trip.enhanced.mp4"]
    for frames, name in enumerate(names, 2):
        make_clip(tmp_path / "card" / name, frames)
    photo(tmp_path / "card" / "view.preview.png")
    originals = files(tmp_path)
    assert issfd("preview", "card/a.mp4", "-o", "card/sheet.jpg").exit_code == 0
    for _ in range(2):
        result = issfd("enhance", "card", "-o", "card/night", "--json", *flags)
        assert (result.exit_code, len(result.stdout.splitlines())) == (0, 5)
        assert originals.items() <= files(tmp_path).items()
        assert len(files(tmp_path)) == 11


def test_overwrite_in_a_batch_spares_a_file_that_issfd_did_not_make(issfd, tmp_path):
    make_clip(tmp_path / "card/a.mp4")
    theirs = make_clip(tmp_path / "night/a.mp4", 3).read_bytes()
    result = issfd("enhance", "card", "-o", "night", "--overwrite")
    assert (result.exit_code, files(tmp_path / "night")) == (1, {"a.mp4": theirs})


@pytest.mark.parametrize("flags", [["-o", "night"], ["-o", "night", "--overwrite"], []])
def test_a_reused_name_gets_an_output_beside_the_old_one(issfd, tmp_path, flags):
    outputs = []
    for frames in (5, 3, 7, 3):
        make_clip(tmp_path / "card/0001.mp4", frames, gop=frames, sound=None)
        result = issfd("enhance", "card/0001.mp4", "--json", *flags)
        outputs.append(tmp_path / records(result)["0001.mp4"]["output"])
    assert [len(read_video(output)[0]) for output in outputs] == [5, 3, 7, 3]
    assert len(set(outputs)) == 3


def test_two_cards_with_one_name_share_a_folder(issfd, tmp_path):
    monday, tuesday = (make_clip(tmp_path / day / "0001.mp4", n) for day, n in (("a", 3), ("b", 4)))
    issfd("enhance", monday, "-o", "out")
    assert "1 done, 1 skipped" in issfd("enhance", tuesday, monday, "-o", "out").stderr
    assert [len(read_video(tmp_path / "out" / n)[0]) for n in ("0001.mp4", "0001.2.mp4")] == [3, 4]


@pytest.mark.parametrize(
    "link", [".o.mp4.issfd", ".o.mp4.issfd/0123456789ab", ".o.mp4.issfd/output.part"]
)
def test_no_link_in_the_hidden_folder_is_followed(issfd, tmp_path, link):
    make_clip(tmp_path / "a.mp4")
    for name in ("photo.png", "state.json", "output.part", ".x.part", "lock"):
        photo(tmp_path / "mine/photo.png").with_name(name).write_text("mine")
    before = files(tmp_path / "mine")
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "mine")
    assert issfd("enhance", "a.mp4", "-o", "o.mp4").exit_code == (link == ".o.mp4.issfd")
    assert files(tmp_path / "mine") == before


def test_a_stray_file_in_the_hidden_folder_stays(tmp_path):
    stray = photo(tmp_path / ".o.mp4.issfd/notes/mine.png")
    assert enhance(make_clip(tmp_path / "a.mp4"), "o.mp4").frames == 10
    assert listing(tmp_path / ".o.mp4.issfd") == ["notes/mine.png"] and stray.exists()


@pytest.mark.parametrize(
    "line",
    [
        "preview p.png -o nodir/../p.png",
        "enhance p.png -o nodir/../p.png",
        "preview p.png -o link/nodir/../p.png",
        "preview pair -o pair/1.png",
    ],
)
def test_no_path_leads_back_to_the_input(issfd, tmp_path, line):
    inputs = {
        path: photo(path).read_bytes() for path in (tmp_path / "p.png", tmp_path / "pair/1.png")
    }
    (tmp_path / "link").symlink_to(tmp_path)
    result = issfd(*line.split(), "--overwrite")
    assert "is the input" in result.stderr
    assert {path: path.read_bytes() for path in inputs} == inputs
    assert entries(tmp_path) == ["link", "p.png", "pair"]


@pytest.mark.parametrize("piped", [False, True])
def test_a_file_put_there_during_the_run_stays(tmp_path, piped):
    source, output = make_clip(tmp_path / "a.mkv"), tmp_path / "b.mp4"
    enhance(source, output, options=VideoOptions(duration=0.1))
    if piped:
        source = io.BytesIO(source.read_bytes())
        output.unlink()
    with pytest.raises(OutputError):
        enhance(source, output, on_progress=lambda now: now.done and output.write_text("mine"))
    assert output.read_text() == "mine"
    assert [len(read_video(spare)[0]) for spare in tmp_path.glob("b.*.mp4")] == (
        [10] if piped else []
    )


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_a_stream_that_is_stopped_leaves_a_playable_file(tmp_path, failure, name):
    def stop(progress):
        if progress.done == 12:
            raise failure

    stream = io.BytesIO(make_clip(tmp_path / "a.mkv", 60).read_bytes())
    with pytest.raises(failure):
        enhance(stream, name, on_progress=stop)
    assert len(read_video(tmp_path / name)[0]) == 12
    assert entries(tmp_path) == ["a.mkv", name]


def test_ctrl_c_while_a_stream_is_opened_is_not_swallowed(tmp_path):
    class Waiting(io.BytesIO):
        def read(self, size):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        enhance(Waiting(), "b.mp4")
    assert entries(tmp_path) == []


def test_a_finished_folder_of_frames_may_hold_other_files(issfd, tmp_path):
    photo(tmp_path / "pair/1.png")
    arguments = "enhance", "pair", "--frames", "-o", "out", "--json"
    issfd(*arguments)
    (tmp_path / "out/notes.txt").write_text("mine")
    assert statuses(issfd(*arguments)) == {"pair": "skipped"}
    assert statuses(issfd(*arguments, "--brightness", 1)) == {"pair": "failed"}
    assert listing(tmp_path / "out") == ["1.png", "notes.txt"]
