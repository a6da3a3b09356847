"""From a person's samples to their record: what is enrolled, what carries over, and what is refused."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, permutations
from typing import Any

from device.recognition.attend import attend
from device.recognition.enrolment import MOST_K, choose_k, enrolment_of, make_record, supporting_share
from device.recognition.gallery import Gallery
from device.recognition.judges import Judges
from device.recognition.opening import LIKELY_FIT, Probe, Search
from device.recognition.record import DURESS, DURESS_SLOT, PROOF, Core, Record
from device.recognition.slots import Traits
from device.recognition.verdict import Outcome
from device.recognition.visit import Terms, Visit
from device.traits.base import Enrolment, Sample, Unusable
from device.vault.pin import Pin

UNMISTAKABLE = 40.0  # nats
FADE = 2.3
"""Beyond LIKELY_FIT, a stranger's finger fits e times more rarely for each further 2.3 nats."""

Sealing = Mapping[str, Any]
"""Any of: pin (the present one), new_pin ("" for none) and card ([bits, data], or None). What is left out stays."""


class AlreadyEnrolled(Unusable):
    def __init__(self, person: str) -> None:
        super().__init__("this finger is already enrolled for someone else")
        self.person = person


@dataclass(frozen=True, repr=False)
class Kept:
    parts: dict[str, Enrolment] = field(default_factory=dict)
    core: Core = field(default_factory=lambda: Core(secrets.token_bytes(32), []))
    pin: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    """Of each part. One that another model made cannot be compared now, but is carried over as it is."""


@dataclass(frozen=True)
class Enroller:
    traits: Traits
    gallery_of: Callable[[str], Gallery]
    judges: Judges
    terms: Terms

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], keeping: bytes | None, sealing: Sealing
    ) -> Record:
        given = {slot: taken for slot, taken in samples.items() if taken and slot != PROOF}
        duress = self._takes_duress(given)
        given = {DURESS_SLOT if slot == DURESS else slot: taken for slot, taken in given.items()}
        features = {slot: self.traits.extract_for_enrolment(slot, taken) for slot, taken in given.items()}
        kept = self._carry_over(Record.unpack(keeping), samples, sealing.get("pin")) if keeping else Kept()
        gallery = self.gallery_of(self._lead([*kept.parts, *features]))
        enrolled = self._enrol_keys(gallery, person, features, kept.parts)
        enrolled |= self._enrol_supporting(gallery.traits, features, kept.parts, enrolled)
        core = replace(kept.core, card=sealing.get("card", kept.core.card))
        core = replace(core, duress=duress) if DURESS_SLOT in given else core
        pin = sealing.get("new_pin", kept.pin)
        record = make_record(person, enrolled, gallery.traits, self.terms.strict, core, Pin(pin) if pin else None)
        carried = {
            slot: replace(part, version=kept.versions[slot])
            for slot, part in record.parts.items()
            if slot not in features
        }
        return replace(record, parts=record.parts | carried)

    def _takes_duress(self, given: Mapping[str, object]) -> bool:
        if DURESS in given and (DURESS_SLOT in given or self.terms.strict):
            raise Unusable("a duress finger takes the second finger's place, and so cannot go with one")
        return DURESS in given

    def _lead(self, slots: Sequence[str]) -> str:
        fingers = set(slots) & set(self.traits.key_slots)
        if self.terms.strict and len(fingers) < 2:
            raise Unusable("this door needs two fingers")
        if fingers and self.traits.lead not in fingers:
            raise Unusable("a second or duress finger needs a first finger")
        if fingers:
            return self.traits.lead
        if substitute := next((slot for slot in slots if slot in self.traits.substitutes), None):
            return substitute
        raise Unusable(f"a {' or '.join([self.traits.lead, *self.traits.substitutes])} is needed: nothing else opens")

    def _carry_over(self, record: Record, samples: Mapping[str, Sequence[Sample]], digits: str | None) -> Kept:
        if record.pin and not digits:
            raise Unusable("the present record has a PIN, which is needed too")
        alone = Gallery(self.gallery_of(record.lead).traits)
        alone.add(record.person, record)
        terms = replace(self.terms, strict=False, only=record.person, pin=Pin(digits) if digits else None)
        visit = Visit(alone, self.judges, terms)
        # A face that is being enrolled anew may help. A finger that is may not: it could be anybody's.
        helping = {slot: taken for slot, taken in samples.items() if slot in alone.traits.supporting}
        verdict = attend(visit, helping | {record.lead: samples.get(PROOF, ())}, final=True)
        if verdict.outcome is not Outcome.ACCEPT or not visit.opened:
            advice = f"use a {record.lead} that is already enrolled{', and the right PIN' if record.pin else ''}"
            raise Unusable(f"that does not open the present record ({verdict.reason}): {advice}")
        for slot in record.parts:
            self.traits[slot]  # Raises for a trait that this door cannot load, which must not be lost without a word.
        parts = {slot: enrolment_of(record, slot, visit.opened.key) for slot in record.parts}
        versions = {slot: part.version for slot, part in record.parts.items()}
        return Kept(parts, visit.opened.core, digits if record.pin else None, versions)

    def _enrol_keys(
        self, gallery: Gallery, person: str, features: Mapping[str, list[Any]], kept: Mapping[str, Enrolment]
    ) -> dict[str, Enrolment]:
        traits = gallery.traits
        slots = [slot for slot in traits.key_slots if slot in features or slot in kept]
        enrolled = {slot: _enrol(traits, slot, features[slot]) if slot in features else kept[slot] for slot in slots}
        for slot, other in permutations(slots, 2):
            if any(_matches(traits, touch, enrolled[other].template) for touch in features.get(slot, ())):
                raise Unusable(f"{slot} and {other} are the same finger: use another")
        for slot in features.keys() & slots:
            if owner := next((owner for owner in _owners(gallery, features[slot]) if owner != person), None):
                raise AlreadyEnrolled(owner)
        return enrolled

    def _enrol_supporting(
        self,
        traits: Traits,
        features: Mapping[str, list[Any]],
        kept: Mapping[str, Enrolment],
        keys: Mapping[str, Enrolment],
    ) -> dict[str, Enrolment]:
        k = choose_k([key.strength for key in keys.values()], self.terms.strict)
        share, enrolled = supporting_share(k, self.terms.strict), {}
        for slot in traits.supporting:
            if slot in features or slot in kept:
                enrolled[slot] = _enrol(traits, slot, features[slot], share) if slot in features else kept[slot]
                points = int(enrolled[slot].real.sum())
                share -= points if points <= share else 0
        return enrolled


def _enrol(traits: Traits, slot: str, features: Sequence[Any], most_points: int | None = None) -> Enrolment:
    try:
        return traits[slot].enrol(features, most_points)
    except Unusable as poor:
        raise Unusable(f"{slot}: {poor}") from None


def _matches(traits: Traits, touch: Any, template: bytes) -> bool:
    return traits.key.score(touch, template) >= traits.key.floor


def _owners(gallery: Gallery, touches: Sequence[Any]) -> Iterator[str]:
    """Two vaults of one finger give away their chaff. The touches are tried together, and so find most points."""
    search = Search(gallery, [Probe(touch) for touch in touches], {})
    # One finger cannot open a vault that is made for two or has a PIN, so there the fit must decide. Its threshold
    # rises with their number, and errs towards a false clash, which only costs choosing another finger.
    shut = {record.person for record in gallery.records.values() if record.pin or record.lock.k > MOST_K}
    suspect = LIKELY_FIT + FADE * math.log(max(len(shut), 1))
    fitting = (r.person for r, fit in search.fits() if fit > (suspect if r.person in shut else UNMISTAKABLE))
    opening = (
        opened.record.person
        for opened in search.openings()
        for slot in gallery.key_slots(opened.record)
        if any(_matches(gallery.traits, touch, opened.record.template(slot, opened.key)) for touch in touches)
    )
    return chain(fitting, opening)
