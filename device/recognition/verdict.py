"""What recognition answers after each sample."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

PARTIAL_LOOKS = (0.5, 0.6, 0.7, 0.85)
"""The shares of a touch, still crossing the wire, that are worth a look. Each spends false-accept budget."""
TOO_WEAK = "the evidence was too weak"


class Outcome(StrEnum):
    ACCEPT = "accept"
    ASK = "ask"
    REJECT = "reject"


@dataclass(frozen=True)
class Verdict:
    """Only an accepting verdict names a person or carries anything from their record, but for `duress`."""

    outcome: Outcome
    traits: tuple[str, ...] = ()
    """The traits used so far, in order."""
    path: tuple[str, ...] = ()
    """The walk through the tree, one readable step each. It holds no name, and is fit for the audit log."""
    wanted: str | None = None
    """With ASK: "finger" (a touch, or the rest of one), "finger2" (a further touch, of either), or another trait."""
    reason: str | None = None
    """With REJECT: why."""
    person: str | None = None
    secret: bytes | None = field(default=None, repr=False)
    record: bytes | None = field(default=None, repr=False)
    """With ACCEPT: the record with this visit's digests and templates sealed in, to be stored if they are let in."""
    scores: dict[str, float] = field(default_factory=dict)
    """With ACCEPT: each sample's score against the enrolled original."""
    card: tuple[int, int] | None = field(default=None, repr=False)
    duress: bool = False
    fits_claim: bool = False
    """A touch fitted the vault of the person whose PIN was typed, so this visit was a real test of that PIN."""
