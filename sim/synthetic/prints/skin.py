"""What stays the same from one touch to the next: the finger's size and its relief, with pores and creases."""

from dataclasses import dataclass

import cv2
import numpy as np

from sim.synthetic.prints.flow import PAD
from sim.synthetic.prints.noise import Field, enlarge, smooth_noise


@dataclass(frozen=True)
class Skin:
    """One finger's size, and the height of its skin at each place."""

    relief: Field
    half_width: float
    half_length: float


def draw_skin(ridges: Field, random: np.random.Generator) -> Skin:
    relief = enlarge(ridges + 0.16 * smooth_noise(random, ridges.shape, 2) - _creases(ridges.shape, random), PAD)
    relief -= _pores(relief, random)
    size = random.uniform(0.9, 1.1)
    return Skin(relief, size * random.uniform(132, 148), size * random.uniform(200, 220))


def _pores(relief: Field, random: np.random.Generator) -> Field:
    pores = np.zeros_like(relief)
    places = random.integers(relief.size, size=random.integers(2000, 7000))
    crests = places[relief.flat[places] > 0.8]
    pores.flat[crests] = random.uniform(3, 8, crests.size)
    return np.asarray(cv2.GaussianBlur(pores, (5, 5), 1.0), np.float32)


def _creases(shape: tuple[int, ...], random: np.random.Generator) -> Field:
    """Furrows that mostly run across the finger."""
    creases = np.zeros(shape, np.uint8)
    for _ in range(random.geometric(0.3) - 1):
        headings = random.normal(0, 0.6) + np.cumsum(random.normal(0, 0.12, 6))
        steps = random.uniform(5, 16) * np.column_stack([np.cos(headings), np.sin(headings)])
        path = random.uniform((0, 0), (0.7 * shape[1], shape[0])) + np.cumsum(steps, axis=0)
        cv2.polylines(creases, [path.astype(np.int32)], False, (int(random.integers(110, 255)),), 1, cv2.LINE_AA)
    return creases * np.float32(1.8 / 255)
