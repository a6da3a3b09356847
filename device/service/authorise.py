"""Turns an accept by recognition, a fob or a code into a grant or a refusal, for the door and for keys alike."""

from device.access import rules
from device.recognition.record import digest_of
from device.schema.decisions import Reason, Verdict
from device.schema.profile import Person
from device.site.door.replica import Replica
from device.store.keys.derived import Damaged
from device.store.store import Store
from device.store.timekeeper import Timekeeper


def authorise(
    store: Store, clock: Timekeeper, person: Person | None, verdict: Verdict | None, obstacle: Reason | None = None
) -> Reason | None:
    """Why the person is refused, or None for a grant. Call it in the transaction that logs the result.

    `verdict` is recognition's accept, if that is how they came; a grant stores the record that it carries.
    `obstacle` is a reason of the caller's own, such as a fire door.
    """
    if person is None or (verdict and not _is_current(store, person, verdict)):
        return Reason.RECORD_CHANGED
    if person.damaged:
        return Reason.PROFILE_DAMAGED
    used = store.people.uses(person.id) if person.visit else 0
    if refusal := obstacle or rules.refusal(person, store.rules.read(), clock.now(), clock.zone, used):
        return refusal
    if person.visit:
        store.people.count_use(person.id)
    if verdict and verdict.record:
        if person.old_vault and verdict.vault_bits:
            _store_upgrade(store, person.changed(vault_bits=verdict.vault_bits), verdict.record)
        else:
            store.people.update_record(person.id, verdict.record)
    return None


def _store_upgrade(store: Store, person: Person, record: bytes) -> None:
    """The record and the profile are replaced in the caller's one transaction, so a crash leaves both old."""
    store.people.put(person)
    store.people.set_record(person.id, record)
    if store.site.membership() and (replica := Replica(store)).enrols:
        replica.offer_enrolment(person.id)


def _is_current(store: Store, person: Person, verdict: Verdict) -> bool:
    try:
        record = store.people.record(person.id)
    except Damaged:
        return False
    return record is not None and digest_of(record) == verdict.opened_digest
