"""One frame's exposure, agreed on by the frames of a bounded window, so that it can't drift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from issfd_cli.analysis.flicker import fit_flicker, split_changes
from issfd_cli.analysis.metering import Balance
from issfd_cli.analysis.observer import Observation
from issfd_cli.model.cells import CODE
from issfd_cli.model.colour import TO_RGB, TO_YCBCR
from issfd_cli.model.config import ModelConfig
from issfd_cli.model.gie.memory import GainMap, recall
from issfd_cli.model.ramp import Floats, ramp
from issfd_cli.model.tone import Curve, Tone
from issfd_cli.model.transfer import upload
from issfd_cli.settings import CONTEXT_AFTER, Look

GAMMA = 2.2  # Gains multiply coded values, so a stop of light is less than a factor of two.
FULL_EFFECT = 0.01, 0.3  # Log gains over which denoising and deflickering come in.
NOISY = 1.3 * CODE, 2.0 * CODE  # Deviations over which denoising comes in with no gain.
GRAINY_DOUBT = 0.35  # Grain dithers chroma, so that it can be trusted to a fraction of a code.
OTHER_LIGHT = 0.5  # Frames whose log light differs by more, as after a switch, have little say.
FADED = 0.05  # A frame that a fade has taken down by this log light has 1 / e of a say.


class Exposure(NamedTuple):
    """log_gain: the one gain that stands for `gain_map`. log_flicker: the light to take out.

    denoising: the share of the noise to remove. noise: luma's deviation as filmed.
    log_lights: the light of each frame in the window, up to a constant.
    """

    gain_map: GainMap
    balance: Balance
    log_gain: float
    log_flicker: float
    denoising: float
    noise: float
    log_lights: Floats
    look: Look

    @property
    def changes_nothing(self) -> bool:
        recoloured = self.look.neutral or self.look.saturation != 1
        return not (self.log_gain or self.log_flicker or self.denoising or recoloured)

    def tone(self, device: torch.device) -> Tone:
        _, offset, cast_cb, cast_cr, tint_cb, tint_cr, grainy = self.balance
        chroma = TO_YCBCR[1:] * self.look.saturation
        if self.look.neutral:  # Grey-world gains on R, G and B. Luma is kept.
            chroma = chroma / (TO_RGB @ (1, tint_cb, tint_cr)).clip(0.25, 4)
        doubt = 1 - (1 - GRAINY_DOUBT) * grainy
        toe, black = max(offset, 0), max(-offset, 0)
        curve = Curve(np.exp(-self.log_flicker), toe, black, cast_cb, cast_cr, doubt)
        fields = np.stack(self.gain_map)[None], curve, np.vstack([TO_YCBCR[0], chroma])
        return Tone(*(upload(np.array(field, np.float32), device) for field in fields))


def expose(window: Sequence[Observation], index: int, look: Look, config: ModelConfig) -> Exposure:
    """The exposure of `window[index]`. The window is the scene, as far as the context reaches."""
    steps, errors = np.array([each.step for each in window]).T
    steps[0] = 0
    changes = split_changes(steps, config.tau)
    weights = _by_age(len(window), index, config.memory) * (1.001 - changes.gated)
    weights *= np.exp(-(((changes.rest - changes.rest[index]) / OTHER_LIGHT) ** 4))
    weights *= np.exp(np.maximum(changes.fade / FADED, -50))
    weights /= weights.sum()
    motions = np.array([each.motion for each in window])
    flicker = fit_flicker(changes.rest, errors, motions, weights)
    log_lights = flicker + changes.flash + changes.fade

    balance = Balance(*(weights @ np.array([each.reading.balance for each in window])).tolist())
    darkness = ramp(balance.log_gain, *FULL_EFFECT)
    automatic = look.exposure == "auto"
    # A floor is held down against the automatic gain, and not against one that was asked for.
    balance = balance._replace(shadow_offset=balance.shadow_offset * (darkness if automatic else 0))
    evened = flicker * (darkness if automatic and look.deflicker else 0)
    gain_map = GainMap(*np.zeros((2, *window[index].level.shape)))
    log_gain = look.brightness * np.log(2) / GAMMA
    if automatic and darkness:
        log_gain += balance.log_gain
        held = _held_map(window, index, weights, log_lights, config)
        # The map was made for the usual light, and flashes and fades are to get the same gain.
        offset = held.offset - held.slope * (log_lights - evened)[index] - balance.log_gain
        gain_map = GainMap(look.shadows * held.slope, look.shadows * offset)
    gain_map = gain_map._replace(offset=gain_map.offset + log_gain)

    noise = float(weights @ [each.noise for each in window])
    denoising = look.denoise * max(darkness, ramp(log_gain, *FULL_EFFECT), ramp(noise, *NOISY))
    log_gain = log_gain if automatic and darkness else max(log_gain, 0)
    return Exposure(gain_map, balance, log_gain, evened[index], denoising, noise, log_lights, look)


def _by_age(count: int, index: int, memory: int) -> Floats:
    """The paper's alpha: near 1 for close frames, and 0 beyond `memory` or the look-ahead."""
    offsets = np.arange(count) - index
    reach = np.where(offsets < 0, memory, min(memory, CONTEXT_AFTER)) + 1
    return np.asarray((1 - (offsets / reach) ** 4).clip(min=0))


def _held_map(
    window: Sequence[Observation],
    index: int,
    weights: Floats,
    log_lights: Floats,
    config: ModelConfig,
) -> GainMap:
    """GIE-Net's memory of the window, with every frame brought to the usual light."""
    # Frames that share a reading are stored as the first of them, with the weight of all.
    firsts = [k for k, x in enumerate(window) if not k or x.reading is not window[k - 1].reading]
    weights = np.add.reduceat(weights, firsts)
    stored, weights = np.compress(weights > 1e-4, firsts).tolist(), weights[weights > 1e-4]
    lights = log_lights.astype(np.float32)[:, None, None]
    levels = np.stack([window[k].reading.level for k in stored]) - lights[stored]
    log_gains = np.stack([window[k].reading.log_gain for k in stored]) + lights[stored]
    own = window[index].level - lights[index]
    return recall(levels, log_gains, weights.astype(np.float32), own, config.scales)
