"""Between FFmpeg's frames and NumPy planes.

Decoded planar frames are viewed, not copied, and YUV never passes through RGB on its way to the
engine: FFmpeg's default conversion darkens shadows, an error that the gain would multiply.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from av import VideoFormat, VideoFrame
from av.video.reformatter import (
    ChromaLocation,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from issfd_cli.picture import CENTER, LEFT, Colour, Matrix, Picture, Plane, Siting, Transfer
from issfd_cli.video.chroma import upsample_chroma
from issfd_cli.video.clip import ColourTags, Frame, Layout, Model, as_fraction
from issfd_cli.video.filters import filter_graph
from issfd_cli.video.matrices import convert_matrix

_MODELS: dict[tuple[int, int], Model] = {  # chroma samples across and down in a 4x4 block
    (2, 2): "yuv420",
    (2, 4): "yuv422",
    (4, 4): "yuv444",
    (4, 2): "yuv440",
    (1, 4): "yuv411",
    (1, 1): "yuv410",
}
MATRIX_TAGS: dict[Matrix, int] = {"rgb": 0, "bt709": 1, "fcc": 4, "bt601": 6, "smpte240m": 7}
MATRIX_TAGS |= {"ycgco": 8, "bt2020": 9, "bt2020c": 10}
_MATRICES: dict[int, Matrix] = {tag: matrix for matrix, tag in MATRIX_TAGS.items() if tag}
_MATRICES[5] = "bt601"
RESERVED_MATRIX = 3
# These pass through with their tag, and the engine processes them as the default matrix.
UNCONVERTIBLE_MATRICES = {11: "SMPTE ST 2085", 12: "chroma-derived", 13: "chroma-derived"}
UNCONVERTIBLE_MATRICES |= {14: "ICtCp", 15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro"}
_SCALER_MATRICES = {"bt601": Colorspace.ITU601, "bt709": Colorspace.ITU709}
_SCALER_MATRICES |= {"bt2020": Colorspace.BT2020}
SITINGS: dict[int, Siting] = {
    ChromaLocation.LEFT: LEFT,
    ChromaLocation.CENTER: CENTER,
    ChromaLocation.TOPLEFT: (0, 0),
    ChromaLocation.TOP: (0.5, 0),
    ChromaLocation.BOTTOMLEFT: (0, 1),
    ChromaLocation.BOTTOM: (0.5, 1),
}
SITING_TAGS = {siting: int(tag) for tag, siting in SITINGS.items()}
TRANSFERS: dict[int, Transfer] = {ColorTrc.SMPTE2084: "pq", ColorTrc.ARIB_STD_B67: "hlg"}
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND
_EXACT |= Interpolation.FULL_CHR_H_INP | Interpolation.FULL_CHR_H_INT
_GBR = (2, 0, 1)  # where FFmpeg keeps the red, green and blue planes


def layout_of(pixel_format: VideoFormat) -> Layout:
    """The planar layout that holds a pixel format without loss."""
    components = pixel_format.components
    alpha = len(components) in (2, 4)
    # A Bayer format divides the bits of its one sample per pixel among the components.
    bits = (sum if pixel_format.is_bayer else max)(component.bits for component in components)
    depth = next((depth for depth in (8, 10, 12) if bits <= depth), 16)
    if pixel_format.is_rgb or pixel_format.has_palette or pixel_format.name.startswith("xyz"):
        return Layout("rgb", depth, alpha)
    if len(components) < 3:
        return Layout("yuv444" if alpha else "gray", depth, alpha)
    return Layout(
        _MODELS[pixel_format.chroma_width(4), pixel_format.chroma_height(4)], depth, alpha
    )


def colour_of(frame: VideoFrame, layout: Layout) -> Colour:
    """What a frame's tags say; where they are silent, what players assume."""
    transfer = TRANSFERS.get(frame.color_trc, "sdr")
    if layout.model == "rgb":
        return Colour("rgb", True, layout.depth, transfer)
    assumed: Matrix = "bt709" if frame.width >= 1280 or frame.height > 576 else "bt601"
    matrix = _MATRICES.get(frame.colorspace, assumed if transfer == "sdr" else "bt2020")
    full_range = frame.color_range == ColorRange.JPEG or (
        frame.color_range == ColorRange.UNSPECIFIED
        and frame.format.name.startswith(("yuvj", "gray", "ya", "mono"))
    )
    siting = normalize_siting(SITINGS.get(frame.chroma_location, LEFT), layout)
    return Colour(matrix, full_range, layout.depth, transfer, siting)


def normalize_siting(siting: Siting, layout: Layout) -> Siting:
    """Centre `siting` on each axis that `layout` does not subsample."""
    (x, y), (has_x, has_y) = siting, layout.is_subsampled
    return x if has_x else 0.5, y if has_y else 0.5


def tags_of(frame: VideoFrame) -> ColourTags:
    return ColourTags(
        frame.colorspace,
        frame.color_range,
        frame.color_primaries,
        frame.color_trc,
        frame.chroma_location,
    )


def range_tag(colour: Colour) -> ColorRange:
    return ColorRange.JPEG if colour.full_range else ColorRange.MPEG


def convert(
    frame: VideoFrame,
    source: Colour,
    pixel_format: str,
    target: Colour,
    size: tuple[int, int] | None = None,
    scaler: VideoReformatter | None = None,
) -> VideoFrame:
    """Convert format, size, matrix, range and chroma siting, with none left for FFmpeg to infer."""
    scaler = scaler or VideoReformatter()
    old, new = layout_of(frame.format), layout_of(VideoFormat(pixel_format))
    matrices = {source.matrix, target.matrix}
    # From one YCbCr matrix to another, swscale goes through clipped RGB.
    has_scaler_matrix = "rgb" in matrices and bool(matrices & _SCALER_MATRICES.keys())
    is_new_matrix = (
        len(matrices) > 1 and not has_scaler_matrix and "gray" not in (old.model, new.model)
    )
    # swscale takes one siting for its input and output.
    axes = zip(old.is_subsampled, new.is_subsampled, source.siting, target.siting, strict=True)
    is_new_siting = any(was and stays and before != after for was, stays, before, after in axes)
    if is_new_matrix or is_new_siting:
        layout = replace(old, model="rgb" if old.model == "rgb" else "yuv444")
        frame = _reformat(frame, source, layout.pixel_format, source, None, scaler)
        if is_new_matrix:
            frame, source = _change_matrix(frame, layout, source, target), target
    # Full chroma interpolation corrupts packed 16-bit RGB, and without it the siting is ignored.
    if pixel_format.startswith(("rgb48", "rgba64")):
        frame, source = _reformat(frame, source, new.pixel_format, target, size, scaler), target
    return _reformat(frame, source, pixel_format, target, size, scaler)


def _reformat(
    frame: VideoFrame,
    source: Colour,
    pixel_format: str,
    target: Colour,
    size: tuple[int, int] | None,
    scaler: VideoReformatter,
) -> VideoFrame:
    """One pass of swscale. Sets the `chroma_location` of `frame`."""
    has_x, has_y = layout_of(frame.format).is_subsampled
    siting = (source if has_x else target).siting[0], (source if has_y else target).siting[1]
    frame.chroma_location = SITING_TAGS[siting]
    width, height = size or (frame.width, frame.height)
    matrices = [_SCALER_MATRICES.get(each.matrix, Colorspace.ITU709) for each in (source, target)]
    # The filter needs an even number of 4:2:0 chroma rows.
    has_fields = frame.interlaced_frame and all(h % 4 in (0, 3) for h in (frame.height, height))
    if has_fields and has_y != layout_of(VideoFormat(pixel_format)).is_subsampled[1]:
        # `reformat` would mix the chroma of the two fields. The filter resamples each by itself.
        options = (
            f"{width}:{height}:interl=1:flags={int(_EXACT)}:threads=1"
            f":in_color_matrix={int(matrices[0])}:out_color_matrix={int(matrices[1])}"
            f":in_range={int(range_tag(source))}:out_range={int(range_tag(target))}"
            f":in_chroma_loc={frame.chroma_location}:out_chroma_loc={frame.chroma_location}"
        )
        filters = ("scale", options), ("format", pixel_format)
        graph = filter_graph(frame, as_fraction(frame.time_base) or Fraction(1), filters)
        graph.vpush(frame)
        return graph.vpull()
    return scaler.reformat(
        frame,
        width,
        height,
        pixel_format,
        src_colorspace=matrices[0],
        dst_colorspace=matrices[1],
        src_color_range=range_tag(source),
        dst_color_range=range_tag(target),
        interpolation=_EXACT,
        threads=1,
    )


def _change_matrix(frame: VideoFrame, layout: Layout, source: Colour, target: Colour) -> VideoFrame:
    """Convert a planar 4:4:4 frame to the matrix and range of `target`, at its own depth."""
    frame.make_writable()
    picture = from_av(frame, layout, source).picture
    source, target = (replace(colour, depth=layout.depth) for colour in (source, target))
    zero, span = np.array(source.levels(), np.float32).T[..., None, None]
    levels = convert_matrix((np.stack(picture.planes) - zero) / span, source.matrix, target.matrix)
    pairs = zip(levels, target.levels(), strict=True)
    planes = tuple(_recode(plane, (0, 1), scale, target) for plane, scale in pairs)
    if "rgb" in (source.matrix, target.matrix):
        layout = replace(layout, model="rgb" if target.matrix == "rgb" else "yuv444")
        result = to_av(Frame(replace(picture, planes=planes)), layout)
        result.pts, result.time_base = frame.pts, frame.time_base
        return result
    for view, plane in zip(picture.planes, planes, strict=True):
        view[:] = plane  # In place, because PyAV cannot set a new frame's field order.
    return frame


def _views(frame: VideoFrame) -> list[Plane]:
    dtype = np.dtype(np.uint8 if frame.format.components[0].bits == 8 else np.uint16)
    views = []
    for plane in frame.planes:
        buffer: Any = plane
        shape, strides = (plane.height, plane.width), (plane.line_size, dtype.itemsize)
        top = max(0, -plane.line_size) * (plane.height - 1)  # some codecs store rows bottom up
        views.append(np.ndarray(shape, dtype, buffer, top, strides))
    return views


def from_av(frame: VideoFrame, layout: Layout, colour: Colour) -> Frame:
    """View a frame that is already in the layout's pixel format."""
    planes = _views(frame)
    alpha = planes.pop() if layout.alpha else None
    if layout.model == "rgb":
        planes = [planes[index] for index in _GBR]
    return Frame(Picture(tuple(planes), colour, frame.interlaced_frame, alpha))


def to_av(frame: Frame, layout: Layout, size: tuple[int, int] | None = None) -> VideoFrame:
    """Copy into a new frame, repeating the last row and column if `size` asks for one more."""
    planes = list(frame.picture.planes)
    if layout.model == "rgb":
        planes = [planes[_GBR.index(index)] for index in range(3)]
    if layout.alpha and frame.picture.alpha is not None:
        planes.append(frame.picture.alpha)
    width, height = size or planes[0].shape[::-1]
    result = VideoFrame(width, height, layout.pixel_format)
    views = _views(result)
    for view, plane in zip(views, planes, strict=False):
        plane = plane[: view.shape[0], : view.shape[1]]
        rows, columns = plane.shape
        view[:rows, :columns] = plane
        view[:rows, columns:] = plane[:, -1:]
        view[rows:] = view[rows - 1]
    for view in views[len(planes) :]:  # grey in a YUV layout
        view[:] = 1 << (layout.depth - 1)
    return result


def to_yuv444(frame: Frame) -> Frame:
    """For a subsampling that FFmpeg has no deep pixel format for, such as DV's 4:1:1."""
    picture = frame.picture
    luma, *chroma = picture.planes
    chroma = [upsample_chroma(plane, luma.shape, picture.colour.siting) for plane in chroma]
    planes = luma, *(np.rint(plane).astype(luma.dtype) for plane in chroma)
    return replace(frame, picture=replace(picture, planes=planes))


def _recode(plane: Plane, old: tuple[float, float], new: tuple[float, float], to: Colour) -> Plane:
    """`old` and `new` are the plane's levels, as `Colour.levels` gives them."""
    codes: Plane = np.rint((plane - np.float32(old[0])) * np.float32(new[1] / old[1]) + new[0])
    return codes.clip(0, to.top_code).astype(np.uint8 if to.depth == 8 else np.uint16)


def alpha_at_depth(picture: Picture, depth: int) -> Plane | None:
    old, new = picture.colour, replace(picture.colour, depth=depth)
    if picture.alpha is None or old == new:
        return picture.alpha
    return _recode(picture.alpha, (0, old.top_code), (0, new.top_code), new)


def at_depth(frame: Frame, depth: int) -> Frame:
    """The same frame with another number of bits a sample."""
    picture = frame.picture
    old, new = picture.colour, replace(picture.colour, depth=depth)
    if old == new:
        return frame
    parts = zip(picture.planes, old.levels(), new.levels(), strict=False)
    planes = tuple(_recode(*part, new) for part in parts)
    alpha = alpha_at_depth(picture, depth)
    return replace(frame, picture=replace(picture, planes=planes, colour=new, alpha=alpha))


def interleave(frame: Frame) -> Plane:
    """An RGB or grey frame as one height x width x channels array, alpha last."""
    return np.dstack(
        [*frame.picture.planes, *([] if frame.picture.alpha is None else [frame.picture.alpha])]
    )
