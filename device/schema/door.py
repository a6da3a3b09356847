"""The state of the door, its rules and its backups."""

from typing import Literal

from pydantic import Field

from device.schema.message import Message

OpenHoursState = Literal["open", "waiting", "ended"]
"""Within the open hours: the door stands open, it waits for a keyholder, or "lock now" has ended them for today."""


class Status(Message):
    """What the daemon is doing now. While no daemon runs, only `running` is given."""

    running: bool
    ready: bool = False
    unlocked: bool = False
    lockdown: bool = False
    door_open: bool = False
    asking: str | None = None
    """What the visit in progress wants of the person."""
    enrolling: bool = False
    lockout_seconds: float = 0.0
    alarms: dict[str, str] = Field(default_factory=dict)
    """The cause of each alarm that stands, by its name."""
    idle: dict[str, str | None] = Field(default_factory=dict)
    """For the camera, the liveness check and recognition, why it is not in use."""
    traits: list[str] = Field(default_factory=list)
    """The auxiliary traits that the door has sensors for."""
    substitutes: list[str] = Field(default_factory=list)
    """Those of them that can open a vault in place of a finger."""
    keypad: bool = False
    fob_reader: bool = False
    fob_needs_pin: bool = False
    panel: Literal["pairing", "secure", "down"] | None = None


class DaemonStatus(Status):
    """The same, with what only the device itself is told."""

    held_open: bool = False
    pid: int | None = None
    worker_pid: int | None = None


class LockMode(Message):
    """The rules of the door as a whole, and the time that they are judged by."""

    lockdown: bool
    held_open: str | None
    """Why the door stands unlocked, if it does."""
    hold_ends: str | None = None
    """When an administrator's hold ends. Null without one, and while the time is unknown."""
    changed_by: str | None = None
    """The account or Unix user who last began or ended a lockdown or a hold."""
    site_lockdown: bool = False
    """On a joined door: the lockdown is the whole site's, and is ended at the hub."""
    open_hours: str
    open_hours_state: OpenHoursState | None = None
    """Null outside the open hours."""
    keyholders: list[str] | None = None
    """The groups whose members start the open hours. Null if the clock starts them; empty if the groups are gone."""
    unsaved: list[str]
    """Commands to lock that are in force, but that the disk has refused so far."""
    time: str | None
    time_source: str | None
    last_trusted: str | None
    revision: int
    """The number of the latest event that began or ended a lockdown or a hold."""


class DoorState(LockMode, Status):
    """The lock, the door's mode and clock, and its alarms."""


class GroupHours(Message):
    """A group, and when its members may come in."""

    name: str
    hours: str


class GroupInfo(GroupHours):
    """A group, with its number of members."""

    members: int
    doors: list[str] = Field(default_factory=list)
    """On a site, the doors that it opens."""


class DeletedGroup(Message):
    """A deleted group, and how many of its members are left in no group."""

    name: str
    stranded: int


class RestoreReport(Message):
    """What a restore did, or would do. Times are in ISO form, in the restored door's time zone."""

    made: str
    people: int
    revoked: list[str]
    """The names of those in the backup who were revoked since, and stay so."""
    restricted: list[str]
    """Likewise those who have since lost a face, fob, code or group, or been suspended or given narrower dates."""
    kept: list[str]
    """Sentences on the rules and settings that differ from the backup's, and on what will move the lock."""
    unknown: list[tuple[str, str]]
    """The periods in which a revocation would have been missed."""
    warnings: list[str]
    other_door: bool = False
    """The backup was made by another door than the one that it replaces."""
    ends_lockdown: bool = False
    lost: list[str] = Field(default_factory=list)
    """The names of those who are on the door now and not in the backup, and so lose all access."""
    losses: list[str] = Field(default_factory=list)
    """A sentence for each person who stays, but loses a finger, a fob, a code, a group or some of their dates."""
    confirm: str | None = None
    """After a check of an upload: what the restore itself must be given."""
