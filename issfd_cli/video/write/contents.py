"""Decide what goes into the output of a clip, and say what is converted or dropped."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path

from av.stream import Stream

from issfd_cli.errors import OutputError, SettingsError
from issfd_cli.notices import Notice, dropped
from issfd_cli.video.clip import Clip, Mastering
from issfd_cli.video.failures import reading
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.read.demux import is_cover
from issfd_cli.video.read.source import VideoSource
from issfd_cli.video.sei import SeiMessage
from issfd_cli.video.write import tags
from issfd_cli.video.write.boxes import Boxes, plan_boxes
from issfd_cli.video.write.codecs import Encoding, choose_encoding
from issfd_cli.video.write.containers import Container
from issfd_cli.video.write.encoder import check_encoder
from issfd_cli.video.write.side_data import SideData, plan_side_data
from issfd_cli.video.write.tracks import Track, plan_tracks, refine
from issfd_cli.video.write.user_data import USER_DATA, select_messages

_NVENC_FROM = 1280 * 720  # pixels; below it the CPU finishes before NVENC has started


@dataclass(frozen=True)
class Contents:
    """parameters: the encoder's header. A folder of frames has no `source` to take more from."""

    container: Container
    encoding: Encoding
    parameters: bytes
    options: VideoOptions
    source: VideoSource | None = None
    tracks: tuple[Track, ...] = ()
    side_data: SideData = field(default_factory=SideData)
    boxes: Boxes = field(default_factory=Boxes)

    def file_tags(self) -> dict[str, str]:
        return {} if self.options.strip_metadata else self._read_file_tags()

    def get_track_tags(self, stream: Stream) -> dict[str, str]:
        select_tags = tags.select_allowed_tags if self.options.strip_metadata else tags.carried
        return select_tags(stream.metadata)

    def has_chapters(self) -> bool:
        chapters = self.source and self.source.demuxer.container.chapters()
        return bool(chapters) and not self.options.strip_metadata

    def has_cover(self) -> bool:
        return any(is_cover(track.stream) and track.fate == "kept" for track in self.tracks)

    def kept(self) -> list[str]:
        """What the output has of the source, beside its tracks."""
        info, file_tags = self.encoding.info, self.file_tags()
        facts = {
            "every frame's timestamp": True,
            f"{info.colour.transfer.upper()} high dynamic range": info.colour.transfer != "sdr",
            "HDR10 mastering metadata": info.mastering != Mastering() and self.encoding.has_hdr10,
            **dict.fromkeys(self.side_data.names(), True),
            "rotation": info.display_matrix,
            f"pixel aspect ratio {info.aspect}": info.aspect not in (None, 1),
            "interlacing": self.encoding.interlaced,
            "chapters": self.has_chapters(),
            f"tags ({', '.join(file_tags)})": file_tags,
            "the camera's own boxes": self.boxes.room or self.boxes.trailing,
            USER_DATA: self._select_first_messages()[0],
        }
        return [name for name, present in facts.items() if present]

    def changes(self) -> list[Notice]:
        """Everything that is not carried over exactly."""
        found = [*self.encoding.changes(), *self.side_data.changes]
        found += self._select_first_messages()[1]
        found += [track.notice for track in self.tracks if track.notice]
        found += map(dropped, dict.fromkeys(self.boxes.lost))
        if self.source and self.options.strip_metadata:
            found += map(dropped, self._list_stripped(self.source))
        # FFmpeg writes either Apple's free-form tags or cover art, and not both.
        if self.container.is_quicktime and self.has_cover() and not self.boxes.room:
            lost = tags.unusual(self.file_tags(), self.container.muxer)
            found += [dropped(f"tag {key}, to keep the cover art") for key in lost]
        return list(dict.fromkeys(found))

    def _read_file_tags(self) -> dict[str, str]:
        if self.source is None:
            return {}
        found = dict(self.source.demuxer.container.metadata)
        if (date := self.source.recording_date) and "creation_time" not in map(str.lower, found):
            found["creation_time"] = f"{date.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        lower = self.source.demuxer.format == "matroska" and self.container.is_quicktime
        kept = tags.carried(found, lower)
        return {key: value for key, value in kept.items() if key.lower() != "timecode"}

    def _list_stripped(self, source: VideoSource) -> Iterator[str]:
        """Name what `strip_metadata` removes, apart from whole tracks and boxes."""
        keys = list(self._read_file_tags())
        for stream in (source.video, *(track.stream for track in self.tracks if track.has_packets)):
            allowed = self.get_track_tags(stream)
            for key, value in tags.carried(stream.metadata).items():
                is_default = key == "handler_name" and value in tags.DEFAULT_HANDLER_NAMES
                keys += [] if is_default or key in allowed else [key]
        if source.find_timecode():
            keys.append("timecode")
        if keys:
            yield f"tags ({', '.join(dict.fromkeys(key.lower() for key in keys))})"
        if source.demuxer.container.chapters():
            yield "chapters"

    def _select_first_messages(self) -> tuple[tuple[SeiMessage, ...], list[Notice]]:
        """Later frames are filtered as they are enhanced."""
        messages = self.source.first_sei_messages if self.source else ()
        return select_messages(messages, self.encoding, self.options)


def plan_contents(
    clip: Clip, container: Container, options: VideoOptions, device: str = "cpu"
) -> Contents:
    """Choose the encoder, check that it opens, and decide the fate of all else in the source."""
    encoding, parameters = _open_best(clip, container, options, device)
    if not isinstance(clip, VideoSource):
        return Contents(container, encoding, parameters, options)
    container = refine(container, clip, encoding.family)
    tracks = tuple(plan_tracks(clip, container, options))
    clip.carried = {track.stream.index for track in tracks if track.has_packets}
    side_data, boxes = plan_side_data(clip, container, encoding, options.compare), Boxes()
    has_boxes = clip.demuxer.format in ("mov", "avi")
    if has_boxes and isinstance(clip.origin, Path):
        can_copy = container.is_quicktime and not options.strip_metadata
        with reading(clip.origin):
            boxes = plan_boxes(clip.origin, clip.video.index, can_copy, options.trimmed)
    return Contents(container, encoding, parameters, options, clip, tracks, side_data, boxes)


def _open_best(
    clip: Clip, container: Container, options: VideoOptions, device: str
) -> tuple[Encoding, bytes]:
    """NVENC takes a default encoder's place if it opens and writes the same kind of picture."""
    default = choose_encoding(clip.info, container, options)
    tuned = options.codec or options.preset or options.encoder_options or options.crf is not None
    plain = not default.interlaced and clip.info.mastering == Mastering()
    large = default.size[0] * default.size[1] >= _NVENC_FROM
    gpu = device.startswith(("auto", "cuda"))
    if gpu and plain and large and not tuned and default.codec in ("h264", "hevc"):
        with suppress(OutputError, SettingsError):
            named = replace(options, codec=f"{default.codec}_nvenc")
            encoding = choose_encoding(clip.info, container, named)
            if encoding.layout == default.layout:
                return encoding, check_encoder(encoding, device=device)
    return default, check_encoder(default, bool(options.encoder_options), device)
