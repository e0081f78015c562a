"""Random night lighting: how much light falls on each place of a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from issfd_cli.model.gie.estimator import GRID
from issfd_cli.model.ramp import Floats
from issfd_cli.training.scenes import spread

GAMMA = 2.4  # Coded values go as about this root of the light.
HEIGHT, WIDTH = GRID
# Each place of the grid, from 0 to 1.
DOWN, ACROSS = np.meshgrid(*(np.linspace(0, 1, n, dtype=np.float32) for n in GRID), indexing="ij")


def random_field(rng: Generator, knots: int) -> Floats:
    """Smooth noise on the grid with a deviation of about 1, and `knots` values a side."""
    values = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(values, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def squared_distance(rng: Generator, radius: float, stretch: float = 2.2) -> Floats:
    """From a random place, in units of a turned ellipse of about `radius` picture widths."""
    x, y = ACROSS - rng.uniform(0, 1), (DOWN - rng.uniform(0, 1)) * (HEIGHT / WIDTH)
    angle, ratio = rng.uniform(0, np.pi), spread(rng, 1, stretch) ** 0.5
    cos, sin = float(np.cos(angle)) / radius, float(np.sin(angle)) / radius
    return ((x * cos + y * sin) / ratio) ** 2 + ((y * cos - x * sin) * ratio) ** 2


def pools(rng: Generator) -> Floats:
    """Street lamps and headlights: light that falls off with the distance."""
    lit = np.zeros(GRID, np.float32)
    for _ in range(rng.choice((1, 1, 2, 2, 3, 5))):
        falloff = rng.uniform(1.2, 4.5)
        distance = squared_distance(rng, spread(rng, 0.05, 0.2) * falloff**0.5, 3.5)
        lit += spread(rng, 0.5, 1.8) * (1 + distance) ** -falloff
    if rng.random() < 0.3:
        lit *= np.exp(0.4 * random_field(rng, 7))
    return np.minimum(lit, spread(rng, 0.8, 2))


def openings(rng: Generator) -> Floats:
    """Windows, doors and beams: light with straight edges."""
    lit = np.zeros(GRID, np.float32)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        centre, size = rng.uniform(0.05, 0.95, 2) * (WIDTH, HEIGHT), spread(rng, 12, 65)
        sides = size * np.exp(rng.normal(0, 0.35, 2))
        box = centre.tolist(), sides.tolist(), rng.normal() * rng.choice((3, 30))
        corners = cv2.boxPoints(box) + rng.normal(size=(4, 2)) * size * rng.choice((0.01, 0.15))
        # The last argument makes the corners sixteenths of a place.
        cv2.fillPoly(lit, [(corners * 16).astype(np.int32)], spread(rng, 0.7, 1.2), cv2.LINE_8, 4)
    return cv2.GaussianBlur(lit, (0, 0), 0.45 * spread(rng, 1, 3) ** rng.choice((1, 2)))


def patches(rng: Generator) -> Floats:
    """Light of no particular shape, with soft or hard edges."""
    field = random_field(rng, int(rng.integers(2, 7)))
    field = (field - field.mean()) / field.std() - rng.uniform(0, 1.4)
    return 0.5 + 0.5 * np.tanh(field * spread(rng, 0.7, 20))


def object_outline(rng: Generator, picture: Floats) -> Floats:
    """1 inside a region that follows the edges of an RGB `picture` on the grid, and 0 outside."""
    likeness = picture - picture[rng.integers(HEIGHT), rng.integers(WIDTH)]
    distance = cv2.medianBlur(cv2.transform(likeness**2, np.ones((1, 3))), 5)
    distance = distance / (distance.mean() + 1e-6) + squared_distance(rng, spread(rng, 0.15, 0.6))
    return cv2.blur((distance < 1.3).astype(np.float32), (2, 2))
