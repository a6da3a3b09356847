"""From a person's samples to their record: what is enrolled, what carries over, and what is refused."""

import math
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, permutations
from typing import Any

from device.errors import Unusable
from device.recognition.enrolment import auxiliary_share, choose_k, enrolment_of, make_record, ranks_vaults
from device.recognition.gallery import Gallery
from device.recognition.opening import DECODED, LIKELY_FIT, Opened, Probe, Search
from device.recognition.record import Record, SealedSecrets
from device.recognition.sizing import Sizing, size
from device.recognition.sketch_opening import SketchOpener
from device.recognition.slots import Traits
from device.recognition.upgrade import widened_fingers
from device.schema.enrolment import RecordOptions
from device.schema.samples import DURESS, SECOND_FINGER, Sample
from device.traits.base import Enrolment, TooFewSamples, WordTrait
from device.vault.pin import Pin
from device.vault.seal import Lock

CHAFF_DRAWS = 3  # that are tried before a finger is called too weak
UNMISTAKABLE = 60.0  # nats of fit
SAME_WORD = 9.0
"""The nats that a sketch must add to a touch's fit for the touch to be taken as its owner's."""
OTHER_WORD = -3.0
"""If a sketch changes a touch's fit by fewer nats than this, the touch is of another finger.

It usually takes 8 to 20 nats from a look-alike's good fit, and adds 10 to 50 to its owner's.
"""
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
        # Kept fingers may stay as weak as they are, unless it was the PIN that made up for them.
        excused = kept.keys() - features.keys() if earlier and earlier.record.pin <= bool(options.pin) else set()
        enrolled, sizing = self.enrol_primary(gallery.traits, features, kept, excused, bool(options.pin))
        _refuse_duplicates(gallery, person, features, enrolled)
        enrolled |= self._enrol_auxiliary(gallery.traits, features, kept, enrolled)
        sealed = earlier.secrets if earlier else SealedSecrets(secret=secrets.token_bytes(32), digests=[])
        sealed = sealed.changed(
            card=list(options.card) if options.card else sealed.card if options.keep_card else None,
            duress=duress if SECOND_FINGER in given else sealed.duress,
        )
        pin = Pin(options.pin) if options.pin else None
        record = make_record(person, enrolled, gallery.traits, self.strict, sealed, pin, sizing)
        # A kept trait keeps the version that enrolled it. So it is not lost, even if it cannot be compared now.
        old = earlier.record.parts if earlier else {}
        carried = {
            slot: replace(record.parts[slot], version=old[slot].version) for slot in old.keys() - features.keys()
        }
        return replace(record, parts=record.parts | carried)

    def needs_more(self, touches: Sequence[Sample], pin: bool) -> bool:
        """Whether a finger would be refused with these touches, for a reason that further touches could mend."""
        traits = self.traits
        features = traits.extract_for_enrolment(traits.primary, touches)
        # In the strict profile the other finger is taken to be as good as this one.
        slots = traits.primary_slots if self.strict else [traits.primary]
        try:
            self.enrol_primary(traits, dict.fromkeys(slots, features), {}, set(), pin, draws=1)
        except Unusable as refusal:
            return isinstance(refusal, TooFewSamples)
        return False

    def owners(self, touch: Sample) -> list[str]:
        """Those who have already enrolled this finger, as far as one touch can show."""
        features = self.traits.extract_for_enrolment(self.traits.primary, [touch])
        return list(dict.fromkeys(_owners(self.gallery_of(self.traits.primary), features)))

    def same_finger(self, touch: Sample, touches: Sequence[Sample]) -> bool | None:
        """Whether the touch is of the finger that `touches` show. None if they are too poor to tell."""
        traits = self.traits
        try:
            template = _enrol(traits, traits.primary, traits.extract_for_enrolment(traits.primary, touches)).template
        except Unusable:
            return None
        return _matches(traits, traits.extract(traits.primary, touch), template)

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
        kept = {slot: enrolment_of(earlier.record, slot, earlier.key) for slot in earlier.record.parts}
        return kept | widened_fingers(earlier, self.traits)

    def enrol_primary(
        self,
        traits: Traits,
        features: Mapping[str, list[Any]],
        kept: Mapping[str, Enrolment],
        excused: Set[str],
        pin: bool,
        draws: int = CHAFF_DRAWS,
    ) -> tuple[dict[str, Enrolment], Sizing | None]:
        """Refuses a finger that would leave the record under its floor, unless it is `excused`."""
        slots = [slot for slot in traits.primary_slots if slot in features or slot in kept]
        for _ in range(draws):
            enrolled = {s: _enrol(traits, s, features[s]) if s in features else kept[s] for s in slots}
            if not isinstance(traits.key, WordTrait):
                return enrolled, None
            sizing = size(traits.key, enrolled, self.strict, pin)
            if not (weak := [slot for slot in sizing.weak if slot not in excused]):
                return enrolled, sizing
        raise TooFewSamples(
            f"{weak[0]}: this finger has too little detail for a vault that is safe if the device is stolen: "
            f"add touches of its sides and tip, use another finger{'' if pin else ', add a PIN'}, or issue a fob"
        )

    def _enrol_auxiliary(
        self,
        traits: Traits,
        features: Mapping[str, list[Any]],
        kept: Mapping[str, Enrolment],
        keys: Mapping[str, Enrolment],
    ) -> dict[str, Enrolment]:
        given = [slot for slot in traits.auxiliary if slot in features or slot in kept]
        if isinstance(traits.key, WordTrait):
            most = {slot: None if ranks_vaults(slot, self.strict) else 0 for slot in given}
            return {s: _enrol(traits, s, features[s], most[s]) if s in features else kept[s] for s in given}
        share, enrolled = auxiliary_share(choose_k(keys[traits.primary].strength)), {}
        for slot in given:
            enrolled[slot] = _enrol(traits, slot, features[slot], share) if slot in features else kept[slot]
            points = int(enrolled[slot].real.sum())
            share -= points if points <= share else 0
        return enrolled


def _enrol(traits: Traits, slot: str, features: Sequence[Any], most_points: int | None = None) -> Enrolment:
    try:
        return traits[slot].enrol(features, most_points)
    except Unusable as poor:
        raise (TooFewSamples if isinstance(poor, TooFewSamples) else Unusable)(f"{slot}: {poor}") from None


def _refuse_duplicates(
    gallery: Gallery, person: str, features: Mapping[str, list[Any]], fingers: Mapping[str, Enrolment]
) -> None:
    for slot, other in permutations(fingers, 2):
        if any(_matches(gallery.traits, touch, fingers[other].template) for touch in features.get(slot, ())):
            raise Unusable(f"{slot} and {other} are the same finger: use another")
    for slot in features.keys() & fingers.keys():
        if owner := next((owner for owner in _owners(gallery, features[slot]) if owner != person), None):
            raise AlreadyEnrolled(owner)


def _matches(traits: Traits, touch: Any, template: bytes) -> bool:
    return traits.key.score(touch, template) >= traits.key.floor


def _decodes(search: Search, record: Record) -> bool:
    return any(guess.confirmed and guess.evidence - guess.fit > SAME_WORD for guess in search.best_guesses(record))


def _refuted(search: Search, record: Record) -> bool:
    """Whether the record's sketch shows that the touches only resemble its finger. A polynomial vault shows nothing."""
    guesses = search.best_guesses(record)
    return bool(guesses) and all(guess.evidence - guess.fit < OTHER_WORD for guess in guesses)


def _owners(gallery: Gallery, touches: Sequence[Any]) -> Iterator[str]:
    """Who has already enrolled this finger. Two vaults of one finger would give away their chaff."""
    search = Search(gallery, [Probe(touch) for touch in touches], {}, SketchOpener(gallery.traits.key))
    fits = {record.person: fit for record, fit in sorted(search.fits(), key=lambda found: found[1])}
    # A sketch shows whether a touch is its owner's without the PIN or the second finger that would open the lock.
    likeliest = (gallery.records[person] for person in sorted(fits, key=fits.__getitem__, reverse=True)[:DECODED])
    decoding = (r.person for r in likeliest if r.needs_more_than_a_finger and _decodes(search, r))
    # A polynomial vault that has a PIN or needs two fingers shows nothing, so there the fit must decide. Its threshold
    # rises with their number, and errs towards a false clash, which only costs choosing another finger.
    shut = {r.person for r in gallery.records.values() if isinstance(r.lock, Lock) and r.needs_more_than_a_finger}
    suspect = LIKELY_FIT + FADE * math.log(max(len(shut), 1))
    alike = (person for person, fit in fits.items() if fit > (suspect if person in shut else UNMISTAKABLE))
    fitting = (person for person in alike if not _refuted(search, gallery.records[person]))
    opening = (
        opened.record.person
        for opened in search.openings()
        for slot in gallery.primary_slots(opened.record)
        for seen in (gallery.as_enrolled(touch, opened.record, slot) for touch in touches)
        if _matches(gallery.traits, seen, opened.record.template(slot, opened.key))
    )
    return chain(fitting, decoding, opening)
