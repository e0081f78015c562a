"""The shape of a network. It is stored inside every weights file."""

from dataclasses import dataclass

from issfd_cli.errors import SettingsError
from issfd_cli.model.cells import CHANNELS
from issfd_cli.settings import CONTEXT_BEFORE

SIMILARITY_SCALES = (1, 2, 4)
MOST_WIDTH, MOST_BLOCKS = 512, 16


@dataclass(frozen=True)
class ModelConfig:
    """The defaults describe `full`; the switches are the paper's ablations.

    widths, blocks: SGRD-Net's channels and residual blocks, from 1/4 size down to 1/64.
    merge_width, merge_pool: channels of the temporal merge, and cells per side of a decision.
    flow_pixels: the flow is estimated at the largest size with no more pixels than this; 0 is none.
    look_ahead: merge the frames that follow as well as those that went before.
    neighbours: tell the denoiser how those frames differ from the merged one.
    attention: the paper's Eq. 3, between places of this frame and of the past.
    scales, memory, tau: MFE-SE's pooling sizes, and K (in frames) and tau of Eq. 2.
    """

    widths: tuple[int, ...] = (32, 32, 48, 64, 64)
    blocks: tuple[int, ...] = (1, 1, 1, 2, 2)
    merge_width: int = 16
    merge_pool: int = 1
    flow_pixels: int = 240_000
    look_ahead: bool = True
    neighbours: bool = True
    semantic: bool = True
    frequency: bool = True
    attention: bool = False
    illumination: bool = True
    denoiser: bool = True
    scales: tuple[int, ...] = SIMILARITY_SCALES
    memory: int = CONTEXT_BEFORE
    tau: float = 0.7

    def __post_init__(self) -> None:
        if not self.scales or not set(self.scales) <= set(SIMILARITY_SCALES):
            raise SettingsError("similarity scales must be some of 1, 2 and 4")
        if not 1 <= self.memory <= 64 or not 0 <= self.tau <= 1:
            raise SettingsError("K must be between 1 and 64, and tau between 0 and 1")
        if not (self.semantic or self.frequency):
            raise SettingsError("SGRD-Net needs semantic features, frequency features or both")
        if len(self.widths) != 5 or len(self.blocks) != 5:
            raise SettingsError("a model needs five widths and five block counts")
        widths = *self.widths, self.merge_width
        if widths[0] < CHANNELS or not all(1 <= width <= MOST_WIDTH for width in widths):
            raise SettingsError(f"widths must be up to {MOST_WIDTH}, the first at least {CHANNELS}")
        if not all(0 <= count <= MOST_BLOCKS for count in self.blocks):
            raise SettingsError(f"block counts must be between 0 and {MOST_BLOCKS}")
        if self.merge_pool not in (1, 2, 4) or self.flow_pixels < 0:
            raise SettingsError("merge_pool must be 1, 2 or 4, and flow_pixels 0 or more")


PRESETS = {
    "full": ModelConfig(),
    "fast": ModelConfig(
        widths=(32, 32, 32, 32, 32),
        blocks=(0, 1, 1, 1, 0),
        merge_pool=2,
        flow_pixels=40_000,
        look_ahead=False,
        neighbours=False,
        semantic=False,
    ),
}
