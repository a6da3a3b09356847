"""What generated palms and veins share: wandering lines, and a camera that never sees a hand the same way twice."""

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample
from sim.synthetic.prints.noise import Field, smooth_noise

ROWS, COLUMNS = SHAPE = 360, 480
SUBPIXEL = 4  # bits


def stroke(canvas: NDArray[np.uint8], path: NDArray[np.complex128] | list[complex], width: int, ink: int = 255) -> None:
    points = np.rint(np.column_stack([np.real(path), np.imag(path)]) * 2**SUBPIXEL).astype(np.int32)
    cv2.polylines(canvas, [points], False, (ink,), width, cv2.LINE_AA, SUBPIXEL)


def wander(
    random: np.random.Generator, start: complex, heading: float, steps: int, bend: float
) -> NDArray[np.complex128]:
    """Steps of 4 pixels, each turned from the last by about `bend` radians."""
    return start + np.cumsum(4 * np.exp(1j * (heading + np.cumsum(random.normal(0, bend, steps)))))


def photograph(scene: Field, random: np.random.Generator) -> Sample:
    """Shifted, turned, nearer or farther, slightly bent, unevenly lit and noisy."""
    middle = complex(COLUMNS, ROWS) / 2
    pose = random.uniform(0.95, 1.05) * np.exp(1j * random.uniform(-0.15, 0.15))
    seen = (np.arange(COLUMNS) + 1j * np.arange(ROWS)[:, None] - middle) * pose + middle
    x, y = (
        (part + random.uniform(-8, 8) + 0.8 * smooth_noise(random, SHAPE, 120)).astype(np.float32)
        for part in (seen.real, seen.imag)
    )
    frame = cv2.remap(scene, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    light = random.uniform(0.8, 1.1) * (1 + 0.04 * smooth_noise(random, SHAPE, 200))
    return Sample((frame * light + 1.5 * random.standard_normal(SHAPE, np.float32)).clip(0, 255).astype(np.uint8))
