from itertools import pairwise

import pytest
import torch
from scenes import gpu_flow, scene

from issfd_cli.analysis import flow


@pytest.mark.parametrize("method", [flow.dense_inverse_search, gpu_flow])
def test_flow_finds_a_pan_in_the_dark_under_changing_light(method):
    wide = torch.from_numpy(scene(size=(128, 160), mean=0.05)[..., 1])[None, None]
    now, before = wide[..., 3:115, 5:149], 1.3 * wide[..., :112, :144]
    field = method(flow.guide(now), flow.guide(before), flow.PATCH)[0, :, 16:-16, 16:-16]
    assert (field - torch.tensor([5.0, 3.0]).view(2, 1, 1)).abs().mean() < 0.15
    assert (flow.reverse(field[None]) + field).abs().mean() < 0.15


def test_a_running_reference_keeps_the_flow_from_following_noise():
    wide = torch.from_numpy(scene(size=(96, 160), mean=0.05)[..., 1])[None, None]
    noise = torch.randn(12, 1, 1, 96, 128, generator=torch.manual_seed(0)) * 0.02
    guides = [flow.guide(wide[..., 2 * t : 2 * t + 128] + noise[t]) for t in range(12)]
    reference, tracked, paired = guides[0], [], []
    for last, guide in pairwise(guides):
        field, reference = flow.track(guide, reference)
        tracked.append(field)
        paired.append(flow.estimate(guide, last))
    truth = torch.tensor([2.0, 0]).view(2, 1, 1)
    errors = [(torch.cat(fields[3:]) - truth).abs().mean() for fields in (tracked, paired)]
    assert errors[0] < 0.9 * errors[1]
