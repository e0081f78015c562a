"""A picture of any layout as a packed frame, and the enhanced frame back in that layout."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from issfd_cli.engine import hdr, samples
from issfd_cli.errors import InputError
from issfd_cli.model.cells import CELL, CHANNELS, PLANES, cell_means, pack, unpack
from issfd_cli.model.colour import to_rgb, to_ycbcr
from issfd_cli.model.transfer import later, upload
from issfd_cli.picture import MAX_SIDE, Colour, Picture, Plane

Collect = Callable[[], Picture]  # Gives a picture that a device may still be working on.


class Canvas:
    """It waits in the look-ahead, so ordinary 4:2:0 stays in its integer codes until it is used."""

    def __init__(self, picture: Picture, device: torch.device) -> None:
        self.picture, self.device = picture, device
        self.height, self.width = picture.planes[0].shape
        if not 0 < min(self.height, self.width) <= max(self.height, self.width) <= MAX_SIDE:
            raise InputError(
                f"a frame is {self.width}x{self.height}; sides must be 1 to {MAX_SIDE} pixels"
            )
        self.half = (self.height + 1) // 2, (self.width + 1) // 2
        colour = picture.colour
        is_420 = colour.matrix != "rgb" and [p.shape for p in picture.planes[1:]] == [self.half] * 2
        self.direct = is_420 and colour.transfer != "pq"
        # On a CPU, packing plain codes again costs little, and a copy for each waiting frame much.
        self._kept = None if self.direct and device.type == "cpu" else pack(self._planes())

    @property
    def layout(self) -> object:
        """Frames can share a state only while this stays the same."""
        return self.height, self.width, self.picture.interlaced, self.picture.colour.transfer

    def pixels(self) -> Tensor:
        """A fresh packed frame. HDR highlights are held at white, and `finish` gives them back."""
        pixels = self._levels()
        return pixels if self.picture.colour.transfer == "sdr" else pixels.clamp_(max=1)

    def means(self) -> Tensor:
        """The `cell_means` of `pixels`. Plain codes on a CPU give them without being packed."""
        colour = self.picture.colour
        if self._kept is not None or colour.transfer != "sdr":
            return cell_means(self.pixels())
        means = []
        for plane, (_, side), (zero, span) in zip(
            self._planes(), PLANES, colour.levels(), strict=True
        ):
            rows = plane[0].unflatten(0, (-1, side)).sum(1, dtype=torch.float32)
            sums = rows.unflatten(1, (-1, side)) @ torch.ones(side)
            means.append(sums.div_(side * side).sub_(zero).div_(span))
        return torch.stack(means)[None]

    def opacity(self) -> Tensor | None:
        """The least opacity in each cell, from 0 to 1: (1, 1, rows, columns). None is opaque."""
        alpha = self.picture.alpha
        if alpha is None:
            return None
        alpha = alpha[_field_order(len(alpha))] if self.picture.interlaced else alpha
        opacity = samples.upload_codes(alpha, self.device) / self.picture.colour.top_code
        return -F.max_pool2d(-opacity[None, None], CELL, ceil_mode=True)

    def untouched(self, depth: int | None) -> Picture:
        colour = self._colour(depth)
        if colour == self.picture.colour:
            return replace(
                self.picture, planes=tuple(np.array(p, order="C") for p in self.picture.planes)
            )
        planes = samples.encode(samples.decode(self.picture, torch.device("cpu")), colour)
        return replace(self.picture, planes=planes, colour=colour)

    def finish(self, planes: list[Tensor], depth: int | None, fine_colour: float) -> Collect:
        """Start on the picture of 4:2:0 `planes`, which are overwritten. The result collects it.

        `fine_colour` is the share kept of the source's chroma that is finer than 4:2:0.
        """
        colour = self._colour(depth)
        if colour.transfer != "sdr":
            planes[0] += unpack(self._levels())[0][0].sub_(1).clamp_(min=0)
        sizes = (self.height, self.width), self.half, self.half
        planes = [plane[:h, :w] for plane, (h, w) in zip(planes, sizes, strict=True)]
        codes = self._restored(planes, colour, 0 if self.direct else fine_colour)
        download = later(lambda: codes, self.device)

        def collect() -> Picture:
            stored = [samples.as_plane(plane) for plane in download()]
            if self.picture.interlaced:
                stored = [plane[np.argsort(_field_order(len(plane)))] for plane in stored]
            return replace(self.picture, planes=tuple(stored), colour=colour)

        return collect

    def _colour(self, depth: int | None) -> Colour:
        return replace(self.picture.colour, depth=depth or self.picture.colour.depth)

    def _planes(self) -> list[Tensor]:
        """4:2:0 in whole cells, each (1, height, width): codes if `direct`, and else levels."""
        if self.direct:
            planes = [samples.upload_codes(plane, self.device) for plane in self._unwoven().planes]
        else:
            luma, *chroma = self._ycbcr()
            planes = [luma, *(self._halved(plane) for plane in chroma)]
        return [_padded(plane, side)[None] for plane, (_, side) in zip(planes, PLANES, strict=True)]

    def _levels(self) -> Tensor:
        packed = pack(self._planes()) if self._kept is None else self._kept
        if not self.direct:
            return packed.clone()
        lowest, step = _coding(self.picture.colour, self.device)
        pixels = packed.float()
        return torch.addcmul(lowest, pixels, step, out=pixels)

    def _unwoven(self) -> Picture:
        if not self.picture.interlaced:
            return self.picture
        planes = tuple(plane[_field_order(len(plane))] for plane in self.picture.planes)
        return replace(self.picture, planes=planes)

    def _ycbcr(self) -> list[Tensor]:
        """Gamma-coded planes; chroma is at the source's size, except for PQ."""
        colour, planes = self.picture.colour, samples.decode(self._unwoven(), self.device)
        if len(planes) == 1:
            planes += [planes[0].new_zeros(self.half)] * 2
        elif colour.matrix == "rgb":
            planes = to_ycbcr(planes, "rgb")
        if colour.transfer == "pq":
            rgb = to_rgb([self._repeated(plane) for plane in planes], colour.matrix)
            return to_ycbcr([hdr.from_pq(plane) for plane in rgb], colour.matrix)
        return [plane / _white(colour) for plane in planes] if colour.transfer == "hlg" else planes

    def _restored(self, planes: list[Tensor], colour: Colour, fine: float) -> list[Tensor]:
        """Codes in the source's layout."""
        sizes = [plane.shape for plane in self.picture.planes]
        luma, *chroma = planes
        working = luma.shape if colour.transfer == "pq" else sizes[-1]
        chroma = [self._resized(plane, working) for plane in chroma]
        if fine:
            for plane, own in zip(chroma, self._ycbcr()[1:], strict=True):
                smooth = self._resized(self._halved(own), working)
                plane.add_(self._resized(own, working) - smooth, alpha=fine)
        planes = [luma.clamp_(min=0), *chroma]
        if colour.transfer == "pq":
            rgb = to_rgb(planes, colour.matrix)
            planes = to_ycbcr([hdr.to_pq(plane) for plane in rgb], colour.matrix)
        elif colour.transfer == "hlg":
            planes = [plane * _white(colour) for plane in planes]
        if colour.matrix == "rgb" and len(sizes) == 3:
            planes = to_rgb(planes, "rgb")
        return samples.quantise(
            [self._resized(p, s) for p, s in zip(planes, sizes, strict=False)], colour
        )

    def _halved(self, plane: Tensor) -> Tensor:
        return self._resized(plane, self.half)

    def _resized(self, plane: Tensor, size: tuple[int, ...]) -> Tensor:
        """By whole factors, so that chroma stays in place beside an odd side."""
        down = [max(1, round(a / b)) for a, b in zip(plane.shape, size, strict=True)]
        if max(down) > 1:
            plane = F.avg_pool2d(plane[None], down, ceil_mode=True)[0]
        up = [-(-b // a) for a, b in zip(plane.shape, size, strict=True)]
        if max(up) > 1:
            plane = F.interpolate(plane[None, None], scale_factor=up, mode="bicubic")[0, 0]
        return plane[: size[0], : size[1]]

    def _repeated(self, plane: Tensor) -> Tensor:
        """At full size by repetition, which `_resized` undoes exactly."""
        for axis, side in enumerate((self.height, self.width)):
            plane = plane.repeat_interleave(-(-side // plane.shape[axis]), axis)
        return plane[: self.height, : self.width]


@cache
def _coding(colour: Colour, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each packed channel's level at code 0, and the step from one code to the next."""
    zero, span = np.repeat(colour.levels(), [side * side for _, side in PLANES], 0).T
    table = np.array([-zero / span, 1 / span], np.float32) / _white(colour)
    lowest, step = upload(table, device).view(2, CHANNELS, 1, 1)
    return lowest, step


def _white(colour: Colour) -> float:
    return hdr.HLG_WHITE if colour.transfer == "hlg" else 1.0


def _field_order(height: int) -> Plane:
    """One field above the other, mirrored: they meet at the same edge, and nothing mixes them."""
    return np.concatenate([np.arange(0, height, 2), np.arange(1, height, 2)[::-1]])


def _padded(plane: Tensor, side: int) -> Tensor:
    for axis, length in enumerate(plane.shape):
        if length % side:
            edge = plane.narrow(axis, length - 1, 1)
            plane = torch.cat([plane, *[edge] * (-length % side)], axis)
    return plane
