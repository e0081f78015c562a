"""Match the SEI user data of each packet to the frame that it decodes to."""

import itertools

from av import VideoCodecContext, VideoFrame

from issfd_cli.video.clip import AnyPacket
from issfd_cli.video.sei import SEI_CODECS, SeiMessage, parse_messages

_FIRST_KEY = -(1 << 62)  # Lower than any timestamp.
_MAX_PENDING_PACKETS = 256  # More than a decoder's reordering and thread delays together.


class SeiTracker:
    """A decoder reorders frames and passes only their pts on, and a raw stream has no pts.

    So a packet with messages gets a unique key as its pts, and its frame gets the pts back.
    """

    def __init__(self, context: VideoCodecContext) -> None:
        self._codec, self._extradata = context.codec.canonical_name, context.extradata or b""
        self._keys = itertools.count(_FIRST_KEY)
        self._pending: dict[int | None, tuple[int | None, tuple[SeiMessage, ...]]] = {}

    def register_packet(self, packet: AnyPacket) -> None:
        """Call this just before `packet` is decoded."""
        if self._codec not in SEI_CODECS:
            return
        if messages := parse_messages(memoryview(packet), self._codec, self._extradata):
            key = next(self._keys)
            self._pending[key], packet.pts = (packet.pts, tuple(messages)), key
            self._pending.pop(key - _MAX_PENDING_PACKETS, None)  # It decoded to no frame.

    def pop_messages(self, frame: VideoFrame) -> tuple[SeiMessage, ...]:
        """Return the messages of `frame`, and restore its pts."""
        pts = frame.pts if frame.pts is not None and frame.pts > _FIRST_KEY // 2 else None
        frame.pts, messages = self._pending.pop(frame.pts, (pts, ()))
        return messages
