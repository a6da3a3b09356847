"""Reads a table of match scores in batches, as spreadsheets and pandas save it, plain or gzipped."""

import gzip
import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Floats
from device.inputs.table import TITLE_LINES, Record, find_header, named_width, records, wrong_width

MOST_CHARACTERS = 1 << 30
MOST_SCORES = 100_000_000
LONGEST_LINE = 1 << 16
LARGEST = 1e100
BATCH = 20_000
PEOPLE = ("probe", "reference")
INDEX = re.compile(r"|index|level_0|unnamed: \d+")
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "null", "none"}
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
DRESSED_NUMBER = re.compile(r"[^\w\s]{0,2}\s?\d+([\s',.]\d{3})*([.,]\d+)?\s?([^\W\d]{1,3}|[^\w\s])?")
"""A number with a unit, a currency sign or grouped digits. A column of these holds scores, not remarks."""


def read_scores(path: Path, wanted: Sequence[str] = (), note: Callable[[str], None] = lambda _: None) -> Comparisons:
    """Reads the `wanted` columns, or else all but an index and columns of remarks.

    An infinite score counts as missing.

    `note` is told of each column of remarks that is left out.
    """
    try:
        if not path.is_file():
            raise DoorvaultError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            return _read(path, _lines(path, file), wanted, note)
    except UnicodeDecodeError:
        raise DoorvaultError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DoorvaultError(f"{path}: not a whole gzip file") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    total = 0
    while line := file.readline(LONGEST_LINE):
        total += len(line)
        if len(line) == LONGEST_LINE or total > MOST_CHARACTERS:
            raise DoorvaultError(f"{path}: too large; the limits are 1 GB unpacked, and {LONGEST_LINE:,} for a line")
        yield line


def _read(path: Path, lines: Iterator[str], wanted: Sequence[str], note: Callable[[str], None]) -> Comparisons:
    top = list(itertools.islice(lines, TITLE_LINES))
    start, separator, header = find_header(path, top, PEOPLE)
    names = list(wanted) or [name for name in header if name not in PEOPLE and not INDEX.fullmatch(name)]
    if not names:
        raise DoorvaultError(f"{path}: there is no column of scores beside probe and reference")
    for name in names:
        if header.count(name) != 1:
            raise DoorvaultError(f"{path}: {'two columns are' if name in header else 'no column is'} named {name}")
    body = itertools.chain(top[start + 1 :], lines)
    rows = _rows(path, records(str(path), body, separator, start + 1, named_width(header)), header)
    columns = {name: _Column(path, name) for name in names}
    numbers: dict[str, int] = {}
    people: list[list[int]] = [[], []]
    while batch := list(itertools.islice(rows, BATCH)):
        places, cells = [line for line, _ in batch], list(zip(*(row for _, row in batch), strict=False))
        for side, name in zip(people, PEOPLE, strict=True):
            side += [numbers.setdefault(cell.strip(), len(numbers)) for cell in cells[header.index(name)]]
        for name, column in columns.items():
            column.extend(cells[header.index(name)], places)
        if len(people[0]) * len(names) > MOST_SCORES:
            raise DoorvaultError(f"{path}: too large; the limit is {MOST_SCORES:,} scores")
    if not people[0]:
        raise DoorvaultError(f"{path}: there are no rows under the header")
    marks = {mark for column in columns.values() for mark in column.decimal_marks} or {"," if separator == ";" else "."}
    scores = {name: column.finish(marks) for name, column in columns.items() if wanted or not column.is_remarks}
    if not scores:
        raise DoorvaultError(f"{path}: no column holds plain numbers")
    for name in names:
        if name not in scores:
            note(f"{name}: left out, as it holds text and no numbers")
    return Comparisons(np.array(people[0]), np.array(people[1]), scores)


def _rows(path: Path, found: Iterator[Record], header: list[str]) -> Iterator[Record]:
    probe, reference, width = header.index("probe"), header.index("reference"), named_width(header)
    for line, cells in found:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise DoorvaultError(f"{path}, line {line}: {wrong_width(len(cells), width)}")
        if not (cells[probe].strip() and cells[reference].strip()):
            raise DoorvaultError(f"{path}, line {line}: the probe or the reference is empty")
        if cells[probe].strip().casefold() != "probe" or cells[reference].strip().casefold() != "reference":
            yield line, cells


class _Column:
    """Collects one column's cells, and works out whether they are scores or remarks."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._batches: list[Floats] = []
        self._first: dict[str, tuple[int, str]] = {}
        """The first cell with a point, and the first with a comma."""
        self._decimal: set[str] = set()
        self._text: tuple[int, str] | None = None
        self._texts = self._dressed = self._percentages = 0
        """How many cells are not numbers, how many of those look like numbers, and how many numbers end in %."""

    @property
    def is_remarks(self) -> bool:
        return 2 * self._dressed < self._texts and all(np.isnan(batch).all() for batch in self._batches)

    @property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the column has used where they could not have been grouping thousands."""
        return set() if self._text else self._decimal

    def extend(self, cells: Sequence[str], lines: list[int]) -> None:
        text = "".join(cells)
        for mark in (mark for mark in ".," if mark in text and mark not in self._decimal):
            self._first.setdefault(mark, next(pair for pair in zip(lines, cells, strict=True) if mark in pair[1]))
            if not all(THOUSANDS.fullmatch(cell.replace("%", "").strip()) for cell in cells if mark in cell):
                self._decimal.add(mark)
        try:
            scores = np.array(list(map(float, cells)))
        except ValueError:
            scores = np.array([self._number(cell, line) for cell, line in zip(cells, lines, strict=True)])
        self._batches.append(np.where(np.abs(scores) < LARGEST, scores, np.nan))

    def finish(self, marks: set[str]) -> Floats:
        """The column's scores.

        `marks` are the file's decimal marks; any other mark is refused, as it may group thousands.
        """
        if self._text:
            raise self._fault(*self._text, "is not a number; write a plain one, or leave the cell empty")
        for mark, (line, cell) in sorted(self._first.items()):
            if mark not in marks or len(self._first) > 1:
                raise self._fault(line, cell, "is ambiguous; use one decimal mark, and none for thousands")
        scores = np.concatenate(self._batches)
        if 0 < self._percentages < np.isfinite(scores).sum():
            raise DoorvaultError(f"{self._path}, column {self._name}: some scores have a % sign and some do not")
        return scores

    def _number(self, cell: str, line: int) -> float:
        text = cell.strip().casefold()
        if text in MISSING:
            return np.nan
        try:
            number = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
        except ValueError:
            self._text = self._text or (line, cell)
            self._texts += 1
            self._dressed += bool(DRESSED_NUMBER.fullmatch(text))
            return np.nan
        self._percentages += text.endswith("%")
        return number / 100 if text.endswith("%") else number

    def _fault(self, line: int, cell: str, cause: str) -> DoorvaultError:
        return DoorvaultError(f"{self._path}, line {line}, column {self._name}: {cell[:40]!r} {cause}")
