"""Reads a roster: settles what each column means, and refuses a file that could be misread."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from device.errors import DoorvaultError
from device.inputs.access_columns import ACTIVE_WORDS, INACTIVE_WORDS, UnclearColumn, unclear_column
from device.inputs.table import Table, column_key, named_width, parse_table, wrong_width

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 20_000, 200, 1000
REQUIRED = ("member", "name")
COLUMNS = (*REQUIRED, "groups", "starts", "ends", "suspended")
MEANINGS = (*COLUMNS, "active")
"""What a column can be mapped to. `active` is the opposite of `suspended`."""
YES, NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")
ROUNDED_NUMBER = re.compile(r"\d+([.,]\d+)?e\+\d+|\d[.,]\d+e\d+", re.IGNORECASE)
FORMULA_ERROR = re.compile(r"#(n/a|ref!|value!|name\?|div/0!|num!|null!|#+)", re.IGNORECASE)
YES_MEANS_ACTIVE = re.compile(r"\b(active|paid|enabled|valid|current)\b")

Line = tuple[int, Mapping[str, str]]
"""A row's line number, and its cells under the names in COLUMNS. `suspended` is yes or no."""


@dataclass(frozen=True)
class ColumnChoices:
    """What the user has said about the file's columns, by the names that the file gives them."""

    mapped: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()


@dataclass(frozen=True)
class Roster:
    """The rows of a roster, and the lower-case names of the columns that were passed over."""

    lines: list[Line]
    ignored_columns: list[str]


class UnclearColumns(DoorvaultError):
    """Some columns may decide who comes in, and the user has not said what they mean."""

    def __init__(self, columns: Sequence[UnclearColumn]) -> None:
        self.columns = columns
        causes = "; ".join(f"the column {column.name[:60]!r} {column.reason}" for column in columns)
        super().__init__(f"{causes}, so the roster cannot be used as it is")


def parse_roster(text: str, source: str, choices: ColumnChoices, groups: Collection[str]) -> Roster:
    """`source` is what messages call the file, and `groups` are the names of the door's groups."""
    mapped = {column_key(name): column_key(meaning) for name, meaning in choices.mapped.items()}
    ignored = set(map(column_key, choices.ignored))
    for name, meaning in mapped.items():
        if meaning not in MEANINGS:
            raise DoorvaultError(f"a column cannot be mapped to {meaning[:60]!r}; use one of {', '.join(MEANINGS)}")
        if name in ignored:
            raise DoorvaultError(f"the column {name[:60]!r} is both mapped and ignored; choose one")
    named_by = {meaning: name for name, meaning in mapped.items()}
    table = parse_table(text, source, [named_by.get(column, column) for column in REQUIRED], MOST_ROWS)
    if not table.records:
        raise DoorvaultError(f"a roster needs 1 to {MOST_ROWS} people, and this has 0")
    _check_widths(table)
    header = [name or f"column {place}" for place, name in enumerate(table.header[: named_width(table.header)], 1)]
    places = _places(source, header, mapped, ignored)
    unused = {place: name for place, name in enumerate(header) if place not in places.values()}
    unclear = (
        unclear_column(name, [cells[place] for _, cells in table.records], groups)
        for place, name in unused.items()
        if column_key(name) not in ignored
    )
    if found := list(filter(None, unclear)):
        raise UnclearColumns(found)
    lines: list[Line] = []
    for line, cells in table.records:
        try:
            lines.append((line, _read_row(cells, places, header)))
        except DoorvaultError as error:
            raise DoorvaultError(f"line {line}: {error}") from None
    return Roster(lines, sorted(set(map(column_key, unused.values()))))


def _check_widths(table: Table) -> None:
    """Even an empty extra cell shows that a row has shifted, unless most rows end with one."""
    width = named_width(table.header)
    if width > MOST_COLUMNS:
        raise DoorvaultError(f"{table.source}: too many columns; the limit is {MOST_COLUMNS}")
    lengths = Counter([len(table.header), *(len(cells) for _, cells in table.records)])
    usual = lengths.most_common(1)[0][0]
    for line, cells in table.records:
        if len(cells) < width or any(cells[width:]) or len(cells) not in (width, len(table.header), usual):
            raise DoorvaultError(f"{table.source}, line {line}: {wrong_width(len(cells), width)}")


def _places(source: str, header: Sequence[str], mapped: Mapping[str, str], ignored: Collection[str]) -> dict[str, int]:
    """For each meaning, the index of the one column that has it."""
    keys = list(map(column_key, header))
    if missing := [name for name in mapped if name not in keys]:
        raise DoorvaultError(f"{source}: there is no column {missing[0][:60]!r} to map; there are {', '.join(header)}")
    places: dict[str, int] = {}
    for place, key in enumerate(keys):
        if key in ignored or not (meaning := mapped.get(key, key if key in COLUMNS else None)):
            continue
        rivals = ("active", "suspended") if meaning in ("active", "suspended") else (meaning,)
        if other := next((header[places[rival]] for rival in rivals if rival in places), None):
            if column_key(other) == key:
                raise DoorvaultError(f"{source}: two columns are named {key}; remove or rename one")
            raise DoorvaultError(f"{source}: two columns, {other!r} and {header[place]!r}, give {meaning}; ignore one")
        places[meaning] = place
    if not set(REQUIRED) <= set(places):
        raise DoorvaultError("a roster needs the columns member and name, so they cannot be ignored or mapped away")
    return places


def _read_row(cells: Sequence[str], places: Mapping[str, int], header: Sequence[str]) -> dict[str, str]:
    row = {meaning: cells[place] for meaning, place in places.items()}
    for meaning, cell in row.items():
        if len(cell) > LONGEST_CELL:
            raise DoorvaultError(f"the cell under {meaning} is too long; the limit is {LONGEST_CELL} characters")
        if FORMULA_ERROR.fullmatch(cell):
            raise DoorvaultError(f"the cell under {meaning} holds the spreadsheet error {cell[:20]}")
    if ROUNDED_NUMBER.fullmatch(row["member"]):
        raise DoorvaultError(
            f"a spreadsheet has rounded the member number to {row['member']}; make it a column of text and export again"
        )
    for meaning in {"active", "suspended"} & set(row):
        suspended = _is_suspended(row.pop(meaning).casefold(), meaning, header[places[meaning]])
        row["suspended"] = "yes" if suspended else "no"
    return row


def _is_suspended(cell: str, meaning: str, column: str) -> bool:
    if cell in ACTIVE_WORDS + INACTIVE_WORDS:
        return cell in INACTIVE_WORDS
    if cell not in YES + NO:
        raise DoorvaultError(f"{meaning} must be yes or no, or a word such as active or lapsed, not {cell[:40]!r}")
    if cell and meaning == "suspended" and YES_MEANS_ACTIVE.search(column_key(column)):
        raise DoorvaultError(f"yes under {column!r} would suspend a member; map that column to active instead")
    return (cell in YES) == (meaning == "suspended")
