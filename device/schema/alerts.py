"""Where alerts go, as the command line and the API show it. The URLs hold passwords, so they are never shown."""

from typing import Literal

from device.schema.message import Message

Subject = Literal["alarms", "duress", "doorbell"]
"""What an alert is about. A destination can be limited to some of these."""


class DestinationInfo(Message):
    """One place to which alerts are sent."""

    number: int
    service: str
    """Such as "ntfy" or "E-Mail"."""
    label: str
    names: bool
    """Whether its alerts name the person."""
    only: list[Subject]
    """Empty if it gets every alert."""
    failure: str | None = None
    """Why an alert is waiting to be sent again, if one is."""


class AlertsInfo(Message):
    """The destinations, whether a heartbeat URL is set, and whether the process that sends to them is running."""

    destinations: list[DestinationInfo]
    heartbeat: bool
    running: bool


class TestResult(Message):
    """How a test of one destination, or of the heartbeat, went. `failure` is null if the test was accepted."""

    to: str
    failure: str | None
