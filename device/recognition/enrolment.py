"""Locks what the traits enrolled into one record."""

import secrets
from collections.abc import Mapping

import numpy as np

from device.recognition.record import FEWEST_K, MOST_K, Record, SealedSecrets, SealedTemplate, TraitEntry
from device.recognition.sizing import Sizing, size
from device.recognition.slots import Traits
from device.schema.samples import FACE
from device.traits.base import Enrolment, WordTrait
from device.vault.lock import lock
from device.vault.pin import Pin
from device.vault.seal import Key
from device.vault.sketch import SYMBOLS
from device.vault.sketch_lock import SketchLock


def make_record(
    person: str,
    enrolled: Mapping[str, Enrolment],
    traits: Traits,
    strict: bool,
    sealed: SealedSecrets | None = None,
    pin: Pin | None = None,
    sizing: Sizing | None = None,
) -> Record:
    """The primary trait comes first in `enrolled`. Without `sealed` secrets, the person gets a new secret.

    Fingers get a sketch lock, of the given `sizing` if there is one, and a palm gets a polynomial vault.
    """
    if isinstance(traits.key, WordTrait):
        fingers = {slot: enrolled[slot] for slot in traits.primary_slots if slot in enrolled}
        vault, key = lock_fingers(sizing or size(traits.key, fingers, strict, pin is not None), strict, pin)
        entries = {
            slot: TraitEntry(
                traits[slot].version,
                first=0,
                helper=part.helper if slot in fingers or ranks_vaults(slot, strict) else b"",
                ordinates=b"",
                sealed=sealed_template(part, with_points=slot in fingers).seal(key, person, slot),
            )
            for slot, part in enrolled.items()
        }
        record = Record(person, vault, entries, b"", pin is not None)
    else:
        record, key = _polynomial_record(person, enrolled, traits, pin)
    return record.with_secrets(sealed or SealedSecrets(secret=secrets.token_bytes(32), digests=[]), key)


def lock_fingers(sizing: Sizing, strict: bool, pin: Pin | None) -> tuple[SketchLock, Key]:
    words = {slot: finger.word for slot, finger in sizing.fingers.items()}
    sketches = {slot: finger.sketch for slot, finger in sizing.fingers.items()}
    return SketchLock.of(words, sketches, strict, pin, sizing.bits)


def ranks_vaults(slot: str, strict: bool) -> bool:
    """Whether an auxiliary trait keeps helper data beside a sketch lock, to find its owner's vault among many.

    No auxiliary trait has a part in the lock itself, so none can weaken it.
    """
    return slot == FACE and not strict


def sealed_template(part: Enrolment, with_points: bool = True) -> SealedTemplate:
    real = np.flatnonzero(part.real & with_points)
    return SealedTemplate(
        template=part.template,
        real=real.tolist(),
        masks=part.masks[real].tolist(),
        strength=part.strength,
        least_bits=part.least_bits,
    )


def _polynomial_record(
    person: str, enrolled: Mapping[str, Enrolment], traits: Traits, pin: Pin | None
) -> tuple[Record, Key]:
    k = choose_k(enrolled[traits.primary].strength)
    parts = _within_share(enrolled, traits, auxiliary_share(k))
    vault = lock(np.concatenate([e.real for e in parts.values()]), np.concatenate([e.masks for e in parts.values()]), k)
    stored = vault.ordinates ^ pin.pad(vault.lock.salt, len(vault.ordinates)) if pin else vault.ordinates
    packed, first = {}, 0
    for slot, part in parts.items():
        ordinates = stored[first : first + len(part.real)].astype("<u2").tobytes()
        sealed = sealed_template(part).seal(vault.key, person, slot)
        packed[slot] = TraitEntry(traits[slot].version, first, part.helper, ordinates, sealed)
        first += len(part.real)
    return Record(person, vault.lock, packed, b"", pin is not None), vault.key


def enrolment_of(record: Record, slot: str, key: Key) -> Enrolment:
    """A trait of an opened record, with the same chaff. New chaff beside a backup would reveal the minutiae."""
    part, template = record.parts[slot], record.open_part(slot, key)
    points = SYMBOLS * len(template.real) if isinstance(record.lock, SketchLock) else len(part.ordinates) // 2
    real, masks = np.zeros(points, bool), np.zeros(points, np.uint16)
    real[template.real], masks[template.real] = True, template.masks
    return Enrolment(template.template, part.helper, real, masks, template.strength, template.least_bits)


def choose_k(strength: int) -> int:
    """The coefficients of a polynomial vault: as many as a fresh sample can find points for."""
    return min(max(strength, FEWEST_K), MOST_K)


def auxiliary_share(k: int) -> int:
    """The real points that all auxiliary traits together may have in a polynomial vault."""
    return k // 3


def _within_share(enrolled: Mapping[str, Enrolment], traits: Traits, share: int) -> dict[str, Enrolment]:
    """An auxiliary trait whose points do not fit in its share of k keeps only its sealed template."""
    parts = dict(enrolled)
    for slot in (slot for slot in traits.auxiliary if slot in parts):
        part = parts[slot]
        if part.real.sum() > share:
            parts[slot] = Enrolment.without_points(part.template)
        share -= int(parts[slot].real.sum())
    return parts
