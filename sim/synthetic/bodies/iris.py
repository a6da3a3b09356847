"""A generated eye in near infrared, with its lids, lashes and the skin round it."""

import cv2
import numpy as np

from device.traits.base import Sample
from sim.synthetic.prints.noise import Field, centred_grid, smooth_noise

SHAPE = (240, 320)
RADIUS = 54  # of the iris, in pixels
FIBRES = (24, 160)  # the iris's pattern, by depth and angle


def sample(subject: int, take: int) -> Sample:
    """Each take has its own position, roll, distance, pupil size, squint, exposure and noise."""
    person, moment = np.random.default_rng([1, subject]), np.random.default_rng([2, subject, take])
    x, y = centred_grid(SHAPE, 1)
    pose = np.exp(1j * moment.uniform(-0.05, 0.05)) / (RADIUS * moment.uniform(0.95, 1.05))
    place = ((x + 1j * y - complex(*moment.uniform(-10, 10, 2)) - 12j) * pose).astype(np.complex64)

    globe = _globe(place, person, pupil=moment.uniform(0.32, 0.42))
    arch = 1 - (place.real / person.uniform(1.8, 2.2)) ** 2
    slant = place.imag - person.uniform(-0.1, 0.1) * place.real
    upper = slant + arch * (person.uniform(0.7, 0.9) + moment.uniform(-0.03, 0.03))
    opening = _step(np.minimum(upper, arch * person.uniform(0.8, 0.95) - slant))
    lashes = 1 - 0.6 * np.exp(-((upper / 0.07) ** 2)) * (arch > 0)
    picture = (opening * globe + (1 - opening) * _skin(place, person)) * lashes * moment.uniform(0.85, 1.1)
    picture += 255 * _step(0.05 - np.abs(place - 0.1j)) + 1.5 * moment.standard_normal(SHAPE, np.float32)
    return Sample(picture.clip(0, 255).astype(np.uint8))


def _globe(place: np.ndarray, person: np.random.Generator, pupil: float) -> Field:
    fibres = smooth_noise(person, FIBRES, 2) + smooth_noise(person, FIBRES, 5)
    distance, turn = np.abs(place), np.angle(place) / (2 * np.pi) + 0.25  # the seam is under the upper lid
    iris = 85 + 6 * _look_up(fibres, turn % 1, (distance - pupil) / (1 - pupil))
    return 18 + (iris - 18) * _step(distance - pupil) + (170 - iris) * _step((distance - 1) / 3)


def _skin(place: np.ndarray, person: np.random.Generator) -> Field:
    """Creases run round the eye, and wander in each person's own way."""
    surface = _look_up(smooth_noise(person, (60, 80), 9), place.real / 7 + 0.5, place.imag / 6 + 0.55)
    return 175 + 14 * np.sin(5 * surface + 14 * np.hypot(place.real / 1.8, place.imag))


def _look_up(field: Field, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    xs, ys = (across * (field.shape[1] - 1)).astype(np.float32), (down * (field.shape[0] - 1)).astype(np.float32)
    return np.asarray(cv2.remap(field, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)


def _step(distance: np.ndarray) -> np.ndarray:
    """From 0 to 1 over two pixels."""
    return np.clip(0.5 + distance * RADIUS / 2, 0, 1)
