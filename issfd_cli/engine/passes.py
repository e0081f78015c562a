"""From measurements to the network's steps, in both directions. Training takes this path too."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from issfd_cli.analysis import flow
from issfd_cli.analysis.observer import Observation
from issfd_cli.model.cells import resize
from issfd_cli.model.ramp import Floats
from issfd_cli.model.state import FrameInputs, MergedFrames, Stack
from issfd_cli.model.transfer import upload

Advance = Callable[[FrameInputs, Stack | None], MergedFrames]


def frame_inputs(
    pixels: Tensor, field: Tensor, observation: Observation, log_lights: Floats, index: int
) -> FrameInputs:
    """`field` is from `flow.Tracker`, and `index` the frame's place in `Exposure.log_lights`."""
    ratio = np.exp(log_lights[index] - log_lights[max(index - 1, 0)])
    gain = resize(upload(observation.gain[None, None], pixels.device), pixels.shape[-2:])
    return FrameInputs(pixels, gain, field, torch.full((1, 1, 1, 1), ratio, device=pixels.device))


def towards(frame: FrameInputs, following: FrameInputs) -> FrameInputs:
    """`frame`, related to the one that follows it and not to the one before."""
    return frame._replace(flow=flow.reverse(following.flow), light_ratio=1 / following.light_ratio)


def futures(advance: Advance, last_first: Iterable[FrameInputs]) -> Iterator[Stack]:
    """For each frame, from the last to the first, the aligned stack of those that follow it."""
    stack, following = None, None
    for frame in last_first:
        merged = advance(frame if following is None else towards(frame, following), stack)
        stack, following = merged.stack, frame
        yield merged.past
