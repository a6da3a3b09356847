"""Reads CSV files in the forms in which spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError
from device.files import read_text

LIMIT_MB = 64
MOST_ROWS, MOST_CELLS = 1_000_000, 4_000_000
MOST_EMPTY_ROWS = 1 << 21  # twice what a spreadsheet can hold
LONGEST_ROW = 1 << 18  # characters
SEPARATORS = ",;\t|"
TITLE_LINES = 50

Record = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""
HeaderRank = Callable[[list[str]], tuple[int, ...] | None]
"""How much a line's lower-case cells look like the header. None if they cannot be it."""
CERTAIN = (1,)
"""The rank that ends the search for the header."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table, with its cells by column name."""

    line: int
    cells: dict[str, str]
    """By lower-case column name, in the file's order, without surrounding space."""
    fault: str | None = None
    """Why the cells may not be under the right columns."""

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


@dataclass(frozen=True)
class Table:
    """A header and the rows under it, without empty rows or repeats of the header."""

    source: str
    """What messages call the file."""
    header: list[str]
    """The column names as the file spells them. A column may have no name, or the same name as another."""
    records: list[Record]

    def rows(self) -> Iterator[Row]:
        """Cells that are missing at the end of a row are empty. A row with too many has a fault."""
        header = [column_key(name) for name in self.header]
        width = named_width(header)
        for line, cells in self.records:
            padded = itertools.chain(cells, itertools.repeat(""))
            fault = wrong_width(len(cells), width) if any(cells[width:]) else None
            yield Row(line, {name: cell for name, cell in zip(header, padded, strict=False) if name}, fault)


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first line that names all of `columns`. A row with too many cells refuses the file."""
    rows = list(parse_table(read_text(path, LIMIT_MB), str(path), columns).rows())
    if bad := next((row for row in rows if row.fault), None):
        raise DoorvaultError(f"{path}, line {bad.line}: {bad.fault}")
    return rows


def parse_table(
    text: str, source: str, columns: Sequence[str], most_rows: int = MOST_ROWS, rank: HeaderRank | None = None
) -> Table:
    """The header is the first line that names all of `columns`, or with `rank` the first that ranks highest.

    Its separator is taken for the whole file.
    """
    # StringIO would hold four bytes for each character.
    file = io.TextIOWrapper(io.BytesIO(text.removeprefix("\ufeff").encode(errors="replace")), "utf-8")
    lines = iter(lambda: file.readline(LONGEST_ROW + 1), "")
    top = list(itertools.islice(lines, TITLE_LINES))
    start, separator, keys = (rank and _best_header(source, top, rank)) or find_header(source, top, columns)
    header = _split(top[start], separator)
    kept: list[Record] = []
    count = 0
    for line, raw in records(source, itertools.chain(top[start + 1 :], lines), separator, start + 1, named_width(keys)):
        cells = [cell.strip() for cell in raw]
        if column_key(cells[0]) != keys[0] or list(map(column_key, cells)) != keys:
            kept.append((line, cells))
        count += max(len(cells), len(header))
        if len(kept) > most_rows or count > MOST_CELLS:
            raise DoorvaultError(f"{source}: too large; the limit is {most_rows:,} rows and {MOST_CELLS:,} cells")
    return Table(source, header, kept)


def records(source: str, lines: Iterable[str], separator: str, above: int, width: int) -> Iterator[Record]:
    """The rows that are not empty. `above` lines came before these, and the header has `width` columns.

    The csv module lets a quote that is never closed swallow the rows after it, so each row's own lines are checked.
    """
    taken: list[str] = []
    line, ended, empty = above + 1, False, 0
    unclosed = 'a quote (") opens here and is not closed in the same row; close it or remove it'

    def feed() -> Iterator[str]:
        nonlocal ended
        length = 0
        for text in lines:
            length = len(text) + (length if taken else 0)
            if length > LONGEST_ROW:
                raise csv.Error(f"the limit for a row is {LONGEST_ROW:,} characters")
            taken.append(text)
            yield text
        ended = True

    try:
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if ended or (len(taken) > 1 and _swallows_rows(taken, separator, width)):
                raise DoorvaultError(f"{source}, line {line}: {unclosed}")
            if "".join(cells).strip():
                yield line, cells
            elif (empty := empty + 1) > MOST_EMPTY_ROWS:
                raise DoorvaultError(f"{source}, line {line}: too many empty rows; the limit is {MOST_EMPTY_ROWS:,}")
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        cause = unclosed if len(taken) > 1 else f"not a CSV file ({error})"
        raise DoorvaultError(f"{source}, line {line}: {cause}") from None


def _swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether a cell of several lines is really several rows between two stray quotes, and not an address or a note."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return all(line.count(separator) >= width - 1 for line in lines if line.strip())


def find_header(source: Path | str, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's index among the lines, its separator, and its lower-case column names."""
    for number, separator, header in header_candidates(source, lines):
        if set(columns) <= set(header):
            for column in columns:
                if header.count(column) > 1:
                    raise DoorvaultError(f"{source}, line {number + 1}: two columns are named {column}")
            return number, separator, header
    raise DoorvaultError(f"{source}: no header line names the columns {', '.join(columns)}")


def header_candidates(source: Path | str, lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines under each separator: its index, the separator, and its cells in lower case."""
    for (number, line), separator in itertools.product(enumerate(lines[:TITLE_LINES]), SEPARATORS):
        try:
            header = [column_key(name) for name in _split(line, separator)]
        except csv.Error as error:
            raise DoorvaultError(f"{source}, line {number + 1}: not a CSV file ({error})") from None
        yield number, separator, header


def _best_header(source: str, lines: list[str], rank: HeaderRank) -> tuple[int, str, list[str]] | None:
    ranked = []
    for found in header_candidates(source, lines):
        if (score := rank(found[2])) == CERTAIN:
            return found
        ranked += [(score, found)] if score else []
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def column_key(name: str) -> str:
    """Equal for column names that differ only in case or spacing."""
    return " ".join(name.casefold().split())


def named_width(header: Sequence[str]) -> int:
    """The number of columns, without the nameless ones that spreadsheets leave at the end."""
    return max(place for place, name in enumerate(header, 1) if name)


def wrong_width(cells: int, width: int) -> str:
    advice = (
        "put quotes round a cell that holds a comma" if cells > width else "a cell is missing or the file is cut off"
    )
    return f"{cells} {'cell' if cells == 1 else 'cells'} under a header of {width}; {advice}"


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cells in csv.reader([line], delimiter=separator, skipinitialspace=True) for cell in cells]
