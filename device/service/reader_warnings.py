"""Says why a fob or a code that was just issued would not open this door."""

from typing import Literal

from device.errors import DoorvaultError
from device.schema.profile import Person
from device.service.base import Host
from device.service.site.link import conversation_with

WayIn = Literal["fob", "code"]


def reader_warnings(host: Host, person: Person, what: WayIn) -> list[str]:
    """It is issued all the same, as people are often entered before the reader is fitted."""
    if _another_door_may_take(host, what):
        return []
    try:
        settings = host.door.settings
    except DoorvaultError as error:
        return [f"the settings cannot be read, so it is not known whether a reader could take this {what}: {error}"]
    if settings.panel:
        return [f"an access panel works this door, so the door takes no {what}s of its own"]
    if what == "code":
        remedy = "set `codes` in [keypad], or `keypad` in [wiegand], and restart"
        return [] if settings.takes_codes else [f"this door has no keypad to take the code: {remedy}"]
    warnings = []
    if not settings.takes_fobs:
        warnings.append(
            "this door has no reader to take the fob: set `fobs` in [keypad], or add [wiegand], and restart"
        )
    if settings.door.fob_needs_pin and not settings.takes_codes:
        warnings.append("this door asks for a PIN with each fob, but has no keypad")
    if settings.door.fob_needs_pin and not person.fob_pin:
        warnings.append(f"this door asks for a PIN with each fob, and {person.name} has none yet")
    return warnings


def _another_door_may_take(host: Host, what: WayIn) -> bool:
    """Whether a hub has a door with such a reader, or one that has not said which readers it has."""
    conversations = (conversation_with(host, door.id) for door in host.store.site.doors())
    states = (conversation.state if conversation else None for conversation in conversations)
    return any(not (one and one.running) or (one.keypad if what == "code" else one.fob_reader) for one in states)
