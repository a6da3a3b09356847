"""The two face detectors: YuNet, which copes with side light, and dlib's HOG detector, which needs no model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import dlib
import numpy as np

from device.traits.face import models
from device.traits.face.light import SHADOW_GAMMA, Image, lighten

QUICK_AREA = 320 * 240

Box = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""


@dataclass(frozen=True)
class Detection:
    """A place in a picture where there may be a face."""

    box: Box
    """From the forehead to the chin, as YuNet frames a face."""
    square: dlib.rectangle
    """From the brows to the chin, as the HOG detector frames a face and the landmark model expects."""
    clarity: float
    """The detector's confidence, scaled to be 0 for the faintest detection that counts and 1 for a clear face."""
    sure: bool


class Detector(Protocol):
    """Finds the faces in an RGB picture."""

    def detect(self, rgb: Image) -> list[Detection]: ...


# The square and the box of one face, compared on ORL and Caltech: the square's side as a share of the box's width and
# height, and how far down the box the square's centre is.
SIDE_BY_WIDTH, SIDE_BY_HEIGHT, CENTRE_DOWN = 1.09, 0.855, 0.58


class HogDetector:
    """dlib's detector of upright, frontal faces. It misses most faces that are half in shadow."""

    FAINTEST, SURE, CLEAR = -0.3, 0.0, 0.7
    CROP_AREA = 132 * 160
    """Smaller pictures are enlarged to this many pixels, because the detector's window is 80 pixels wide."""
    MARGIN = 24
    """Added around each view, so that the window can reach past the edge of a tight crop."""

    def __init__(self) -> None:
        self._detector = dlib.get_frontal_face_detector()

    def detect(self, rgb: Image) -> list[Detection]:
        grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        area, found = min(max(grey.size, self.CROP_AREA), QUICK_AREA), []
        for pixels in (area, 4 * area):  # The small view comes first, as it misses only distant faces.
            view = resize(grey, pixels)
            squares, scores, _ = self._detector.run(np.pad(view, self.MARGIN, mode="edge"), 0, self.FAINTEST)
            for square, score in zip(squares, scores, strict=True):
                edges = np.array([square.left(), square.top(), square.right(), square.bottom()]) - self.MARGIN
                whole = dlib.rectangle(*(round(edge * len(grey) / len(view)) for edge in edges))
                clarity = (score - self.FAINTEST) / (self.CLEAR - self.FAINTEST)
                found.append(Detection(_box_around(whole), whole, clarity, score >= self.SURE))
            if any(detection.sure for detection in found):
                break
        return found


class YunetDetector:
    """YuNet (Wu, Peng and Yu, 2023), a small neural network that OpenCV runs."""

    FAINTEST, SURE, CLEAR = 0.5, 0.8, 0.85
    FILLS_VIEW = 0.7
    """The box of a face that takes up more than this share of the view's width or height is unreliable."""

    def __init__(self, models_dir: Path) -> None:
        model = np.frombuffer(models.read(models_dir, models.YUNET), np.uint8)
        # OpenCV 5 would warn, at each load, that it ignores a choice of processor which we did not make.
        if logging := getattr(cv2.utils, "logging", None):  # OpenCV 4.11 has neither this module nor the warning.
            logging.setLogLevel(logging.LOG_LEVEL_ERROR)
        self._network = cv2.FaceDetectorYN.create("onnx", model, np.zeros(0, np.uint8), (320, 240), self.FAINTEST)

    def detect(self, rgb: Image) -> list[Detection]:
        rows, columns = rgb.shape[:2]
        found = self._search(rgb, min(rows * columns, QUICK_AREA), margin=0)
        if not found and rows * columns > QUICK_AREA:
            return self._search(rgb, min(rows * columns, 2 * QUICK_AREA), margin=0)
        if any(max(face.box[2] / columns, face.box[3] / rows) > self.FILLS_VIEW for face in found):
            return self._search(rgb, QUICK_AREA // 3, margin=48) or found
        return found

    def _search(self, rgb: Image, area: int, margin: int) -> list[Detection]:
        """Searches the picture at a size of `area` pixels, with its shadows lifted and a black margin around it."""
        view = lighten(np.asarray(cv2.cvtColor(resize(rgb, area), cv2.COLOR_RGB2BGR)), SHADOW_GAMMA)
        padded = cv2.copyMakeBorder(view, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        self._network.setInputSize((padded.shape[1], padded.shape[0]))
        _, rows = self._network.detect(padded)
        found = []
        for row in () if rows is None else rows:
            left, top, width, height = ((row[:4] - (margin, margin, 0, 0)) * len(rgb) / len(view)).tolist()
            box, score = (left, top, width, height), float(row[-1])
            clarity = (score - self.FAINTEST) / (self.CLEAR - self.FAINTEST)
            found.append(Detection(box, _square_in(box), clarity, score >= self.SURE))
        return found


def best_detector(models_dir: Path) -> Detector:
    return YunetDetector(models_dir) if models.intact(models_dir, models.YUNET) else HogDetector()


def resize(image: Image, area: int) -> Image:
    """The image in the same proportions, with about `area` pixels."""
    scale = (area / (image.shape[0] * image.shape[1])) ** 0.5
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation), np.uint8)


def _square_in(box: Box) -> dlib.rectangle:
    left, top, width, height = box
    half = (SIDE_BY_WIDTH * width * SIDE_BY_HEIGHT * height) ** 0.5 / 2
    x, y = left + width / 2, top + CENTRE_DOWN * height
    return dlib.rectangle(round(x - half), round(y - half), round(x + half), round(y + half))


def _box_around(square: dlib.rectangle) -> Box:
    width, height = square.width() / SIDE_BY_WIDTH, square.height() / SIDE_BY_HEIGHT
    return square.center().x - width / 2, square.center().y - CENTRE_DOWN * height, width, height
