"""What recognition is asked, what it answers, and why a person is refused."""

from __future__ import annotations

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from device.schema.message import Message, Secret

PARTIAL_LOOKS = (0.5, 0.62, 0.73, 0.85)
"""The shares of an image at which a touch is judged while the rest is still on the wire."""
TOUCHES = 2
"""The most touches in one visit."""


class Outcome(StrEnum):
    """How a visit stands after a sample."""

    ACCEPT = "accept"
    ASK = "ask"
    REJECT = "reject"


class Reason(StrEnum):
    """Why someone was refused. Each reason has a code for programs and a `text` for people."""

    text: str

    def __new__(cls, code: str, text: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.text = code, text
        return reason

    NO_SAMPLE = "no-sample", "no finger was given"
    NO_VAULT = "no-vault", "no vault opened"
    TOO_WEAK = "too-weak", "the evidence was too weak"
    BELOW_FLOOR = "below-floor", "the score is below the floor"
    LATEST_TOUCH_DIFFERS = "latest-touch-differs", "the latest touch does not match by itself"
    ONE_FINGER_GIVEN = "one-finger-given", "this door needs two fingers"
    ONE_FINGER_MATCHED = "one-finger-matched", "two fingers must both match"
    FACE_DIFFERS = "face-differs", "the face was demanded too, and did not match"
    FACE_NOT_LIVE = "face-not-live", "the face was demanded too, and was judged to be a photograph or a screen"
    REPLAYED = "replayed", "the touch is a copy of an earlier one"
    NO_OPERATING_POINT = (
        "no-operating-point",
        "the policy has no tree strict enough for this many people at this false-accept rate",
    )
    RECORD_CHANGED = "record-changed", "the record was revoked or replaced during the visit"
    PROFILE_DAMAGED = "profile-damaged", "the person's profile is damaged"
    FIRE = "fire", "the door stays locked while the fire input is active"
    NO_CARD = "no-card", "there is no card number to give the panel"
    NO_PANEL = "no-panel", "there is no secure channel to the panel"
    LOCKDOWN = "lockdown", "the door is locked down"
    SUSPENDED = "suspended", "the person is suspended"
    TIME_NEVER_KNOWN = "time-never-known", "the person has dates, and the door has never known the time"
    NOT_STARTED = "not-started", "before the person's start date"
    ENDED = "ended", "after the person's end date"
    SHORT_PASS = "short-pass", "the person's pass is shorter than a month, and the time is unknown"
    NO_GROUP = "no-group", "the person is in no group"
    TIME_UNKNOWN = "time-unknown", "the person has set hours, and the time is unknown"
    HOLIDAYS_DAMAGED = "holidays-damaged", "the person has set hours, and the list of holidays is damaged"
    OUTSIDE_HOURS = "outside-hours", "outside the person's hours"
    HOLIDAY = "holiday", "outside the person's hours, on a holiday"
    OTHER_DOORS = "other-doors", "the person may use other doors of the site, but not this one"
    VISITOR_EARLY = "visitor-early", "the visitor's pass has not begun"
    VISITOR_LATE = "visitor-late", "the visitor's pass has ended"
    VISITOR_USED_UP = "visitor-used-up", "the visitor's code has no uses left"
    VISITOR_TIME_UNKNOWN = "visitor-time-unknown", "the person is a visitor, and the time is unknown"
    FOB_PIN_NOT_SET = "fob-pin-not-set", "this door asks for a PIN with a fob, and the person has none"
    FOB_PIN_MISSING = "fob-pin-missing", "no PIN was typed after the fob"
    FOB_PIN_WRONG = "fob-pin-wrong", "the fob's PIN was wrong"
    FOB_PIN_TOO_SOON = "fob-pin-too-soon", "too many wrong PINs were typed with this person's fob"


def in_words(reason: Reason | str | None) -> str | None:
    return reason.text if isinstance(reason, Reason) else reason


class TreeStep(Message):
    """One step on the way through the decision tree. It names nobody, and so may be logged."""

    kind: Literal["scored", "unopened", "unavailable", "ask", "accept", "reject", "overruled"]
    trait: str = ""
    score: float | None = None
    evidence: float | None = None
    """The sum of the log likelihood ratios so far."""
    branch: int | None = None
    reason: Reason | None = None
    """With "overruled": the check that set the tree's accept aside."""

    def __str__(self) -> str:
        if self.kind == "scored":
            return f"{self.trait}: score {self.score:.3g}, evidence {self.evidence:.1f}"
        forms = {"unopened": "{}: no vault opened", "unavailable": "{}: no evidence", "ask": "ask for {}"}
        return self.reason.text if self.reason else forms.get(self.kind, self.kind).format(self.trait)


class AttemptOptions(Secret):
    """How one visit is to be judged."""

    primary: str | None = None
    """The trait that it begins with. By default that is the `only` person's primary trait, or else the finger."""
    only: str | None = None
    """The ID of the one person whom it is tried against."""
    pin: str | None = None
    claimed: str | None = None
    """Whose PIN it is, if the visit is tried against everyone. A typed number shuts nobody else out."""
    demand_face: bool = False
    """The face must match too, if the person has enrolled one."""
    strictness: float = 1.0
    """How many times rarer than usual a false accept must be. It is above 1 during a lockout."""


class Verdict(Secret):
    """Recognition's answer after a sample. Only an accept names a person or carries anything from their record."""

    outcome: Outcome
    traits: tuple[str, ...] = ()
    """The traits used so far, in order."""
    walk: tuple[TreeStep, ...] = ()
    wanted: str | None = None
    """With ASK: the trait that is wanted next. For "finger" that may be the rest of a touch."""
    reason: Reason | None = None
    """With REJECT: why."""
    duress: bool = False
    """Whether the duress finger was used. This counts even if the visit is then refused."""
    fits_claim: bool = False
    """A touch fitted the vault of the person whose PIN was typed, so this visit was a real test of that PIN."""
    person: str | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    """Each sample's score against the enrolled original."""
    card: tuple[int, int] | None = None
    opened_digest: bytes | None = None
    """The digest of the record that was opened, by which a record that has changed since can be told."""
    record: bytes | None = None
    """The record with this visit's digests and templates sealed in, to be stored if the person is let in."""
    vault_bits: int | None = None
    """The estimated strength of that record's vault. A polynomial vault has no estimate."""
    secret: bytes | None = Field(default=None, exclude=True)
    """The person's secret. It is left out when the verdict is sent to another process."""


class ReplayedVisit(Message):
    """How `replay` decided a visit. `ms` leaves out the reading of files."""

    visit: str
    granted: bool
    person: str | None
    traits: tuple[str, ...]
    ms: float
    reason: str | None = None


class TreeNode(Message):
    """A node of the decision tree. Branch i is taken when i of the cuts are at or below the evidence."""

    ask: str
    cuts: list[float]
    branches: list[TreeNode | Literal["accept", "reject"]]
    unopened: TreeNode | Literal["reject"]


class RuleInForce(Message):
    """The false-accept rate and decision rule that apply with the people who are enrolled now."""

    far: float
    """The false-accept rate for one visit."""
    strict: bool
    fingers: int
    rate: float
    """The false-accept rate for one comparison."""
    rule: str
    reached: bool
    """Whether the policy has an operating point that is strict enough."""
    tree: TreeNode | None


class PolicyInForce(RuleInForce):
    """The same, with the policy's text and file. Both are None for the shipped policy."""

    text: bytes | None
    source: str | None
    previous: bool
    """Whether there is an earlier site policy to go back to."""


class GatheredScores(Message):
    """Each matcher's scores in the latest grants, sorted so that they belong to no visit or person."""

    scores: dict[str, list[float]]
    weak: int
    """How many visits among them opened a vault and were refused for their scores."""


class StrugglingPerson(Message):
    """Someone who often needs a second try."""

    id: str
    name: str
    entries: int
    retried: int


class Statistics(RuleInForce):
    """The rule in force, and how the latest visits by finger went under it."""

    granted: int
    unrecognised: int
    early: int
    with_face: int
    with_second_touch: int
    retried: int
    median_ms: int | None
    struggling: list[StrugglingPerson]
