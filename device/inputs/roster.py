"""Reads a roster from a workbook or from CSV, and refuses whatever could be misread."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from device.errors import DoorvaultError
from device.inputs import workbook
from device.inputs.access_columns import ACTIVE_WORDS, INACTIVE_WORDS, UnclearColumn, unclear_column
from device.inputs.dates import DateColumn
from device.inputs.roster_columns import RIVALS, Places, likely_meanings, names_people, place_columns
from device.inputs.table import (
    CERTAIN,
    Record,
    Table,
    column_key,
    header_candidates,
    named_width,
    parse_table,
    wrong_width,
)
from device.schema.roster import IGNORE, RosterChoices, RowNote

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 20_000, 200, 1000
YES, NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")
ROUNDED_NUMBER = re.compile(r"\d+([.,]\d+)?e\+\d+|\d[.,]\d+e\d+", re.IGNORECASE)
FORMULA_ERROR = re.compile(r"#(n/a|ref!|value!|name\?|div/0!|num!|null!|spill!|calc!|#+)", re.IGNORECASE)
YES_MEANS_ACTIVE = re.compile(r"\b(active|paid|enabled|valid|current)\b")
NAMELESS = re.compile(r"column \d+")

Line = tuple[int, Mapping[str, str]]
"""A row's line number, and its cells by meaning. Dates are ISO, and `suspended` is yes or no."""


@dataclass(frozen=True)
class Roster:
    """A roster as it was read. A bad cell is left out of its row, and a row without a person is left out whole."""

    lines: list[Line]
    bad_rows: list[RowNote]
    header: list[str]
    columns: dict[str, str]
    """The meaning of each column that was used."""
    ignored_columns: list[str]
    """The lower-case names of the others."""
    notes: list[str]
    choices: RosterChoices
    """What to remember for the next roster."""


class UnclearColumns(DoorvaultError):
    """Some columns may decide who comes in, and the user has not said what they mean."""

    def __init__(self, columns: Sequence[UnclearColumn]) -> None:
        self.columns = columns
        causes = "; ".join(f"the column {column.name[:60]!r} {column.reason}" for column in columns)
        super().__init__(f"{causes}, so the roster cannot be used as it is")


class MissingColumns(DoorvaultError):
    """No column is known to hold the member numbers, or none the names."""

    def __init__(self, source: str, header: Sequence[str], places: Places) -> None:
        self.header, self.missing = header, "name" if "member" in places else "member"
        self.columns = {header[place]: meaning for meaning, found in places.items() for place in found}
        wanted = "names" if self.missing == "name" else "member numbers"
        super().__init__(f"{source}: no header is known to mean the {wanted}; there are {', '.join(header)[:300]}")


class SeveralSheets(DoorvaultError):
    """A workbook has several sheets that could be the roster."""

    def __init__(self, source: str, sheets: Sequence[str]) -> None:
        self.sheets = sheets
        super().__init__(f"{source}: choose one of its sheets, which are {', '.join(sheets)[:300]}")


def roster_text(data: bytes, source: str, stated: RosterChoices, remembered: RosterChoices) -> str:
    """The CSV in a file, which is a workbook, or text in UTF-8, Windows-1252 or UTF-16."""
    if data.startswith(workbook.SIGNATURES):
        return _choose_sheet(workbook.read_sheets(data, source), source, stated, remembered)
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise DoorvaultError(f"{source}: this is neither text nor a workbook; save the list as .xlsx, .ods or CSV")
    return text


def parse_roster(
    text: str, source: str, stated: RosterChoices, groups: Collection[str], remembered: RosterChoices | None = None
) -> Roster:
    """`source` is what messages call the file, and `groups` are the names of the door's groups."""
    choices = _combined(stated, remembered or RosterChoices())
    table = parse_table(text, source, ("member", "name"), MOST_ROWS, partial(_rank_as_header, choices.columns))
    header = [name or f"column {place}" for place, name in enumerate(table.header[: named_width(table.header)], 1)]
    if len(header) > MOST_COLUMNS:
        raise DoorvaultError(f"{source}: too many columns; the limit is {MOST_COLUMNS}")
    for name, meaning in stated.columns.items():
        if meaning != IGNORE and name not in map(column_key, header):
            raise DoorvaultError(f"{source}: there is no column {name[:60]!r} to map; there are {', '.join(header)}")
    records, misshapen = _by_width(table)
    rows = [cells for _, cells in records]
    places = place_columns(source, header, rows, choices.columns)
    if not names_people(places):
        raise MissingColumns(source, header, places)
    if not table.records:
        raise DoorvaultError(f"a roster needs 1 to {MOST_ROWS} people, and this has 0")
    used = {place: meaning for meaning, found in places.items() for place in found}
    unused = {place: name for place, name in enumerate(header) if place not in used}
    unclear = (
        unclear_column(name, [cells[place] for cells in rows], groups)
        for place, name in unused.items()
        if column_key(name) not in choices.columns
    )
    if found := list(filter(None, unclear)):
        raise UnclearColumns(found)

    reader = _RowReader(header, places, rows, choices)
    lines: list[Line] = [(line, row) for line, cells in records if (row := reader.read(line, cells))]
    shifted = [
        RowNote(line=line, name=reader.name(cells), reason=wrong_width(len(cells), len(header)))
        for line, cells in misshapen
    ]
    return Roster(
        lines,
        [*shifted, *reader.bad_rows],
        header,
        {header[place]: meaning for place, meaning in sorted(used.items())},
        sorted(set(map(column_key, unused.values()))),
        reader.notes(),
        # A column without a name is known only by its place, which the next file may give to something else.
        choices.changed(columns={name: one for name, one in choices.columns.items() if not NAMELESS.fullmatch(name)}),
    )


def _combined(stated: RosterChoices, remembered: RosterChoices) -> RosterChoices:
    """What is stated now replaces what was remembered, for the same column or for the same field of a person."""
    replaced = {one for meaning in stated.columns.values() for one in (meaning, *RIVALS.get(meaning, ()))}
    kept = {name: meaning for name, meaning in remembered.columns.items() if meaning not in replaced - {IGNORE, "fob"}}
    return RosterChoices(
        columns=kept | stated.columns, dates=stated.dates or remembered.dates, sheet=stated.sheet or remembered.sheet
    )


def _rank_as_header(chosen: Mapping[str, str], keys: Sequence[str]) -> tuple[int, ...] | None:
    """The first line that names people is the header. Failing that, the user is asked about the likeliest line."""
    if (named := sum(map(bool, keys))) < 2:
        return None
    meanings = likely_meanings(keys[:MOST_COLUMNS], chosen)
    return CERTAIN if names_people(meanings) else (0, len(meanings), named)


def _choose_sheet(sheets: Mapping[str, str], source: str, stated: RosterChoices, remembered: RosterChoices) -> str:
    if not sheets:
        raise DoorvaultError(f"{source}: the workbook is empty")
    choices = _combined(stated, remembered)
    candidates = [name for name in sheets if column_key(name) == column_key(choices.sheet or "")]
    if not (candidates or stated.sheet):
        candidates = [
            name
            for name, text in sheets.items()
            if any(
                _rank_as_header(choices.columns, keys) == CERTAIN
                for *_, keys in header_candidates(source, text.split("\n", 50)[:50])
            )
        ] or list(sheets)
    if len(candidates) != 1:
        raise SeveralSheets(source, list(sheets))
    return sheets[candidates[0]]


def _by_width(table: Table) -> tuple[list[Record], list[Record]]:
    """The rows that fit the header, and the rest. Even an empty extra cell shows a shift, unless most rows have one."""
    width = named_width(table.header)
    usual = Counter([len(table.header), *(len(cells) for _, cells in table.records)]).most_common(1)[0][0]
    fitting, misshapen = list[Record](), list[Record]()
    for line, cells in table.records:
        fits = len(cells) >= width and not any(cells[width:]) and len(cells) in (width, len(table.header), usual)
        (fitting if fits else misshapen).append((line, cells))
    return fitting, misshapen


class _RowReader:
    """Turns rows of cells into a roster's lines, and collects what is wrong with them."""

    def __init__(
        self, header: Sequence[str], places: Places, rows: Sequence[Sequence[str]], choices: RosterChoices
    ) -> None:
        self._places = places
        self._titles = {meaning: header[found[0]] for meaning, found in places.items()}
        self._dates = {
            meaning: DateColumn((row[places[meaning][0]] for row in rows), choices.dates)
            for meaning in ("starts", "ends")
            if meaning in places
        }
        # Some exports write every whole number as 417.0.
        self._numbers_have_points = all(re.fullmatch(r"\d+\.0", self._cell(row, "member")) for row in rows)
        self.bad_rows: list[RowNote] = []

    def notes(self) -> list[str]:
        return [
            f"the dates under {self._titles[meaning]} were read {dates.order}"
            for meaning, dates in self._dates.items()
            if dates.order
        ]

    def name(self, cells: Sequence[str]) -> str:
        return " ".join(filter(None, (self._cell(cells, part) for part in ("name", "first-name", "last-name"))))

    def read(self, line: int, cells: Sequence[str]) -> dict[str, str] | None:
        row, name = {}, self.name(cells)
        for meaning in self._places:
            try:
                row["suspended" if meaning == "active" else meaning] = self._value(meaning, self._cell(cells, meaning))
            except DoorvaultError as error:
                self.bad_rows.append(RowNote(line=line, name=name, reason=str(error)))
        if not names_people(row):
            return None
        return {meaning: cell for meaning, cell in row.items() if not meaning.endswith("-name")} | {"name": name}

    def _cell(self, cells: Sequence[str], meaning: str) -> str:
        return ";".join(cells[place] for place in self._places.get(meaning, ()) if place < len(cells) and cells[place])

    def _value(self, meaning: str, cell: str) -> str:
        if len(cell) > LONGEST_CELL:
            raise DoorvaultError(f"the cell under {meaning} is too long; the limit is {LONGEST_CELL} characters")
        if FORMULA_ERROR.fullmatch(cell):
            raise DoorvaultError(f"the cell under {meaning} holds the spreadsheet error {cell[:20]}")
        if meaning == "member" and ROUNDED_NUMBER.fullmatch(cell):
            raise DoorvaultError(
                f"a spreadsheet has rounded the member number to {cell}; make it a column of text and export again"
            )
        if meaning == "member" and self._numbers_have_points:
            return cell.removesuffix(".0")
        if meaning in ("active", "suspended"):
            return "yes" if _is_suspended(cell.casefold(), meaning, self._titles[meaning]) else "no"
        return self._dates[meaning].read(cell) if meaning in self._dates else cell


def _is_suspended(cell: str, meaning: str, column: str) -> bool:
    if cell in ACTIVE_WORDS + INACTIVE_WORDS:
        return cell in INACTIVE_WORDS
    if cell not in YES + NO:
        raise DoorvaultError(f"{meaning} must be yes or no, or a word such as active or lapsed, not {cell[:40]!r}")
    if cell and meaning == "suspended" and YES_MEANS_ACTIVE.search(column_key(column)):
        raise DoorvaultError(f"yes under {column!r} would suspend a member; map that column to active instead")
    return (cell in YES) == (meaning == "suspended")
