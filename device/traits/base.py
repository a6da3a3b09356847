"""The interface between a trait and the rest of recognition.

A trait turns samples into features, features into vault points and a template, and a probe into a choice of those
points and a score. It never sees a polynomial, a key or a threshold.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from device.errors import Unusable as Unusable
from device.schema.samples import Sample as Sample

Features = TypeVar("Features")
Probe = TypeVar("Probe", contravariant=True)


@dataclass(frozen=True, repr=False)
class Enrolment:
    """What one trait contributes to a record. Only `helper` is stored outside the vault's seal."""

    template: bytes
    helper: bytes
    real: NDArray[np.bool_]
    """For each of the trait's vault points, whether it is real or chaff."""
    masks: NDArray[np.uint16]
    """For each point, a value that the owner's sample can reproduce. The point's ordinate is stored under it."""
    strength: int = 0
    """Of a primary trait: how many real points a fresh sample can be relied on to find."""
    least_bits: int = 0
    """Of a finger: the floor for its vault's strength, which depends on the sensor."""

    @classmethod
    def without_points(cls, template: bytes) -> Enrolment:
        return cls(template, b"", np.zeros(0, bool), np.zeros(0, np.uint16))


@dataclass(frozen=True, repr=False)
class Selection:
    """The vault points that a probe takes for real, with its guess at each one's mask."""

    points: NDArray[np.intp]
    masks: NDArray[np.uint16]
    odds: NDArray[np.float64]
    """The chance that each point is real and its mask right, if the probe is the owner's."""
    evidence: float
    """Roughly, the log likelihood ratio that the probe is the owner's, from the helper data alone."""


@dataclass(frozen=True, repr=False)
class Reading:
    """What a probe says of a vault's word."""

    beliefs: NDArray[np.float64]
    """A row for each symbol of the word: the log likelihood of each of its 16 values."""
    evidence: float
    """As a Selection's."""


class TooFewSamples(Unusable):
    """An enrolment has failed, but could succeed with more samples."""


class Trait(Protocol[Features]):
    """Stateless, apart from loaded models."""

    version: str
    """Names the extractor and the vault scheme. It is stored in each record, which no other version may misread."""

    def extract(self, sample: Sample) -> Features:
        """Raises Unusable."""

    def appraise(self, features: Features) -> dict[str, float]:
        """A `quality` from 0 to 1, and other measures. Raises Unusable if the sample is too poor to enrol from."""

    def enrol(self, samples: Sequence[Features], most_points: int | None = None) -> Enrolment:
        """Raises Unusable. A trait that only supports another is told how many real points it may have, if any."""

    def template(self, probe: Features) -> bytes:
        """A template from one sample alone, as `score` takes it."""

    def select(self, probe: Features, helper: bytes) -> Selection:
        """A trait that never has vault points inherits this, which selects none."""
        return Selection(np.zeros(0, np.intp), np.zeros(0, np.uint16), np.zeros(0), 0.0)

    def score(self, probe: Features, template: bytes, /) -> float:
        """Higher is more alike."""


@runtime_checkable
class Screening(Protocol[Probe]):
    """A supporting trait that can weigh many vaults at once faster than one by one."""

    def screen(self, probe: Probe, helpers: Sequence[bytes]) -> list[float]:
        """The evidence that `select` would give for each."""


@runtime_checkable
class Revised(Protocol[Features]):
    """A trait that has a new extractor, and keeps the earlier one for the records that it made."""

    earlier_version: str

    def as_earlier(self, probe: Features) -> Features:
        """The same sample's features, as the earlier extractor finds them."""


@runtime_checkable
class WordTrait(Protocol[Probe]):
    """A primary trait whose points form groups of 16, with one real point in each.

    Which point that is makes a symbol, and the symbols make a word, which a sketch lock can be built on.
    """

    def word(self, enrolled: Enrolment) -> NDArray[np.uint8]: ...

    def word_length(self, helper: bytes) -> int: ...

    def read(self, probe: Probe, helper: bytes) -> Reading:
        """A quick reading, which is enough for a good probe."""

    def read_closely(self, probe: Probe, helper: bytes) -> Reading:
        """A slower one, which gets much more out of a poor probe."""

    def plausibility(self, helper: bytes) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The log odds, from the helper data alone, that each point is real, and each two. Points are by group."""

    def widen(self, enrolled: Enrolment, probe: Probe, seed: bytes) -> Enrolment:
        """Converts an enrolment of record format 1. The probe shows what sensor the door has."""


class Index(Protocol[Probe]):
    """Ranks many vaults for a probe. It is built from helper data, and held in memory only."""

    def put(self, key: Hashable, helper: bytes) -> None: ...

    def drop(self, key: Hashable) -> None: ...

    def rank(self, probe: Probe, most: int) -> list[Any]:
        """The likeliest keys, best first."""


class KeyTrait(Trait[Features], Protocol[Features]):
    """A trait that is private and rich enough to open a vault by itself."""

    floor: float
    """The least score that is ever accepted, whatever other traits or a policy say."""

    def coverage(self, samples: Sequence[Features]) -> dict[str, float]:
        """How much of the trait the samples show between them, to guide an enrolment."""

    def index(self) -> Index[Features]: ...

    def digest(self, probe: Features) -> bytes:
        """A few bytes by which `repeats` knows this very sample again."""

    def repeats(self, probe: Features, digest: bytes) -> bool: ...
