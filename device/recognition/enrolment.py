"""Locks what the traits enrolled into one record."""

from __future__ import annotations

import secrets
from collections.abc import Mapping

import numpy as np

from device.recognition.record import Record, SealedSecrets, SealedTemplate, TraitEntry
from device.recognition.slots import Traits
from device.traits.base import Enrolment
from device.vault.lock import lock
from device.vault.pin import Pin
from device.vault.seal import Key

FEWEST_K, MOST_K = 9, 15
MOST_STRICT_K = 20


def make_record(
    person: str,
    enrolled: Mapping[str, Enrolment],
    traits: Traits,
    strict: bool,
    sealed: SealedSecrets | None = None,
    pin: Pin | None = None,
) -> Record:
    """The primary trait comes first in `enrolled`. Without `sealed` secrets, the person gets a new secret."""
    k = choose_k([enrolled[slot].strength for slot in traits.primary_slots if slot in enrolled], strict)
    parts = _within_share(enrolled, traits, auxiliary_share(k, strict))
    vault = lock(np.concatenate([e.real for e in parts.values()]), np.concatenate([e.masks for e in parts.values()]), k)
    stored = vault.ordinates ^ pin.pad(vault.lock.salt, len(vault.ordinates)) if pin else vault.ordinates
    packed, first = {}, 0
    for slot, part in parts.items():
        ordinates = stored[first : first + len(part.real)].astype("<u2").tobytes()
        real, masks = np.flatnonzero(part.real).tolist(), part.masks[part.real].tolist()
        template = SealedTemplate(template=part.template, real=real, masks=masks, strength=part.strength)
        packed[slot] = TraitEntry(
            traits[slot].version, first, part.helper, ordinates, template.seal(vault.key, person, slot)
        )
        first += len(part.real)
    record = Record(person, vault.lock, packed, b"", pin is not None)
    return record.with_secrets(sealed or SealedSecrets(secret=secrets.token_bytes(32), digests=[]), vault.key)


def enrolment_of(record: Record, slot: str, key: Key) -> Enrolment:
    """A trait of an opened record, with the same chaff. New chaff beside a backup would reveal the minutiae."""
    part, template = record.parts[slot], record.open_part(slot, key)
    real, masks = np.zeros(len(part.ordinates) // 2, bool), np.zeros(len(part.ordinates) // 2, np.uint16)
    real[template.real], masks[template.real] = True, template.masks
    return Enrolment(template.template, part.helper, real, masks, template.strength)


def choose_k(strengths: list[int], strict: bool) -> int:
    """As many coefficients as the weaker finger can find alone, or in the strict profile both together."""
    if strict:
        return min(sum(max(strength, FEWEST_K - 1) for strength in strengths), MOST_STRICT_K)
    return min(max(min(strengths), FEWEST_K), MOST_K)


def auxiliary_share(k: int, strict: bool) -> int:
    """The real points of all auxiliary traits together."""
    return 0 if strict else k // 3


def _within_share(enrolled: Mapping[str, Enrolment], traits: Traits, share: int) -> dict[str, Enrolment]:
    """A auxiliary trait whose points do not fit in its share of k keeps only its sealed template."""
    parts = dict(enrolled)
    for slot in (slot for slot in traits.auxiliary if slot in parts):
        part = parts[slot]
        if part.real.sum() > share:
            parts[slot] = Enrolment.without_points(part.template)
        share -= int(parts[slot].real.sum())
    return parts
