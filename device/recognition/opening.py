"""Finds the vault that a visit's samples open, with a bounded effort.

The index names a shortlist; each touch is aligned with those vaults in turn; one that fits beyond doubt is decoded at
once, and otherwise the best few are at the end. A sketch lock is opened by `sketch_opening`. For a polynomial vault,
every sample's points go into one unlocking set.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from device.recognition.gallery import Gallery
from device.recognition.record import Record, SealedSecrets, SealedTemplate
from device.recognition.sketch_opening import SketchOpener
from device.recognition.words import Guess
from device.traits.base import Screening, Selection
from device.vault.field import Elements
from device.vault.lock import unlock
from device.vault.pin import Pin
from device.vault.seal import Key, Lock, WrongKey
from device.vault.sketch_lock import SketchLock

SHORTLIST = 16  # vaults aligned with each touch, at a small door or while the image is still arriving
SMALL_DOOR = 400  # fingers, beyond which the shortlist grows with the square root of their number
RANK_WEIGHT = 3.0  # nats against a vault for each e times further down the shortlist that it is
SUPPORTED = 3  # more, named by each auxiliary trait
DECODED = 3
WORTH_SEARCHING = 12.0  # nats at which the best vault is searched thoroughly while the image is still arriving
CONVINCING = 30.0  # nats; a stranger's whole touch earns about 15, and this much once in 50
OWNERS_FIT = 35.0  # nats at which the fit alone shows that a touch is the owner's
LIKELY_FIT = 22.0
"""In nats. On one sensor, a stranger's finger fits a polynomial vault this well about once in 50 touches."""


@dataclass(repr=False, eq=False)
class Probe:
    """One sample's features, and the work done on them so far."""

    features: Any
    selections: dict[tuple[str, str], Selection] = field(default_factory=dict)
    shortlist: list[tuple[str, str]] | None = None


@dataclass(frozen=True, repr=False)
class Opened:
    """A record whose vault has opened, with its key."""

    record: Record
    key: Key
    secrets: SealedSecrets
    parts: Mapping[str, SealedTemplate]
    """What is sealed in each part of the record, by slot."""
    touch: Any
    """The features of the latest sample that was used to open it."""


@dataclass(frozen=True, repr=False)
class Search:
    """One search of a gallery with a visit's samples."""

    gallery: Gallery
    touches: Sequence[Probe]
    auxiliary: Mapping[str, Probe]
    opener: SketchOpener
    whole: bool = True
    """False while the latest touch is only a part of an image. Less is tried then, as the rest is on its way."""
    only: str | None = None
    pins: Mapping[str, Pin] = field(default_factory=dict)
    """The PINs to try, by person. These people's vaults are tried first, and no other vault that has a PIN is."""

    def openings(self) -> Iterator[Opened]:
        evidence: dict[str, float] = {}
        decoded: set[str] = set()
        for record, fit in self.fits():
            person = record.person
            if person in decoded or (record.pin and person not in self.pins):
                continue
            evidence[person] = max(evidence.get(person, -np.inf), fit + self._support(record) - self._doubt(person))
            if fit > CONVINCING and len(decoded) < DECODED:
                decoded.add(person)
                yield from self._decode(record, thorough=True)
        for rank, person in enumerate(heapq.nlargest(DECODED, evidence.keys() - decoded, key=evidence.__getitem__)):
            thorough = self.whole or (rank == 0 and not decoded and evidence[person] > WORTH_SEARCHING)
            yield from self._decode(self.gallery.records[person], thorough)

    def fits_vault_of(self, person: str) -> bool:
        """Whether a touch is likely to be this person's. It is found out without their PIN or second finger."""
        if not (record := self.gallery.records.get(person)):
            return False
        # A sketch can bear out a weaker fit, so there the fit alone must be one that strangers very seldom reach.
        bar = OWNERS_FIT if isinstance(record.lock, SketchLock) else LIKELY_FIT
        fits = any(fit > bar for _, fit in replace(self, only=person).fits())
        return fits or any(guess.confirmed for guess in self.best_guesses(record))

    def best_guesses(self, record: Record) -> list[Guess]:
        """Each well-fitting touch's best guess at a word of the record's sketch lock, if it has such a lock."""
        if not isinstance(record.lock, SketchLock):
            return []
        return [
            self.opener.guesses(record, slot, [touch], self.whole)[0]
            for slot, touches in self._touches_by_slot(record).items()
            for touch in touches[:2]
        ]

    def fits(self) -> Iterator[tuple[Record, float]]:
        """The likeliest records, with the evidence that a touch fits their points, whether or not the vault opens."""
        for person, slots in self._candidates():
            record = self.gallery.records[person]
            yield record, max(self._select(touch, record, slot).evidence for touch in self.touches for slot in slots)

    def _candidates(self) -> Iterator[tuple[str, list[str]]]:
        records = self.gallery.records
        claimed = self.pins if self.only is None else [self.only]
        yield from ((person, self.gallery.primary_slots(records[person])) for person in claimed if person in records)
        if self.only is not None:
            return
        for slot, probe in self.auxiliary.items():
            if probe.shortlist is None:
                probe.shortlist = [(record.person, slot) for record in self._named_by(probe, slot)]
            named = (person for person, _ in probe.shortlist if person in records)
            yield from ((person, self.gallery.primary_slots(records[person])) for person in named)
        for touch in reversed(self.touches):
            if touch.shortlist is None:
                most = shortlist_length(self.gallery.fingers) if self.whole else SHORTLIST
                touch.shortlist = self.gallery.index.rank(touch.features, most)
            yield from ((person, [slot]) for person, slot in touch.shortlist if self._holds(person, slot))

    def _doubt(self, person: str) -> float:
        """In nats, from the best place that the index gave any of the person's fingers."""
        if person in self.pins or person == self.only:
            return 0.0
        places = (n for touch in self.touches for n, (named, _) in enumerate(touch.shortlist or ()) if named == person)
        return RANK_WEIGHT * math.log(1 + min([SHORTLIST, *places]))

    def _named_by(self, probe: Probe, slot: str) -> list[Record]:
        trait = self.gallery.traits[slot]
        records = [r for r in self.gallery.records.values() if self.gallery.can_read(r, slot) and r.parts[slot].helper]
        if isinstance(trait, Screening):
            evidence = trait.screen(probe.features, [record.parts[slot].helper for record in records])
        else:
            evidence = [self._select(probe, record, slot).evidence for record in records]
        return [records[n] for n in heapq.nlargest(SUPPORTED, range(len(records)), key=evidence.__getitem__)]

    def _holds(self, person: str, slot: str) -> bool:
        return person in self.gallery.records and slot in self.gallery.records[person].parts

    def _select(self, probe: Probe, record: Record, slot: str) -> Selection:
        # The salt tells a record from its replacement, should someone enrol again in the middle of a visit.
        key = record.lock.salt.hex(), slot
        if key not in probe.selections:
            features = self.gallery.as_enrolled(probe.features, record, slot)
            probe.selections[key] = self.gallery.traits[slot].select(features, record.parts[slot].helper)
        return probe.selections[key]

    def _auxiliary_points(self, record: Record) -> list[tuple[str, Selection]]:
        return [
            (slot, self._select(probe, record, slot))
            for slot, probe in self.auxiliary.items()
            if self.gallery.can_read(record, slot) and record.parts[slot].helper
        ]

    def _support(self, record: Record) -> float:
        """Never below nothing: a poor picture must not hide the owner's vault."""
        return sum(max(selection.evidence, 0) for _, selection in self._auxiliary_points(record))

    def _decode(self, record: Record, thorough: bool) -> Iterator[Opened]:
        pin = self.pins[record.person] if record.pin else None
        if isinstance(record.lock, SketchLock):
            key = self.opener.open(record, self._touches_by_slot(record), pin, thorough, self.whole)
        else:
            key = self._open_polynomial(record, record.lock, pin)
        if key:
            try:
                parts = {slot: record.open_part(slot, key) for slot in record.parts}
                secrets = record.open_secrets(key)
            except WrongKey:  # a false survivor of a polynomial's screening hash, or a damaged record
                return
            yield Opened(record, key, secrets, parts, self.touches[-1].features)

    def _touches_by_slot(self, record: Record) -> dict[str, list[Any]]:
        """For each enrolled finger, the touches that could be of it. The best fitting finger and touch come first."""
        slots = self.gallery.primary_slots(record)
        fit = {(slot, touch): self._select(touch, record, slot).evidence for slot in slots for touch in self.touches}
        found: dict[str, list[Any]] = {}
        for slot, touch in sorted(fit, key=fit.__getitem__, reverse=True):
            if fit[slot, touch] > CONVINCING or max(fit[other, touch] for other in slots) <= CONVINCING:
                found.setdefault(slot, []).append(self.gallery.as_enrolled(touch.features, record, slot))
        return found

    def _open_polynomial(self, record: Record, lock: Lock, pin: Pin | None) -> Key | None:
        chosen = self._auxiliary_points(record)
        for touch in self.touches:
            by_slot = [(slot, self._select(touch, record, slot)) for slot in self.gallery.primary_slots(record)]
            chosen.append(max(by_slot, key=lambda pair: pair[1].evidence))
        xs, ys = unlocking_set(record, chosen)
        return unlock(lock, xs, ys ^ pin.pad(lock.salt, record.points)[xs] if pin else ys)


def shortlist_length(fingers: int) -> int:
    """How many vaults a whole touch is aligned with. The more fingers there are, the more have the owner's flow."""
    return round(SHORTLIST * math.sqrt(max(fingers / SMALL_DOOR, 1)))


def unlocking_set(record: Record, chosen: Sequence[tuple[str, Selection]]) -> tuple[Elements, Elements]:
    """The union of the selections as abscissae and unmasked ordinates, likeliest first."""
    # Where one touch fits and another does not, the second's points are guesses.
    best = {slot: max(s.evidence for other, s in chosen if other == slot) for slot, _ in chosen}
    doubts: dict[int, float] = {}
    ordinates: dict[int, int] = {}
    for slot, selection in chosen:
        part = record.parts[slot]
        unmasked = np.frombuffer(part.ordinates, "<u2")[selection.points] ^ selection.masks
        trust = 1.0 if selection.evidence >= min(best[slot], CONVINCING) else 0.6
        for x, y, odds in zip(selection.points + part.first, unmasked, selection.odds, strict=True):
            doubts[x], ordinates[x] = doubts.get(x, 1.0) * (1 - trust * odds), y
    ranked = sorted(doubts, key=doubts.__getitem__)
    return np.array(ranked, np.uint16), np.array([ordinates[x] for x in ranked], np.uint16)
