"""Takes a roster from a file to the door, for the command line and the console alike.

The file is read in their process, so that the daemon never opens a workbook.
"""

from collections.abc import Sequence

from device.errors import DoorvaultError
from device.inputs.roster import Roster, parse_roster, roster_text
from device.schema.roster import RosterChoices, RosterPlan, RowNote
from device.service.service import Service

MOST_IN_MESSAGE = 20


class BadRows(DoorvaultError):
    """Some rows are bad, so nothing can be changed."""

    def __init__(self, rows: Sequence[RowNote]) -> None:
        self.rows = rows
        more = [f"and {len(rows) - MOST_IN_MESSAGE} more"] if len(rows) > MOST_IN_MESSAGE else []
        super().__init__(" | ".join([*map(str, rows[:MOST_IN_MESSAGE]), *more]))


class RosterClient:
    """Reads a roster by what the user states now and what the door remembers, and previews or applies it."""

    def __init__(self, door: Service, source: str, stated: RosterChoices, *, forget: bool = False) -> None:
        """With `forget`, what the door remembers is passed over, and is replaced if the roster is applied."""
        self._door = door
        self._source = source
        self._stated = stated
        self._remembered = RosterChoices() if forget else door.roster.remembered()

    def text(self, data: bytes) -> str:
        return roster_text(data, self._source, self._stated, self._remembered)

    def read(self, text: str) -> Roster:
        groups = [group.name for group in self._door.rules.groups()]
        return parse_roster(text, self._source, self._stated, groups, self._remembered)

    def sync(self, roster: Roster, confirm: str | None = None, allow_many: bool = False) -> RosterPlan:
        """Previews the roster, or with the preview's `confirm` applies it. Raises BadRows with all of its faults."""
        confirm = None if roster.bad_rows else confirm
        plan = self._door.roster.sync(roster.lines, confirm, allow_many, roster.choices)
        if bad_rows := [*roster.bad_rows, *plan.bad_rows]:
            raise BadRows(sorted(bad_rows, key=lambda row: row.line))
        notes = [*roster.notes, *plan.notes]
        return plan.changed(columns=roster.columns, ignored_columns=roster.ignored_columns, notes=notes)
