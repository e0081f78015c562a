import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from issfd_cli.model.cells import cell_means, channels_last, pack
from issfd_cli.model.colour import TO_RGB, TO_YCBCR
from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.gie.memory import STEEPEST, gate, recall
from issfd_cli.model.tone import TOE, Tone, lift, relight

offsets = st.floats(-0.1, TOE)


def lit(rgb, gain, offset=0.0, slope=0.0, cast=(0, 0)):
    """Each row of `rgb` as a flat cell, through the curve."""
    ycbcr = torch.tensor(np.asarray(rgb) @ TO_YCBCR.T, dtype=torch.float32)
    packed = ycbcr.repeat_interleave(torch.tensor([16, 4, 4]), 1).T[None, :, None].contiguous()
    gain_map = np.ones((1, 2, *GRID)) * np.array([slope, np.log(gain)])[:, None, None]
    fields = gain_map, (1, max(offset, 0), max(-offset, 0), *cast, 1), TO_YCBCR
    out = relight(
        channels_last(packed), Tone(*(torch.tensor(x, dtype=torch.float32) for x in fields))
    )
    return cell_means(pack([plane[None] for plane in out]))[0, :, 0].T.numpy() @ TO_RGB.T


@given(st.floats(1, 30), offsets, st.floats(STEEPEST, 0))
def test_brighter_stays_brighter_and_black_and_white_stay(gain, offset, slope):
    levels = np.linspace(0, 1, 256)
    out = lit(np.repeat(levels[:, None], 3, 1), gain, offset, slope)[:, 1]
    assert (out >= levels - 1e-5).all()
    assert np.diff(out[: 128 if slope else None]).min() > -0.01 * abs(slope) - 1e-5
    assert out[[0, -1]] == pytest.approx([0, 1], abs=1e-4)


@given(offsets)
def test_a_gain_of_one_changes_nothing(offset):
    rgb = np.random.default_rng(0).random((50, 3))
    assert lit(rgb, 1, offset, cast=(0.005, -0.005)) == pytest.approx(rgb, abs=1e-5)


@given(offsets)
def test_metering_and_the_picture_use_one_curve(offset):
    levels = np.linspace(0, 0.06, 30)
    wanted = levels + 2 * lift(levels, max(offset, 0), max(-offset, 0))
    assert lit(np.repeat(levels[:, None], 3, 1), 3, offset)[:, 1] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("rgb", [(0.95, 0.08, 0.2), (0.9, 0.5, 0.1), (0.1, 0.3, 0.9)])
def test_a_lamp_keeps_its_hue_and_saturation_at_any_gain(rgb):
    for gain in (2, 5, 12):
        out = lit([rgb], gain)[0]
        assert out.max() <= 1.001
        assert out / out.max() == pytest.approx(np.array(rgb) / max(rgb), abs=0.02)


def test_a_dim_surface_that_is_lifted_near_to_white_pales_as_in_a_longer_exposure():
    """Each of R, G and B then follows the curve that a grey of its level does."""
    rgb = np.array([0.2, 0.13, 0.08])
    greys = lit(np.repeat(rgb[:, None], 3, 1), 5, TOE)[:, 1]
    assert lit([rgb], 5, TOE)[0] == pytest.approx(greys, abs=0.015)


def test_a_dark_orange_with_no_blue_keeps_its_hue():
    red, green, blue = lit([(0.08, 0.045, 0.002)], 5, TOE)[0]
    assert (green - blue) / (red - blue) == pytest.approx(0.043 / 0.078, abs=0.03)


def test_the_gate_takes_a_flash_and_leaves_flicker():
    departures = np.array([0, 0.1, -0.2, 0.7, -1.5])
    assert gate(departures, 0.01, 0.7).tolist() == [0, 0, 0, 1, 1]
    assert gate(departures, 0.01, 0).tolist() == [0] * 5
    assert gate(departures, 0.4, 0.7)[3] == 0


def test_the_memory_is_a_mean_that_favours_similar_frames():
    levels, log_gains = np.zeros((2, 3, *GRID), np.float32)
    log_gains += np.float32([1, 2, 9])[:, None, None]
    weights = np.float32([0.75, 0.25, 0])
    assert recall(levels, log_gains, weights, levels[0], (1, 2, 4)).offset == pytest.approx(1.25)
    levels[1] = 1
    assert recall(levels, log_gains, weights, levels[0], (1, 2, 4)).offset.max() < 1.03


def test_a_floor_that_is_held_down_keeps_its_colour_too():
    navy = [(0.05, 0.08, 0.15)]
    assert lit(navy, 5, offset=-0.08) == pytest.approx(np.array(navy), abs=1e-3)
