from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from issfd_cli.video.kinds import natural_key
from issfd_cli.video.read.timeline import Clock, Splicer
from issfd_cli.video.write.tags import advance_timecode


def place(stamps):
    clock = Clock(Fraction(40), nudge=1, window=4)
    return list(clock.place((stamp, index) for index, stamp in enumerate(stamps))), clock


@given(st.lists(st.none() | st.integers(-1000, 1000)))
def test_any_stamps_give_every_frame_in_order_at_rising_times(stamps):
    placed, _ = place(stamps)
    assert [index for _, index in placed] == list(range(len(stamps)))
    assert all(a < b for (a, _), (b, _) in pairwise(placed))


@given(st.sets(st.integers(-(10**9), 10**9)))
def test_sound_stamps_are_untouched(stamps):
    placed, clock = place(sorted(stamps))
    assert [time for time, _ in placed] == sorted(stamps)
    assert not clock.adrift


def test_stamps_in_decoding_order_are_sorted():
    placed, clock = place([0, 120, 80, 160, 40, 280, 240, 320, 200])
    assert [time for time, _ in placed] == list(range(0, 360, 40))
    assert not clock.adrift


def test_missing_or_frozen_stamps_follow_the_rate():
    for stamps in ([None] * 12, [0] * 12):
        placed, clock = place(stamps)
        assert [time for time, _ in placed] == list(range(0, 480, 40))
        assert clock.adrift


def spliced(packets):
    splicer, tenth = Splicer(), Fraction(1, 10)
    return [time + 10 * splicer.offset(track, time * tenth, tenth) for track, time in packets]


def test_a_reset_moves_every_track_by_the_same_amount():
    run = [(track, time) for time in range(20) for track in (0, 1)]
    assert spliced(run * 3) == [time for time in range(60) for _ in (0, 1)]


def test_a_wild_stamp_is_mended_and_a_pause_is_kept():
    assert spliced([(0, time) for time in (500, 501, 7, 503, 900)]) == [500, 501, 502, 503, 900]


def test_timecode_counts_dropped_frames():
    ntsc = Fraction(30000, 1001)
    assert advance_timecode("00:00:59;29", 1, ntsc) == "00:01:00;02"
    assert advance_timecode("00:09:59;29", 1, ntsc) == "00:10:00;00"
    assert advance_timecode("00:00:00;00", 107892, ntsc) == "01:00:00;00"
    assert advance_timecode("23:59:59:20", 30, Fraction(25)) == "00:00:01:00"


@given(st.lists(st.integers(0, 10**6)))
def test_numbered_names_sort_by_number(numbers):
    names = sorted((Path(f"f{number}.png") for number in numbers), key=natural_key)
    assert names == [Path(f"f{number}.png") for number in sorted(numbers)]
