"""A chain of FFmpeg filters."""

from collections.abc import Iterable
from fractions import Fraction

from av import VideoFrame
from av.filter import Graph


def filter_graph(
    like: VideoFrame, time_base: Fraction, filters: Iterable[tuple[str, str]]
) -> Graph:
    """A graph for frames of the size, format and colour of `like`."""
    graph = Graph()
    source = graph.add(
        "buffer",
        video_size=f"{like.width}x{like.height}",
        pix_fmt=like.format.name,
        time_base=f"{time_base.numerator}/{time_base.denominator}",
        colorspace=str(like.colorspace),
        range=str(like.color_range),
    )
    steps = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
    return graph
