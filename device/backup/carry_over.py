"""Carrying into a restored store what was taken away after its backup was made. Nothing here ever gives access."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from device.backup.carry_rules import restrict_rules, settle_lock
from device.backup.ledger import GAPS, LEFT_OUT, Ledger
from device.recognition.record import without
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person, stored_fobs
from device.schema.samples import FINGERS, primary_trait
from device.store.keys.derived import Damaged
from device.store.people import MARKED_BY_ROSTER, ROSTER_USED
from device.store.removals import ERASED, WITHDRAWN
from device.store.rulebook import ANCHOR, GROUP, LOCKED_THROUGH
from device.store.site import MEMBERSHIP
from device.store.store import Store

REASON = EventDetail(reason="since the backup was made")
COUNTER = re.compile(r"(.+ )?failures( of .+)?|wrong .+|uses of .+")
"""The names of the facts that count failed touches, PINs, fobs and codes, and visitors' entries."""
TAKEN_WHOLE = (ANCHOR, "counted time", "panel key", MEMBERSHIP)
"""The facts whose later value replaces the backup's. An old time revives expired passes, and an old key a pairing,
and a door must not leave its site by a restore."""
OUTDATED = (
    "has enrolled again since, and the backup holds their earlier fingers, PIN and card, so they are suspended: "
    "enrol them again, then resume them"
)
OLD_LEDGER = (
    "the newest backup was written by doorvault 0.1.0, which did not record later changes to groups, hours, holidays, "
    "start dates, settings or a lockdown: check them"
)


@dataclass(frozen=True)
class Knowledge:
    """All that is known of the time after a backup was made."""

    later: list[Ledger]
    """The ledgers whose restrictions apply, the most trusted last."""
    standing: dict[str, dict[str, Any]]
    """Each person's standing in the newest ledger that has one."""
    revoked: dict[str, float]
    gaps: list[list[float]]


@dataclass
class Carried:
    """What was carried into the restored store, for the user. `Restored` describes the fields."""

    revoked: list[str] = field(default_factory=list)
    restricted: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def combine(own: Ledger, beside: Sequence[Ledger], last_numbered: Ledger | None, current: Ledger | None) -> Knowledge:
    """Everyone whom any ledger revokes; the rest as the latest has it. Only the store knows up to the present.

    A Pi's clock may go backwards, so without the store both the latest backup by time and by number count.
    """
    by_time = sorted([own, *beside], key=lambda ledger: ledger.at)
    newest = by_time[-1]
    if current:
        later, gaps = [current], current.gaps
    else:
        later = [ledger for ledger in (newest, last_numbered) if ledger and ledger != own]
        gaps = [*newest.gaps, [newest.at, max(newest.at, time.time())]]
    since = [*(ledger for ledger in by_time if ledger.at > own.at), *later]
    standing = {person: parts for ledger in since for person, parts in ledger.standing.items()}
    revoked = {person: at for ledger in (*by_time, *later) for person, at in ledger.revoked.items()}
    return Knowledge(later, standing, revoked, gaps)


def carry(store: Store, known: Knowledge) -> Carried:
    """Called inside a transaction on the restored store."""
    carried = Carried(revoked=_revoke(store, known))
    _remember_left_out(store, known)
    for person in store.people.everyone():
        _restrict(store, person, known, carried)
    _cancel_uncounted_visitors(store, known, carried)
    for ledger in known.later:
        carried.kept += restrict_rules(store, ledger)
        _carry_facts(store, ledger)
        if ledger.duress and not store.duress.raised:
            store.duress.raise_for(None)
        for name in ledger.damaged:
            what = f"the profile of {damaged.name}" if (damaged := store.people.get(name)) else f'the rule "{name}"'
            carried.warnings.append(f"{what} has been damaged since, so check it for changes that were lost")
    if any(ledger.rules is None for ledger in known.later):
        carried.warnings.append(OLD_LEDGER)
    carried.kept += settle_lock(store)
    store.database.set_fact(GAPS, json.dumps(known.gaps).encode())
    store.site.await_doors([door.id for door in store.site.doors() if door.stage == "member"])
    return carried


def take_away(store: Store, later: Ledger) -> None:
    """Applies what a restored hub learns afterwards, from its doors."""
    known = Knowledge([later], later.standing, later.revoked, [])
    _revoke(store, known)
    for person in filter(None, map(store.people.get, later.standing)):
        _restrict(store, person, known, Carried())
    restrict_rules(store, later)


def _revoke(store: Store, known: Knowledge) -> list[str]:
    people = [person for person in store.people.everyone() if person.id in known.revoked]
    labels = list(map(store.people.label, people))
    for person in people:
        store.people.erase(person.id)
        if not person.visit:
            store.people.removals.note_erased(person.member, person.name)
        store.audit.append(Kind.REVOKED, detail=REASON)
    # All are kept, so that this store and its backups can tell any later restore.
    for tombstone in known.revoked.items():
        store.database.run("INSERT OR REPLACE INTO tombstones (id, time) VALUES (?, ?)", tombstone)
    # This includes anyone who was revoked while the backup was being made, after their events had been copied.
    for (person_id,) in store.database.run("SELECT id FROM tombstones"):
        store.audit.anonymise(person_id)
    return labels


def _restrict(store: Store, person: Person, known: Knowledge, carried: Carried) -> None:
    if person.damaged or person.id not in known.standing:
        return
    narrowed = person
    for standing in (known.standing, *(ledger.standing for ledger in known.later)):
        if person.id in standing:
            narrowed = _narrow(narrowed, standing[person.id])
    if narrowed.traits and known.standing[person.id].get("vault") != person.vault:
        # The record may have been replaced because the wrong finger was enrolled, or a PIN got out.
        narrowed = narrowed.changed(suspended=True, suspended_by_roster=False)
        carried.warnings.append(f"{store.people.label(person)} {OUTDATED}")
    if narrowed != person:
        if not narrowed.traits:
            store.people.erase_record(person.id)
        for gone in set(person.traits) - set(narrowed.traits) if narrowed.traits else ():
            with suppress(Damaged):  # Such a record opens for nobody.
                store.people.set_record(person.id, without(store.people.record(person.id) or b"", gone))
        store.people.save(narrowed)
        store.audit.append(Kind.AMENDED, person.id, REASON)
        carried.restricted.append(store.people.label(person))


def _cancel_uncounted_visitors(store: Store, known: Knowledge, carried: Carried) -> None:
    """A code with a number of uses may have been used up in a period of which nothing is known."""
    for visitor in store.people.visitors():
        if visitor.code and visitor.visit and visitor.visit.uses and any(end >= visitor.added for _, end in known.gaps):
            store.people.save(visitor.changed(code=None, code_digits=0))
            store.audit.append(Kind.CODE_WITHDRAWN, visitor.id, EventDetail(reason="its uses since are unknown"))
            carried.warnings.append(f"the visitor {visitor.name} may have used up their code since, so it is withdrawn")


def _narrow(person: Person, later: dict[str, Any]) -> Person:
    if (withdrawn := later.get("fingerprints_withdrawn")) and withdrawn != person.fingerprints_withdrawn:
        person = person.without_record(withdrawn)
    if person.fob_pin != later.get("fob_pin"):
        person = person.changed(fob_pin=None)
    if person.code != later["code"]:
        person = person.changed(code=None, code_digits=0)
    banned = (
        (person.suspended and not person.suspended_by_roster)
        or (later["suspended"] and not later.get("suspended_by_roster"))
        or (later.get("pin") and not person.pin)
    )
    suspended = bool(banned or person.suspended or later["suspended"])
    return person.changed(
        traits=[
            trait for trait in person.traits if trait in (*FINGERS, primary_trait(person.traits), *later["traits"])
        ],
        fobs=[fob for fob in person.fobs if fob.id in {kept.id for kept in stored_fobs(later)}],
        suspended=suspended,
        suspended_by_roster=suspended and not banned,
        starts=max(filter(None, (person.starts, later.get("starts"))), default=None),
        ends=min(filter(None, (person.ends, later["ends"])), default=None),
        groups=[group for group in person.groups if group in later["groups"]],
        consent=person.consent if later.get("consent", True) else None,
    )


def _carry_facts(store: Store, later: Ledger) -> None:
    database = store.database
    for name, value in later.facts.items():
        if name in (ROSTER_USED, LOCKED_THROUGH) or (COUNTER.fullmatch(name) and isinstance(value, int | float)):
            database.set_fact(name, max(value, database.fact(name) or 0))
        elif name == MARKED_BY_ROSTER:
            database.set_fact(name, b" ".join(sorted({*value.split(), *(database.fact(name) or b"").split()})))
        elif name in TAKEN_WHOLE or name.startswith((ERASED, WITHDRAWN)):
            database.set_fact(name, value)


def _remember_left_out(store: Store, known: Knowledge) -> None:
    """People and groups that are newer than this backup are lost, but a newer backup may bring them back one day."""
    if not known.later:
        return
    present = {person.id for person in store.people.everyone()} | known.revoked.keys()
    standing = {person: parts for person, parts in known.standing.items() if person not in present}
    rules, existing = known.later[-1].rules or {}, {GROUP + group for group in store.rules.read().groups}
    groups = {name: value for name, value in rules.items() if name.startswith(GROUP) and name not in existing}
    store.database.set_fact(LEFT_OUT, store.keys.seal_value([standing, groups], LEFT_OUT))
