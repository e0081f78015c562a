"""Match sources that share a name with their existing outputs, in linear time."""

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from issfd_cli.errors import InputError
from issfd_cli.pipeline.job import Source
from issfd_cli.video.outputs import compare_source, is_edited, read_stamp
from issfd_cli.video.snapshot import HEAD, Content, Snapshot
from issfd_cli.video.stamp import Stamp
from issfd_cli.video.stamp_v1 import digest_samples

_MIN_GROWTH_CANDIDATES = 8  # outputs that a source without an exact match is compared with


def match_outputs(sources: Sequence[Source], paths: Sequence[Path]) -> dict[int, Path]:
    """Return, by index in `sources`, the unedited output in `paths` that was made from each."""
    if not paths:
        return {}
    index, matches = _OutputIndex(paths), {}
    candidate_count = max(_MIN_GROWTH_CANDIDATES, len(paths) // len(sources) + 1)
    for position, source in enumerate(sources):
        with suppress(InputError, OSError):  # The source's own job reports the error.
            if path := index.claim_exact(source.snapshot()):
                matches[position] = path
    index.index_unclaimed()
    for position, source in enumerate(sources):
        with suppress(InputError, OSError):
            if position not in matches and (
                path := index.claim_grown(source.snapshot(), candidate_count)
            ):
                matches[position] = path
    return matches


class _OutputIndex:
    """Outputs by the source digest in their stamps. Each can be claimed once."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_source: dict[Content | str, deque[Path]] = defaultdict(deque)
        self._by_head: dict[bytes, list[Path]] = defaultdict(list)
        self._unclaimed: dict[Path, Content] = {}
        self._has_version_1 = False
        for path in paths:
            if stamp := read_stamp(path):
                self._by_source[stamp.source].append(path)
                if isinstance(stamp, Stamp):
                    self._unclaimed[path] = stamp.source
                else:
                    self._has_version_1 = True
        self._sizes = {content.size for content in self._unclaimed.values()}

    def claim_exact(self, source: Snapshot) -> Path | None:
        keys: list[Content | str] = [source.content()] if source.size in self._sizes else []
        if self._has_version_1:
            keys.append(digest_samples(source.path))
        for key in keys:
            while self._by_source[key]:
                if self._claim(path := self._by_source[key].popleft(), source):
                    return path
        return None

    def index_unclaimed(self) -> None:
        for path, content in self._unclaimed.items():
            self._by_head[content.head].append(path)

    def claim_grown(self, source: Snapshot, candidate_count: int) -> Path | None:
        """Find the output of a prefix of `source`. No key identifies one, so the search is bounded.

        It tries `candidate_count` outputs whose source had the same first bytes, and as many
        others, highest numbers first. After a miss the source gets a new name.
        """
        if not self._unclaimed:
            return None
        same_head = self._by_head[source.content(min(HEAD, source.size)).head]
        candidates = [
            *same_head[-candidate_count:][::-1],
            *itertools.islice(reversed(self._unclaimed), candidate_count),
        ]
        unclaimed = (path for path in dict.fromkeys(candidates) if path in self._unclaimed)
        return next((path for path in unclaimed if self._claim(path, source)), None)

    def _claim(self, path: Path, source: Snapshot) -> bool:
        if compare_source(path, source) == "other":
            return False
        self._unclaimed.pop(path, None)
        return not is_edited(path)
