import os

import pytest
import torch

from issfd_cli import InputError
from issfd_cli.process import usable_cores
from issfd_cli.training.loader import load_batches


class TwoClipsThenAFault:
    def __iter__(self):
        yield from ({"dark": torch.full((3,), float(index))} for index in range(2))
        raise InputError("a.mp4 holds no readable frame")


def test_a_worker_needs_no_shared_memory_and_its_error_is_one_line():
    batches = load_batches(TwoClipsThenAFault(), 2, workers=1)
    dark = next(batches)["dark"]
    assert (dark.tolist(), dark.is_shared()) == ([[0] * 3, [1] * 3], False)
    with pytest.raises(InputError, match=r"\Aa.mp4 holds no readable frame\Z"):
        next(batches)


def test_only_the_allotted_cores_count(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3}, raising=False)
    assert usable_cores() == 4
