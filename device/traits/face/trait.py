"""The face trait. It adds evidence and three vault points, and cannot open a vault alone."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device.errors import NotLive
from device.traits.base import Enrolment, Sample, Selection, Unusable
from device.traits.face import commitment, models
from device.traits.face.commitment import POINTS
from device.traits.face.finder import Face, FaceFinder
from device.traits.face.light import lighten
from device.traits.face.liveness import LivenessNetwork
from device.traits.face.network import Network, Tensor
from device.traits.face.quality import assess

POPULATION = Path(__file__).with_name("population.json")
MEAN = np.array(json.loads(POPULATION.read_text())["mean"], "<f4")
VERSION = f"dlib-{models.RESNET.sha256[:8]}/{commitment.SCHEME}-{hashlib.sha256(MEAN.tobytes()).hexdigest()[:8]}"

SAME_PERSON = 0.6
"""The distance within which the network was trained to keep one person's pictures."""
ENROLMENT_QUALITY = 0.3
TEMPLATE = np.dtype("<f2")
BATCH = 16  # records, whose correlations stay in the processor's cache


@dataclass(frozen=True, repr=False)
class FaceFeatures:
    """The embedding of one picture of a face, and the picture's quality."""

    embedding: Tensor
    quality: float


class FaceTrait:
    """Extracts, enrols and scores faces."""

    version = VERSION

    def __init__(self, models_dir: Path) -> None:
        self._network = Network(models.read(models_dir, models.RESNET))
        self._finder = FaceFinder(models_dir)
        self.liveness = LivenessNetwork.load(models_dir) if models.intact(models_dir, models.LIVENESS) else None

    def extract(self, sample: Sample) -> FaceFeatures:
        """Every face passes through here, so this is where a camera's colour frames are checked for liveness."""
        face = self._finder.nearest(sample.pixels)
        quality = assess(face)
        if sample.live and self.liveness and not self.liveness.passes(face.picture, face.box):
            raise NotLive("the face looks like a photograph or a screen: stand in front of the camera, at arm's length")
        return FaceFeatures(self._embed(face), quality)

    def _embed(self, face: Face) -> Tensor:
        """A face in side light is averaged with its mirror image, in which the lamp is on the other side."""
        if face.gamma == 1:
            return self._network.embed(face.chip)
        chip = lighten(face.chip, face.gamma)
        return (self._network.embed(chip) + self._network.embed(chip[:, ::-1])) / 2

    def appraise(self, features: FaceFeatures) -> dict[str, float]:
        return {"quality": round(float(features.quality), 2)}

    def enrol(self, samples: Sequence[FaceFeatures], most_points: int | None = None) -> Enrolment:
        if not any(sample.quality >= ENROLMENT_QUALITY for sample in samples):
            raise Unusable("enrolment needs one clear picture of the face: near, sharp, evenly lit and from the front")
        embeddings = np.array([sample.embedding for sample in samples])
        distances = np.linalg.norm(embeddings[:, None] - embeddings, axis=2)
        if distances.max() > SAME_PERSON:
            first, second = divmod(int(distances.argmax()), len(samples))
            raise Unusable(
                f"face pictures {first + 1} and {second + 1} do not show the same person: "
                "take them again, with nobody else in view"
            )
        centre = embeddings.mean(axis=0)
        if most_points is not None and most_points < POINTS:
            return Enrolment.without_points(centre.astype(TEMPLATE).tobytes())
        helper, masks = commitment.commit(commitment.coordinates(centre, MEAN))
        return Enrolment(centre.astype(TEMPLATE).tobytes(), helper, np.ones(POINTS, bool), masks)

    def template(self, probe: FaceFeatures) -> bytes:
        return probe.embedding.astype(TEMPLATE).tobytes()

    def select(self, probe: FaceFeatures, helper: bytes) -> Selection:
        masks, odds = commitment.recover(commitment.coordinates(probe.embedding, MEAN), helper)
        return Selection(np.arange(POINTS), masks, odds, float(_evidence(odds)))

    def screen(self, probe: FaceFeatures, helpers: Sequence[bytes]) -> list[float]:
        place = commitment.coordinates(probe.embedding, MEAN)
        batches = (helpers[first : first + BATCH] for first in range(0, len(helpers), BATCH))
        return [nats for batch in batches for nats in _evidence(commitment.odds_of_many(place, batch)).tolist()]

    def score(self, probe: FaceFeatures, template: bytes) -> float:
        """1 less the Euclidean distance: about 0.75 for the owner and 0.25 for a stranger."""
        return 1 - float(np.linalg.norm(probe.embedding - np.frombuffer(template, TEMPLATE)))


def _evidence(odds: np.ndarray) -> np.ndarray:
    """The evidence that a probe is the owner's, from its decoding odds. Only the owner decodes by a wide margin."""
    return np.log(odds / (1 - odds + 1e-9)).sum(axis=-1) / 2 - POINTS


def load(models: Path) -> FaceTrait:
    return FaceTrait(models)
