"""When the strike is released, and which alarms the door's own contacts raise.

The strike's state is never remembered, only derived: it is released while a pulse, a hold or a fire lasts.
Nothing but a Grant or a fresh press of the exit button starts a pulse, so a button that is stuck, or shorted at
start-up, does not hold the door open.
"""

import math
from dataclasses import dataclass
from typing import Literal

from device.schema.events import Kind

FireAction = Literal["unlock", "lock", "alarm"]

LATCH_GRACE = 1.0
"""A door pulled in the last moment of a pulse clears its contact a little after it."""


@dataclass(frozen=True)
class Grant:
    """Someone is to be let in."""

    despite_lockdown: bool = False


@dataclass(frozen=True)
class Mode:
    """How the door is to stand until further notice."""

    hold: float = 0.0
    """Seconds to stand unlocked. A long hold is renewed again and again, so the door locks if its sender hangs."""
    lockdown: bool = False


@dataclass(frozen=True)
class Timings:
    """New lengths, in seconds, for the pulses and the openings that begin from now on."""

    pulse: float
    held_open: float


@dataclass(frozen=True)
class Contacts:
    """The state of every input. One that is not wired is False."""

    exit_pressed: bool = False
    door_open: bool = False
    tamper: bool = False
    fire: bool = False


@dataclass(frozen=True)
class Tick:
    """Time has passed."""


@dataclass(frozen=True)
class Strike:
    """A command to release the strike, or to lock it."""

    released: bool


@dataclass(frozen=True)
class Alarm:
    """A command to raise or clear an alarm."""

    name: str
    cause: str | None
    """None clears it."""


@dataclass(frozen=True)
class Note:
    """An event for the audit log. It comes after the Strike, which must not wait for the disk."""

    kind: Kind


DoorEvent = Grant | Mode | Timings | Contacts | Tick
DoorCommand = Strike | Alarm | Note

CAUSES = {
    "forced-open": "the door was opened while locked",
    "held-open": "the door has been open too long",
    "tamper": "the tamper switch is open",
    "fire": "the fire input is active",
}


class Door:
    """The state machine of the lock and its contacts."""

    def __init__(self, *, pulse: float, held_open: float, forced_open_alarm: bool, fire_action: FireAction) -> None:
        self._pulse = pulse
        self._held_open = held_open
        self._forced_open_alarm = forced_open_alarm
        self._fire_action = fire_action
        self._contacts: Contacts | None = None
        self._entry_ends = self._exit_ends = self._hold_ends = -math.inf
        self.lockdown = False
        self._relocked = -math.inf
        self._close_by = math.inf
        self._forced = False
        self._alarms: set[str] = set()
        self.released = False
        self.deadline = math.inf
        """When a Tick is next due."""

    @property
    def contacts(self) -> Contacts:
        return self._contacts or Contacts()

    @property
    def barred(self) -> bool:
        """A fire door has to stay latched, so nobody is let in."""
        return self.contacts.fire and self._fire_action == "lock"

    def held(self, now: float) -> bool:
        return now < self._hold_ends and not (self.lockdown or self.barred)

    def step(self, event: DoorEvent, now: float) -> list[DoorCommand]:
        notes: list[DoorCommand] = []
        match event:
            case Grant(despite_lockdown) if not self.barred and (despite_lockdown or not self.lockdown):
                self._entry_ends = now + self._pulse
            case Timings(pulse, held_open):
                self._pulse, self._held_open = pulse, held_open
            case Mode(hold, lockdown):
                if lockdown and not self.lockdown:
                    self._entry_ends = -math.inf
                self._hold_ends, self.lockdown = now + hold, lockdown
            case Contacts():
                notes = self._sense(event, now)
        commands = [*self._drive_strike(now), *notes, *self._review_alarms(now)]
        ends = (self._entry_ends, self._exit_ends, self._hold_ends, self._close_by)
        self.deadline = min((at for at in ends if at > now), default=math.inf)
        return commands

    def _sense(self, new: Contacts, now: float) -> list[DoorCommand]:
        old, self._contacts = self._contacts, new
        if not new.door_open:
            self._close_by, self._forced = math.inf, False
        elif old is None or not old.door_open:
            self._close_by = now + self._held_open
        if old is None:  # How things stand at start-up is nobody's act.
            return []
        notes: list[DoorCommand] = []
        if self.barred and not old.fire:
            self._entry_ends = self._exit_ends = -math.inf
        if new.exit_pressed and not old.exit_pressed:
            self._exit_ends = now + self._pulse
            notes.append(Note(Kind.EXIT))
        if new.door_open and not old.door_open:
            allowed = self.released or self._wants_release(now) or now <= self._relocked + LATCH_GRACE
            self._forced = self._forced_open_alarm and not allowed
        return notes

    def _wants_release(self, now: float) -> bool:
        pulsed = now < max(self._entry_ends, self._exit_ends)
        return pulsed or self.held(now) or (self.contacts.fire and self._fire_action == "unlock")

    def _drive_strike(self, now: float) -> list[DoorCommand]:
        if self._wants_release(now) == self.released:
            return []
        self.released = not self.released
        if not self.released:
            self._relocked = now
        return [Strike(self.released)]

    def _review_alarms(self, now: float) -> list[DoorCommand]:
        if self.held(now) and self.contacts.door_open:  # It may be propped open, and has the usual time to shut after.
            self._close_by = self._hold_ends + self._held_open
        conditions = {
            "forced-open": self._forced,
            "held-open": now >= self._close_by,
            "tamper": self.contacts.tamper,
            "fire": self.contacts.fire,
        }
        old, self._alarms = self._alarms, {name for name, holds in conditions.items() if holds}
        return [Alarm(name, None if name in old else CAUSES[name]) for name in sorted(old ^ self._alarms)]
