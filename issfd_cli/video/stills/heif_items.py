"""What libheif does not report of a HEIC or AVIF: its item types and its crop rectangle."""

import io
import struct
from collections.abc import Iterator
from fractions import Fraction

from issfd_cli.picture import Plane
from issfd_cli.video.write.boxes import Box


def has_gain_map(data: bytes) -> bool:
    """Whether it has a tone map item, which applies an ISO 21496-1 gain map."""
    for entry in _read_boxes(data, b"meta", b"iinf", b"infe"):
        type_offset = 8 if entry[:1] == b"\x02" else 10  # Version 3 has a 32-bit item ID.
        if entry[type_offset : type_offset + 4] == b"tmap":
            return True
    return False


def crop_clean_aperture(pixels: Plane, data: bytes) -> Plane:
    """Apply the primary item's `clap` property, unless it has none or an invalid one."""
    properties = [
        (box.type, data[box.body : box.end]) for box in _find_boxes(data, b"meta", b"iprp", b"ipco")
    ]
    for index in _read_property_indices(data):
        kind, body = properties[index - 1] if 0 < index <= len(properties) else (b"", b"")
        if kind == b"clap" and len(body) == 32:
            terms = struct.unpack(">IIIIiIiI", body)
            width, height, x, y = map(Fraction, terms[::2], (each or 1 for each in terms[1::2]))
            left, top = (pixels.shape[1] - width) / 2 + x, (pixels.shape[0] - height) / 2 + y
            cropped = pixels[int(top) :, int(left) :][: int(height), : int(width)]
            if min(left, top) >= 0 and cropped.size and cropped.shape[:2] == (height, width):
                return cropped
    return pixels


def _read_property_indices(data: bytes) -> Iterator[int]:
    """The primary item's properties, as 1-based indices into `ipco`."""
    primary_ids = [int.from_bytes(body[4:]) for body in _read_boxes(data, b"meta", b"pitm")]
    for body in _read_boxes(data, b"meta", b"iprp", b"ipma"):
        id_size, index_size = 4 if body[0] else 2, 2 if body[3] & 1 else 1
        entries = io.BytesIO(body[8:])
        while item_id := entries.read(id_size):
            for _ in range(int.from_bytes(entries.read(1))):
                association = int.from_bytes(entries.read(index_size))
                if int.from_bytes(item_id) in primary_ids:
                    yield association % (1 << (8 * index_size - 1))  # Less the "essential" bit.


def _read_boxes(data: bytes, *path: bytes) -> list[bytes]:
    """The payload of each box at `path`."""
    boxes = _find_boxes(data, *path[:-1])
    return [data[box.body : box.end] for box in boxes if box.type == path[-1]]


def _find_boxes(data: bytes, *path: bytes) -> list[Box]:
    """The children of the boxes at `path`."""
    file = io.BytesIO(data)
    boxes = list(Box(b"", 0, 0, len(data)).children(file))
    for kind in path:
        children = []
        for parent in (box for box in boxes if box.type == kind):
            # Both have a version and flags before their children; `iinf` has an entry count too.
            prefix_sizes = {b"meta": 4, b"iinf": 8 if any(parent.read(file, 1)) else 6}
            children += parent.children(file, prefix_sizes.get(kind, 0))
        boxes = children
    return boxes
