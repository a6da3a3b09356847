"""The settings that the console may change. Wiring is not among them: a wrong pin can leave the door unlocked."""

from pydantic import ConfigDict

from device.schema.message import Message
from device.settings import Settings


class Tunable(Message):
    """The settings that the console can change."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    false_accept_rate: float | None = None
    demand_face: float | None = None
    unlock_seconds: float | None = None
    held_open_seconds: float | None = None
    failures: int | None = None
    seconds: float | None = None


SECTIONS = dict(zip(Tunable.model_fields, ["recognition"] * 2 + ["door"] * 2 + ["lockout"] * 2, strict=True))


def tunable(settings: Settings) -> Tunable:
    return Tunable(**{name: getattr(getattr(settings, section), name) for name, section in SECTIONS.items()})


def with_timings(settings: Settings, newer: Settings) -> Settings:
    """`settings`, with those values of `newer` that a running door can take up: the lock's timings and the lockout."""
    timings = {name: getattr(newer.door, name) for name, section in SECTIONS.items() if section == "door"}
    return settings.model_copy(update={"door": settings.door.model_copy(update=timings), "lockout": newer.lockout})
