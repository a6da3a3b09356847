"""One touch of a finger on an optical sensor."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sim.synthetic.prints.noise import Field, centred_grid, enlarge, smooth_noise
from sim.synthetic.prints.skin import Skin

SENSOR = (480, 400)
CELL = 4
"""Placement and pressure change slowly, so they are computed once for this many pixels each way."""


@dataclass(frozen=True)
class Condition:
    """How a finger is pressed, and the state of its skin."""

    pressure: tuple[float, float]
    """The range of how far the skin sinks onto the glass, in ridge heights: 0 makes ridges as wide as valleys."""
    patchiness: float
    grain: float
    contact: tuple[float, float]
    """The range of the contact's width and length, as shares of the finger's."""
    roll: float
    """How far from the middle of the finger the contact is centred, in pixels."""
    drag: float
    """How far the skin slips around the contact's middle, in pixels."""


CONDITIONS = {
    "good": Condition((-0.05, 0.45), patchiness=0.17, grain=0.27, contact=(0.86, 1.04), roll=22, drag=7),
    "dry": Condition((-0.7, -0.45), patchiness=0.24, grain=0.38, contact=(0.85, 1.0), roll=22, drag=6),
    "wet": Condition((0.75, 1.0), patchiness=0.26, grain=0.24, contact=(0.95, 1.1), roll=22, drag=9),
    "partial": Condition((-0.1, 0.35), patchiness=0.16, grain=0.24, contact=(0.55, 0.68), roll=65, drag=7),
    "poor": Condition((-0.6, -0.3), patchiness=0.48, grain=0.58, contact=(0.6, 0.76), roll=50, drag=11),
}


def press(skin: Skin, condition: Condition, random: np.random.Generator) -> NDArray[np.uint8]:
    x, y = _placement(random)
    pressure = _pressure(x, y, skin, condition, random)
    x, y = _distort(x, y, condition.drag, random)

    rows, columns = skin.relief.shape
    across, down = (enlarge(axis, SENSOR, cv2.INTER_LINEAR) for axis in (x + columns / 2, y + rows / 2))
    depth = np.asarray(cv2.remap(skin.relief, across, down, cv2.INTER_LINEAR), np.float32)
    depth += enlarge(pressure, SENSOR, cv2.INTER_LINEAR)
    depth += condition.grain * smooth_noise(random, SENSOR, 2.6)
    return _expose(depth, random)


def _placement(random: np.random.Generator) -> tuple[Field, Field]:
    """For each cell of the sensor, the place on a rigid finger that lies over it."""
    x, y = centred_grid(SENSOR, CELL)
    x, y = x - random.uniform(-30, 30), y - random.uniform(-30, 30)
    turn = np.radians(random.triangular(-17, 0, 17))
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    return cos * x - sin * y, sin * x + cos * y


def _pressure(x: Field, y: Field, skin: Skin, condition: Condition, random: np.random.Generator) -> Field:
    """Level over an egg-shaped contact, falling away at its rim."""
    bearing, reach = random.uniform(0, 2 * np.pi), condition.roll * random.uniform(0.5, 1.4)
    across = (x - float(0.7 * reach * np.cos(bearing))) / (skin.half_width * random.uniform(*condition.contact))
    along = (y - float(1.2 * reach * np.sin(bearing))) / (skin.half_length * random.uniform(*condition.contact))
    radius = across**2 * (1 - 0.2 * np.tanh(2 * along)) + np.abs(along) ** 2.4
    edge = np.maximum(radius, (x / 185) ** 2 + (y / 265) ** 4) + 0.04 * smooth_noise(random, x.shape, 9)
    patches = smooth_noise(random, x.shape, 16) + 0.6 * smooth_noise(random, x.shape, 5)
    rim = 0.25 * edge + 14 * np.clip(edge - 0.8, 0, 1) ** 2
    return np.asarray(random.uniform(*condition.pressure) + 0.12 + condition.patchiness * patches - rim, np.float32)


def _distort(x: Field, y: Field, drag: float, random: np.random.Generator) -> tuple[Field, Field]:
    """The middle of the contact sticks to the glass while the skin around it slides and twists."""
    slip = 1 - np.exp(-((x / 130) ** 2 + (y / 170) ** 2))
    slide_x, slide_y, twist = (random.normal(0, spread) for spread in (drag, drag, drag / 170))
    dx = slip * (slide_x - twist * y) + random.normal(0, 0.012) * x + 0.25 * drag * smooth_noise(random, x.shape, 24)
    dy = slip * (slide_y + twist * x) + random.normal(0, 0.012) * y + 0.25 * drag * smooth_noise(random, x.shape, 24)
    return np.asarray(x + dx, np.float32), np.asarray(y + dy, np.float32)


def _expose(depth: Field, random: np.random.Generator) -> NDArray[np.uint8]:
    """Skin that meets the glass is dark, and darker the harder it presses."""
    ground, ridge = random.uniform(244, 251), random.uniform(15, 75)
    ink = np.tanh(np.maximum(random.uniform(1.0, 1.4) * (depth + 0.25), 0))
    grey = cv2.GaussianBlur(ground - (ground - ridge) * ink, (3, 3), 0.6)
    return grey.astype(np.uint8) + (np.frombuffer(random.bytes(grey.size), np.uint8).reshape(SENSOR) & 3)
