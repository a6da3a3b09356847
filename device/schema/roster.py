"""How a roster is to be read, and what it does."""

from typing import Literal

from pydantic import Field, JsonValue

from device.schema.message import Message

DateOrder = Literal["day-first", "month-first", "year-first"]
IGNORE = "ignore"


class RosterChoices(Message):
    """What the user has said about how to read a roster. It is remembered when the roster is applied."""

    columns: dict[str, str] = Field(default_factory=dict)
    """For a column's name, in lower case, its meaning or IGNORE."""
    dates: DateOrder | None = None
    """The order of dates such as 05/01/2027, where the other dates in their column do not settle it."""
    sheet: str | None = None


class RosterChange(Message):
    """What a roster does to one person."""

    action: Literal["added", "amended", "suspended", "resumed"]
    member: str | None
    name: str
    terms: dict[str, JsonValue]
    """The new values of the fields that change. `fobs` has the last two characters of each."""
    no_group: bool


class StillSuspended(Message):
    """Someone whom a roster lists but does not resume."""

    member: str | None
    name: str
    reason: str


class RowNote(Message):
    """Something to say about one row of a roster, such as why it is bad."""

    line: int
    name: str
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}{f' ({self.name[:60]})' if self.name else ''}: {self.reason}"


class RosterPlan(Message):
    """What a roster would do, or has done. Applying it needs its `confirm`."""

    changes: list[RosterChange]
    still_suspended: list[StillSuspended]
    many_affected: str | None
    confirm: str
    applied: bool
    bad_rows: list[RowNote] = Field(default_factory=list)
    """A roster with any cannot be applied."""
    skipped: list[RowNote] = Field(default_factory=list)
    """The people who were erased and the fobs that were withdrawn, which the roster lists and does not bring back."""
    notes: list[str] = Field(default_factory=list)
    """How dates and fob numbers were read, where there was a choice."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The meaning of each column that was used."""
    ignored_columns: list[str] = Field(default_factory=list)
