"""Whether the time is known. A Pi without a clock module boots with a stale time that looks like a good one."""

from dataclasses import dataclass

from firmware_bridge.clock import Reading

EARLIEST = 1_735_689_600
"""2025-01-01. A hardware clock that has lost its battery starts again in 1970 or 2000."""
SLACK = 120.0


@dataclass(frozen=True)
class Anchor:
    """A time, and when in which boot that was."""

    time: float
    boot: str
    uptime: float


@dataclass(frozen=True)
class Moment:
    """The present, as far as the door knows it."""

    time: float | None
    """Unix time: the present if `source` vouches for it. Otherwise it is the earliest that the present can be: the last
    trusted time plus the running time since. It is None if the time was never known."""
    source: str | None
    boot: str
    uptime: float

    @property
    def anchor(self) -> Anchor | None:
        return Anchor(self.time, self.boot, self.uptime) if self.source and self.time else None


def judge(reading: Reading, last: Anchor | None, counted: Anchor | None = None) -> Moment:
    """`counted` is how far the door had counted on from the `last` trusted time, while it did not know the time.

    The network is believed even against the last trusted time, so that one wrong time cannot outlast its correction.
    """
    floor = max(EARLIEST, last.time - SLACK if last else 0)
    time, source = None, None
    if known := counted or last:
        time = known.time + reading.uptime - (known.uptime if known.boot == reading.boot else 0)
    if reading.synchronised and reading.wall >= EARLIEST:
        time, source = reading.wall, "the network"
    elif any(rtc >= floor and abs(rtc - reading.wall) <= SLACK for rtc in reading.rtcs):
        time, source = reading.wall, "the hardware clock"
    elif last and last.boot == reading.boot:
        time, source = last.time + reading.uptime - last.uptime, "counting since it was last known"
    return Moment(time, source, reading.boot, reading.uptime)
