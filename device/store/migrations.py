"""The steps that bring an older database up to date. Append only: a released step never changes.

Each step is given the device's keys, so that it can change sealed values too. It works on the stored fields and not on
today's classes, which may have moved on by the time that it runs.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgpack

from device.errors import DoorvaultError
from device.store.database import Database, Migration
from device.store.keys.derived import Damaged, Keys


def migrations(keys: Keys) -> list[Migration]:
    return [_create_tables, partial(_store_what_rosters_did, keys)]


def reseal_profiles(keys: Keys, database: Database, change: Callable[[str, dict[str, Any]], None]) -> None:
    """Calls `change` with each person's ID and profile, and stores the result. A damaged profile is left as it is."""
    people = database.run("SELECT id, profile FROM people")
    if people and database.fact("key check") != keys.tag("key check"):
        raise DoorvaultError("the device key is not the one that the database was sealed under")
    for person_id, sealed in people:
        with suppress(Damaged):
            profile = msgpack.unpackb(keys.unseal(sealed, label := f"profile of {person_id}"))
            change(person_id, profile)
            resealed = keys.seal(msgpack.packb(profile), label)
            database.run("UPDATE people SET profile = ? WHERE id = ?", (resealed, person_id))


def _create_tables(database: Database) -> None:
    for statement in (
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
        "CREATE TABLE people (id TEXT PRIMARY KEY, filler BLOB NOT NULL, profile BLOB NOT NULL)",
        "CREATE TABLE records (id TEXT PRIMARY KEY REFERENCES people, filler BLOB NOT NULL, record BLOB NOT NULL)",
        "CREATE TABLE rules (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
        "CREATE TABLE tombstones (id TEXT PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID",
        """CREATE TABLE events (seq INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL,
           link BLOB NOT NULL, person TEXT, person_tag BLOB NOT NULL)""",
        "CREATE INDEX events_by_person ON events (person) WHERE person IS NOT NULL",
        "CREATE INDEX events_by_kind ON events (kind)",
    ):
        database.run(statement)


def _store_what_rosters_did(keys: Keys, database: Database) -> None:
    """Version 1 recorded only in the log that a roster had been used, and whom it had suspended."""
    marked: list[str] = []

    def note_suspension(person_id: str, profile: dict[str, Any]) -> None:
        query = "SELECT kind, detail FROM events WHERE person = ? AND +kind IN ('added', 'suspended', 'resumed')"
        for kind, detail in database.run(f"{query} ORDER BY seq DESC LIMIT 1", (person_id,)):
            with suppress(ValueError, AttributeError):
                reason = json.loads(detail).get("reason") or ""
                if profile["suspended"] and reason.startswith("by the roster:") and reason.endswith("suspended"):
                    profile["suspended_by_roster"] = kind != "resumed"
                    marked.extend([person_id] if kind == "added" else [])  # Only a `suspended` column could do that.

    if database.run("SELECT 1 FROM events WHERE kind = 'roster-synced' LIMIT 1"):
        reseal_profiles(keys, database, note_suspension)
        database.set_fact("roster used", 1)
        database.set_fact("marked suspended by the roster", " ".join(sorted(marked)).encode())
