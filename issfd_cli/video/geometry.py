"""Turning, fitting and pairing frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from issfd_cli.errors import InputError
from issfd_cli.picture import MAX_SIDE, Picture, Plane
from issfd_cli.video import pixels
from issfd_cli.video.clip import ClipInfo, Frame

DisplayMatrix = tuple[int, ...] | None
MAX_DISPLAY_SIDE = 2 * MAX_SIDE  # Allows a 2:1 anamorphic frame of the maximum size.


def _axes(matrix: DisplayMatrix) -> tuple[bool, bool, bool]:
    """Whether a player transposes the picture, and then flips it across and down."""
    if matrix is None:
        return False, False, False
    a, b, _, c, d = matrix[:5]  # shown x = a x + c y, shown y = b x + d y
    return (True, c < 0, b < 0) if abs(c) > abs(a) else (False, a < 0, d < 0)


def is_sideways(matrix: DisplayMatrix) -> bool:
    return _axes(matrix)[0]


def _map_planes(change: Callable[..., Plane], first: Frame, *others: Frame) -> Frame:
    frames = (first, *others)
    planes = tuple(map(change, *(frame.picture.planes for frame in frames)))
    alpha = (
        None if first.picture.alpha is None else change(*(frame.picture.alpha for frame in frames))
    )
    return replace(first, picture=replace(first.picture, planes=planes, alpha=alpha))


def turned(plane: Plane, matrix: DisplayMatrix) -> Plane:
    """An array of rows and columns as a player would show it."""
    transpose, across, down = _axes(matrix)
    rows, columns = slice(None, None, -1 if down else 1), slice(None, None, -1 if across else 1)
    return (plane.swapaxes(0, 1) if transpose else plane)[rows, columns]


def upright(frame: Frame, matrix: DisplayMatrix) -> Frame:
    """A frame turned as a player would show it."""
    transpose, flip_x, flip_y = _axes(matrix)
    result = _map_planes(lambda plane: turned(plane, matrix), frame)
    colour = result.picture.colour
    x, y = colour.siting[::-1] if transpose else colour.siting
    colour = replace(colour, siting=(1 - x if flip_x else x, 1 - y if flip_y else y))
    return replace(result, picture=replace(result.picture, colour=colour))


def get_visible_box(info: ClipInfo) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom edge of the cropped area in an upright frame."""
    top, bottom, left, right = info.crop
    columns, rows = (left, right, info.width), (top, bottom, info.height)
    transpose, flip_x, flip_y = _axes(info.display_matrix)
    (left, right, width), (top, bottom, height) = (rows, columns) if transpose else (columns, rows)
    left, right = (right, left) if flip_x else (left, right)
    top, bottom = (bottom, top) if flip_y else (top, bottom)
    return left, top, width - right, height - bottom


def shown_size(info: ClipInfo) -> tuple[int, int]:
    """Width and height once the picture is cropped and upright, and its pixels are square.

    Raises InputError if the pixel aspect ratio makes a side longer than `MAX_DISPLAY_SIDE`.
    """
    top, bottom, left, right = info.crop
    width = max(1, round((info.width - left - right) * (info.aspect or 1)))
    height = info.height - top - bottom
    if width > MAX_DISPLAY_SIDE:
        raise InputError(
            f"{info.name} has a pixel aspect ratio of {info.aspect}, which makes it"
            f" {width}x{height} with square pixels; the maximum width is {MAX_DISPLAY_SIDE}"
        )
    return (height, width) if is_sideways(info.display_matrix) else (width, height)


def paired_size(width: int, height: int, matrix: DisplayMatrix) -> tuple[int, int]:
    return (width, 2 * height) if is_sideways(matrix) else (2 * width, height)


def side_by_side(before: Frame, after: Frame, matrix: DisplayMatrix) -> Frame:
    """Both in one frame, arranged so that a player shows `before` on the left.

    Where a chroma sample straddles the seam there is one too many, which `pixels.to_av` drops.
    """
    transpose, across, _ = _axes(matrix)

    def join(new: Plane, old: Plane) -> Plane:
        return np.concatenate((new, old) if across else (old, new), 0 if transpose else 1)

    return _map_planes(join, after, before)


def compose(
    frame: Frame, picture: Picture, compare: bool = False, matrix: DisplayMatrix = None
) -> Frame:
    """The frame with its enhanced picture, beside the old one if they are to be compared."""
    depth = picture.colour.depth
    alpha = pixels.alpha_at_depth(frame.picture, depth)
    result = replace(frame, picture=replace(picture, alpha=alpha))
    return side_by_side(pixels.at_depth(frame, depth), result, matrix) if compare else result


def letterbox(frame: Frame, blank: Frame) -> Frame:
    """Centre a frame on a larger one."""

    def paste(canvas: Plane, plane: Plane) -> Plane:
        top, left = (np.subtract(canvas.shape, plane.shape) // 2).tolist()
        canvas = canvas.copy()
        canvas[top : top + plane.shape[0], left : left + plane.shape[1]] = plane
        return canvas

    return _map_planes(paste, blank, frame)
