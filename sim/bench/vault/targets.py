"""The vaults that `bench vault` attacks, made by the door's own code, and those that the thief practises on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from device.recognition.enroller import Enroller
from device.recognition.gallery import Gallery
from device.recognition.sizing import Sizing
from device.recognition.slots import Traits
from device.traits.base import Enrolment, Unusable
from device.traits.finger import chaff
from device.traits.finger.mosaic import mosaic
from device.traits.finger.trait import FingerTrait, Touch, real_points
from device.vault.sketch import SYMBOLS, Floats, Word
from sim.bench.common import sets

FINGER = FingerTrait()
PRACTICE = {sets.ENROLLED: 4, (2, 4, 7): 3, (3, 5, 0): 3}
"""The impressions of each finger that the thief's practice vaults are made from, and how many from each: ten in all."""


@dataclass(frozen=True, repr=False)
class Vault:
    """One finger's points, by group, and which of them are real."""

    points: Floats
    real: NDArray[np.bool_]
    subject: int

    @classmethod
    def of(cls, helper: bytes, real: NDArray[np.bool_], subject: int) -> Vault:
        order = chaff.groups(helper).ravel()
        return cls(chaff.unpack(helper)[order], real[order], subject)

    @property
    def word(self) -> Word:
        return self.real.reshape(-1, SYMBOLS).argmax(axis=1).astype(np.uint8)


@dataclass(frozen=True, repr=False, eq=False)
class Target:
    """An enrolled finger, with the touches that it was not enrolled from."""

    subject: int
    enrolled: Enrolment
    sizing: Sizing
    probes: list[Touch]

    @cached_property
    def vault(self) -> Vault:
        return Vault.of(self.enrolled.helper, self.enrolled.real, self.subject)


def enrol(traits: Traits, subject: int, touches: Sequence[Touch | None]) -> Target | None:
    """None if the door would refuse the finger, which it also does when its vault would be under the floor."""
    enroller = Enroller(traits, lambda _: Gallery(traits), strict=False)
    try:
        enrolled, sizing = enroller.enrol_primary(traits, {"finger": pick(touches, sets.ENROLLED)}, {}, set(), False)
    except Unusable:
        return None
    assert sizing
    return Target(subject, enrolled["finger"], sizing, pick(touches, sets.PROBES))


def practice_vaults(subject: int, touches: Sequence[Touch | None]) -> Iterator[Vault]:
    for impressions, count in PRACTICE.items():
        if len(chosen := pick(touches, impressions)) == len(impressions):
            whole = mosaic([touch.prepared for touch in chosen]).whole
            made = (chaff.hide(whole, real_points(whole, chosen)) for _ in range(count))
            yield from (Vault.of(helper, real, subject) for helper, real in made if real.sum() > 2)


def pick(touches: Sequence[Touch | None], impressions: Sequence[int]) -> list[Touch]:
    return [touch for n in impressions if (touch := touches[n])]
