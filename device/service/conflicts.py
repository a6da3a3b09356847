"""Keeps a change that was prepared from old values from undoing someone else's.

A caller may say which values it had read, as `seen`. Then a field that it sends back unchanged is left as it is now.
If the caller and someone else both changed a field, the caller's value is taken only if it gives less access.
The parts of a person that are never shown, such as a code, are compared by their `revisions`.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from device.errors import Conflict, DoorvaultError
from device.schema.events import Kind
from device.schema.message import Seen
from device.schema.profile import Person
from device.store.log_reader import Search
from device.store.store import Store

Stricter = Mapping[str, Callable[[Any, Any], bool]]
"""For each field, a test of whether a wanted value gives no more access than the present one."""

LABELS = {
    "starts": "first day",
    "ends": "last day",
    "member": "member number",
    "suspended": "suspension",
    "failures": "refusals before a pause",
    "seconds": "seconds of the pause",
    "demand_face": "share of visits that must show the face",
}


def conflict(*changes: str) -> Conflict:
    return Conflict("nothing was done, because this has changed since you last looked: " + "; ".join(changes))


def merge(wanted: Mapping[str, Any], seen: Seen, present: Mapping[str, Any], stricter: Stricter) -> dict[str, Any]:
    """The wanted fields that are to be written. Raises Conflict if one would undo another person's change."""
    edited = {field: value for field, value in wanted.items() if field not in seen or value != seen[field]}
    clashes = [
        field
        for field, value in edited.items()
        if field in seen
        and present[field] not in (seen[field], value)
        and not (field in stricter and stricter[field](value, present[field]))
    ]
    if clashes:
        raise conflict(*(f"{label(field)}, now {_shown(present[field])}" for field in clashes))
    return edited


def merge_list(wanted: Sequence[str], seen: object, present: Sequence[str]) -> list[str]:
    """The present list, with the additions and removals that turned `seen` into `wanted`."""
    if not isinstance(seen, list):
        raise DoorvaultError("seen: groups must be a list of names")
    kept = [item for item in present if item in wanted or item not in seen]
    return kept + [item for item in wanted if item not in seen and item not in kept]


def changed_since(seen: Seen, present: Mapping[str, Any]) -> list[str]:
    """The labels of the fields that are no longer as they were seen."""
    return [label(field) for field in seen if field in present and seen[field] != present[field]]


def label(field: str) -> str:
    return LABELS.get(field, field.replace("_", " "))


def _shown(value: object) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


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
