"""Detect and scale 16-bit samples that hold fewer bits, aligned to the least significant bit.

Machine-vision and astronomy cameras store 10, 12 or 14 bits this way. Unscaled, such a frame lies
below the engine's black threshold, and beyond its maximum gain.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from issfd_cli.notices import Notice, converted
from issfd_cli.picture import Picture, Plane

_DEPTHS = 8, 10, 12, 14
_MAX_VALUE = 2**16 - 1
_MIN_INFERRED_BITS = 10  # Dark 10-bit data usually fits in 8 bits too.
# The levels below are on the 8-bit scale. A clip with this mean is exposed as it is stored.
_MIN_MEAN, _LIMITED_RANGE_MIN_MEAN = 8, 14
# The engine leaves a brighter picture nearly as it is, so only a clean one is scaled that far.
_MAX_DARK_MEAN, _MAX_CLEAN_NOISE = 64, 2
_MAX_FLOOR = 0.2  # Scaling may raise the 1st percentile to this fraction of white.
_KNEE = 0.75  # In a frame that overflows its depth, values above this fraction are compressed.
_SAMPLED_ROWS, _PROBED_FRAMES = 128, 16


@dataclass(frozen=True)
class SampleDepth:
    """bits: the number of low bits in use.

    is_certain: a header, or the value of neutral chroma or opaque alpha, confirms `bits`.
    Otherwise the data may be very dark 16-bit data, and only automatic exposure scales it.
    is_provisional: the later frames were not sampled, so `update_sample_depth` must see each one.
    """

    bits: int
    is_certain: bool = False
    is_provisional: bool = False


class _Statistics(NamedTuple):
    """Of one picture. min_step: the smallest difference between two sample values.

    floor: the 1st percentile. noise: the standard deviation of the first plane's noise.
    """

    peak: int
    mean: float
    floor: float
    noise: float
    min_step: int
    alpha_peak: int


def list_probe_indices(frame_count: int) -> list[int]:
    """The frames to estimate a clip's depth from, the first and the last among them."""
    indices = np.linspace(0, max(frame_count - 1, 0), _PROBED_FRAMES).round()
    return sorted(set(map(int, indices)))


def estimate_sample_depth(
    pictures: Iterable[Picture], declared_bits: int | None = None
) -> SampleDepth | None:
    """The depth of a clip from some of its `pictures`, or None to use the samples as stored.

    declared_bits: the depth in the file's header. It does not tell how the samples are aligned.
    """
    rows = []
    declared_bits = None if (declared_bits or 0) >= 16 else declared_bits
    for picture in pictures:
        if picture.colour.depth < 16 or _find_peak(picture) >> max(declared_bits or 0, _DEPTHS[-1]):
            return None
        if (statistics := _measure_picture(picture)).peak:
            rows.append(statistics)
    if not rows:
        return None
    peak, min_step = max(row.peak for row in rows), min(row.min_step for row in rows)
    if declared_bits and peak < 1 << declared_bits and min_step < 1 << (16 - declared_bits):
        return SampleDepth(declared_bits, is_certain=True)
    bits = _fit_bits(peak)
    if _has_chroma(picture):
        return SampleDepth(bits, is_certain=True)
    alpha_peak = max(row.alpha_peak for row in rows)
    if peak <= alpha_peak and alpha_peak + 1 in (1 << depth for depth in _DEPTHS):
        return SampleDepth(_fit_bits(alpha_peak), is_certain=True)
    bits = max(bits, _MIN_INFERRED_BITS)
    if peak == (1 << bits) - 1:  # The sensor saturates here.
        return SampleDepth(bits)
    if min_step >= 1 << 8:  # 8-bit data in the high bits.
        return None
    bits = _infer_bits(rows, bits, picture.colour.full_range)
    return SampleDepth(bits) if bits < 16 else None


def _infer_bits(rows: list[_Statistics], min_bits: int, is_full_range: bool) -> int:
    """Dark data fits several depths from `min_bits` up. Choose the one that is exposed best."""
    mean, floor, noise = np.median([(row.mean, row.floor, row.noise) for row in rows], 0)
    bits = max(min_bits, _fit_bits(floor / _MAX_FLOOR))
    if not is_full_range:  # Unscaled, the data lies below the black level of 16.
        return bits if mean < _LIMITED_RANGE_MIN_MEAN << 8 else 16
    if bits > 12 and mean >= _MIN_MEAN << 8:
        return 16
    while bits < 14 and mean > _MAX_DARK_MEAN << bits - 8 and noise > _MAX_CLEAN_NOISE << bits - 8:
        bits += 2
    return bits


def start_sample_depth(
    pictures: Sequence[Picture], declared_bits: int | None = None
) -> SampleDepth | None:
    """The provisional depth of a stream, of which only the first `pictures` are known."""
    if all(picture.colour.depth == 16 and not _find_peak(picture) for picture in pictures):
        return SampleDepth(declared_bits or _MIN_INFERRED_BITS, is_provisional=True)
    depth = estimate_sample_depth(pictures, declared_bits)
    return depth and replace(depth, is_provisional=not depth.is_certain)


def update_sample_depth(depth: SampleDepth | None, picture: Picture) -> SampleDepth | None:
    """Raise a provisional `depth` if `picture` exceeds it. It never falls, so it cannot flicker."""
    if depth and depth.is_provisional and _find_peak(picture) >> depth.bits:
        return start_sample_depth([picture])
    return depth


def apply_sample_depth(picture: Picture, depth: SampleDepth | None) -> Picture:
    """Scale `picture` if `depth` is certain, and otherwise mark it for automatic exposure."""
    if depth is None or picture.colour.depth < 16:
        return picture
    picture = replace(picture, inferred_bits=depth.bits)
    return expand_samples(picture) if depth.is_certain else picture


def describe_sample_depth(depth: SampleDepth | None) -> list[Notice]:
    if depth is None:
        return []
    text = f"16-bit samples that use only the low {depth.bits} bits to full scale"
    return [converted(text if depth.is_certain else f"{text} (except with --exposure keep)")]


def expand_samples(picture: Picture) -> Picture:
    """Scale the samples from `picture.inferred_bits` to 16 bits."""
    if (bits := picture.inferred_bits) is None:
        return picture
    if _has_chroma(picture):  # Neutral chroma shows each frame's own depth.
        bits = max(bits, _fit_bits(np.mean([_subsample(p).mean() for p in picture.planes[1:]])))
        table = np.minimum(np.arange(_MAX_VALUE + 1) << (16 - bits), _MAX_VALUE).astype(np.uint16)
    else:
        white = (1 << bits) - 1 if picture.colour.full_range else _MAX_VALUE / (1 << (16 - bits))
        if (peak := _find_peak(picture)) > white:
            samples = np.stack([_subsample(plane) for plane in picture.planes])
            upper_quartile, highlight = np.quantile(samples, (0.75, 0.99))
            # A light in under a quarter of the frame must not darken the rest, which would flicker.
            if upper_quartile > white / 2:
                white = max(white, highlight)
        table = _build_table(white, peak)
    alpha = picture.alpha
    if alpha is not None and alpha.max() < 1 << bits:
        alpha = _build_table((1 << bits) - 1, 0)[alpha]
    planes = tuple(table[plane] for plane in picture.planes)
    return replace(picture, planes=planes, alpha=alpha, inferred_bits=None)


def _build_table(white: float, peak: int) -> Plane:
    """A lookup table that maps `white` to 65535, or a higher `peak` by Reinhard's curve."""
    levels = np.arange(max(int(white), peak) + 1) / white
    if peak > white:
        excess = (levels - _KNEE).clip(0) / (1 - _KNEE)
        compressed = excess * (1 + excess / excess[-1] ** 2) / (1 + excess)
        levels = np.minimum(levels, _KNEE) + (1 - _KNEE) * compressed
    return np.asarray(np.rint(levels * _MAX_VALUE), np.uint16)


def _measure_picture(picture: Picture) -> _Statistics:
    values = np.concatenate([_subsample(plane).ravel() for plane in picture.planes])
    steps = np.diff(np.unique(values))
    # For Gaussian noise, the median magnitude of this second difference is 1.65 deviations.
    rows = picture.planes[0][:: len(picture.planes[0]) // _SAMPLED_ROWS + 1].astype(np.int32)
    differences = np.abs(np.diff(rows, 2))
    return _Statistics(
        _find_peak(picture),
        float(values.mean()),
        float(np.quantile(values, 0.01)),
        float(np.median(differences)) / 1.65 if differences.size else 0.0,
        int(steps.min()) if steps.size else 1,
        _MAX_VALUE if picture.alpha is None else int(picture.alpha.max()),
    )


def _fit_bits(value: float) -> int:
    return next((bits for bits in _DEPTHS if value < 1 << bits), 16)


def _find_peak(picture: Picture) -> int:
    return max(int(plane.max()) for plane in picture.planes)


def _has_chroma(picture: Picture) -> bool:
    return len(picture.planes) == 3 and picture.colour.matrix != "rgb"


def _subsample(plane: Plane) -> Plane:
    step = len(plane) // _SAMPLED_ROWS | 1
    return plane[::step, ::step]
