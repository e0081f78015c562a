"""Choose an output's matrix, range and chroma siting from those that it can signal."""

from dataclasses import replace

from av.video.reformatter import ChromaLocation

from issfd_cli.errors import OutputError
from issfd_cli.picture import CENTER, LEFT, Colour, Matrix, Siting
from issfd_cli.video import pixels
from issfd_cli.video.clip import UNSPECIFIED, ClipInfo, ColourTags, Layout
from issfd_cli.video.write.containers import Container

# Codecs that are not listed signal every matrix of H.273, in the bitstream or the container.
_CODEC_MATRICES: dict[str, tuple[Matrix, ...]] = {
    "vp9": ("bt601", "bt709", "smpte240m", "bt2020"),
    "prores": ("bt601", "bt709", "bt2020"),
    "dnxhr": ("bt709", "bt2020"),
}
_TOP_LEFT, _TOP = pixels.SITINGS[ChromaLocation.TOPLEFT], pixels.SITINGS[ChromaLocation.TOP]
_MATROSKA_SITINGS = LEFT, CENTER, _TOP_LEFT, _TOP


def choose_colour(
    info: ClipInfo, codec: str, container: Container, layout: Layout, is_resized: bool
) -> tuple[Colour, ColourTags]:
    """The colour of the encoded samples, and its tags: the source's, wherever they are signalled.

    is_resized: the output's frame size is not the source's.
    """
    source, tags = info.colour, info.tags
    matrix = _choose_matrix(info, codec, layout)
    # ProRes has no range flag.
    is_full_range = source.full_range and source.matrix != "rgb" and codec != "prores"
    siting = pixels.normalize_siting(source.siting, layout)
    if siting not in _list_sitings(codec, container, layout):
        siting = pixels.normalize_siting(LEFT, layout)
    colour = Colour(matrix, is_full_range or matrix == "rgb", layout.depth, source.transfer, siting)

    # Players infer a missing matrix from the frame size, so a new size needs an explicit tag.
    is_ambiguous = is_resized and tags.matrix == UNSPECIFIED
    is_prores_alias = codec == "prores" and tags.matrix != UNSPECIFIED  # BT.601 has two tags.
    is_invalid = tags.matrix == pixels.MATRIX_TAGS["rgb"] or tags.matrix == pixels.RESERVED_MATRIX
    if matrix != source.matrix or is_ambiguous or is_prores_alias or is_invalid:
        tags = replace(tags, matrix=pixels.MATRIX_TAGS[matrix])
    if matrix != source.matrix or source.full_range:
        tags = replace(tags, range=int(pixels.range_tag(colour)))
    is_implied = siting == LEFT and tags.chroma_location == ChromaLocation.UNSPECIFIED
    location = 0 if is_implied or not any(layout.is_subsampled) else pixels.SITING_TAGS[siting]
    return colour, replace(tags, chroma_location=location)


def _choose_matrix(info: ClipInfo, codec: str, layout: Layout) -> Matrix:
    source, supported = info.colour.matrix, _CODEC_MATRICES.get(codec)
    name = pixels.UNCONVERTIBLE_MATRICES.get(info.tags.matrix)
    if name and info.layout.model.startswith("yuv") and (supported or layout.model == "rgb"):
        raise OutputError(
            f"{info.name} uses the {name} matrix, which {codec} cannot signal and issfd cannot"
            " convert; use --codec hevc or ffv1"
        )
    if layout.model == "rgb":
        return "rgb"
    if source != "rgb" and (supported is None or source in supported):
        return source
    return "bt2020" if source == "bt2020c" or info.colour.transfer != "sdr" else "bt709"


def _list_sitings(codec: str, container: Container, layout: Layout) -> tuple[Siting, ...]:
    """The sitings that can be signalled. Decoders assume LEFT where there is no tag."""
    if codec in ("h264", "hevc") and layout.model == "yuv420":
        return tuple(pixels.SITINGS.values())
    if codec in ("av1", "vp9", "ffv1") and container.muxer in ("matroska", "webm"):
        return _MATROSKA_SITINGS
    return (LEFT, _TOP_LEFT) if codec == "av1" else (LEFT,)
