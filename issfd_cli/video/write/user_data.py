"""Select the SEI user data that an output keeps, and name the rest."""

from collections.abc import Iterable
from dataclasses import replace

from issfd_cli.notices import Notice, dropped
from issfd_cli.video.clip import Frame
from issfd_cli.video.options import VideoOptions
from issfd_cli.video.sei import REGISTERED, SEI_CODECS, SeiMessage
from issfd_cli.video.write.codecs import Encoding
from issfd_cli.video.write.side_data import SIDE_DATA_NAMES

USER_DATA = "per-frame camera data (SEI)"
# ITU-T T.35 prefixes of data that depends on the source's pixels or frame structure. The value is
# a key of SIDE_DATA_NAMES, or None for an encoding hint, whose removal is no loss.
_SOURCE_SPECIFIC = {
    b"\xb5\0\x31GA94\3": "a53_cc",
    b"\xb5\0\x3c\0\1": "dynamic_hdr10_plus",
    b"\xb5\0\x3b": "dovi_conf",
    b"\x26\0\4": "dynamic_hdr_vivid",
    b"\xb4\0\x50": "lcevc",
    b"\xb5\0\x31": None,  # ATSC active format and bar data
    b"\xb5\x58\x90": None,  # AOM film grain
}


def select_messages(
    messages: Iterable[SeiMessage], encoding: Encoding, options: VideoOptions
) -> tuple[tuple[SeiMessage, ...], list[Notice]]:
    """Return the messages that the output keeps, and a notice for each that it drops."""
    kept, notices = [], []
    for payload_type, payload in messages:
        prefix = next(filter(payload.startswith, _SOURCE_SPECIFIC), None)
        if prefix and payload_type == REGISTERED:
            if name := _SOURCE_SPECIFIC[prefix]:
                notices.append(dropped(SIDE_DATA_NAMES[name]))
        elif options.strip_metadata:
            notices.append(dropped(USER_DATA))
        elif encoding.family not in SEI_CODECS:
            notices.append(dropped(f"{USER_DATA}, which only h264 and hevc hold"))
        else:
            kept.append((payload_type, payload))
    return tuple(kept), notices


def filter_user_data(
    frame: Frame, encoding: Encoding, options: VideoOptions, notices: set[str]
) -> Frame:
    """Return `frame` with only the messages that the output keeps; add the rest to `notices`."""
    kept, losses = select_messages(frame.sei_messages, encoding, options)
    notices.update(map(str, losses))
    return replace(frame, sei_messages=kept)
