"""HDR as the network wants it: gamma-coded, with reference white (203 nits) at 1."""

from torch import Tensor

HLG_WHITE = 0.75  # BT.2408. HLG below it is already close to a gamma curve.
_WHITE, _GAMMA = 203 / 10_000, 2.4
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128  # ST 2084


def from_pq(signal: Tensor) -> Tensor:
    power = signal.clamp(0, 1) ** (1 / _M2)
    light = (power - _C1).clamp(min=0) / (_C2 - _C3 * power)
    return light ** (1 / (_M1 * _GAMMA)) / _WHITE ** (1 / _GAMMA)


def to_pq(level: Tensor) -> Tensor:
    power = (level.clamp(min=0) * _WHITE ** (1 / _GAMMA)) ** (_M1 * _GAMMA)
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2
