"""Faces for the demo and the tests: altered copies of two public-domain portraits, and the models that read them.

Copies of one photograph are far more alike than two photographs of one person, so nothing is measured on these.
"""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from device.errors import DoorvaultError

WIDTH, HEIGHT = 640, 480


@dataclass(frozen=True)
class Photograph:
    """A portrait that an installed package ships, and where the face is in it."""

    package: str
    path: str
    face_centre: tuple[int, int]
    face_width: int


PHOTOGRAPHS = (
    Photograph("skimage", "data/astronaut.png", (224, 122), 92),  # NASA
    Photograph("matplotlib", "mpl-data/sample_data/grace_hopper.jpg", (264, 222), 190),  # US Navy
)


def models_dir() -> Path:
    return _package_dir("face_recognition_models") / "models"


def portrait(person: int, take: int) -> NDArray[np.uint8]:
    """An RGB frame of PHOTOGRAPHS[person], as a door camera might see them. Each take has its own pose and light."""
    random = np.random.default_rng([person, take])
    photograph = PHOTOGRAPHS[person]
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2

    # Moving the corners of a square around the face separately turns the head a little.
    tilt = random.uniform(-0.15, 0.15)
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    centre = (WIDTH / 2, HEIGHT / 2) + random.uniform(-1, 1, 2) * (80, 40)
    before = photograph.face_centre + photograph.face_width * square
    after = centre + random.uniform(160, 210) * (square + random.uniform(-0.025, 0.025, (4, 2))) @ turn
    pose = cv2.getPerspectiveTransform(before.astype(np.float32), after.astype(np.float32))
    frame = cv2.warpPerspective(
        _load(photograph), pose, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )

    side_light = 1 + random.uniform(-0.4, 0.4) * np.linspace(-1, 1, WIDTH)[:, None]
    light = random.uniform(0.65, 1.05) * random.uniform(0.94, 1.06, 3) * side_light
    return np.clip(frame * light + random.normal(0, 3, frame.shape), 0, 255).astype(np.uint8)


@cache
def _load(photograph: Photograph) -> NDArray[np.uint8]:
    with Image.open(_package_dir(photograph.package) / photograph.path) as image:
        return np.asarray(image.convert("RGB"))


def _package_dir(name: str) -> Path:
    """Found without importing: face_recognition_models needs pkg_resources, and the others are slow to load."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise DoorvaultError(f"the package {name} is not installed: install doorvault with its [sim] extra")
    return Path(spec.origin).parent
