"""What a visit is told, and what it asks for."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from device.recognition.verdict import Verdict
from firmware_bridge.base import Cue


@dataclass(frozen=True)
class Touched:
    """A finger is on the sensor. Rows follow until they are whole, or Spoilt, or a Fault."""


@dataclass(frozen=True)
class Presented:
    """A trait that takes the finger's place is before its camera."""

    trait: str


@dataclass(frozen=True)
class Rows:
    sample: Any = field(repr=False)
    whole: bool


@dataclass(frozen=True)
class Spoilt:
    cause: str


@dataclass(frozen=True)
class Frame:
    """The answer to Grab. It has no sample if there is no working camera for the trait."""

    sample: Any = field(repr=False)
    trait: str = "face"


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    basis: bytes | None = None
    """With an accept: the digest of the record that it rests on."""


@dataclass(frozen=True)
class Unfit:
    """Recognition could make nothing of the sample. That costs no look."""

    advice: str


@dataclass(frozen=True)
class Fault:
    cause: str


Event = Touched | Presented | Rows | Spoilt | Frame | Judged | Unfit | Fault


@dataclass(frozen=True)
class Grab:
    trait: str = "face"


@dataclass(frozen=True)
class Judge:
    """Answered by Judged, Unfit or Fault. Without a sample, it says that the trait cannot be had."""

    trait: str
    sample: Any = field(repr=False)
    partial: bool = False
    new_touch: bool = field(default=False, compare=False)
    """This is the first sample of its touch."""


@dataclass(frozen=True)
class Show:
    cue: Cue


class Ending(Enum):
    ACCEPTED = auto()
    REJECTED = auto()
    UNUSABLE = auto()
    FAULT = auto()


@dataclass(frozen=True)
class Finish:
    ending: Ending
    reason: str | None


Command = Grab | Judge | Show | Finish
