"""Write a clip as a folder of PNG or TIFF frames."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from issfd_cli.video.checksum.image import PLACEHOLDER, embed_record
from issfd_cli.video.checksum.record import Record
from issfd_cli.video.clip import AnyPacket, Clip
from issfd_cli.video.read.folder import FrameFolder
from issfd_cli.video.stamp import Stamp
from issfd_cli.video.stills.write import stamped_png, stamped_tiff
from issfd_cli.video.write.containers import FRAME_CODEC_SUFFIXES


def write_frames(
    folder: Path, packets: Iterable[AnyPacket], codec: str, clip: Clip, stamp: Stamp, record: Record
) -> int:
    """Save packets under their sources' names, or numbered from 1; return their number."""
    folder.mkdir()
    count, suffix = 0, FRAME_CODEC_SUFFIXES[codec]
    stamped = stamped_png if codec == "png" else stamped_tiff
    pairs = itertools.pairwise(itertools.chain(packets, [None]))
    for count, (packet, following) in enumerate(pairs, 1):
        assert packet is not None
        named = isinstance(clip, FrameFolder) and clip.path_at(packet.pts or 0).stem
        own = replace(stamp, frames=count if following is None else 0)
        with (folder / f"{named or f'{count:06}'}{suffix}").open("xb") as file:
            data = stamped(bytes(packet), f"{own}{PLACEHOLDER}")
            file.write(embed_record(data, replace(record, frame_number=count)))
            file.flush()
            os.fsync(file.fileno())
    return count
