"""Works out how the people differ from a roster, and what is wrong with its rows. It stores nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from device import names
from device.errors import DoorvaultError
from device.inputs.access_columns import GROUP_SEPARATORS
from device.inputs.roster import Line
from device.rpc.operations import Caller
from device.schema.people import PersonChanges
from device.schema.profile import Fob, Person
from device.schema.roster import RowNote
from device.service.newcomers import newcomer
from device.service.person_fields import Groups, with_changes
from device.service.roster_fobs import RosterFobs
from device.service.roster_matching import RosterMatching
from device.service.roster_suspensions import RosterSuspensions
from device.store.store import Store

ERASED = "they were erased, so they are not added again; take them off the list, or add them by hand with this number"
WITHDRAWN = "the fob …{} was withdrawn, so it is not issued again; take it off the list, or issue it by hand"


@dataclass(frozen=True)
class Change:
    """One person before and after a roster. A newcomer has no `old`."""

    old: Person | None
    new: Person

    @property
    def fobs_gained(self) -> list[Fob]:
        return _other_fobs(self.new, self.old)

    @property
    def fobs_lost(self) -> list[Fob]:
        return _other_fobs(self.old, self.new)


class Comparison:
    """The changes that a roster asks for, the rows that are bad, and the rows that are skipped."""

    def __init__(
        self, store: Store, caller: Caller, everyone: Sequence[Person], groups: Groups, lines: Sequence[Line]
    ) -> None:
        self._store, self._caller, self._groups = store, caller, groups
        self._matching = RosterMatching(everyone, lines)
        self.suspensions, self.fobs = RosterSuspensions(store), RosterFobs(store)
        self.bad_rows: list[RowNote] = []
        self.skipped: list[RowNote] = []
        # A fob may move to an earlier row from a later one, so all rows are read before any fob is given.
        rows = [(line, cells, change) for line, cells in lines if (change := self._read(line, cells))]
        listed = [self._with_fobs(*row) for row in rows]
        missing = [
            Change(gone, self.fobs.left_with(gone if gone.suspended else self.suspensions.missing(gone)))
            for gone in self._matching.missing()
        ]
        self.changes = [change for change in (*listed, *missing) if change.new != change.old]

    def _read(self, line: int, cells: Mapping[str, str]) -> Change | None:
        """What a row does, apart from its fobs. None if it is no usable person's."""
        change = None
        with self._noting_faults(line, cells):
            change = self._identify(line, cells)
        if not change:
            return None
        old, new = change.old, change.new
        with self._noting_faults(line, cells):
            new = with_changes(new, _changes_in(cells, self._groups), self._groups, self._caller)
        if old and set(new.groups) == set(old.groups) & self._groups.keys():  # The same groups in another order.
            new = new.changed(groups=old.groups)
        if "fob" in cells:
            with self._noting_faults(line, cells):
                self.fobs.read(line, new, cells["fob"])
        return Change(old, self.suspensions.listed(new, cells["suspended"] != "no" if "suspended" in cells else None))

    def _identify(self, line: int, cells: Mapping[str, str]) -> Change | None:
        number, name = names.clean(cells["member"], "member number"), names.clean(cells["name"])
        if old := self._matching.match(line, number, name):
            return Change(old, old.changed(name=name))
        if self._store.people.removals.was_erased(number, name):
            self.skipped.append(RowNote(line=line, name=name, reason=ERASED))
            return None
        self._matching.require_no_double(number, name)
        return Change(None, newcomer(self._store, name, by_roster=True).changed(member=number))

    def _with_fobs(self, line: int, cells: Mapping[str, str], change: Change) -> Change:
        if "fob" in cells:
            with self._noting_faults(line, cells):
                new, refused = self.fobs.give(line, change.new)
                self.skipped += [RowNote(line=line, name=new.name, reason=WITHDRAWN.format(one)) for one in refused]
                return Change(change.old, new)
        return change

    @contextmanager
    def _noting_faults(self, line: int, cells: Mapping[str, str]) -> Iterator[None]:
        try:
            yield
        except DoorvaultError as error:
            self.bad_rows.append(RowNote(line=line, name=cells["name"], reason=str(error)))


def _other_fobs(person: Person | None, other: Person | None) -> list[Fob]:
    """The fobs that `person` has and `other` has not."""
    theirs = {fob.id for fob in other.fobs} if other else set()
    return [fob for fob in person.fobs if fob.id not in theirs] if person else []


def _changes_in(cells: Mapping[str, str], groups: Groups) -> PersonChanges:
    """A row's groups and dates. A column that is missing leaves its field alone."""
    changes = PersonChanges.model_validate(
        {field: cells[field] or None for field in ("starts", "ends") if field in cells}
    )
    if "groups" not in cells:
        return changes
    is_one_name = any(names.key(group.name) == names.key(cells["groups"]) for group in groups.values())
    listed = [cells["groups"]] if is_one_name else GROUP_SEPARATORS.split(cells["groups"])
    return changes.changed(groups=[name for name in listed if names.key(name)])
