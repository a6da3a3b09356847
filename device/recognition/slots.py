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
    key: KeyTrait[Any]
    """Opens vaults. Nobody says which finger they are using, so each touch is tried in every one of `key_slots`."""
    key_slots: tuple[str, ...]
    supporting: Mapping[str, Callable[[], Trait[Any]]]
    """These add points and evidence, but open nothing alone. Each is loaded when it is first needed."""
    lacking: Mapping[str, str] = field(default_factory=dict)
    """For each trait that this door cannot read, the reason."""
    substitutes: tuple[str, ...] = ()
    """The supporting traits that can be the key of someone who has no usable finger."""

    @property
    def lead(self) -> str:
        """What a visit begins with."""
        return self.key_slots[0]

    @property
    def again(self) -> str:
        """What a further sample of the key trait is called."""
        return self.key_slots[-1]

    def __getitem__(self, slot: str) -> Trait[Any]:
        if slot in self.key_slots:
            return self.key
        if slot in self.supporting:
            return self.supporting[slot]()
        known = ", ".join([*self.key_slots, *self.supporting, *self.lacking])
        raise DoorvaultError(self.lacking.get(slot, f"{slot!r} is not a trait of this door: use {known}"))

    def led_by(self, lead: str) -> Traits:
        if lead in self.key_slots:
            return self
        if lead not in self.substitutes:
            raise DoorvaultError(f"the {lead} cannot open a vault")
        others = {slot: load for slot, load in self.supporting.items() if slot != lead}
        return replace(self, key=cast(KeyTrait[Any], self[lead]), key_slots=(lead,), supporting=others, substitutes=())

    def extract(self, slot: str, sample: Sample) -> Any:
        """Raises Unusable."""
        trait = self[slot]
        wanted = KINDS[catalogue()[self.lead if slot in self.key_slots else slot].source]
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
