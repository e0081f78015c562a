"""The choice of a device, on made-up GPUs."""

from collections import namedtuple

import pytest
import torch

from issfd_cli.engine import graphs
from issfd_cli.engine.device import choose
from issfd_cli.errors import DeviceError, IssfdWarning

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def gpus(monkeypatch):
    def install(*capabilities, build=BUILD):
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Old GPU")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)

    return install


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (11, 0)])
def test_a_gpu_without_kernels_gives_the_cpu_and_a_reason(gpus, capability):
    gpus(capability)
    with pytest.warns(IssfdWarning, match="using the CPU: .* no kernels for the Old GPU"):
        assert choose("auto").name == "cpu"
    with pytest.raises(DeviceError, match="no kernels"):
        choose("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (13, 0)])
def test_the_first_gpu_with_kernels_is_chosen(gpus, capability):
    gpus((6, 1), capability)
    assert choose("auto").name == "cuda:1"


def test_a_rocm_build_is_trusted(gpus):
    gpus((11, 0), build=["gfx1100"])
    assert choose("auto").name == "cuda:0"


def test_a_graph_copies_every_tensor_and_keeps_the_named_tuples():
    pair = namedtuple("Pair", "tensor other")
    tree = (pair(torch.ones(1), None), 3, (torch.zeros(2),))
    copy = graphs._map_tensors(torch.clone, tree)
    assert (type(copy[0]), copy[0].other, copy[1]) == (pair, None, 3)
    assert [tensor.tolist() for tensor in graphs._tensors(copy)] == [[1], [0, 0]]
    assert copy[0].tensor is not tree[0].tensor
