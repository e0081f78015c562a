"""The colour matrices of ITU-T H.273 in NumPy, for conversions that swscale lacks or quantises.

Arrays are (3, height, width). Y, R, G and B are in [0, 1], and chroma is in [-0.5, 0.5].
"""

import numpy as np
from numpy.typing import NDArray

from issfd_cli.picture import LUMA_WEIGHTS, Matrix

Components = NDArray[np.float32]

_YCGCO = (0.25, 0.5, 0.25), (-0.25, 0.5, -0.25), (0.5, 0, -0.5)
# BT.2020, table 4: the OETF, and the divisors of negative and positive B' - Y' and R' - Y'.
_ALPHA, _BETA, _SLOPE, _EXPONENT = 1.099297, 0.018054, 4.5, 0.45
_NEGATIVE_DIVISORS = np.array([1.9404, 1.7184], np.float32)[:, None, None]
_POSITIVE_DIVISORS = np.array([1.5816, 0.9936], np.float32)[:, None, None]


def convert_matrix(components: Components, source: Matrix, target: Matrix) -> Components:
    """Convert between two matrices. Out-of-gamut values are not clipped."""
    if source == "bt2020c":
        components, source = _decode_constant_luminance(components), "rgb"
    if target == "bt2020c":
        return _encode_constant_luminance(convert_matrix(components, source, "rgb"))
    transform = _get_coefficients(target) @ np.linalg.inv(_get_coefficients(source))
    return np.asarray(np.einsum("ck,kij->cij", transform.astype(np.float32), components))


def _get_coefficients(matrix: Matrix) -> NDArray[np.float64]:
    """The 3x3 transform from R, G and B."""
    if matrix == "rgb":
        return np.eye(3)
    if matrix == "ycgco":
        return np.array(_YCGCO)
    kr, kb = LUMA_WEIGHTS[matrix]
    luma, (red, _, blue) = np.array([kr, 1 - kr - kb, kb]), np.eye(3)
    return np.stack([luma, (blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])


def _decode_constant_luminance(ycbcr: Components) -> Components:
    luma, chroma = ycbcr[0], ycbcr[1:]
    blue, red = luma + chroma * np.where(chroma > 0, _POSITIVE_DIVISORS, _NEGATIVE_DIVISORS)
    kr, kb = LUMA_WEIGHTS["bt2020c"]
    green = (_invert_oetf(luma) - kr * _invert_oetf(red) - kb * _invert_oetf(blue)) / (1 - kr - kb)
    return np.stack([red, _apply_oetf(green), blue])


def _encode_constant_luminance(rgb: Components) -> Components:
    luma = _apply_oetf(convert_matrix(_invert_oetf(rgb), "rgb", "bt2020")[:1])
    differences = rgb[[2, 0]] - luma
    divisors = np.where(differences > 0, _POSITIVE_DIVISORS, _NEGATIVE_DIVISORS)
    return np.concatenate([luma, differences / divisors])


def _apply_oetf(linear: Components) -> Components:
    curve = _ALPHA * linear.clip(_BETA) ** _EXPONENT - (_ALPHA - 1)
    return np.where(linear < _BETA, _SLOPE * linear, curve)


def _invert_oetf(signal: Components) -> Components:
    curve = ((signal.clip(0) + (_ALPHA - 1)) / _ALPHA) ** (1 / _EXPONENT)
    return np.where(signal < _SLOPE * _BETA, signal / _SLOPE, curve)
