"""The ledger: what a store knows of access that was taken away. A restore of an older backup applies it."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any

from device.backup.dump import reading
from device.store.keys.derived import Damaged, Keys
from device.store.rulebook import AT_FIRST, LOCKDOWN

GAPS = "revocations unknown"
LEFT_OUT = "left out by a restore"
"""The fact that holds the standing of people, and the hours of groups, that were added after a restored backup."""
STANDING = (
    *("traits", "pin", "vault", "fingerprints_withdrawn", "fob", "fobs", "fob_pin", "code"),
    *("suspended", "suspended_by_roster", "starts", "ends", "groups"),
)
PROFILES_A_BATCH = 100


@dataclass(frozen=True)
class Ledger:
    """What one store knew at the time `at`. It is stored as a list, so new fields go last and have defaults."""

    at: float
    revoked: dict[str, float]
    gaps: list[list[float]]
    """The periods that earlier restores could not account for."""
    standing: dict[str, dict[str, Any]]
    """For each ID, the parts of the profile by which access is taken away short of revocation. They name nobody."""
    duress: bool = False
    rules: dict[str, Any] | None = None
    """The rulebook's values by name. None in a ledger of version 0.1.0, which has no start dates either."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The store's facts as they are stored, such as the last trusted time and the counts of failed tries."""
    damaged: list[str] = field(default_factory=list)
    """The rules, and the IDs of the profiles, that could not be read."""
    files: dict[str, bytes] | None = None
    """The settings and the site policy, by file name."""

    def seal(self, keys: Keys) -> bytes:
        """Under the device key, which a door keeps for life: any of its backups can read the ledger of any other."""
        return keys.seal_value(astuple(self), "backup ledger")

    @classmethod
    def unseal(cls, sealed: bytes, keys: Keys) -> Ledger:
        return cls(*keys.unseal_value(sealed, "backup ledger")[: len(fields(cls))])


def standing_of(profile: dict[str, Any]) -> dict[str, Any]:
    return {part: profile.get(part) for part in STANDING} | {"consent": bool(profile.get("consent"))}


def read_ledger(database: Path, keys: Keys) -> Ledger | None:
    """None if the database is another door's. It need not be in a state to be opened as a Store."""
    at = time.time()
    with reading(database) as sql:
        facts = dict(sql.execute("SELECT name, value FROM facts"))
        if facts.pop("key check", None) != keys.tag("key check"):
            return None
        standing, rules, damaged = dict[str, Any](), dict[str, Any](AT_FIRST), list[str]()
        with suppress(Damaged):
            standing, groups = keys.unseal_value(facts.pop(LEFT_OUT, b""), LEFT_OUT)
            rules |= groups
        for person, sealed in _profiles(sql):
            try:
                standing[person] = standing_of(keys.unseal_value(sealed, f"profile of {person}"))
            except Damaged:
                damaged.append(person)
        for name, sealed in sql.execute("SELECT name, value FROM rules").fetchall():
            try:
                rules[name] = keys.unseal_value(sealed, f"rule {name}")
            except Damaged:
                rules.pop(name, None)
                damaged.append(name)
        rules.setdefault(LOCKDOWN, True)  # The door, too, takes a damaged lockdown to be in force.
        if sql.execute("SELECT 1 FROM events WHERE kind = 'roster-synced' LIMIT 1").fetchall():
            facts["roster used"] = 1  # Version 0.1.0 recorded a roster only in the log.
        revoked = dict(sql.execute("SELECT id, time FROM tombstones"))
    gaps, duress = json.loads(facts.pop(GAPS, "[]")), bool(facts.pop("duress", None))
    return Ledger(at, revoked, gaps, standing, duress, rules, facts, damaged)


def _profiles(sql: sqlite3.Connection) -> Iterator[tuple[str, bytes]]:
    """Read in batches, so that the door's writes never wait for all of them."""
    after, query = "", f"SELECT id, profile FROM people WHERE id > ? ORDER BY id LIMIT {PROFILES_A_BATCH}"
    while rows := sql.execute(query, (after,)).fetchall():
        yield from rows
        after = rows[-1][0]
