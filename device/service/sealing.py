"""Checks what an enrolment is given, before the slow part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from device.access.claim import PIN_DIGITS, is_pin
from device.errors import DoorvaultError
from device.recognition.record import DURESS, DURESS_SLOT, PROOF
from device.traits.registry import TraitInfo, catalogue
from firmware_bridge.wiegand import Card

TRAITS = tuple(dict.fromkeys(("finger", "finger2", "face", *catalogue())))
"""In the order in which they are shown."""
MOST_SAMPLES = 12


def about(trait: str) -> TraitInfo:
    if trait not in (*TRAITS, DURESS, PROOF):
        raise DoorvaultError(f"this door cannot enrol {trait}; it knows {', '.join(TRAITS)}")
    return catalogue()["finger" if trait in (DURESS_SLOT, DURESS, PROOF) else trait]


def check_counts(samples: Mapping[str, Sequence[object]]) -> None:
    opening = [name for name, known in catalogue().items() if known.opens]
    if not {*opening, PROOF} & samples.keys():
        others = "".join(f", or pictures of a {name}" for name in opening if name != "finger")
        needed = f"{about('finger').fewest} or more touches of a finger{others}"
        raise DoorvaultError(f"a face or second finger is not enough; give {needed}")
    for trait, taken in samples.items():
        fewest, noun = about(trait).fewest, "touches" if about(trait).source == "reader" else "samples"
        if trait != PROOF and len(taken) < fewest:
            raise DoorvaultError(f"{trait} needs at least {fewest} {noun}, and has {len(taken)}")
        if len(taken) > MOST_SAMPLES:
            raise DoorvaultError(f"{trait} can have at most {MOST_SAMPLES} images, and has {len(taken)}")


def read_sealing(typed: Mapping[str, str] | None) -> dict[str, Any]:
    """Any of pin (the present one), new_pin and card, as typed. An empty new_pin or card removes it."""
    sealing: dict[str, Any] = {}
    for name, text in (typed or {}).items():
        if name == "card":
            try:
                sealing[name] = list(Card.parse(text)) if text else None
            except ValueError as error:
                raise DoorvaultError(str(error)) from None
        elif name in ("pin", "new_pin") and (not text or is_pin(text)):
            sealing[name] = text
        else:
            raise DoorvaultError(f"a PIN has {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
    return sealing
