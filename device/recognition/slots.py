"""The traits of one door, and the slots of a record that each fills."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from device.errors import DoorvaultError
from device.traits.base import KeyTrait, Sample, Trait, Unusable
from device.traits.registry import catalogue

KINDS = {"reader": "a still picture", "picture": "a still picture", "clip": "a video", "joints": "a track of joints"}


@dataclass(frozen=True)
class Traits:
    """A primary trait, which opens vaults, and the auxiliary traits that add evidence to it."""

    key: KeyTrait[Any]
    """The primary trait. Nobody says which finger they use, so each touch is tried in all of the `primary_slots`."""
    primary_slots: tuple[str, ...]
    auxiliary: Mapping[str, Callable[[], Trait[Any]]]
    """These add points and evidence, but open nothing alone. Each is loaded when it is first needed."""
    lacking: Mapping[str, str] = field(default_factory=dict)
    """For each trait that this door cannot read, the reason."""
    alternatives: tuple[str, ...] = ()
    """The auxiliary traits that can be the primary trait of someone who has no usable finger."""

    @property
    def primary(self) -> str:
        """The name of the trait that a visit begins with."""
        return self.primary_slots[0]

    @property
    def again(self) -> str:
        """The name under which a visit asks for a second sample of the primary trait."""
        return self.primary_slots[-1]

    def __getitem__(self, slot: str) -> Trait[Any]:
        if slot in self.primary_slots:
            return self.key
        if slot in self.auxiliary:
            return self.auxiliary[slot]()
        known = ", ".join([*self.primary_slots, *self.auxiliary, *self.lacking])
        raise DoorvaultError(self.lacking.get(slot, f"{slot!r} is not a trait of this door: use {known}"))

    def with_primary(self, primary: str) -> Traits:
        if primary in self.primary_slots:
            return self
        if primary not in self.alternatives:
            raise DoorvaultError(f"the {primary} cannot open a vault")
        others = {slot: load for slot, load in self.auxiliary.items() if slot != primary}
        return replace(
            self, key=cast(KeyTrait[Any], self[primary]), primary_slots=(primary,), auxiliary=others, alternatives=()
        )

    def extract(self, slot: str, sample: Sample) -> Any:
        """Raises Unusable."""
        trait = self[slot]
        wanted = KINDS[catalogue()[self.primary if slot in self.primary_slots else slot].source]
        given = KINDS["picture" if not sample.fps else "joints" if sample.pixels.dtype.kind == "f" else "clip"]
        if given != wanted:
            raise Unusable(f"this is {given}, and {wanted} is needed")
        return trait.extract(sample)

    def extract_for_enrolment(self, slot: str, samples: Sequence[Sample]) -> list[Any]:
        features = []
        for number, sample in enumerate(samples, 1):
            try:
                features.append(self.extract(slot, sample))
                self[slot].appraise(features[-1])
            except Unusable as poor:
                raise Unusable(f"{slot} image {number}: {poor}") from None
        return features
