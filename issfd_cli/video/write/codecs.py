"""Choose the encoder, its pixel format and its options for a clip."""

from dataclasses import dataclass, field, replace

from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.notices import Notice, converted, dropped
from issfd_cli.picture import Colour
from issfd_cli.video import geometry
from issfd_cli.video.clip import ClipInfo, ColourTags, Layout, Mastering, Model
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.sample_depth import describe_sample_depth
from issfd_cli.video.write.containers import FRAMES, MKV, MOV, Container
from issfd_cli.video.write.signalling import choose_colour


@dataclass(frozen=True)
class Codec:
    """quality: the name, default and largest value of its constant-quality option.

    effort: the name and default of its speed option. models: the first suits any source.
    """

    encoder: str
    depths: tuple[int, ...]
    models: tuple[Model, ...] = ("yuv420",)
    quality: tuple[str, float, float] | None = None
    effort: tuple[str, str] | None = None
    options: dict[str, str] = field(default_factory=dict)
    alpha: bool = False
    interlaced: bool = False


_YUV: tuple[Model, ...] = ("yuv420", "yuv422", "yuv444")
_NVENC = Codec("h264_nvenc", (8,), ("yuv420",), ("cq", 20, 51), ("preset", "p4"), {"rc": "vbr"})
CODEC_TABLE = {
    "h264": Codec(
        "libx264", (8, 10), _YUV, ("crf", 18, 51), ("preset", "veryfast"), interlaced=True
    ),
    "hevc": Codec("libx265", (8, 10, 12), _YUV, ("crf", 18, 51), ("preset", "veryfast")),
    "av1": Codec("libsvtav1", (8, 10), quality=("crf", 24, 63), effort=("preset", "9")),
    "vp9": Codec(
        "libvpx-vp9", (8,), _YUV, ("crf", 24, 63), ("cpu-used", "4"), options={"row-mt": "1"}
    ),
    "prores": Codec("prores_ks", (10,), ("yuv422", "yuv444"), alpha=True, interlaced=True),
    "dnxhr": Codec("dnxhd", (8, 10), ("yuv422", "yuv444")),
    "ffv1": Codec(
        "ffv1",
        (8, 10, 12, 16),
        ("yuv444", "yuv420", "yuv422", "rgb", "gray"),
        options={"level": "3", "g": "1"},
        alpha=True,
        interlaced=True,
    ),
    "h264_nvenc": _NVENC,
    "hevc_nvenc": replace(_NVENC, encoder="hevc_nvenc", depths=(8, 10)),
    "av1_nvenc": replace(_NVENC, encoder="av1_nvenc", depths=(8, 10), quality=("cq", 20, 63)),
    "png": Codec("png", (8, 16), ("rgb",), options={"compression_level": "3"}, alpha=True),
    "tiff": Codec("tiff", (16,), ("rgb",), options={"compression_algo": "raw"}, alpha=True),
}
# The samples that each profile holds. ProRes 4444 holds alpha too.
_PROFILE_LAYOUTS = {
    "prores": dict.fromkeys(("proxy", "lt", "standard", "hq"), Layout("yuv422", 10))
    | dict.fromkeys(("4444", "4444xq"), Layout("yuv444", 10, alpha=True)),
    "dnxhr": dict.fromkeys(("lb", "sq", "hq"), Layout("yuv422", 8))
    | {"hqx": Layout("yuv422", 10), "444": Layout("yuv444", 10)},
}
_SMALLEST_DNXHR = 256, 120
_PARAMETER_LISTS = {"h264": "x264-params", "hevc": "x265-params", "av1": "svtav1-params"}


@dataclass(frozen=True)
class Encoding:
    """Everything needed to open the same encoder anywhere.

    info describes the frames that it is given; the other fields describe what it writes.
    """

    codec: str
    info: ClipInfo
    size: tuple[int, int]
    layout: Layout
    colour: Colour
    tags: ColourTags
    interlaced: bool
    options: dict[str, str]

    @property
    def family(self) -> str:
        return self.codec.removesuffix("_nvenc")

    @property
    def is_frames(self) -> bool:
        """Whether each packet is a picture file."""
        return self.codec in FRAMES.video

    @property
    def has_hdr10(self) -> bool:
        return self.codec in _PARAMETER_LISTS

    @property
    def pixel_format(self) -> str:
        """Most encoders take the planar layout itself."""
        deep, alpha = self.layout.depth > 8, self.layout.alpha
        if self.codec == "png":
            return (("rgb24", "rgba"), ("rgb48be", "rgba64be"))[deep][alpha]
        if self.codec == "tiff":
            return "rgba64le" if alpha else "rgb48le"
        if self.layout.model == "rgb" and not deep:
            return "bgra" if alpha else "bgr0"
        return "p010le" if deep and self.family != self.codec else self.layout.pixel_format

    def changes(self) -> list[Notice]:
        """How the picture that is written differs in form from the source's."""
        info, source, layout = self.info, self.info.layout, self.layout
        found = describe_sample_depth(info.sample_depth)
        if layout.depth < source.depth:
            found.append(converted(f"{source.depth} bits to {layout.depth}"))
        if source.model[:3] == layout.model[:3] == "yuv" and layout.model != source.model:
            found.append(converted(f"colour sampling {source.model} to {layout.model}"))
        if source.model != "rgb" != layout.model:
            if info.colour.full_range and not self.colour.full_range:
                found.append(converted("full range to limited range"))
            if source.model != "gray" and info.colour.matrix != self.colour.matrix:
                found.append(converted(f"matrix {info.colour.matrix} to {self.colour.matrix}"))
        if not self.is_frames and self.size != (info.width, info.height):
            found.append(converted(f"{info.width}x{info.height} padded to even sides"))
        if info.fields and not self.interlaced:
            found.append(converted("interlaced to progressive"))
        if info.transparent and not layout.alpha:
            found.append(dropped("transparency (ProRes 4444 or --codec ffv1 keeps it)"))
        if self.codec == "tiff" and info.colour.transfer != "sdr":
            found.append(dropped(f"the tag that says {info.colour.transfer.upper()}"))
        return found


def choose_encoding(info: ClipInfo, container: Container, options: VideoOptions) -> Encoding:
    name = options.codec or _default_codec(info, container, options.depth or info.layout.depth)
    if name.removesuffix("_nvenc") not in container.video:
        suffix = ".mov" if name == "dnxhr" else ".mkv"
        remedy = "name a folder" if name in FRAMES.video else f"write to {suffix}"
        raise OutputError(f"{container.name} cannot hold {name}; {remedy}")
    codec = CODEC_TABLE[name]
    profile = options.profile or _default_profile(name, info.layout, options.depth)
    layout = _layout(name, profile, info.layout, options.depth)
    colour, tags = choose_colour(info, name, container, layout, options.compare)
    if options.compare:
        width, height = geometry.paired_size(info.width, info.height, info.display_matrix)
        matrix = info.display_matrix
        if matrix:  # its offset puts the turned picture, now twice as wide, back on the screen
            matrix = (*matrix[:6], 2 * matrix[6], *matrix[7:])
        info = replace(info, width=width, height=height, display_matrix=matrix)
    size = info.width, info.height
    if name in FRAMES.video and geometry.is_sideways(info.display_matrix):
        size = info.height, info.width
    elif name != "ffv1" and layout.model in ("yuv420", "yuv422"):
        size = info.width + info.width % 2, info.height + info.height % 2
    if name == "dnxhr" and (size[0] < _SMALLEST_DNXHR[0] or size[1] < _SMALLEST_DNXHR[1]):
        raise OutputError("dnxhr needs a picture of at least {}x{}".format(*_SMALLEST_DNXHR))
    # Each field of a 4:2:0 picture needs an even number of rows.
    fields_fit = name != "h264" or size[1] % 4 == 0 or layout.model != "yuv420"
    interlaced = bool(info.fields) and codec.interlaced and fields_fit
    chosen = _options(name, profile, info.mastering, options)
    return Encoding(name, info, size, layout, colour, tags, interlaced, chosen)


def _default_codec(info: ClipInfo, container: Container, depth: int) -> str:
    if "h264" not in container.video:
        return container.video[0] if depth == 8 else container.video[-1]
    if container is MOV and info.transparent:
        return "prores"
    if container is MKV and (info.transparent or depth > 12):
        return "ffv1"
    # x265 takes neither woven fields nor very small pictures.
    awkward = info.fields or min(info.width, info.height) < 16
    return "h264" if depth == 8 or (awkward and depth == 10) else "hevc"


def _default_profile(name: str, source: Layout, depth: int | None) -> str | None:
    """10 bits unless 8 are asked for, since lifted shadows have more levels than the source."""
    full_colour = source.model in ("yuv444", "rgb")
    if name == "prores":
        return "4444" if full_colour or source.alpha else "hq"
    if name == "dnxhr":
        return "hq" if depth == 8 else "444" if full_colour else "hqx"
    return None


def _layout(name: str, profile: str | None, source: Layout, asked: int | None) -> Layout:
    codec = CODEC_TABLE[name]
    if asked and asked not in codec.depths:
        raise SettingsError(f"{name} holds {' or '.join(map(str, codec.depths))} bits, not {asked}")
    if profile:
        held = _PROFILE_LAYOUTS[name][profile]
        if asked and asked != held.depth:
            raise SettingsError(f"{name} {profile} holds {held.depth} bits, not {asked}")
        return replace(held, alpha=held.alpha and source.alpha)
    depth = asked or next((bits for bits in codec.depths if bits >= source.depth), codec.depths[-1])
    alpha = source.alpha and codec.alpha
    model = source.model
    if model not in codec.models or (codec.quality and source.depth == 8):
        model = codec.models[0]  # 8-bit 4:2:0 is what plays everywhere
    return Layout(model, depth, alpha)


def _options(
    name: str, profile: str | None, hdr: Mastering, options: VideoOptions
) -> dict[str, str]:
    codec = CODEC_TABLE[name]
    chosen, given = dict(codec.options), dict(options.encoder_options)
    if codec.quality and codec.effort:
        key, default, worst = codec.quality
        if options.crf is not None and not 0 <= options.crf <= worst:
            raise SettingsError(f"crf for {name} must be between 0 and {worst}")
        if options.crf is not None or not given.keys() & {"b", "qp"}:
            chosen[key] = f"{default if options.crf is None else options.crf:g}"
        chosen[codec.effort[0]] = options.preset or codec.effort[1]
    elif options.crf is not None or options.preset:
        raise SettingsError(f"{name} takes no crf or preset")
    if profile:
        chosen["profile"] = f"dnxhr_{profile}" if name == "dnxhr" else profile
    if list_name := _PARAMETER_LISTS.get(name):
        # x265 prints a banner, and would put the machine's thread count in the header.
        own = ["log-level=none", "info=0"] if name == "hevc" else []
        own += _hdr_parameters(name, hdr)
        if parameters := own + ([given.pop(list_name)] if list_name in given else []):
            chosen[list_name] = ":".join(parameters)
    return chosen | given


def _hdr_parameters(name: str, hdr: Mastering) -> list[str]:
    keys = {
        "h264": ("mastering-display", "cll"),
        "hevc": ("master-display", "max-cll"),
        "av1": ("mastering-display", "content-light"),
    }[name]
    parameters = []
    if hdr.display:
        units = [50_000] * 8 + [10_000] * 2
        rx, ry, gx, gy, bx, by, wx, wy, low, high = (
            f"{value:.5f}" if name == "av1" else str(round(value * unit))
            for value, unit in zip(hdr.display, units, strict=True)
        )
        parameters.append(
            f"{keys[0]}=G({gx},{gy})B({bx},{by})R({rx},{ry})WP({wx},{wy})L({high},{low})"
        )
    if hdr.light:
        parameters.append(f"{keys[1]}={hdr.light[0]},{hdr.light[1]}")
    return parameters
