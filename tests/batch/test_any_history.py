"""A folder under random edits, changes of options and reruns, with the real `fast` model."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from clips import files, invoke, read_video
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

SIDE = 32
NAMES = st.sampled_from(["a.y4m", "a.enhanced.y4m", "night/a.y4m", "b.y4m"])
FOREIGN = st.sampled_from(["out/a.mkv", "out/b.2.mkv", "out/.a.mkv.issfd/mine", "out/notes.txt"])


def video(footage, frames):
    """Each piece of footage has a light stripe in a column of its own."""
    luma = np.full((SIDE, SIDE), 24, np.uint8)
    luma[:, footage * 4 : footage * 4 + 4] = 60
    frame = b"FRAME\n" + luma.tobytes() + b"\x80" * (SIDE * SIDE // 2)
    return f"YUV4MPEG2 W{SIDE} H{SIDE} F25:1 Ip C420\n".encode() + frame * frames


def shown(path):
    """The footage, the number of frames, and whether it is a comparison."""
    lumas = read_video(path)[1]
    stripe = lumas[..., -SIDE:].mean(axis=(0, 1)).argmax() // 4
    return stripe, len(lumas), lumas.shape[-1] > SIDE


class Folder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.sources = {}  # name: footage, frames
        self.theirs = {}  # name: bytes of every file that issfd did not write
        self.made = {}  # path: footage

    def teardown(self):
        shutil.rmtree(self.root)

    def put(self, name, data):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        self.theirs[name] = data
        self.made.pop(path, None)

    @initialize()
    def begin(self):
        self.film("a.y4m", 0, 3)
        self.run(["-o", "out"], False, False, False)

    @rule(name=NAMES, footage=st.integers(0, 2), frames=st.integers(2, 4))
    def film(self, name, footage, frames):
        self.sources[name] = footage, frames
        self.put(f"card/{name}", video(footage, frames))

    @rule(name=FOREIGN)
    def leave_a_file(self, name):
        self.put(name, b"mine")

    @rule(index=st.integers(0, 9), delete=st.booleans())
    def harm_an_output(self, index, delete):
        if self.made:
            path = sorted(self.made)[index % len(self.made)]
            path.unlink() if delete else path.write_bytes(path.read_bytes()[:-9])
            del self.made[path]

    @rule(
        place=st.sampled_from([["-o", "out"], ["-o", "card/night"], []]),
        trial=st.booleans(),
        compare=st.booleans(),
        overwrite=st.booleans(),
    )
    def run(self, place, trial, compare, overwrite):
        flags = {"--duration=0.04": trial, "--compare": compare, "--overwrite": overwrite}
        words = [self.root / word if word != "-o" else word for word in place]
        words += [flag for flag, given in flags.items() if given]
        result = invoke("enhance", self.root / "card", "--json", "--codec", "ffv1", *words)
        records = list(map(json.loads, result.stdout.splitlines()))
        assert len({record["output"] for record in records}) == len(records) == len(self.sources)
        failed = [record for record in records if record["status"] == "failed"]
        assert result.exit_code == bool(failed)
        for record in records:
            output = Path(record["output"])
            if record in failed:
                assert str(output.relative_to(self.root)) in self.theirs
                continue
            footage, frames = self.sources[
                str(Path(record["input"]).relative_to(self.root / "card"))
            ]
            assert shown(output) == (footage, 1 if trial else frames, compare)
            assert self.made.setdefault(output, footage) == footage

    @invariant()
    def nothing_is_lost(self):
        assert self.theirs.items() <= files(self.root).items()
        assert all(shown(path)[0] == footage for path, footage in self.made.items())


TestFolder = Folder.TestCase
TestFolder.settings = settings(max_examples=15, stateful_step_count=14)
