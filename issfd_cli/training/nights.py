"""Turns well-lit pictures into thumbnails of night scenes whose light is known."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from issfd_cli.model.cells import CODE
from issfd_cli.model.colour import TO_YCBCR
from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.ramp import Floats
from issfd_cli.training import lighting
from issfd_cli.training.lighting import ACROSS, DOWN, GAMMA, HEIGHT, WIDTH
from issfd_cli.training.scenes import Draw, spread

SRGB_OFFSET = 0.055
STARLIGHT = -0.6  # The log light that a starry sky is given, which lifts it a little.
USUAL_MEAN = 0.46  # Of the training photos' luma.


class Night(NamedTuple):
    """thumbnail: Y, Cb and Cr, (3, *GRID). The rest are (1, *GRID).

    log_light: in coded values, 0 when well lit. footage: 1, or 0 on graphics.
    weight: how much an error in the light matters there.
    """

    thumbnail: Floats
    log_light: Floats
    footage: Floats
    weight: Floats


def night(draw: Draw, rng: Generator) -> Night:
    if rng.random() < 0.02:
        return _starry_sky(rng)
    surface = _surface(draw, rng)
    light, colours = _light(surface, rng)
    linear = _to_linear(surface) * colours
    weight = np.ones(GRID, np.float32)
    if rng.random() < 0.15:
        sky = _skyline(rng)
        darkest = float(light.min())
        glow = darkest * spread(rng, 0.002, 0.15) * np.exp(0.3 * lighting.random_field(rng, 2))
        linear += (glow[..., None] * _tint(rng, 0.2) - linear) * sky[..., None]
        light += (darkest - light) * sky
        weight -= 0.7 * sky
    if rng.random() < 0.3:
        glare = _lamps(rng)
        linear += glare
        # Glare counts as the light that would make middle grey as bright.
        light = np.maximum(light, np.minimum(light + glare.max(2) / 0.18, 1.5))
    coded = _to_coded(linear, rng)
    log_light = np.log(light) / GAMMA
    if rng.random() < 0.3:  # A sensor's floor, or raised blacks. Exposure deals with it later.
        floor = spread(rng, 1, 8 if rng.random() < 0.85 else 30) * CODE
        coded += floor * (1 - coded)
        log_light += np.log1p(floor / (coded.mean() - floor + SRGB_OFFSET))
    footage = np.ones(GRID, np.float32)
    if rng.random() < 0.25:
        graphics, cover = _graphics(rng)
        coded += (graphics - coded) * cover[..., None]
        footage -= cover
        # Black is black under any light, and thin strokes have no light of their own.
        solid = cv2.erode(cover, np.ones((2, 2))) > 0.9
        shown = solid & (graphics.max(2) > 3 * CODE)
        log_light[shown] = 0
        weight = np.where(shown, 0.3, weight * footage)
    maps = (np.asarray(each[None], np.float32) for each in (log_light, footage, weight))
    return Night(_stored(coded, rng), *maps)


def _starry_sky(rng: Generator) -> Night:
    """It is footage, and is meant to be dark."""
    glow = spread(rng, 3, 40) * CODE * np.exp(lighting.random_field(rng, 2) * rng.choice((0, 0.2)))
    stars = (rng.random(GRID) < spread(rng, 0.005, 0.3)) * rng.random(GRID) ** 3
    stars = stars * spread(rng, 3, 60) * CODE
    coded = glow[..., None] * _tint(rng, 0.4) + cv2.GaussianBlur(stars, (0, 0), 0.4)[..., None]
    if rng.random() < 0.3:  # Hills or roofs below it
        coded *= (1 - (1 - _skyline(rng, lowest=0.9)) * rng.uniform(0.5, 1))[..., None]
    ones = np.ones((1, *GRID), np.float32)
    return Night(_stored(coded, rng), STARLIGHT * ones, ones, ones)


def _crop(draw: Draw, rng: Generator) -> Floats:
    """RGB on the grid. Bright sources are preferred: the light in a dark one is unknown."""
    while True:
        frames = draw(rng)
        picture = frames[rng.integers(len(frames))]
        if rng.random() < 0.15:
            picture = picture.transpose(1, 0, 2)
        height, width, _ = picture.shape
        aspect = spread(rng, 1.2, 2) if rng.random() < 0.85 else spread(rng, 0.5, 1.2)
        across = max(1, int(min(width, height * aspect) * rng.uniform(0.4, 1)))
        down = max(1, int(across / aspect))
        top, left = rng.integers(height - down + 1), rng.integers(width - across + 1)
        crop = picture[top : top + down, left : left + across][:, :: rng.choice((-1, 1))]
        small = cv2.resize(crop, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        if rng.random() < 0.05 + (small.mean() / 90) ** 3:
            return small * np.float32(CODE)


def _surface(draw: Draw, rng: Generator) -> Floats:
    """A well-lit scene, varied so that a few hundred photos can't be learnt by heart."""
    picture = _crop(draw, rng)
    if rng.random() < 0.3:
        other = _crop(draw, rng)
        picture += (other - picture) * lighting.object_outline(rng, other)[..., None]
    if rng.random() < 0.25:
        picture = np.ascontiguousarray(picture[..., rng.permutation(3)])
    saturation = rng.uniform(0.4, 1.2) if rng.random() < 0.93 else 0.0
    mixing = saturation * np.eye(3) + (1 - saturation) * TO_YCBCR[0]
    picture = cv2.transform(picture, mixing).clip(1e-3, 1)
    # Halfway to the usual exposure, since a photographer's taste is not a lack of light.
    mean = float(np.clip(picture.mean(), 0.1, 0.8))
    picture **= float(np.log(USUAL_MEAN) / np.log(mean)) ** 0.5 * spread(rng, 0.85, 1.18)
    if rng.random() < 0.25:  # Haze
        picture += (picture.mean() - picture) * rng.uniform(0, 0.3)
    return picture


def _light(surface: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Linear light on the grid, as a level and as RGB."""
    kind = rng.random()
    if kind < 0.38:
        level = spread(rng, 0.002, 0.25) if rng.random() < 0.75 else spread(rng, 0.25, 1.5)
        light = np.full(GRID, min(level, 1), np.float32)
        return light, light[..., None] * _tint(rng, 0.15)
    if kind < 0.68:
        lit = lighting.pools(rng)
    elif kind < 0.82:
        lit = lighting.openings(rng)
    elif kind < 0.92:
        lit = lighting.patches(rng)
    else:
        lit = lighting.object_outline(rng, surface)
    if rng.random() < 0.15:
        lit = np.maximum(lit, lighting.pools(rng) * spread(rng, 0.1, 1))
    exposure = spread(rng, 0.7, 1.3) if rng.random() < 0.7 else spread(rng, 0.04, 0.7)
    ambient = max(spread(rng, 0.008, 0.15) * exposure, 0.0015)
    lit = lit * exposure
    colours = lit[..., None] * _tint(rng, 0.1) + ambient * _tint(rng, 0.1)
    return lit + ambient, colours * _tint(rng, 0.1)


def _tint(rng: Generator, deviation: float) -> Floats:
    """Gains on R, G and B that keep luma. One light in six is strongly warm or cold."""
    warmth = rng.normal(0.5, 0.6) * (rng.random() < 1 / 6)
    gains = np.exp(rng.normal(size=3) * deviation * rng.random() + warmth * np.array([0.6, 0, -1]))
    return np.asarray(gains / (gains @ TO_YCBCR[0]), np.float32)


def _skyline(rng: Generator, lowest: float = 0.65) -> Floats:
    """1 in an empty sky above roofs or hills."""
    knots = rng.standard_normal((1, int(rng.integers(2, 14))), np.float32)
    way = cv2.INTER_NEAREST if rng.random() < 0.4 else cv2.INTER_LINEAR
    horizon = rng.uniform(lowest - 0.45, lowest) + 0.1 * cv2.resize(
        knots, (WIDTH, 1), interpolation=way
    )
    return 0.5 + 0.5 * np.tanh((horizon - DOWN) * spread(rng, 8, 100))


def _lamps(rng: Generator) -> Floats:
    """Lamps in view with their glare, as linear RGB."""
    glare = np.zeros((*GRID, 3), np.float32)
    for _ in range(rng.integers(1, 7)):
        distance = lighting.squared_distance(rng, spread(rng, 0.002, 0.02))
        shape = spread(rng, 0.3, 8) * (1 + distance) ** -rng.uniform(1.3, 3)
        glare += shape[..., None] * _tint(rng, 1.2)
    return glare


def _graphics(rng: Generator) -> tuple[Floats, Floats]:
    """Bars, a border, captions or a whole title card: RGB on the grid, and how much it covers."""

    def paint(black: float) -> tuple[int, ...]:
        if rng.random() < black:
            return 0, 0, 0, 255
        level = 255 * min(spread(rng, 0.04, 2.5), 1)
        return *(int(v) for v in level * (1 - rng.random(3) * rng.choice((0, 1)))), 255

    height, width = 3 * HEIGHT, 3 * WIDTH
    layer, kind = np.zeros((height, width, 4), np.uint8), rng.random()
    if kind < 0.7:
        layer[:] = paint(0.5 if kind < 0.5 else 0.25)
    if kind < 0.5:
        margins = rng.uniform(0.03, 0.35, 2) * ((1, 0), (0, 1), (0.6, 0.6))[rng.choice(3)]
        top, left = (margins * (height, width)).astype(int)
        layer[top : height - top, left : width - left] = 0
        if rng.random() < 0.25:
            layer = np.roll(layer, rng.integers((-top, -left), (top + 1, left + 1)), (0, 1))
    if kind >= 0.5 or rng.random() < 0.3:
        for _ in range(rng.integers(1, 6)):
            x, y = int(rng.integers(int(width * 0.7))), int(rng.integers(height))
            if rng.random() < 0.3:
                corner = x + int(spread(rng, 10, 160)), y + int(spread(rng, 2, 35))
                cv2.rectangle(layer, (x, y), corner, paint(0), -1)
            text = "".join(map(chr, rng.integers(48, 123, rng.integers(3, 20))))
            ink, size = (*(int(spread(rng, 110, 255)),) * 3, 255), spread(rng, 0.2, 1.2)
            cv2.putText(layer, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1 + int(size))
    small = cv2.resize(layer, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) * np.float32(CODE)
    colours, cover = small[..., :3] / np.maximum(small[..., 3:], 1e-3), small[..., 3]
    if 0.5 <= kind < 0.55:  # Some cards have a gradient.
        colours *= (1 - rng.random() * (DOWN, ACROSS)[rng.choice(2)])[..., None]
    return colours, cover


def _to_linear(coded: Floats) -> Floats:
    return np.maximum(((coded + SRGB_OFFSET) / (1 + SRGB_OFFSET)) ** GAMMA - 8e-4, 0)


def _to_coded(linear: Floats, rng: Generator) -> Floats:
    """A power curve with a straight foot, from nearly pure gamma past sRGB's to BT.709's."""
    offset, foot = rng.uniform(0.02, 0.1), spread(rng, 4.5, 20)
    linear = linear.clip(0, 1)
    curved = (1 + offset) * linear ** (1 / GAMMA) - offset
    knee = (GAMMA * offset / ((1 + offset) * (GAMMA - 1))) ** GAMMA  # Where a tangent meets zero.
    slope = ((1 + offset) * knee ** (1 / GAMMA) - offset) / knee
    return np.minimum(np.where(linear < knee, linear * slope, curved), linear * foot + curved / 2)


def _stored(coded: Floats, rng: Generator) -> Floats:
    """As YCbCr after what is left of noise, rounding and chroma offsets at a thumbnail's size."""
    ycbcr: Floats = cv2.transform(np.asarray(coded, np.float32), TO_YCBCR).transpose(2, 0, 1)
    ycbcr[1:] += rng.normal(size=(2, 1, 1)) * 0.6 * CODE
    if rng.random() < 0.4:  # A codec leaves smooth areas on whole codes.
        ycbcr += (np.round(ycbcr * 219) / 219 - ycbcr) * rng.uniform(0.5, 1)
    if rng.random() < 0.6:
        ycbcr += rng.standard_normal(ycbcr.shape, np.float32) * (spread(rng, 0.03, 0.8) * CODE)
    return np.ascontiguousarray(ycbcr)
