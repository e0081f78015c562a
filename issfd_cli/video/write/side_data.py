"""Carry over what a container says about how to show the picture: 360°, stereo, crop and HDR."""

import io
import struct
from dataclasses import dataclass

import av
from av import VideoStream

from issfd_cli.notices import Notice, dropped
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.write.codecs import Encoding
from issfd_cli.video.write.containers import FRAMES, Container
from issfd_cli.video.write.donor import build_donor

_OF_THE_FRAME = {
    "spherical": "360-degree projection",
    "stereo_3d": "stereoscopic layout",
    "frame_cropping": "cropping",
}
_HDR10 = {
    "mastering_display_metadata": "HDR10 mastering metadata",
    "content_light_level": "HDR10 light levels",
}
_AMBIENT = "ambient_viewing_environment"
SIDE_DATA_NAMES = {
    **_OF_THE_FRAME,
    **_HDR10,
    _AMBIENT: "HDR viewing environment",
    # These describe the old pixels, or are part of the old bitstream.
    "dovi_conf": "Dolby Vision metadata",
    "dynamic_hdr10_plus": "HDR10+ metadata",
    "dynamic_hdr_vivid": "HDR Vivid metadata",
    "gain_map_params": "HDR gain map",
    "a53_cc": "closed captions inside the picture stream",
    "icc_profile": "ICC profile",
    "lcevc": "LCEVC enhancement layer",
}
_FILTER_NAMES = {"display_matrix": "displaymatrix", "stereo_3d": "stereo3d"}  # PyAV's to FFmpeg's
_PACKED_STEREO = range(1, 8)  # The values of AVStereo3DType that have both views in one frame.


@dataclass(frozen=True)
class SideData:
    """kept: FFmpeg's names for what the output's track will have. donor: see `build_donor`."""

    kept: frozenset[str] = frozenset()
    donor: bytes = b""
    changes: tuple[Notice, ...] = ()

    def names(self) -> list[str]:
        return [SIDE_DATA_NAMES[name] for name in sorted(self.kept)]

    def copy_to(self, stream: VideoStream) -> None:
        """Call this before the stream's encoder is set up, since it replaces all its settings."""
        if not self.kept:
            return
        with av.open(io.BytesIO(self.donor), "r") as file:
            av.BitStreamFilterContext("null", file.streams[0], stream)
        context = stream.codec_context
        unwanted = context.coded_side_data.keys() - self.kept
        steps = [f"side_data=remove={_FILTER_NAMES.get(name, name)}" for name in unwanted]
        av.BitStreamFilterContext(",".join(steps) or "null", stream, stream)
        context.codec_tag, context.extradata = b"\0\0\0\0", None
        context.chroma_sample_location = 0


def plan_side_data(
    source: VideoSource, container: Container, encoding: Encoding, reshaped: bool
) -> SideData:
    """reshaped: the output's frame is not the source's, as when two are side by side."""
    found = source.video.codec_context.coded_side_data
    holds = set(_HDR10)
    if not reshaped:
        holds |= _OF_THE_FRAME.keys()
    if not any(source.info.crop):
        holds.discard("frame_cropping")
    if container.is_quicktime:
        holds.add(_AMBIENT)
    if struct.unpack_from("i", found.get("stereo_3d", bytes(4)))[0] not in _PACKED_STEREO:
        holds.discard("stereo_3d")  # The other view is a layer that is not decoded.
    if container.muxer == "mov":  # It says only that there are two views, not where.
        holds.discard("stereo_3d")
    kept = frozenset(holds & found.keys()) if container is not FRAMES else frozenset()
    donor = build_donor(source, encoding.size) if kept else b""
    kept = kept if donor else frozenset()
    lost = source.info.side_data - kept - (_HDR10.keys() if encoding.has_hdr10 else set())
    return SideData(
        kept,
        donor,
        tuple(dropped(SIDE_DATA_NAMES[name]) for name in SIDE_DATA_NAMES if name in lost),
    )
