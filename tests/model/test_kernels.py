"""Each CPU kernel against the tensors that a GPU and training use."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scenes import psnr, scene

from issfd_cli.model import kernels, tone
from issfd_cli.model.cells import channels_last, pack, unpack
from issfd_cli.model.colour import TO_YCBCR
from issfd_cli.model.sgrd import correction
from issfd_cli.model.shift import shift_cells
from issfd_cli.model.warp import sample_cells

sides, seeds = st.integers(1, 9), st.integers(0, 1000)
shifts = st.floats(-60, 60, width=32)


def packed(rows, columns, seed, batch=1):
    pixels = torch.rand(batch, 24, rows, columns, generator=torch.manual_seed(seed)) ** 3
    pixels[:, 16:] -= 0.25
    return channels_last(pixels)


@given(sides, sides, seeds, shifts, shifts)
def test_an_even_flow_shifts_as_it_samples(rows, columns, seed, across, down):
    pixels, factor = packed(rows, columns, seed, 2), torch.tensor([1.0, 0.7]).view(2, 1, 1, 1)
    field = torch.tensor([across, down]).view(1, 2, 1, 1).expand(2, 2, rows, columns)
    wanted = sample_cells(pixels, field, factor)
    assert torch.allclose(shift_cells(pixels, field, factor), wanted, atol=1e-4)


def test_a_smooth_flow_shifts_nearly_as_it_samples():
    luma = torch.from_numpy(scene()[..., 1].copy())[None]
    pixels = pack([luma, F.avg_pool2d(luma, 2), F.avg_pool2d(1 - luma, 2)])
    coarse = torch.randn(1, 2, 2, 2, generator=torch.manual_seed(0))
    field, one = F.interpolate(coarse, (24, 32), mode="bilinear"), torch.ones(1, 1, 1, 1)
    assert psnr(shift_cells(pixels, field, one), sample_cells(pixels, field, one), 1) > 48


@pytest.mark.parametrize("wild", [float("nan"), float("inf"), -float("inf"), 3e38, -1e19])
def test_a_wild_flow_reads_nothing_outside_the_frame(wild):
    pixels, field = packed(3, 4, 0), torch.zeros(1, 2, 3, 4)
    field[..., 1, 2] = wild
    moved = shift_cells(pixels, field, torch.ones(1, 1, 1, 1))
    assert torch.equal(moved[..., :2], pixels[..., :2])


@given(sides, sides, seeds, st.floats(-0.1, tone.TOE))
def test_both_ways_to_relight_agree(rows, columns, seed, offset):
    pixels = packed(rows, columns, seed) - 0.01
    fine, coarse = (10 * torch.rand(rows * n, columns * n) for n in (4, 2))
    curve = torch.tensor([1, max(offset, 0), max(-offset, 0), 0.004, -0.003, 0.6])
    settings = tone.Tone(None, curve, torch.tensor(TO_YCBCR))
    compiled, plain = (
        light([plane[0] for plane in unpack(pixels)], fine, coarse, settings)
        for light in (tone.light_by_kernel, tone.light_by_tensors)
    )
    assert all(torch.allclose(*pair, atol=1e-4) for pair in zip(compiled, plain, strict=True))


@given(sides, sides, seeds)
def test_both_ways_to_add_a_correction_agree(rows, columns, seed):
    pixels = packed(rows, columns, seed, 2)
    change, limit, shade, share = (torch.rand(2, n, rows, columns) for n in (24, 1, 3, 1))
    rest = limit / 2, shade, share, torch.rand(2, 1, 1, 1)
    wanted = correction.add_by_tensors(pixels, change - 0.8, *rest)
    assert torch.allclose(correction.add_by_kernel(pixels, change - 0.8, *rest), wanted, atol=1e-5)


@pytest.mark.parametrize(("threads", "rows"), [(1, 500), (3, 1), (3, 200), (16, 1000)])
def test_bands_cover_every_row_once(threads, rows, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    done = []
    kernels.in_bands(rows, lambda first, end, into: into.extend(range(first, end)), done)
    assert np.array_equal(sorted(done), range(rows))


def test_kernels_run_where_they_cannot_be_stored():
    code = (
        "import torch; from issfd_cli.model.shift import shift_cells, _shift_rows;"
        "assert _shift_rows.stats.cache_path is None;"
        "print(shift_cells(*(torch.ones(1, n, 1, 1) for n in (24, 2, 1))).sum().round().item())"
    )
    # This leaves Numba only a folder that it was not given.
    env = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    env.pop("NUMBA_CACHE_DIR", None)
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == b"24.0"
