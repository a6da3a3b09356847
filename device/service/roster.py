"""The operation that brings the people into line with a roster, by member number."""

import hashlib
from collections.abc import Sequence
from datetime import date

from device.errors import DoorvaultError
from device.inputs.roster import Line
from device.rpc.operations import operation
from device.schema.events import Kind
from device.schema.profile import Person
from device.schema.roster import RosterChange, RosterChoices, RosterPlan, StillSuspended
from device.service.base import ServicePart
from device.service.person_fields import Groups
from device.service.roster_comparison import Change, Comparison
from device.service.roster_suspensions import RosterSuspensions
from device.store.people import ROSTER_USED

CHOICES = "roster choices"
"""The name of a sealed fact."""
FIELDS = ("name", "groups", "starts", "ends", "fobs", "suspended")
FEWEST_LOSSES = 3
"""Changes of groups or dates need a go-ahead only from this many people, so that a small door is seldom asked."""
MOST_NAMED = 3


class RosterOperations(ServicePart):
    """Previews and applies rosters."""

    @operation("owner")
    def remembered(self) -> RosterChoices:
        """How the last roster that was applied was read."""
        return RosterChoices.model_validate(self._store.rules.sealed_fact(CHOICES) or {})

    @operation("owner")
    def sync(
        self,
        lines: list[Line],
        confirm: str | None = None,
        allow_many: bool = False,
        choices: RosterChoices | None = None,
    ) -> RosterPlan:
        """Says what would change. With the `confirm` of that answer, makes exactly those changes, or none.

        If the answer has a `many_affected` warning, applying also needs `allow_many`. If it has `bad_rows`, nothing is
        applied. `choices` are remembered when the roster is applied.
        """
        everyone, groups = self._store.people.everyone(), self._store.rules.read().groups
        comparison = Comparison(self._store, self._caller, everyone, groups, lines)
        told = [(change, telling) for change in comparison.changes if (telling := _tell(change, groups))]
        fobs = [[fob.id for fob in change.new.fobs] for change, _ in told]
        kept = comparison.suspensions.kept
        plan = RosterPlan(
            changes=[telling for _, telling in told],
            still_suspended=[StillSuspended(member=one.member, name=one.name, reason=reason) for one, reason in kept],
            many_affected=_many_affected(comparison.changes, everyone, groups),
            confirm=hashlib.sha256(repr([[telling for _, telling in told], fobs]).encode()).hexdigest(),
            applied=False,
            bad_rows=comparison.bad_rows,
            skipped=comparison.skipped,
            notes=sorted(comparison.fobs.notes),
        )
        if confirm is None or plan.bad_rows:
            return plan
        with self._store.transaction():
            now = self._store.people.everyone(), self._store.rules.read().groups
            if confirm != plan.confirm or now != (everyone, groups):
                raise DoorvaultError("people or groups have changed since the preview; look at it again")
            if plan.many_affected and not allow_many:
                raise DoorvaultError(
                    f"{plan.many_affected}; check that the file is whole, and if so confirm with allow_many"
                )
            for change in comparison.changes:
                self._store.people.save(change.new, by_roster=True)
            for change, telling in told:
                self._log_change(change, telling, comparison.suspensions)
            comparison.suspensions.save(self._store.people.everyone())
            self._store.database.set_fact(ROSTER_USED, 1)
            if choices:
                self._store.rules.set_sealed_fact(CHOICES, choices.model_dump())
            skipped = f", {len(plan.skipped)} skipped" if plan.skipped else ""
            self._log(Kind.ROSTER_SYNCED, reason=f"{len(told)} changed{skipped}")
        return plan.changed(applied=True)

    def _log_change(self, change: Change, telling: RosterChange, suspensions: RosterSuspensions) -> None:
        person, terms = change.new, list(telling.terms)
        if terms[-1] == "suspended" and person.suspended:
            if terms[:-1]:
                first = Kind.AMENDED if change.old else Kind.ADDED
                self._log(first, person.id, reason=f"by the roster: {', '.join(terms[:-1])}")
            self._log(Kind.SUSPENDED, person.id, reason=suspensions.log_reason(person))
        else:
            self._log(Kind(telling.action), person.id, reason=f"by the roster: {', '.join(terms)}")
        for kind, fobs in ((Kind.FOB_WITHDRAWN, change.fobs_lost), (Kind.FOB_ISSUED, change.fobs_gained)):
            if fobs:
                self._log(kind, person.id, reason="by the roster")


def _many_affected(changes: Sequence[Change], everyone: Sequence[Person], groups: Groups) -> str | None:
    """A warning if many members would be shut out or lose their end date, as by a cut-off file or an emptied column."""
    today = date.today().isoformat()

    def has_access(person: Person) -> bool:
        in_date = (person.starts or today) <= today <= (person.ends or today)
        return in_date and not person.suspended and any(group in groups for group in person.groups)

    members = [person for person in everyone if person.member and not person.suspended]
    suspended = [one.old for one in changes if one.old and one.new.suspended and not one.old.suspended]
    if 5 * len(suspended) > len(members):
        return f"this roster would suspend {len(suspended)} of {len(members)} members ({_some_names(suspended)})"
    admitted = sum(map(has_access, members))
    losing = [one.old for one in changes if one.old and has_access(one.old) and not has_access(one.new)]
    if 5 * len(losing) > admitted and len(losing) >= FEWEST_LOSSES:
        return f"this roster would shut out {len(losing)} of the {admitted} members with access ({_some_names(losing)})"
    ending = sum(bool(person.ends) for person in members)
    endless = [one.old for one in changes if one.old and one.old.ends and not one.new.ends]
    if 5 * len(endless) > ending and len(endless) >= FEWEST_LOSSES:
        return f"this roster would remove the end dates of {len(endless)} members ({_some_names(endless)})"
    holders = sum(bool(person.fobs) for person in members)
    fobless = [one.old for one in changes if one.old and one.fobs_lost and not one.old.suspended]
    if 5 * len(fobless) > holders and len(fobless) >= FEWEST_LOSSES:
        return f"this roster would withdraw fobs from {len(fobless)} members ({_some_names(fobless)})"
    return None


def _some_names(people: Sequence[Person]) -> str:
    more = f" and {len(people) - MOST_NAMED} more" if len(people) > MOST_NAMED else ""
    return ", ".join(person.name for person in people[:MOST_NAMED]) + more


def _tell(change: Change, groups: Groups) -> RosterChange | None:
    """None if nothing changes that an administrator could see."""
    old, new = change.old, change.new
    terms = {term: getattr(new, term) for term in FIELDS if getattr(new, term) != (old and getattr(old, term))}
    if old is None and not new.suspended:
        del terms["suspended"]
    if change.fobs_gained or change.fobs_lost:
        terms["fobs"] = [f"…{fob.ending or ''}" for fob in new.fobs]
    else:
        terms.pop("fobs", None)
    if not terms:
        return None
    if "groups" in terms:
        terms["groups"] = [groups[group].name for group in new.groups]
    action = {True: "suspended", False: "resumed", None: "amended"}[terms.get("suspended")] if old else "added"
    no_group = not new.suspended and not any(group in groups for group in new.groups)
    return RosterChange.model_validate(
        {"action": action, "member": new.member, "name": (old or new).name, "terms": terms, "no_group": no_group}
    )
