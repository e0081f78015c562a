"""Repair timestamps that a container cannot hold. Sound ones pass through unchanged."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction

STEP_BACK = Fraction(1, 10)  # seconds; a clock that goes back further has been reset
LONGEST_GAP = 3600  # seconds; a shorter pause in a recording is kept
NEARBY = Fraction(1)  # seconds
REMEMBERED = 4


class Splicer:
    """Joins the runs of a stream whose clock resets, as when recordings are concatenated.

    The first track to meet a reset chooses the offset and the others adopt it, which keeps
    them in step. A single wild timestamp is followed by a return to the earlier offset.
    """

    def __init__(self) -> None:
        self.spliced = self.closed_a_pause = False
        self._known = deque([Fraction(0)], REMEMBERED)
        self._tracks: dict[int, tuple[Fraction, Fraction]] = {}

    def offset(self, track: int, time: Fraction, length: Fraction) -> Fraction:
        """Seconds to add to the track's next packet, which is decoded at `time`."""
        offset, expected = self._tracks.get(track, (self.latest, time + self.latest))
        jump = time + offset - expected
        reset = not -STEP_BACK - length <= jump <= LONGEST_GAP
        if reset or jump > NEARBY:
            others = (known for known in self._known if known != offset)
            nearest = min(others, key=lambda known: abs(time + known - expected), default=offset)
            if abs(time + nearest - expected) < min(NEARBY, abs(jump)) / 2:
                offset = nearest
            elif reset:
                offset = expected - time
                self._known.append(offset)
                self.spliced = True
                self.closed_a_pause |= jump > 0
        self._tracks[track] = offset, time + offset + length
        return offset

    @property
    def latest(self) -> Fraction:
        return self._known[-1]


class Clock:
    """Gives frames strictly increasing times.

    Stamps are sorted within a window, which mends files that stamp frames in decoding order.
    A missing stamp follows at the frame rate and a repeated one moves by `nudge`. Each repair
    depends only on the frames nearby unless `adrift` gets set, so that a reader that starts in
    the middle agrees with one that started at the beginning.
    """

    def __init__(self, step: Fraction, nudge: int, window: int) -> None:
        self.adrift = False
        self._step, self._nudge, self._window = step, nudge, window
        self._last: int | None = None
        self._stuck = False

    def place[T](self, stamped: Iterable[tuple[int | None, T]]) -> Iterator[tuple[int, T]]:
        items: deque[T] = deque()
        stamps: list[int] = []
        anchor, since = 0, -1
        for stamp, item in stamped:
            anchor, since = (anchor, since + 1) if stamp is None else (stamp, 0)
            self.adrift |= since >= self._window
            heapq.heappush(stamps, anchor + round(since * self._step))
            items.append(item)
            if len(items) > self._window:
                self._stuck |= self._last is not None and max(stamps) <= self._last
                yield self._advance(heapq.heappop(stamps)), items.popleft()
        while items:
            yield self._advance(heapq.heappop(stamps)), items.popleft()

    def _advance(self, stamp: int) -> int:
        if self._last is None or stamp >= self._last + self._nudge:
            self._last, self._stuck = stamp, False
        else:
            self._last += max(self._nudge, round(self._step)) if self._stuck else self._nudge
            self.adrift |= self._stuck
        return self._last
