"""The synthetic recipe: SGRD-Net, supervised, on well-lit footage that was filmed again here."""

import torch
from torch import Tensor

from issfd_cli.model.network import Network, below_white
from issfd_cli.model.state import FrameInputs
from issfd_cli.training import losses
from issfd_cli.training.examples import Batch, Examples
from issfd_cli.training.pooled import PooledRecipe, denoise
from issfd_cli.training.replay import play, stack_of
from issfd_cli.training.settings import TrainSettings

STILLS = 0.06, 0.85  # The share of frames that lose their neighbours: of video, and of photos.
TEACHER_SHARE = 0.5


class Synthetic(PooledRecipe):
    """With a `teacher`, the target lies between the clean frame and the teacher's result.

    That result leaves out the detail that no network could recover, so it is easier to learn from.
    """

    def __init__(
        self,
        network: Network,
        examples: Examples,
        settings: TrainSettings,
        workers: int,
        teacher: Network | None = None,
    ) -> None:
        super().__init__(network, examples, settings, workers)
        self.teacher = teacher

    @torch.no_grad()
    def annotate(self, frames: list[FrameInputs], moments: list[Batch]) -> None:
        if self.teacher is None:
            return
        for moment, seen in zip(moments, play(self.teacher, frames), strict=True):
            future = stack_of("future", seen) if self.teacher.config.look_ahead else None
            past = stack_of("past", seen)
            taught = denoise(self.teacher, seen["pixels"], seen["gain"], past, future)
            moment["clean"] = moment["clean"].lerp(taught, TEACHER_SHARE)

    def losses(self, step: int) -> dict[str, Tensor]:
        batch = self.draw()
        still = self.chance(STILLS[0] + batch["photo"] * (STILLS[1] - STILLS[0]))
        output = denoise(self.network, batch["pixels"], batch["gain"], *self.stacks(batch, still))
        self.show(batch, output, batch["clean"])
        gain = below_white(batch["gain"], batch["clean"])
        return {"fidelity": losses.fidelity(output * gain, batch["clean"] * gain)}
