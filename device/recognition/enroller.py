"""From a person's samples to their record: what is enrolled, what carries over, and what is refused."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations
from typing import Any

from device.errors import Unusable
from device.recognition.enrolment import MOST_K, auxiliary_share, choose_k, enrolment_of, make_record
from device.recognition.gallery import Gallery
from device.recognition.opening import LIKELY_FIT, Opened, Probe, Search
from device.recognition.record import Record, SealedSecrets
from device.recognition.slots import Traits
from device.schema.enrolment import RecordOptions
from device.schema.samples import DURESS, SECOND_FINGER, Sample
from device.traits.base import Enrolment
from device.vault.pin import Pin

UNMISTAKABLE = 40.0  # nats
FADE = 2.3
"""Beyond LIKELY_FIT, a stranger's finger fits e times more rarely for each further 2.3 nats."""


class AlreadyEnrolled(Unusable):
    """A finger is already in another person's vault."""

    def __init__(self, person: str) -> None:
        super().__init__("this finger is already enrolled for someone else")
        self.person = person


@dataclass(frozen=True)
class Enroller:
    """Makes records for one door."""

    traits: Traits
    gallery_of: Callable[[str], Gallery]
    strict: bool

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], options: RecordOptions, earlier: Opened | None
    ) -> Record:
        """With the person's `earlier` record, its secret and all that is not given anew carry over."""
        given = {slot: taken for slot, taken in samples.items() if taken}
        duress = self._takes_duress(given)
        given = {SECOND_FINGER if slot == DURESS else slot: taken for slot, taken in given.items()}
        features = {slot: self.traits.extract_for_enrolment(slot, taken) for slot, taken in given.items()}
        kept = self._carry_over(earlier) if earlier else {}
        gallery = self.gallery_of(self._primary([*kept, *features]))
        enrolled = self._enrol_primary(gallery, person, features, kept)
        enrolled |= self._enrol_auxiliary(gallery.traits, features, kept, enrolled)
        sealed = earlier.secrets if earlier else SealedSecrets(secret=secrets.token_bytes(32), digests=[])
        sealed = sealed.changed(
            card=list(options.card) if options.card else sealed.card if options.keep_card else None,
            duress=duress if SECOND_FINGER in given else sealed.duress,
        )
        pin = Pin(options.pin) if options.pin else None
        record = make_record(person, enrolled, gallery.traits, self.strict, sealed, pin)
        # A trait that another model enrolled cannot be compared now, but it keeps its version and is not lost.
        old = earlier.record.parts if earlier else {}
        carried = {
            slot: replace(record.parts[slot], version=old[slot].version) for slot in old.keys() - features.keys()
        }
        return replace(record, parts=record.parts | carried)

    def _takes_duress(self, given: Mapping[str, object]) -> bool:
        if DURESS in given and (SECOND_FINGER in given or self.strict):
            raise Unusable("a duress finger takes the second finger's place, and so cannot go with one")
        return DURESS in given

    def _primary(self, slots: Sequence[str]) -> str:
        fingers = set(slots) & set(self.traits.primary_slots)
        if self.strict and len(fingers) < 2:
            raise Unusable("this door needs two fingers")
        if fingers and self.traits.primary not in fingers:
            raise Unusable("a second or duress finger needs a first finger")
        if fingers:
            return self.traits.primary
        if substitute := next((slot for slot in slots if slot in self.traits.alternatives), None):
            return substitute
        raise Unusable(
            f"a {' or '.join([self.traits.primary, *self.traits.alternatives])} is needed: nothing else opens"
        )

    def _carry_over(self, earlier: Opened) -> dict[str, Enrolment]:
        for slot in earlier.record.parts:
            self.traits[slot]  # Raises for a trait that this door cannot load, which must not be lost without a word.
        return {slot: enrolment_of(earlier.record, slot, earlier.key) for slot in earlier.record.parts}

    def _enrol_primary(
        self, gallery: Gallery, person: str, features: Mapping[str, list[Any]], kept: Mapping[str, Enrolment]
    ) -> dict[str, Enrolment]:
        traits = gallery.traits
        slots = [slot for slot in traits.primary_slots if slot in features or slot in kept]
        enrolled = {slot: _enrol(traits, slot, features[slot]) if slot in features else kept[slot] for slot in slots}
        for slot, other in permutations(slots, 2):
            if any(_matches(traits, touch, enrolled[other].template) for touch in features.get(slot, ())):
                raise Unusable(f"{slot} and {other} are the same finger: use another")
        for slot in features.keys() & slots:
            if owner := next((owner for owner in _owners(gallery, features[slot]) if owner != person), None):
                raise AlreadyEnrolled(owner)
        return enrolled

    def _enrol_auxiliary(
        self,
        traits: Traits,
        features: Mapping[str, list[Any]],
        kept: Mapping[str, Enrolment],
        keys: Mapping[str, Enrolment],
    ) -> dict[str, Enrolment]:
        k = choose_k([key.strength for key in keys.values()], self.strict)
        share, enrolled = auxiliary_share(k, self.strict), {}
        for slot in traits.auxiliary:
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
    """Who has already enrolled this finger. Two vaults of one finger would give away their chaff."""
    search = Search(gallery, [Probe(touch) for touch in touches], {})
    # One finger cannot open a vault that is made for two or has a PIN, so there the fit must decide. Its threshold
    # rises with their number, and errs towards a false clash, which only costs choosing another finger.
    shut = {record.person for record in gallery.records.values() if record.pin or record.lock.k > MOST_K}
    suspect = LIKELY_FIT + FADE * math.log(max(len(shut), 1))
    fitting = (r.person for r, fit in search.fits() if fit > (suspect if r.person in shut else UNMISTAKABLE))
    opening = (
        opened.record.person
        for opened in search.openings()
        for slot in gallery.primary_slots(opened.record)
        if any(_matches(gallery.traits, touch, opened.record.template(slot, opened.key)) for touch in touches)
    )
    return chain(fitting, opening)
