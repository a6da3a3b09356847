"""Which events are worth an alert, and what it says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from device.schema.alerts import Subject
from device.schema.events import Event, Kind

KINDS: dict[str, tuple[Subject, str]] = {
    Kind.DURESS: ("duress", "Duress finger used"),
    Kind.DOORBELL: ("doorbell", "Doorbell rang"),
    Kind.BACKUP_FAILED: ("alarms", "Backup failed"),
    Kind.DOOR_SILENT: ("alarms", "Door has gone silent"),
    Kind.DOOR_BACK: ("alarms", "Door is back"),
    Kind.DOOR_LOG_BROKEN: ("alarms", "Door's log is broken"),
    Kind.LOG_DAMAGED: ("alarms", "Log is damaged"),
}
ALARMS = {
    "forced-open": "Door forced open",
    "held-open": "Door held open",
    "tamper": "Tamper alarm: the case is open",
    "fire": "Fire input is active",
    "reader": "Fingerprint reader is not working",
    "fob-reader": "Fob reader is not working",
    "wiegand": "Wiegand reader is not working",
    "keypad": "Keypad is not working",
    "backup": "Backups are overdue",
}
"""An alarm that is not listed here goes by its own name."""
QUIET_ALARMS = re.compile(r"duress|lockdown|clock|reader-covered|.+-guessing|desk-.+")
"""Duress has an event of its own. The others are routine, or can be raised again and again by a passer-by.

This device's own `store` alarm is left out too: it reaches the log only once it is over, and `outage` tells of it.
"""


@dataclass(frozen=True)
class Alert:
    """One message for a phone."""

    subject: Subject
    title: str
    body: str
    urgent: bool = True


def alert_for(event: Event, here: str, *, names: bool) -> Alert | None:
    """`here` is what to call this device, for an event that names no door."""
    subject: Subject = "alarms"
    if event.kind in KINDS:
        subject, headline = KINDS[event.kind]
    elif (
        event.kind != Kind.ALARM
        or not event.alarm
        or QUIET_ALARMS.fullmatch(event.alarm)
        or (event.alarm == "store" and not event.door)
    ):
        return None
    else:
        headline = ALARMS.get(event.alarm, f"Alarm: {event.alarm}")
    title = f"{headline} ({event.door or here})"
    # The body repeats the title, as some services show no titles.
    parts = [f"{title} at {datetime.fromisoformat(event.time):%H:%M:%S on %-d %b %Y}", event.reason]
    parts += [f"Person: {event.person}"] if names and event.person else []
    body = " ".join(f"{part[0].upper()}{part[1:]}." for part in parts if part)
    return Alert(subject, title, body, urgent=event.kind != Kind.DOOR_BACK and subject != "doorbell")


def outage(here: str, cause: str | None) -> Alert:
    """Says that this device's own daemon is out of order, or with None that it works again."""
    if cause is None:
        return Alert("alarms", f"Door is back ({here})", f"The door controller {here} works again.", urgent=False)
    return Alert("alarms", f"Door is out of order ({here})", f"The door controller {here} is out of order: {cause}.")


def summary(alerts: Sequence[Alert]) -> Alert:
    """Several alerts in one message, so that a phone is not flooded after the network has been down."""
    return Alert("alarms", f"{len(alerts)} door alerts", "\n".join(alert.body for alert in alerts))


def trial(here: str) -> Alert:
    return Alert("alarms", f"Test alert ({here})", f"This is a test of the alerts from {here}.", urgent=False)
