"""The member number and PIN that are typed before a touch. Each ends with Enter, and is too short to be a code."""

from dataclasses import dataclass, field

from device.access.guessing import SHORTEST_CODE

LONGEST_NUMBER = SHORTEST_CODE - 1
PIN_DIGITS = range(4, SHORTEST_CODE)
SECONDS = 10.0
"""From the number to the PIN, and from the PIN to the touch."""


@dataclass(frozen=True)
class Claim:
    """A member number and a PIN that have been typed, and when they expire."""

    number: str
    pin: str | None = field(repr=False)
    """None until it is typed."""
    ends: float


def is_number(text: str | None, longest: int = LONGEST_NUMBER) -> bool:
    return text is not None and text.isascii() and text.isdigit() and len(text) <= longest


def is_pin(text: str) -> bool:
    return is_number(text) and len(text) in PIN_DIGITS


def advance(claim: Claim | None, entry: str, now: float, longest: int) -> Claim | None:
    """None if the entry is no part of a claim. Whether the number is anyone's is not asked, so nothing tells."""
    if claim and claim.pin is None and now < claim.ends and is_pin(entry):
        return Claim(claim.number, entry, now + SECONDS)
    return Claim(entry, None, now + SECONDS) if is_number(entry, longest) else None
