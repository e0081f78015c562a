import numpy as np
import pytest
from PIL import Image

from issfd_cli import InputError, datasets
from issfd_cli.evaluation.pairs import find_pairs


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def clips(root, subset, names, sides=("input", "GT"), suffix="png"):
    for side in sides:
        touch(root, *(f"{subset}/{side}/{name}/{n}.{suffix}" for name in names for n in (1, 2)))


def for_training(root):
    found = datasets.find(root)
    return [item.path.relative_to(root).as_posix() for item in found if item.is_training]


def test_each_sdsd_subset_has_its_own_test_split(tmp_path):
    clips(tmp_path, "indoor_png", ["pair1", "pair13"])
    clips(tmp_path, "outdoor_np", ["pair1", "pair13"], ("LQ", "GT"), "npy")
    clips(tmp_path, "indoor_static_np", ["pair13", "pair4", "pair4_2"])
    clips(tmp_path, "outdoor_static_np", ["MVI_0898", "MVI_0899"])
    assert for_training(tmp_path) == [
        "indoor_png/input/pair1",
        "indoor_static_np/input/pair13",
        "outdoor_np/LQ/pair13",
        "outdoor_static_np/input/MVI_0899",
    ]
    assert for_training(tmp_path / "indoor_png/input") == ["pair1"]
    assert [(pair.name, pair.protocol.frames) for pair in find_pairs(tmp_path)] == [
        ("indoor_png/pair13", 30),
        ("indoor_static_np/pair4", None),
        ("indoor_static_np/pair4_2", None),
        ("outdoor_np/pair1", 30),
        ("outdoor_static_np/MVI_0898", None),
    ]


def test_did_follows_its_training_list_where_there_is_one(tmp_path):
    clips(tmp_path, ".", ["video10", "video2", "video9"], suffix="jpg")
    assert for_training(tmp_path) == ["input/video2", "input/video10"]
    (tmp_path / "train_list.txt").write_bytes(b"\xef\xbb\xbfvideo10\r\nvideo11\r\n")
    assert for_training(tmp_path) == ["input/video10"]
    assert (len(datasets.DID), len(datasets.SDSD_INDOOR), len(datasets.SDSD_OUTDOOR)) == (
        87,
        12,
        13,
    )


def test_frames_are_told_from_photos(tmp_path):
    touch(tmp_path, "clip/f9.png", "clip/f10.png", "roll/IMG_1.JPG", "roll/IMG_2.JPG", "A.MP4")
    (tmp_path / "sizes").mkdir()
    for side in (8, 9):
        Image.fromarray(np.zeros((side, 8), np.uint8)).save(tmp_path / f"sizes/{side}.png")
    (tmp_path / "loop").symlink_to(tmp_path)
    photos = ["roll/IMG_1.JPG", "roll/IMG_2.JPG", "sizes/8.png", "sizes/9.png"]
    assert for_training(tmp_path) == ["A.MP4", "clip", *photos]


def test_an_unknown_folder_shows_the_layouts(tmp_path):
    touch(tmp_path, "notes.txt")
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match=r"SDSD.*DID.*folder of videos"):
            datasets.find(folder)


def test_outputs_pair_by_stem(tmp_path):
    touch(tmp_path, "set/GT/a.mp4", "set/GT/b.mp4", "out/a.enhanced.mkv")
    with pytest.raises(InputError, match=r"no output for .*b\.mp4"):
        find_pairs(tmp_path / "set", tmp_path / "out")
    touch(tmp_path, "out/deeper/b.mp4")
    pairs = find_pairs(tmp_path / "set/GT", tmp_path / "out")
    assert [pair.source.name for pair in pairs] == ["a.enhanced.mkv", "b.mp4"]
