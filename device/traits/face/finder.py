"""Finds the nearest face in a picture, and crops it upright at the size that the network takes."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import dlib
import numpy as np

from device.traits.base import Unusable
from device.traits.face import models
from device.traits.face.detectors import Box, Detection, Detector, best_detector, resize
from device.traits.face.light import Image, lighten, shadow_gamma
from device.traits.face.network import CHIP

WORKING_AREA = 1600 * 1200
SHORTEST_SIDE = 32
DARKEST = 20
"""The lowest grey level for a usable picture's highlights."""


@dataclass(frozen=True, repr=False)
class Face:
    """A face that was found, as an aligned crop."""

    chip: Image
    gamma: float
    """The gamma that evens out the chip's light, which is 1 for an evenly lit face."""
    eye_span: float
    """Pixels between the outer corners of the eyes, before the face was scaled."""
    clarity: float
    """The detector's confidence, from 0 for the faintest detection that counts to 1 or more for a clear face."""
    picture: Image
    """The whole picture in RGB, reduced if it was very large."""
    box: Box
    """Where the face is in `picture`."""


class FaceFinder:
    """Finds faces with the best detector that is installed, and aligns them with dlib's five-point landmark model."""

    def __init__(self, models_dir: Path) -> None:
        models.read(models_dir, models.LANDMARKS)  # checks the file's hash, as dlib can load it only by path
        self._landmarks = dlib.shape_predictor(str(models_dir / models.LANDMARKS.name))
        self._detector = best_detector(models_dir)

    def nearest(self, pixels: Image) -> Face:
        """The largest face in the picture. Raises Unusable if there is none."""
        rgb = working_picture(pixels)
        grey = np.ascontiguousarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        found = nearest_detection(self._detector, rgb)
        shape = self._landmarks(grey, found.square)
        chip = dlib.get_face_chip(rgb, shape, CHIP)
        if (gamma := shadow_gamma(chip)) < 1:  # The landmarks in the shadow were little better than guesses.
            shape = self._landmarks(lighten(grey, gamma), found.square)
            chip = dlib.get_face_chip(rgb, shape, CHIP)
        eye_span = float(dlib.length(shape.part(0) - shape.part(2)))
        return Face(chip, gamma, eye_span, found.clarity, rgb, found.box)


def working_picture(pixels: Image) -> Image:
    """The picture in RGB, at a size that can be searched. Raises Unusable if it cannot hold a face."""
    if min(pixels.shape[:2]) < max(SHORTEST_SIDE, max(pixels.shape[:2]) / 20):
        raise Unusable("the picture is too small or too narrow to hold a face: use a larger one")
    if pixels.shape[0] * pixels.shape[1] > WORKING_AREA:
        pixels = resize(pixels, WORKING_AREA)
    return np.ascontiguousarray(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)


def nearest_detection(detector: Detector, rgb: Image) -> Detection:
    """The largest sure detection or, failing that, the clearest. Raises Unusable if there is none."""
    detections = detector.detect(rgb)
    if sure := [detection for detection in detections if detection.sure]:
        return max(sure, key=lambda detection: detection.square.area())
    if detections:
        return max(detections, key=lambda detection: detection.clarity)
    if np.percentile(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 95) < DARKEST:
        raise Unusable("no face was found, as the picture is too dark: add light, and check that the lens is clear")
    raise Unusable("no face was found: look straight at the camera, from nearer and in even light")
