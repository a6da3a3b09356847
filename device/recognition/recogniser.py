"""The entrance to recognition: the one path for the daemon, `replay`, `key` and the benchmarks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from device.fusion.policy import Policy
from device.recognition.enroller import Enroller, Sealing
from device.recognition.gallery import Gallery
from device.recognition.judges import Judges
from device.recognition.record import Record
from device.recognition.slots import Traits
from device.recognition.visit import Terms, Visit
from device.traits.base import Sample
from device.vault.pin import Pin


class Recogniser:
    def __init__(self, traits: Traits, policy: Policy, far: float, strict: bool = False) -> None:
        self.traits, self.policy, self.far, self.strict = traits, policy, far, strict
        self.judges = Judges(policy)
        self.gallery = Gallery(traits)
        self._galleries = {traits.lead: self.gallery}

    def add(self, person: str, packed: bytes) -> None:
        """Adds or replaces. Raises DoorvaultError for a record that cannot be read, and keeps everyone else."""
        self.remove(person)
        record = Record.unpack(packed)
        self.gallery_of(record.lead).add(person, record)

    def remove(self, person: str) -> None:
        for gallery in self._galleries.values():
            gallery.remove(person)

    def gallery_of(self, lead: str) -> Gallery:
        """The people whose vaults this trait opens."""
        if lead not in self._galleries:
            self._galleries[lead] = Gallery(self.traits.led_by(lead))
        return self._galleries[lead]

    def visit(
        self,
        only: str | None = None,
        demand: bool = False,
        pin: str | None = None,
        lead: str | None = None,
        claimed: str | None = None,
        strictness: float = 1.0,
    ) -> Visit:
        """It begins with `lead`, or else with the key trait of the `only` person, or else with a finger."""
        theirs = (name for name, gallery in self._galleries.items() if only in gallery.records)
        gallery = self.gallery_of(lead or next(theirs, self.traits.lead))
        terms = Terms(self.far, self.strict, demand, only, Pin(pin) if pin else None, claimed, strictness)
        return Visit(gallery, self.judges, terms)

    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        """The sample's quality. Raises Unusable, with advice, for one that enrolment would refuse."""
        return self.traits[trait].appraise(self.traits.extract(trait, sample))

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]:
        return self.traits.key.coverage(self.traits.extract_for_enrolment(self.traits.lead, touches))

    def enrol(
        self,
        person: str,
        samples: Mapping[str, Sequence[Sample]],
        keeping: bytes | None = None,
        sealing: Sealing | None = None,
    ) -> bytes:
        """A new record, which is not yet added. Raises Unusable.

        `keeping` is the person's present record, on which `samples["proof"]` must be accepted. Its secret, and all
        that is not given anew, carry over under a new polynomial.
        """
        enroller = Enroller(self.traits, self.gallery_of, self.judges, Terms(self.far, self.strict))
        return enroller.enrol(person, samples, keeping, sealing or {}).pack()
