"""Tells whether the hidden parts of a person have changed since a caller last looked at them."""

import hashlib

from device.errors import DoorvaultError
from device.schema.events import Kind
from device.schema.message import Seen
from device.schema.profile import Person
from device.service.conflicts import conflict
from device.store.log_reader import Search
from device.store.store import Store


def revisions(store: Store, person: Person) -> dict[str, str]:
    """For each part of a person that is not shown in full, a text that changes whenever that part does."""
    suspension = Search(store.database, [Kind.SUSPENDED], person.id).latest()
    parts = {
        "enrolment": (person.vault, person.traits),
        "fob": [fob.id for fob in person.fobs],
        "fob PIN": person.fob_pin,
        "code": person.code,
        "suspension": (person.suspended, person.suspended_by_roster, suspension and suspension.seq),
    }
    return {part: hashlib.sha256(repr(value).encode()).hexdigest()[:16] for part, value in parts.items()}


def require_unchanged(store: Store, person: Person, seen: Seen | None, part: str) -> None:
    """Raises Conflict if this part of the person is not at the revision that the caller saw."""
    earlier = (seen or {}).get("revisions", {})
    if not isinstance(earlier, dict):
        raise DoorvaultError("seen: revisions must be as the door gave them")
    if part in earlier and earlier[part] != revisions(store, person)[part]:
        raise conflict(f"the {part} of {person.name}")
