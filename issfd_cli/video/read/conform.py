"""Make every decoded frame match the first, since a stream may change size or format midway."""

from dataclasses import replace
from fractions import Fraction

from av import VideoFrame
from av.video.reformatter import VideoReformatter

from issfd_cli.picture import Colour
from issfd_cli.video import pixels
from issfd_cli.video.clip import ClipInfo, Frame
from issfd_cli.video.failures import check_size
from issfd_cli.video.geometry import letterbox
from issfd_cli.video.read import sensor
from issfd_cli.video.sample_depth import apply_sample_depth, update_sample_depth


class Conformer:
    def __init__(self, info: ClipInfo, damage: set[str]) -> None:
        self._info = info
        self._damage = damage
        self._scaler = VideoReformatter()
        self._sample_depth = info.sample_depth

    def __call__(self, frame: VideoFrame, aspect: Fraction | None = None) -> Frame:
        info = self._info
        frame = sensor.swap_bytes(frame) if info.is_byte_swapped else frame
        frame = sensor.demosaic(frame) if frame.format.is_bayer else frame
        colour = pixels.colour_of(frame, pixels.layout_of(frame.format))
        size = whole = info.width, info.height
        if (frame.width, frame.height) != whole:
            check_size(info.name, frame.width, frame.height)
            self._damage.add(
                f"the picture changes size; all of it is written at {size[0]}x{size[1]}"
            )
            size = self._fit(frame, aspect)
        # The yuvj formats differ from their namesakes only in range, which `colour` holds.
        if (
            (frame.width, frame.height) != size
            or frame.format.name.replace("yuvj", "yuv") != info.layout.pixel_format
            or colour != info.colour
        ):
            frame = self._convert(frame, colour, size)
        result = pixels.from_av(frame, info.layout, info.colour)
        return self._scale_samples(result if size == whole else letterbox(result, self._black()))

    def _scale_samples(self, frame: Frame) -> Frame:
        depth = update_sample_depth(self._sample_depth, frame.picture)
        if depth != self._sample_depth:
            self._sample_depth = depth
            self._damage.add(
                "later frames use more bits than the first frames, so the brightness may step"
                " there; a file, unlike a pipe, is sampled throughout"
            )
        return replace(frame, picture=apply_sample_depth(frame.picture, depth))

    def _convert(self, frame: VideoFrame, colour: Colour, size: tuple[int, int]) -> VideoFrame:
        info = self._info
        pixel_format = info.layout.pixel_format
        return pixels.convert(frame, colour, pixel_format, info.colour, size, self._scaler)

    def _fit(self, frame: VideoFrame, aspect: Fraction | None) -> tuple[int, int]:
        """The largest size inside the clip's that keeps this frame's shape."""
        info = self._info
        shape = Fraction(frame.width, frame.height) * (aspect or 1) / (info.aspect or 1)
        wider = shape / Fraction(info.width, info.height)
        if abs(wider - 1) < 0.03:
            return info.width, info.height
        if wider > 1:
            return info.width, max(2, int(info.height / wider) // 2 * 2)
        return max(2, int(info.width * wider) // 2 * 2), info.height

    def _black(self) -> Frame:
        info = self._info
        black = VideoFrame.from_bytes(bytes([0, 0, 0, 255]) * 16, 4, 4)
        frame = self._convert(black, Colour("rgb", True), (info.width, info.height))
        return pixels.from_av(frame, info.layout, info.colour)
