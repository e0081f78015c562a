"""Chroma interpolation that honours its siting. The engine uses it, so it imports no codec."""

import numpy as np

from issfd_cli.picture import Plane, Siting


def upsample_chroma(plane: Plane, shape: tuple[int, ...], siting: Siting) -> Plane:
    """Interpolate bilinearly to the luma `shape`, (height, width). The result is float32."""
    import cv2  # Planning and `info` import this module, and need no OpenCV.

    to_source = np.zeros((2, 3))
    for axis, offset in enumerate(siting):  # x, then y
        factor = 1 << (-(-shape[1 - axis] // plane.shape[1 - axis]) - 1).bit_length()
        to_source[axis, axis], to_source[axis, 2] = 1 / factor, -offset * (factor - 1) / factor
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(plane.astype(np.float32), to_source, shape[::-1], None, flags, border)
