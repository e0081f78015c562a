import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from issfd_cli.picture import Colour, Picture
from issfd_cli.video import geometry, pixels
from issfd_cli.video.clip import Frame, Layout


def random_frame(layout, width, height):
    random = np.random.default_rng(0)
    blank = pixels.from_av(av.VideoFrame(width, height, layout.pixel_format), layout, Colour())

    def like(plane):
        return random.integers(1 << layout.depth, size=plane.shape).astype(plane.dtype)

    return Frame(Picture(tuple(map(like, blank.picture.planes)), Colour(depth=layout.depth)))


layouts = st.builds(
    Layout, st.sampled_from(["rgb", "yuv420", "yuv422", "yuv444"]), st.sampled_from([8, 10, 16])
)
sides = st.integers(1, 33)


@given(layouts, sides, sides)
def test_planes_survive_a_trip_through_ffmpeg(layout, width, height):
    frame = random_frame(layout, width, height)
    result = pixels.to_av(frame, layout)
    assert pixels.layout_of(result.format) == layout
    planes = pixels.from_av(result, layout, Colour()).picture.planes
    assert all(map(np.array_equal, planes, frame.picture.planes))


@given(layouts, sides, sides, st.sampled_from([None, (0, 1, 0, -1, 0), (-1, 0, 0, 0, -1)]))
def test_a_pair_of_any_size_is_a_valid_frame(layout, width, height, matrix):
    frame = random_frame(layout, width, height)
    pair = geometry.side_by_side(frame, frame, matrix)
    result = pixels.to_av(pair, layout)
    assert (result.width, result.height) == geometry.paired_size(width, height, matrix)


@pytest.mark.parametrize("depth", [8, 16])
def test_shadows_are_not_darkened_on_the_way_to_rgb(depth):
    luma = np.arange(16, 48, dtype=np.uint8).reshape(4, 8)
    grey = np.full((2, 4), 128, np.uint8)
    frame = pixels.to_av(Frame(Picture((luma, grey, grey))), Layout("yuv420", 8))
    layout, colour = Layout("rgb", depth), Colour("rgb", True, depth)
    rgb = pixels.from_av(
        pixels.convert(frame, Colour(), layout.pixel_format, colour), layout, colour
    )
    for plane in rgb.picture.planes:
        assert np.abs(plane * 255.0 / ((1 << depth) - 1) - (luma - 16) * 255.0 / 219).max() < 0.6


@given(layouts, st.booleans(), st.sampled_from([10, 12, 16]))
def test_more_bits_lose_nothing_and_keep_white(layout, full_range, depth):
    colour = Colour(
        "rgb" if layout.model == "rgb" else "bt709", full_range or layout.model == "rgb"
    )
    planes = random_frame(Layout(layout.model, 8), 16, 16).picture.planes
    planes = tuple(plane.clip(1) for plane in planes)  # Full-range chroma has no room for code 0.
    deep = pixels.at_depth(
        Frame(Picture(planes, colour, alpha=np.full((16, 16), 255, np.uint8))), depth
    )
    assert (deep.picture.alpha == (1 << depth) - 1).all()
    assert all(map(np.array_equal, pixels.at_depth(deep, 8).picture.planes, planes))
