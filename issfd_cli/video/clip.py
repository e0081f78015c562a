"""What every kind of source offers: facts about its picture, and timed frames."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, Protocol

import av
from av.stream import Stream

from issfd_cli.picture import Colour, Picture
from issfd_cli.video.sample_depth import SampleDepth

if TYPE_CHECKING:
    AnyPacket = av.Packet[Any]
else:  # it is generic only in PyAV's stubs
    AnyPacket = av.Packet

SLACK = 0.0005  # seconds; Matroska rounds times to the millisecond
UNSPECIFIED = 2  # FFmpeg's code for a missing matrix, primaries or transfer tag
Model = Literal["gray", "rgb", "yuv420", "yuv422", "yuv444", "yuv440", "yuv411", "yuv410"]


def as_fraction(rational: av.AVRational | Fraction | None) -> Fraction | None:
    """None for a value that is not set, which FFmpeg gives as 0/1."""
    return Fraction(rational.numerator, rational.denominator) if rational else None


def packet_of(data: bytes) -> AnyPacket:
    """A copy in FFmpeg's own buffer, which has the padding that its readers expect."""
    packet = av.Packet(len(data))
    packet.update(data)
    return packet


def stream_of(packet: AnyPacket) -> Stream:
    """The track that a demuxed packet came from."""
    assert packet.stream is not None
    return packet.stream


@dataclass(frozen=True)
class Frame:
    """A picture and when it is shown, in the clip's time base.

    sei_messages: the (payload type, payload) of the SEI user data that the source frame carries.
    """

    picture: Picture
    pts: int = 0
    duration: int = 0
    sei_messages: tuple[tuple[int, bytes], ...] = ()


@dataclass(frozen=True)
class Layout:
    """How samples are arranged, one plane a component."""

    model: Model
    depth: int
    alpha: bool = False

    @property
    def is_subsampled(self) -> tuple[bool, bool]:
        """Whether chroma has fewer samples than luma in x and in y."""
        return (
            self.model in ("yuv420", "yuv422", "yuv411", "yuv410"),
            self.model in ("yuv420", "yuv440", "yuv410"),
        )

    @property
    def pixel_format(self) -> str:
        base = {"gray": "gray", "rgb": "gbrap" if self.alpha else "gbrp"}.get(self.model)
        base = base or f"{'yuva' if self.alpha else 'yuv'}{self.model[3:]}p"
        return base if self.depth == 8 else f"{base}{self.depth}le"


@dataclass(frozen=True)
class ColourTags:
    """FFmpeg's codes, carried from input to output unchanged."""

    matrix: int = UNSPECIFIED
    range: int = 0
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    chroma_location: int = 0


@dataclass(frozen=True)
class Mastering:
    """HDR10 static metadata: x, y of red, green, blue and white, then min and max luminance."""

    display: tuple[float, ...] | None = None
    light: tuple[int, int] | None = None


@dataclass(frozen=True)
class ClipInfo:
    """Facts about a clip, taken from its first frame; later frames are made to match.

    duration is in seconds, and None where only reading to the end would tell.
    start is the time that a player shows as zero.
    side_data has FFmpeg's names for what the stream and its first frame carry beside the pixels.
    crop is the number of pixels that the container hides at the top, bottom, left and right.
    declared_bits is the header's depth for 16-bit samples, and sample_depth the one in use.
    """

    name: str
    width: int
    height: int
    layout: Layout
    colour: Colour
    rate: Fraction
    time_base: Fraction
    duration: float | None = None
    start: int = 0
    tags: ColourTags = field(default_factory=ColourTags)
    aspect: Fraction | None = None
    display_matrix: tuple[int, ...] | None = None
    crop: tuple[int, int, int, int] = (0, 0, 0, 0)
    fields: Literal["tff", "bff"] | None = None
    transparent: bool = False
    mastering: Mastering = field(default_factory=Mastering)
    side_data: frozenset[str] = frozenset()
    is_byte_swapped: bool = False
    declared_bits: int | None = None
    sample_depth: SampleDepth | None = None

    def ticks(self, seconds: float | Fraction) -> int:
        return round(seconds / self.time_base)

    def seconds(self, pts: int) -> float:
        """The time that a player shows for a frame."""
        return float((pts - self.start) * self.time_base)

    @property
    def step(self) -> int:
        """Ticks from one frame to the next at the nominal rate."""
        return max(1, self.ticks(1 / self.rate))


class Clip(Protocol):
    info: ClipInfo
    damage: set[str]
    """What was wrong in the part read so far."""
    piped: bool
    """Whether it can be read only once, and a read may wait for ever."""
    seekable: bool
    """Whether `frames` can skip to a time exactly. Final once `times` has been exhausted."""

    def frames(self, start: int | None = None, context: int = 0) -> Generator[Frame]:
        """Frames in order: all from `start` on, after at least `context` where there are any."""

    def frames_near(self, time: int) -> Generator[Frame]:
        """Frames from about `time` on, found quickly."""

    def times(self, start: int | None = None, end: int | None = None) -> Iterator[int]:
        """Roughly when each frame in the span is shown, without decoding any."""

    def close(self) -> None: ...
