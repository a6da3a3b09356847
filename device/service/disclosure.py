"""All that is held about a person, in the form in which it is given to them."""

from typing import Any

from pydantic import JsonValue

from device.schema.events import LogQuery
from device.service.log_follower import read_events
from device.service.service import Service


def disclosure(door: Service, person_id: str) -> dict[str, JsonValue]:
    held = door.people.disclose(person_id)
    shown: dict[str, Any] = held.as_json() | {"added": door.log.local_time(held.added)}
    if held.consent:
        shown["consent"]["time"] = door.log.local_time(held.consent.time)
    return shown | {"events": [event.as_json() for event in read_events(door, LogQuery(person_id=held.id))]}
