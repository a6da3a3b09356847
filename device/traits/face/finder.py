"""Finds the nearest face in a picture, and crops it upright at the size that the network takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import dlib
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Unusable
from device.traits.face import models
from device.traits.face.network import CHIP

Image = NDArray[np.uint8]

QUICK_AREA = 320 * 240
CROP_AREA = 132 * 160
"""Smaller pictures are enlarged to this many pixels, because the detector's window is 80 pixels wide."""
WORKING_AREA = 1600 * 1200
MARGIN = 24
"""Added around each view, so that the window can reach past the edge of a tight crop."""
SHORTEST_SIDE = 32
DARKEST = 20
"""The lowest grey level for a usable picture's highlights."""
FAINTEST = -0.3
"""The lowest detector confidence that counts as a face. dlib's own threshold is 0."""


@dataclass(frozen=True, repr=False)
class Face:
    """A face that was found, as an aligned crop."""

    chip: Image
    eye_span: float
    """Pixels between the outer corners of the eyes, before the face was scaled."""
    confidence: float


class FaceFinder:
    """Finds and aligns faces with dlib's detector and its five-point landmark model."""

    def __init__(self, models_dir: Path) -> None:
        models.read(models_dir, models.LANDMARKS)  # checks the file's hash, as dlib can load it only by path
        self._landmarks = dlib.shape_predictor(str(models_dir / models.LANDMARKS.name))
        self._detector = dlib.get_frontal_face_detector()

    def nearest(self, pixels: Image) -> Face:
        """The largest face in the picture. Raises Unusable if there is none."""
        if min(pixels.shape[:2]) < max(SHORTEST_SIDE, max(pixels.shape[:2]) / 20):
            raise Unusable("the picture is too small or too narrow to hold a face: use a larger one")
        if _area(pixels) > WORKING_AREA:
            pixels = _resize(pixels, WORKING_AREA)
        colour = pixels.ndim == 3
        grey = np.ascontiguousarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if colour else pixels, np.uint8)
        rgb = np.ascontiguousarray(pixels if colour else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)

        box, confidence = self._detect(grey)
        shape = self._landmarks(grey, box)
        eye_span = float(dlib.length(shape.part(0) - shape.part(2)))
        return Face(dlib.get_face_chip(rgb, shape, CHIP), eye_span, confidence)

    def _detect(self, grey: Image) -> tuple[dlib.rectangle, float]:
        """The largest confident detection or, if there is none, the most confident one, with its confidence."""
        finds = []
        for view in _views(grey):
            boxes, confidences, _ = self._detector.run(np.pad(view, MARGIN, mode="edge"), 0, FAINTEST)
            for box, confidence in zip(boxes, confidences, strict=True):
                edges = np.array([box.left(), box.top(), box.right(), box.bottom()]) - MARGIN
                finds.append((dlib.rectangle(*(round(edge * len(grey) / len(view)) for edge in edges)), confidence))
            if sure := [find for find in finds if find[1] >= 0]:
                return max(sure, key=lambda find: find[0].area())
        if not finds and np.percentile(grey, 95) < DARKEST:
            raise Unusable("no face was found, as the picture is too dark: add light, and check that the lens is clear")
        if not finds:
            raise Unusable("no face was found: look straight at the camera, from nearer and in even light")
        return max(finds, key=lambda find: find[1])


def _views(grey: Image) -> Iterator[Image]:
    """The scaled pictures to search, smallest first.

    The small one misses only distant faces, so a find there is final.
    """
    area = min(max(_area(grey), CROP_AREA), QUICK_AREA)
    yield _resize(grey, area)
    yield _resize(grey, 4 * area)


def _area(image: Image) -> int:
    return image.shape[0] * image.shape[1]


def _resize(image: Image, area: int) -> Image:
    scale = (area / _area(image)) ** 0.5
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation), np.uint8)
