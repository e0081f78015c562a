from dataclasses import replace

import numpy as np
import pytest
import pywt
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scenes import needs_clip, scene

from issfd_cli.analysis import flow
from issfd_cli.model.cells import blur, cell_means, log_in_place, pack, resize, shrink, unpack
from issfd_cli.model.colour import TO_RGB
from issfd_cli.model.config import PRESETS
from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.network import Network
from issfd_cli.model.sgrd.wavelet import BandMix
from issfd_cli.model.state import FrameInputs


@given(st.integers(1, 5), st.integers(1, 5), st.sampled_from([torch.uint8, torch.float32]))
def test_packing_is_pixel_unshuffle_and_undoes(rows, columns, dtype):
    planes = [torch.randint(255, (2, rows * n, columns * n)).to(dtype) for n in (4, 2, 2)]
    packed = pack(planes)
    plain = [F.pixel_unshuffle(p[:, None], n) for p, n in zip(planes, (4, 2, 2), strict=True)]
    assert torch.equal(packed, torch.cat(plain, 1))
    assert all(map(torch.equal, unpack(packed), planes))
    assert torch.allclose(cell_means(packed.float())[:, 0], F.avg_pool2d(planes[0].float(), 4))


def test_haar_bands_match_pywavelets():
    image = torch.rand(1, 1, 8, 12)
    bands = BandMix(1, 4, slice(0, 4))
    bands.weight.data = torch.eye(4)[:, None]
    low, high = pywt.dwt2(image[0, 0].numpy(), "haar")
    assert np.allclose(bands(image)[0].detach(), [low, *high], atol=1e-6)


ABLATIONS = [
    {},
    {"illumination": False},
    {"denoiser": False},
    {"attention": True},
    {"look_ahead": True},
]


@pytest.mark.parametrize("changes", ABLATIONS)
def test_a_step_keeps_every_shape(changes):
    network = Network(replace(PRESETS["fast"], **changes)).requires_grad_(False)
    pixels, gain = torch.rand(2, 24, 7, 18) / 9, torch.full((2, 1, 7, 18), 4.0)
    frame = FrameInputs(pixels, gain, torch.zeros(2, 2, 7, 18), torch.ones(2, 1, 1, 1))
    first = network.advance(frame, None)
    second = network.advance(frame, first.stack)
    output = network.restore(second)
    assert output.shape == pixels.shape
    assert output.isfinite().all()
    assert [x.shape for x in second.stack] == [x.shape for x in first.stack]
    assert network.estimate_light(torch.rand(2, 3, *GRID)).log_light.shape == (2, 1, *GRID)


@needs_clip
def test_folded_clip_matches_open_clips_own():
    from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD
    from open_clip.modified_resnet import ModifiedResNet

    from issfd_cli.weights.catalogue import clip_file
    from issfd_cli.weights.loading import find_clip
    from issfd_cli.weights.tensors import read_tensors

    plain = ModifiedResNet((3, 4, 6, 3), 1024, 32).eval().requires_grad_(False)
    tensors = read_tensors(clip_file(), ("visual.",))[0]
    plain.load_state_dict({name[7:]: value for name, value in tensors.items()})
    rgb = torch.from_numpy(scene(size=(64, 64)))
    normal = (rgb - torch.tensor(OPENAI_DATASET_MEAN)) / torch.tensor(OPENAI_DATASET_STD)
    wanted = plain.layer3[0](plain.layer2(plain.layer1(plain.stem(normal.permute(2, 0, 1)[None]))))
    ycbcr = (rgb @ torch.tensor(TO_RGB).inverse().T).permute(2, 0, 1)[None]
    assert torch.allclose(find_clip(None)()(ycbcr)[-1], wanted, atol=2e-3)


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (13, 9)])
def test_a_single_map_is_blurred_and_resized_as_many_are(size):
    maps = torch.rand(1, 2, *size, generator=torch.manual_seed(0))
    for change in (lambda x: blur(x, 5), lambda x: resize(x, (20, 11))):
        assert torch.allclose(change(maps[:, :1]), change(maps)[:, :1], atol=1e-4)


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_the_quick_logarithm_is_torchs(layout):
    x = torch.logspace(-1, 4, 2 * 5 * 3 * 7).view(2, 5, 3, 7).contiguous(memory_format=layout)
    assert torch.allclose(log_in_place(x.clone()), x.log(), atol=1e-5)


def test_a_step_off_the_cpu_reads_nothing_back():
    """A CUDA graph needs that. Tensors on the meta device have no values to read."""
    network = Network(replace(PRESETS["full"], semantic=False)).requires_grad_(False).to("meta")
    pixels, ratio = (
        torch.empty(1, 24, 20, 30, device="meta"),
        torch.empty(1, 1, 1, 1, device="meta"),
    )
    gain = network.estimate_light(shrink(cell_means(pixels), GRID)).log_light[..., :20, :30]
    tracker = flow.Tracker(2400)
    frame = FrameInputs(pixels, gain, [tracker.follow(pixels) for _ in range(2)][1], ratio)
    merged = network.advance(frame, network.advance(frame, None).stack)
    assert (
        network.restore(merged._replace(future=merged.past, anchoring=ratio)).shape == pixels.shape
    )
