"""Reads short runs of frames from anywhere in a clip, so that no data set has to fit in memory."""

import hashlib
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path

from issfd_cli.picture import Picture
from issfd_cli.video.kinds import is_still
from issfd_cli.video.reader import open_clip, read_pictures

BLOCK_BYTES, BLOCKS = 2**14, 4


def fingerprint(sources: Iterable[Path]) -> str:
    """Tells one data set from another by its files' sizes and samples, wherever it is kept."""
    digests = []
    for source in sources:
        files = sorted(p for p in source.iterdir() if is_still(p)) if source.is_dir() else [source]
        digest = hashlib.sha256(str([file.stat().st_size for file in files]).encode())
        for path in files[:: max(len(files) // BLOCKS, 1)]:
            with path.open("rb") as file:
                for block in range(BLOCKS):
                    file.seek(path.stat().st_size * block // BLOCKS)
                    digest.update(file.read(BLOCK_BYTES))
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def count_frames(path: Path) -> int:
    """About how many frames a video, a folder of frames or a photo holds."""
    if is_still(path) and not path.is_dir():
        return len(read_run(path, 0, 1))  # Reading it shows now whether it is broken.
    with closing(open_clip(path)) as clip:
        if clip.info.duration is None:
            return sum(1 for _ in clip.times())
        return max(1, round(clip.info.duration * clip.info.rate))


def read_run(path: Path, first: int, count: int) -> list[Picture]:
    """Up to `count` pictures in a row, from about frame `first`."""
    if first:
        with closing(open_clip(path, threads=1)) as clip:
            frames = clip.frames_near(clip.info.start + first * clip.info.step)
            if pictures := [frame.picture for frame in islice(frames, count)]:
                return pictures
    return list(islice(read_pictures(path), count))
