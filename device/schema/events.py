"""The events of the audit log."""

from enum import Enum, StrEnum
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from device.schema.decisions import Reason, TreeStep
from device.schema.message import Message

LONGEST_PAGE = 1000
Serial = Annotated[int, Field(ge=-1, lt=2**63)]

Topic = Enum("Topic", "VISIT OPENING TERMINAL MODE ALARM DAMAGE PEOPLE RULES DEVICE EXPORT SIGN_IN ACCOUNT")
"""What an event is about. The console's filters, MQTT and the metrics choose events by their topics."""


class Kind(StrEnum):
    """The kinds of event. Withdrawing an auxiliary trait is also logged, as TRAIT-withdrawn."""

    topic: Topic

    def __new__(cls, name: str, topic: Topic = Topic.DEVICE) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.topic = name, topic
        return kind

    GRANTED = "granted", Topic.VISIT
    REFUSED = "refused", Topic.VISIT
    UNUSABLE = "unusable", Topic.VISIT
    LOCKED_OUT = "locked-out", Topic.VISIT
    FAULT = "fault", Topic.VISIT
    EXIT = "exit", Topic.OPENING
    UNLOCKED = "unlocked", Topic.OPENING
    REMOTE_REFUSED = "remote-refused", Topic.OPENING
    DOORBELL = "doorbell", Topic.OPENING
    TERMINAL = "terminal", Topic.TERMINAL
    TERMINAL_DECLINED = "terminal-declined", Topic.TERMINAL
    HOLD_OPEN = "hold-open", Topic.MODE
    HOLD_OPEN_ENDED = "hold-open-ended", Topic.MODE
    STANDING_OPEN = "standing-open", Topic.MODE
    LOCKED_AGAIN = "locked-again", Topic.MODE
    LOCK_NOW = "lock-now", Topic.MODE
    LOCKDOWN = "lockdown", Topic.MODE
    LOCKDOWN_ENDED = "lockdown-ended", Topic.MODE
    ALARM = "alarm", Topic.ALARM
    ALARM_CLEARED = "alarm-cleared", Topic.ALARM
    DURESS = "duress", Topic.ALARM
    DOOR_SILENT = "door-silent", Topic.ALARM
    DOOR_BACK = "door-back", Topic.ALARM
    LOG_DAMAGED = "log-damaged", Topic.DAMAGE
    DOOR_LOG_BROKEN = "door-log-broken", Topic.DAMAGE
    RECORD_UNREADABLE = "record-unreadable", Topic.DAMAGE
    ADDED = "added", Topic.PEOPLE
    ENROLLING = "enrolling", Topic.PEOPLE
    ENROLLED = "enrolled", Topic.PEOPLE
    TRIAL_ENTRY = "trial-entry", Topic.PEOPLE
    AMENDED = "amended", Topic.PEOPLE
    RENAMED = "renamed", Topic.PEOPLE
    SUSPENDED = "suspended", Topic.PEOPLE
    RESUMED = "resumed", Topic.PEOPLE
    REVOKED = "revoked", Topic.PEOPLE
    DISCLOSED = "disclosed", Topic.PEOPLE
    ROSTER_SYNCED = "roster-synced", Topic.PEOPLE
    CONSENT_GIVEN = "consent-given", Topic.PEOPLE
    CONSENT_ENDED = "consent-ended", Topic.PEOPLE
    FOB_ISSUED = "fob-issued", Topic.PEOPLE
    FOB_WITHDRAWN = "fob-withdrawn", Topic.PEOPLE
    FOB_PIN_ISSUED = "fob-pin-issued", Topic.PEOPLE
    FOB_PIN_WITHDRAWN = "fob-pin-withdrawn", Topic.PEOPLE
    CODE_ISSUED = "code-issued", Topic.PEOPLE
    CODE_WITHDRAWN = "code-withdrawn", Topic.PEOPLE
    FACE_WITHDRAWN = "face-withdrawn", Topic.PEOPLE
    FINGERPRINTS_WITHDRAWN = "fingerprints-withdrawn", Topic.PEOPLE
    GROUP_ADDED = "group-added", Topic.RULES
    GROUP_CHANGED = "group-changed", Topic.RULES
    GROUP_DELETED = "group-deleted", Topic.RULES
    HOLIDAY_ADDED = "holiday-added", Topic.RULES
    HOLIDAY_DELETED = "holiday-deleted", Topic.RULES
    OPEN_HOURS = "open-hours", Topic.RULES
    FOB_FORMAT = "fob-format", Topic.RULES
    KEYHOLDERS = "keyholders", Topic.RULES
    CREATED = "created", Topic.DEVICE
    STARTED = "started", Topic.DEVICE
    READY = "ready", Topic.DEVICE
    STOPPED = "stopped", Topic.DEVICE
    RESTART = "restart", Topic.DEVICE
    TIME_CONFIRMED = "time-confirmed", Topic.DEVICE
    SETTINGS_CHANGED = "settings-changed", Topic.DEVICE
    POLICY_CHANGED = "policy-changed", Topic.DEVICE
    PAIRING = "pairing", Topic.DEVICE
    PAIRED = "paired", Topic.DEVICE
    ACKNOWLEDGED = "acknowledged", Topic.DEVICE
    PIN_TYPED = "pin-typed", Topic.DEVICE
    SITE_CREATED = "site-created", Topic.DEVICE
    SITE_CHANGED = "site-changed", Topic.DEVICE
    SITE_JOINED = "site-joined", Topic.DEVICE
    SITE_LEFT = "site-left", Topic.DEVICE
    DOOR_INVITED = "door-invited", Topic.DEVICE
    DOOR_JOINED = "door-joined", Topic.DEVICE
    DOOR_MERGED = "door-merged", Topic.DEVICE
    DOOR_EXPELLED = "door-expelled", Topic.DEVICE
    ENROLMENT_DECLINED = "enrolment-declined", Topic.PEOPLE
    BACKUP_FAILED = "backup-failed", Topic.DAMAGE
    BACKUP_DOWNLOADED = "backup-downloaded", Topic.EXPORT
    BACKUP_CHECKED = "backup-checked", Topic.EXPORT
    RESTORED = "restored", Topic.EXPORT
    LOG_EXPORTED = "log-exported", Topic.EXPORT
    SIGNED_IN = "signed-in", Topic.SIGN_IN
    SIGN_IN_REFUSED = "sign-in-refused", Topic.SIGN_IN
    ADMIN_RESET = "admin-reset", Topic.SIGN_IN
    CONSOLE_OPENED = "console-opened", Topic.ACCOUNT
    CONSOLE_CLOSED = "console-closed", Topic.ACCOUNT
    LOGIN_TIED = "login-tied", Topic.ACCOUNT
    ACCOUNT_SET_UP = "account-set-up", Topic.ACCOUNT
    ACCOUNT_ADDED = "account-added", Topic.ACCOUNT
    ACCOUNT_REMOVED = "account-removed", Topic.ACCOUNT
    ROLE_CHANGED = "role-changed", Topic.ACCOUNT
    PASSWORD_CHANGED = "password-changed", Topic.ACCOUNT
    TOKEN_ISSUED = "token-issued", Topic.ACCOUNT
    TOKEN_REVOKED = "token-revoked", Topic.ACCOUNT


def kinds_of(*topics: Topic) -> tuple[Kind, ...]:
    return tuple(kind for kind in Kind if kind.topic in topics)


class Walked(Message):
    """Something that holds a way through the decision tree."""

    walk: tuple[TreeStep, ...] = ()
    path: tuple[str, ...] = ()
    """The same steps as text. The log's reader adds them; version 0.1.0 stored only these."""


NOT_LIVE = "not-live"
"""The result of a step in which the face was judged to be a photograph or a screen."""


class VisitStep(Walked):
    """One sample that was judged during a visit. It has a walk if a whole sample was not enough."""

    step: str
    result: str
    at_ms: int
    ms: int


class EventDetail(Walked):
    """What is stored with an event. It is kept in the clear and outlives revocation, so it must name nobody."""

    model_config = ConfigDict(extra="allow")

    reason: str | None = None
    reason_code: str | None = None
    """For a refusal, the code of its Reason."""
    by: str | None = None
    """The Unix user who gave the command."""
    account: str | None = None
    door: str | None = None
    """In a hub's log, the name of the other door at which this happened."""
    door_seq: int | None = None
    """The event's number in that door's own log."""
    alarm: str | None = None
    traits: tuple[str, ...] = ()
    steps: tuple[VisitStep, ...] = ()
    ms: int | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    use: str | None = None
    granted: bool | None = None
    face_demanded: bool | None = None
    replaced: bool | None = None
    sha256: str | None = None
    made: float | None = None
    revocations_unknown: list[list[float]] = Field(default_factory=list)

    @property
    def saw_picture(self) -> bool:
        """Whether a face that the camera saw during the visit was judged to be a picture."""
        return any(step.result == NOT_LIVE for step in self.steps)

    def because(self, reason: Reason | str | None) -> Self:
        if isinstance(reason, Reason):
            return self.changed(reason=reason.text, reason_code=reason.value)
        return self.changed(reason=reason)


class Event(EventDetail):
    """An event as it is shown, with the person's present name and member number."""

    seq: int
    time: str
    """In ISO form, in the door's time zone."""
    timestamp: float
    kind: str
    person: str | None
    person_id: str | None
    member: str | None = None
    cursor: str = ""
    """Its place in the log, from which a script can go on reading. Unlike `seq`, it stays right after a restore."""


class LogQuery(Message):
    """Which events to read. `after` and `before` are event numbers; `start` and `end` are days, both included."""

    after: Serial | None = None
    before: Serial | None = None
    person_id: str = ""
    kinds: tuple[str, ...] = ()
    door: str = ""
    """On a hub, the name of the one door whose events are wanted."""
    start: str = ""
    end: str = ""
    newest_first: bool = False
    limit: int = Field(default=LONGEST_PAGE, ge=0)


class VerifiedLog(Message):
    """The first and last event of a log that is intact, and the last link of its chain."""

    first: int
    last: int
    link: str
