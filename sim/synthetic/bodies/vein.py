"""Generated backs of fists in the near infrared, the arm coming from the top of the frame."""

from functools import lru_cache

import cv2
import numpy as np

from device.traits.base import Sample
from device.traits.common.pictures import blur
from sim.synthetic.bodies.hands import SHAPE, photograph, stroke, wander
from sim.synthetic.prints.noise import Field, smooth_noise

SEED = 0x7E19


def sample(subject: int, take: int) -> Sample:
    return photograph(_hand(subject), np.random.default_rng([SEED, subject, take + 1]))


@lru_cache(16)
def _hand(subject: int) -> Field:
    random = np.random.default_rng([SEED, subject, 0])
    shape, veins = np.zeros((2, *SHAPE), np.uint8)
    cv2.fillConvexPoly(shape, np.array([(175, 0), (305, 0), (345, 190), (335, 275), (145, 275), (135, 190)]), (255,))
    for knuckle in (168, 216, 264, 312):
        cv2.circle(shape, (knuckle, int(random.integers(268, 282))), 25, (255,), cv2.FILLED)
    for start in np.linspace(175, 305, 4) + random.normal(0, 14, 4):
        trunk = wander(random, start + 60j, np.pi / 2 + random.normal(0, 0.2), 52, 0.1)
        stroke(veins, trunk, int(random.integers(4, 7)))
        for fork in random.choice(trunk[8:], 3):
            heading = np.pi / 2 + random.choice([-1, 1]) * random.uniform(0.5, 1.4)
            stroke(veins, wander(random, fork, heading, int(random.integers(8, 18)), 0.15), 3, 220)
    skin = 1 - 0.28 * blur(veins, 2.5) / 255 + 0.02 * smooth_noise(random, SHAPE, 25)
    return np.asarray(4 + 190 * skin * blur(shape, 3) / 255, np.float32)
