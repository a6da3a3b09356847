"""Locks the fingers of a format 1 record again, in format 2, while their owner has it open.

Everything that is sealed carries over: the secret, the card, the duress mark, the digests and all templates. So do
the PIN, and the need for both fingers if the record and the door are both of the strict profile.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from device.recognition.enrolment import enrolment_of, lock_fingers, ranks_vaults, sealed_template
from device.recognition.opening import Opened
from device.recognition.record import Record
from device.recognition.scoring import Scored
from device.recognition.sizing import SizedFinger, size
from device.recognition.slots import Traits
from device.recognition.words import thorough_guesses
from device.traits.base import Enrolment, WordTrait
from device.vault.guessing import Opinion
from device.vault.pin import Pin
from device.vault.seal import Lock, derive

FEWEST_SYMBOLS = 8


def upgraded(record: Record, scored: Scored, traits: Traits, pin: Pin | None, strict_door: bool) -> Record:
    """The opened record in format 2. It is returned as it is if it needs no upgrade, or if that is not yet safe.

    It is safe once the touches of this visit are known to open the new lock. Otherwise it waits for a better entry.
    """
    trait, opened = traits.key, scored.opened
    fingers = widened_fingers(opened, traits)
    if not (fingers and isinstance(trait, WordTrait)):
        return record
    if any(trait.word_length(finger.helper) < FEWEST_SYMBOLS for finger in fingers.values()):
        return record
    strict, pin = record.strict and strict_door, pin if record.pin else None
    sizing = size(trait, fingers, strict, pin is not None)
    opens = [_finds(trait, m.features, fingers[m.slot], sizing.fingers[m.slot]) for m in scored.keys]
    if sum(opens) < (len(fingers) if strict else 1):
        return record
    lock, key = lock_fingers(sizing, strict, pin)
    parts = {}
    for slot, part in record.parts.items():
        sealed = record.open_part(slot, opened.key).changed(real=[], masks=[])
        helper = part.helper if ranks_vaults(slot, strict) else b""
        if slot in fingers:
            points, helper = sealed_template(fingers[slot]), fingers[slot].helper
            sealed = sealed.changed(real=points.real, masks=points.masks, least_bits=points.least_bits)
        parts[slot] = replace(part, first=0, helper=helper, ordinates=b"", sealed=sealed.seal(key, record.person, slot))
    return replace(record, lock=lock, parts=parts).with_secrets(record.open_secrets(opened.key), key)


def widened_fingers(opened: Opened, traits: Traits) -> dict[str, Enrolment]:
    """The fingers of a format 1 record, with the further decoys that a sketch needs. Other records give none.

    The decoys follow from the person's secret, by a purpose that `doorvault key` refuses as unprintable.
    """
    record, trait = opened.record, traits.key
    if not (isinstance(record.lock, Lock) and isinstance(trait, WordTrait)):
        return {}
    return {
        slot: trait.widen(
            enrolment_of(record, slot, opened.key), opened.touch, derive(opened.secrets.secret, f"\0decoys of {slot}")
        )
        for slot in traits.primary_slots
        if slot in record.parts
    }


def _finds(trait: WordTrait[Any], touch: Any, finger: Enrolment, sized: SizedFinger) -> bool:
    opinion = Opinion(*trait.plausibility(finger.helper))
    best = thorough_guesses(opinion, sized.sketch, trait.read_closely(touch, finger.helper))[0]
    return best.plausible and np.array_equal(best.word, sized.word)
