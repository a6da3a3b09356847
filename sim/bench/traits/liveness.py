"""How often the liveness check passes live faces and pictures of faces."""

from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError, Unusable
from device.inputs.images import read_sample
from device.traits.face.colour import is_grey
from device.traits.face.detectors import Detector, best_detector
from device.traits.face.finder import nearest_detection, working_picture
from device.traits.face.liveness import LivenessNetwork
from sim.bench.common.sets import progress

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


@dataclass
class Tally:
    """What became of one folder's pictures."""

    faces: int = 0
    passed: int = 0
    grey: int = 0
    """Faces that passed unchecked, as they would at the door, because their pictures have no colour."""
    faceless: int = 0

    @property
    def share(self) -> float:
        return round(self.passed / self.faces, 4)

    def __str__(self) -> str:
        notes = [f"{self.grey} were grey, and so not checked"] * bool(self.grey)
        notes += [f"{self.faceless} more showed no face"] * bool(self.faceless)
        return "; ".join([f"{self.passed} of {self.faces} faces passed as live ({self.share:.1%})", *notes])


def judge_folders(models_dir: Path, *folders: Path) -> list[Tally]:
    """Judges the pictures in each folder and its subfolders, with the models in `models_dir`."""
    detector, network = best_detector(models_dir), LivenessNetwork.load(models_dir)
    return [_judge(folder, detector, network) for folder in folders]


def _judge(folder: Path, detector: Detector, network: LivenessNetwork) -> Tally:
    tally = Tally()
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES and path.is_file())
    for path in progress(paths, folder.name):
        pixels = read_sample(path).pixels
        try:
            picture = working_picture(pixels)
            face = nearest_detection(detector, picture)
        except Unusable:
            tally.faceless += 1
            continue
        tally.faces += 1
        tally.grey += is_grey(pixels)
        tally.passed += network.passes(picture, face.box)
    if not tally.faces:
        raise DoorvaultError(f"{folder} holds no picture with a face")
    return tally
