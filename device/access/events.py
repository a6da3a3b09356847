"""The events that a visit's state machine takes, and the commands that it gives."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from device.schema.decisions import Reason, Verdict
from firmware_bridge.base import Cue


@dataclass(frozen=True)
class Touched:
    """A finger is on the sensor. Rows follow until the image is whole, or a CaptureFailed or a Fault."""


@dataclass(frozen=True)
class Presented:
    """A trait that takes the finger's place is before its camera."""

    trait: str


@dataclass(frozen=True)
class Rows:
    """The part of a touch's image that has arrived so far."""

    sample: Any = field(repr=False)
    whole: bool


@dataclass(frozen=True)
class CaptureFailed:
    """The sensor gave no whole image for this touch."""

    cause: str


@dataclass(frozen=True)
class Frame:
    """The answer to Grab. It has no sample if there is no working camera for the trait."""

    sample: Any = field(repr=False)
    trait: str = "face"


@dataclass(frozen=True)
class Recognised:
    """Recognition's answer to a Recognise command."""

    verdict: Verdict


@dataclass(frozen=True)
class SampleRejected:
    """Recognition could make nothing of the sample. That does not count as a try."""

    advice: str
    not_live: bool = False
    """It showed a face that was judged to be a picture."""


@dataclass(frozen=True)
class Fault:
    """A part of the door is out of order."""

    cause: str


VisitEvent = Touched | Presented | Rows | CaptureFailed | Frame | Recognised | SampleRejected | Fault


@dataclass(frozen=True)
class Grab:
    """A command to take a picture of a trait."""

    trait: str = "face"


@dataclass(frozen=True)
class Recognise:
    """A command to judge a sample. Without a sample, it says that the trait cannot be had."""

    trait: str
    sample: Any = field(repr=False)
    partial: bool = False
    new_touch: bool = field(default=False, compare=False)
    """This is the first sample of its touch."""


@dataclass(frozen=True)
class Show:
    """A command to give the person a cue, by light and sound."""

    cue: Cue


class Ending(Enum):
    """The ways in which a visit can end."""

    ACCEPTED = auto()
    REJECTED = auto()
    UNUSABLE = auto()
    FAULT = auto()


@dataclass(frozen=True)
class Finish:
    """The visit is over."""

    ending: Ending
    reason: Reason | str | None


VisitCommand = Grab | Recognise | Show | Finish
