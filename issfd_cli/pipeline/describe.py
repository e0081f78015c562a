"""Say what enhancing a file would keep, convert and drop, without doing it."""

from contextlib import closing, suppress

from issfd_cli.errors import OutputError
from issfd_cli.picture import Colour
from issfd_cli.pipeline.job import Job, Kind
from issfd_cli.pipeline.plan import container_of
from issfd_cli.pipeline.sheet import clock
from issfd_cli.video.clip import ClipInfo, Layout
from issfd_cli.video.options import CODECS, DEFAULT_FPS, VideoOptions
from issfd_cli.video.read.extent import measure_extent
from issfd_cli.video.reader import open_clip
from issfd_cli.video.stills.write import plan_still
from issfd_cli.video.write.codecs import choose_encoding
from issfd_cli.video.write.containers import FRAMES, MKV, MOV
from issfd_cli.video.write.contents import plan_contents
from issfd_cli.video.write.encoder import check_encoder


def describe(job: Job) -> list[str]:
    """Lines of the form "fate: what"."""
    if job.source.kind is Kind.STILL:
        return _describe_still(job)
    with closing(open_clip(job.source.origin, job.options.fps)) as clip:
        contents, info = plan_contents(clip, container_of(job), job.options), clip.info
        extent = measure_extent(clip) if info.duration and not clip.piped else None
        length = f", {clock(extent.end - extent.start)}" if extent else ""
        return [
            f"picture: {_picture(info)}{length}",
            f"output: {job.output}, {contents.encoding.codec} {contents.encoding.pixel_format}",
            *(f"kept: {name}" for name in contents.kept()),
            *(str(track) for track in contents.tracks if not track.notice),
            *contents.changes(),
            *(text for text in sorted(clip.damage) if text.startswith("dropped: ")),
        ]


def _describe_still(job: Job) -> list[str]:
    contents = plan_still(job.source.path, job.output, job.options)
    picture = contents.still.frame.picture
    height, width = picture.planes[0].shape
    return [
        f"picture: {width}x{height}, {picture.colour.depth} bits",
        f"output: {job.output}, {contents.depth} bits",
        *(f"kept: {name}" for name in contents.kept()),
        *contents.changes(),
    ]


def _picture(info: ClipInfo) -> str:
    colour = f"{info.colour.matrix} {'full' if info.colour.full_range else 'limited'} range"
    rate = f"{float(info.rate):.5g} fps"
    return f"{info.width}x{info.height} {info.layout.pixel_format}, {colour}, {rate}"


def usable_codecs() -> list[str]:
    """Being listed by FFmpeg is not enough: each encoder is opened."""
    info = ClipInfo("", 320, 240, Layout("yuv420", 8), Colour(), DEFAULT_FPS, 1 / DEFAULT_FPS)
    usable = []
    for codec in CODECS:
        with suppress(OutputError):
            container = next((each for each in (MOV, FRAMES) if codec in each.video), MKV)
            check_encoder(choose_encoding(info, container, VideoOptions(codec)))
            usable.append(codec)
    return usable
