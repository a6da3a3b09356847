"""The payloads of the MQTT messages. Only the kinds and fields of events that are listed here are published."""

from collections.abc import Collection
from datetime import UTC, datetime

from pydantic import JsonValue

from device.schema.door import Status
from device.schema.events import Event, Kind, Topic, kinds_of

SILENT = Kind.DURESS.value
"""The duress alarm has its own entity and is in the log's topic. It is kept out of all that might sound a siren."""
ACCESS = kinds_of(Topic.VISIT, Topic.OPENING, Topic.TERMINAL)
KINDS = (*ACCESS, *kinds_of(Topic.MODE, Topic.ALARM), Kind.RESTORED, "skipped", "log-replaced")
FIELDS = ("reason", "traits", "alarm", "use", "granted", "first", "last", "next")
NAMES = ("person", "member", "account")


def record(event: Event, *, names: bool) -> dict[str, JsonValue] | None:
    if event.kind not in KINDS:
        return None
    when, given = datetime.fromtimestamp(event.timestamp, UTC).isoformat(timespec="milliseconds"), event.as_json()
    fields = {name: given[name] for name in FIELDS + NAMES * names if given.get(name) is not None}
    return {"event_type": event.kind, "seq": event.seq or None, "time": when, **fields}


def state(status: Status, also_raised: Collection[str]) -> dict[str, JsonValue]:
    alarms = {*status.alarms, *also_raised}
    return {
        "lock": "UNLOCKED" if status.unlocked else "LOCKED",
        "door_open": status.door_open,
        "ready": status.ready,
        "alarms": [*sorted(alarms - {SILENT})],
        SILENT: SILENT in alarms,
    }
