"""Conversions of decoded samples to full-range, unassociated gray or RGB of 8 or 16 bits."""

import numpy as np

from issfd_cli.picture import Plane


def scale_to_full_range(samples: Plane, bit_depth: int) -> Plane:
    """Map 0..2**bit_depth - 1 onto all of uint8, or of uint16 if `bit_depth` is over 8."""
    dtype = np.uint8 if bit_depth <= 8 else np.uint16
    if bit_depth in (8, 16):
        return samples.astype(dtype, copy=False)
    table = np.linspace(0, np.iinfo(dtype).max, 1 << bit_depth).round().astype(dtype)
    return table[samples.astype(dtype, copy=False)]


def unpremultiply_alpha(color: Plane, alpha: Plane) -> Plane:
    """color: height x width x channels. alpha: height x width x 1, of the same type."""
    maximum = np.iinfo(color.dtype).max
    straight = color * (np.float32(maximum) / np.maximum(alpha, 1))
    return straight.round().clip(0, maximum).astype(color.dtype)


def convert_cmyk(inks: Plane, icc_profile: bytes | None) -> Plane:
    """To sRGB of the same type. Raises ValueError if `icc_profile` is unusable."""
    if not icc_profile:
        maximum = np.iinfo(inks.dtype).max
        rgb = (maximum - inks[..., :3]) * (1 - inks[..., 3:] / np.float32(maximum))
        return rgb.round().astype(inks.dtype)
    import imagecodecs

    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks),
            icc_profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="cmyk",
            outcolorspace="rgb",
        )
    except imagecodecs.CmsError as error:
        raise ValueError("its ICC profile is unusable") from error
