"""Codes dark lines on skin by their direction and matches them elastically, for the palm and vein traits.

The code is a soft form of Kong and Zhang's competitive code. Six line filters answer at each place, their answers are
summed as vectors at twice the filters' angles, and the sum is scaled to about unit length, so a faint line counts
nearly as much as a strong one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

from device.traits.base import Enrolment, Trait, Unusable
from device.traits.common import elastic, hand
from device.traits.common.elastic import Plane
from device.traits.common.pictures import blur

ANGLES = np.arange(6) * np.pi / 6
DOUBLED = np.array([np.cos(2 * ANGLES), np.sin(2 * ANGLES)], np.float32)
LEVELS = 80  # of a template's byte, for a unit of the field
MOST_PICTURES = 12
BLACK = 8  # grey levels added before the logarithm, which would otherwise magnify the noise in shadows
FAINTEST = 0.005


@dataclass(frozen=True, repr=False)
class Lines:
    """The features of one picture of a hand: its skin, and the directions of the lines on it."""

    skin: Plane
    """The logarithm of the region's brightness, in which the strength of the light is only an offset."""
    field: Plane
    contrast: float

    @cached_property
    def reference(self) -> Plane:
        return elastic.thin(self.field)


Hand = TypeVar("Hand", bound=Lines)


def log_skin(region: Plane) -> Plane:
    return np.log(region + np.float32(BLACK))


def line_contrast(skin: Plane, trusted: Plane, most: float, least_smoothness: float, what: str) -> float:
    """Raises Unusable unless the region varies gently, and more at the width of a line than from pixel to pixel."""
    inside = trusted > 0.5
    contrast = float((blur(skin, 1.5) - blur(skin, 4))[inside].std()) if inside.any() else 0.0
    if contrast < FAINTEST:
        raise Unusable(f"no {what} can be seen: hold the hand still in front of the camera, and check the light")
    if contrast > most or contrast < least_smoothness * (skin - blur(skin, 1))[inside].std():
        raise Unusable(f"the picture does not show {what}: hold a bare hand in front of the camera, in even light")
    return contrast


def line_filters(width: float, length: float) -> list[Plane]:
    """Second derivatives across a Gaussian of these sigmas, which answer to a dark line."""
    reach = np.arange(-round(2.5 * length), round(2.5 * length) + 1)
    filters = []
    for angle in ANGLES:
        place = (reach + 1j * reach[:, None]) * np.exp(-1j * angle)
        window = np.exp(-0.5 * ((place.real / width) ** 2 + (place.imag / length) ** 2))
        bend = (place.real / width) ** 2
        kernel = window * (bend - np.average(bend, weights=window))
        filters.append((kernel / np.abs(kernel).sum()).astype(np.float32))
    return filters


def answers(skin: Plane, filters: Sequence[Plane]) -> Plane:
    return np.array([hand.resized(cv2.filter2D(skin, -1, kernel), elastic.SIDE) for kernel in filters])


def normalised(field: Plane, trusted: Plane, softness: float) -> Plane:
    """The field minus its local mean, because a drift of direction across a whole area is common to most hands."""
    weight, length = hand.resized(trusted, elastic.SIDE), np.linalg.norm(field, axis=0)
    field = field * weight / (length + softness * np.median(length[weight > 0.5]) + 1e-6)
    return np.array([plane - blur(plane, 5) for plane in field], np.float32)


class LineTrait(Trait[Hand]):
    """The base of the palm and vein traits.

    A template holds the enrolled pictures' fields of line directions, and a score is the mean of a probe's correlations
    with them.
    """

    name: str
    same_hand: float
    """The least that a picture for enrolment must score against the others."""
    clear: float
    """The contrast of a good picture's lines."""

    def appraise(self, features: Hand) -> dict[str, float]:
        if features.contrast < 0.4 * self.clear:
            raise Unusable("the lines are too faint: hold the hand still and in focus, and check the light")
        return {"quality": round(min(features.contrast / self.clear, 1), 2)}

    def enrol(self, samples: Sequence[Hand], most_points: int | None = None) -> Enrolment:
        self.agreement(samples)
        return Enrolment.without_points(b"".join(map(self.template, samples)))

    def agreement(self, samples: Sequence[Hand]) -> Plane:
        """Each sample's score against each. Raises Unusable unless all are of one hand."""
        if not 1 <= len(samples) <= MOST_PICTURES:
            raise Unusable(f"a {self.name} is enrolled from 1 to {MOST_PICTURES} pictures, not {len(samples)}")
        scores = np.array([[elastic.similarity(a.field, b.reference) for b in samples] for a in samples], np.float32)
        scores = np.maximum(scores, scores.T)
        central = int(scores.sum(axis=1).argmax())
        if scores[central].min() < self.same_hand:
            first, second = sorted((central + 1, int(scores[central].argmin()) + 1))
            raise Unusable(f"pictures {first} and {second} do not show the same hand: use one, held the same way")
        return scores

    def template(self, probe: Hand) -> bytes:
        return np.rint(probe.reference * LEVELS).clip(-127, 127).astype(np.int8).tobytes()

    def score(self, probe: Hand, template: bytes, /) -> float:
        references = np.frombuffer(template, np.int8).reshape(-1, *probe.reference.shape).astype(np.float32)
        return sum(elastic.similarity(probe.field, reference) for reference in references) / len(references)
