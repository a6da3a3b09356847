"""Generated open hands, palm to the camera, against a dark background."""

from functools import lru_cache

import cv2
import numpy as np

from device.traits.base import Sample
from device.traits.common.pictures import blur
from sim.synthetic.bodies.hands import ROWS, SHAPE, photograph, stroke, wander
from sim.synthetic.prints.noise import Field, smooth_noise

SEED = 0x9A13
MIDDLE = 240 + 225j
FINGERS = ((-57, -0.3, 115), (-19, -0.1, 130), (19, 0.1, 122), (57, 0.35, 95))  # root, lean in radians, length
PRINCIPAL = (
    (70 - 35j, 3.2, 28),
    (-70 - 25j, 0.3, 28),
    (-68 - 15j, 0.9, 24),
)  # heart, head, life: start, heading, steps


def sample(subject: int, take: int) -> Sample:
    return photograph(_hand(subject), np.random.default_rng([SEED, subject, take + 1]))


@lru_cache(16)
def _hand(subject: int) -> Field:
    random = np.random.default_rng([SEED, subject, 0])
    shape, principal, creases = np.zeros((3, *SHAPE), np.uint8)
    cv2.fillConvexPoly(
        shape, np.array([(168, 160), (312, 160), (318, 250), (295, 315), (185, 315), (162, 250)]), (255,)
    )
    stroke(shape, [MIDDLE + 60j, MIDDLE.real + ROWS * 1j], 105)
    stroke(shape, [MIDDLE - 45 + 55j, MIDDLE - 140 - 5j], 36)
    for root, lean, length in FINGERS:
        base = MIDDLE + root - 62j
        stroke(shape, [base, base - 1j * length * random.uniform(0.85, 1) * np.exp(1j * lean)], 28)
    for start, heading, steps in PRINCIPAL:
        moved = MIDDLE + start + complex(*random.normal(0, 7, 2))
        stroke(principal, wander(random, moved, heading + random.normal(0, 0.12), steps, 0.05), 2)
    for _ in range(130):
        start = MIDDLE + complex(*random.uniform(-80, 80, 2))
        path = wander(random, start, random.uniform(0, 2 * np.pi), int(random.integers(3, 10)), 0.12)
        stroke(creases, path, 1, int(random.integers(80, 255)))
    skin = 1 - (0.2 * blur(principal, 1.2) + 0.13 * blur(creases, 0.9)) / 255
    skin += 0.012 * smooth_noise(random, SHAPE, 3) + 0.03 * smooth_noise(random, SHAPE, 30)
    return np.asarray(25 + (170 * skin - 25) * blur(shape, 1.5) / 255, np.float32)
