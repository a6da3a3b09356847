"""The steps that bring an older database up to date. Append only: a released step never changes.

Each step is given the device's keys, so that it can change sealed values too. It works on the stored fields and not on
today's classes, which may have moved on by the time that it runs.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from device.errors import DoorvaultError
from device.store.database import Database, Migration
from device.store.keys.derived import Damaged, Keys


def migrations(keys: Keys) -> list[Migration]:
    return [_create_tables, partial(_store_what_rosters_did, keys), _create_site_tables]


def reseal_profiles(keys: Keys, database: Database, change: Callable[[str, dict[str, Any]], None]) -> None:
    """Calls `change` with each person's ID and profile, and stores the result. A damaged profile is left as it is."""
    people = database.run("SELECT id, profile FROM people")
    if people and database.fact("key check") != keys.tag("key check"):
        raise DoorvaultError("the device key is not the one that the database was sealed under")
    for person_id, sealed in people:
        with suppress(Damaged):
            profile = keys.unseal_value(sealed, label := f"profile of {person_id}")
            change(person_id, profile)
            resealed = keys.seal_value(profile, label)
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


def _create_site_tables(database: Database) -> None:
    """docs/internals/site.md describes them. The triggers put a change in the outbox, in its own transaction."""
    for statement in (
        "CREATE TABLE site_doors (id TEXT PRIMARY KEY, door BLOB NOT NULL) WITHOUT ROWID",
        "CREATE TABLE site_changes (item TEXT NOT NULL UNIQUE, urgent INTEGER NOT NULL DEFAULT 0)",
        "CREATE INDEX site_changes_by_urgency ON site_changes (urgent)",
        """CREATE TABLE site_replicas (door TEXT REFERENCES site_doors ON DELETE CASCADE, item TEXT,
           version BLOB NOT NULL, enrolment BLOB NOT NULL DEFAULT x'', priority INTEGER,
           PRIMARY KEY (door, item)) WITHOUT ROWID""",
        "CREATE INDEX site_replicas_by_item ON site_replicas (item)",
        "CREATE INDEX site_replicas_unconfirmed ON site_replicas (door, priority) WHERE priority IS NOT NULL",
        """CREATE TABLE site_items (item TEXT PRIMARY KEY, version BLOB NOT NULL, enrolment BLOB NOT NULL DEFAULT x'',
           revision INTEGER NOT NULL DEFAULT 0, notice BLOB NOT NULL DEFAULT x'',
           offered INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX site_items_offered ON site_items (item) WHERE offered",
        "CREATE TABLE enrolments (id TEXT PRIMARY KEY REFERENCES people, filler BLOB NOT NULL, record BLOB NOT NULL)",
    ):
        database.run(statement)
    for table, event, item, urgent in (
        ("people", "INSERT", "'person ' || new.id", 0),
        ("people", "UPDATE", "'person ' || new.id", 0),
        ("people", "DELETE", "'person ' || old.id", 1),
        ("tombstones", "INSERT", "'person ' || new.id", 1),
        ("rules", "INSERT", "'rule ' || new.name", 1),
        ("rules", "DELETE", "'rule ' || old.name", 1),
    ):
        database.run(
            f"""CREATE TRIGGER after_{event.lower()}_of_{table} AFTER {event} ON {table}
            WHEN EXISTS (SELECT 1 FROM site_doors) BEGIN
            DELETE FROM site_changes WHERE item = {item}; INSERT INTO site_changes VALUES ({item}, {urgent}); END"""
        )
