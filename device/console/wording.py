"""The log's and the tree's terms, in the words that the pages use."""

import re
from collections.abc import Sequence
from datetime import datetime

from device.schema.decisions import Reason, TreeStep
from device.schema.events import Event, Kind, Topic, Walked, kinds_of

TRAITS = {"finger2": "second finger", "proof": "enrolled finger", "duress": "duress finger"}
SHOWN = {
    "granted": ("Let in", (Kind.GRANTED,)),
    "refused": ("Refused", (Kind.REFUSED, Kind.UNUSABLE, Kind.LOCKED_OUT)),
    "alarms": ("Alarms and faults", (Kind.FAULT, *kinds_of(Topic.ALARM, Topic.DAMAGE))),
    "terminals": ("Keys and logins", kinds_of(Topic.TERMINAL)),
    "lock": ("The lock", kinds_of(Topic.OPENING, Topic.MODE)),
    "open-hours": (
        "Open hours and holds",
        (Kind.OPEN_HOURS, Kind.KEYHOLDERS, *(kind for kind in kinds_of(Topic.MODE) if "lockdown" not in kind)),
    ),
    "people": ("Changes to people", kinds_of(Topic.PEOPLE)),
    "fobs": ("Changes to fobs and codes", tuple(kind for kind in Kind if kind.startswith(("fob-", "code-")))),
    "rules": ("Changes to groups and hours", kinds_of(Topic.RULES)),
    "sign-ins": ("Sign-ins", kinds_of(Topic.SIGN_IN)),
    "accounts": ("Accounts and tokens", kinds_of(Topic.ACCOUNT)),
    "device": ("Device, backups and exports", kinds_of(Topic.DEVICE, Topic.EXPORT)),
}
STATES = {
    "suspended": ("suspended", "warn"),
    "ended": ("ended", "bad"),
    "ending-soon": ("ending soon", "warn"),
    "not-started": ("not started", "plain"),
    "no-way-in": ("no way in yet", "hollow"),
    "not-enrolled": ("not enrolled", "hollow"),
}
"""The words and the tone for each state of a person."""
SETTINGS = {
    "false_accept_rate": "Strangers let in, at most",
    "demand_face": "Share of visits that must show the face too",
    "unlock_seconds": "Seconds unlocked",
    "held_open_seconds": "Seconds open before an alarm",
    "failures": "Refusals before a pause",
    "seconds": "Seconds of that pause",
}
UNRECOGNISED = {
    Reason.NO_VAULT.text: "fingerprint not recognised",
    Reason.TOO_WEAK.text: "the fingerprint did not match well enough",
    Reason.BELOW_FLOOR.text: "the fingerprint did not match well enough",
    Reason.LATEST_TOUCH_DIFFERS.text: "the last touch did not match",
    Reason.NO_OPERATING_POINT.text: "the door's security setting is too strict for this many people",
}
HEADLINES: dict[str, str] = {
    Kind.GRANTED: "Let in",
    Kind.UNUSABLE: "Unreadable touch",
    Kind.LOCKED_OUT: "Turned away",
    Kind.UNLOCKED: "Unlocked once",
    Kind.LOCK_NOW: "Locked for the day",
    Kind.FOB_PIN_ISSUED: "Fob PIN set",
    Kind.FOB_PIN_WITHDRAWN: "Fob PIN withdrawn",
    Kind.STARTED: "Door started",
    Kind.STOPPED: "Door stopped",
    Kind.READY: "Recognition ready",
    Kind.CREATED: "Door set up",
    Kind.EXIT: "Exit button",
    Kind.HOLD_OPEN: "Held open",
    Kind.HOLD_OPEN_ENDED: "Hold ended",
    Kind.OPEN_HOURS: "Open hours changed",
    Kind.KEYHOLDERS: "Keyholders changed",
    Kind.FOB_FORMAT: "Fob format changed",
    Kind.DISCLOSED: "Data downloaded",
    Kind.AMENDED: "Changed",
    Kind.ENROLLING: "Enrolment begun",
    Kind.SIGN_IN_REFUSED: "Sign-in refused",
    Kind.REMOTE_REFUSED: "Remote command refused",
    Kind.TERMINAL: "Key or login",
    Kind.TERMINAL_DECLINED: "Key or login not judged",
}
TONES: dict[str, str] = {
    **dict.fromkeys((Kind.GRANTED, Kind.UNLOCKED, Kind.ALARM_CLEARED), "good"),
    **dict.fromkeys(
        (Kind.REFUSED, Kind.ALARM, Kind.FAULT, Kind.LOCKDOWN, Kind.LOG_DAMAGED, Kind.SIGN_IN_REFUSED), "bad"
    ),
    **dict.fromkeys((Kind.DURESS, Kind.REMOTE_REFUSED), "bad"),
    **dict.fromkeys(
        (Kind.UNUSABLE, Kind.LOCKED_OUT, Kind.HOLD_OPEN, Kind.STANDING_OPEN, Kind.SUSPENDED, Kind.REVOKED), "warn"
    ),
}
PARTS = {
    "reader": "Fingerprint reader",
    "camera": "Camera",
    "liveness": "Check for photographs",
    "recognition": "Recognition",
    "store": "Storage",
    "clock": "Clock",
}
STEPS = {
    "scored": "The {sample} scored {step.score:.3g}, which brought the evidence to {step.evidence}.",
    "unopened": "The {sample} opened nobody's vault.",
    "unavailable": "The {sample} could not be had, which counts neither way.",
    "ask": "So the door asked for the {sample}.",
    "accept": "That was enough to recognise them.",
    "reject": "That was not enough to recognise anyone.",
}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def trait(name: str) -> str:
    return re.sub(r"\b(finger2|proof|duress)\b", lambda match: TRAITS[match[0]], name)


def sample(name: str) -> str:
    """In a visit, finger2 means a second touch, of either finger."""
    return name.replace("finger2", "second touch")


def reason(text: str) -> str:
    """A refusal's reason, in words that need no knowledge of vaults and trees."""
    return UNRECOGNISED.get(text, text)


def tone(kind: str) -> str:
    return TONES.get(kind, "plain")


def when(moment: str | float, form: str = "%-d %b %Y, %H:%M") -> str:
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else datetime.fromtimestamp(moment)).strftime(
        form
    )


def path_step(step: TreeStep | str) -> str:
    """A step through the tree as a sentence. Version 0.1.0 logged only its text."""
    if isinstance(step, TreeStep) and step.kind in STEPS:
        return STEPS[step.kind].format(step=step, sample=sample(step.trait))
    return f"{sentence(sample(str(step)))}."


def walks(event: Event) -> list[tuple[str, Sequence[TreeStep | str]]]:
    """The tree is walked afresh after each sample. These are the walks that were logged, each after its sample."""
    logged: list[tuple[str, Walked]] = [(step.step, step) for step in event.steps[:-1]]
    logged.append((event.steps[-1].step if event.steps else "", event))
    return [(sample(name), walked.walk or walked.path) for name, walked in logged if walked.path]
