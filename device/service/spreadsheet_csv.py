"""Writes CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator

from device.names import plain

FORMULA_MARKS = "=+-@＝＋－＠"  # noqa: RUF001


def spreadsheet_lines(header: Iterable[str], rows: Iterable[Iterable[object]], *, quote_all: bool) -> Iterator[str]:
    """Without `quote_all` only the cells that need it are quoted, as some spreadsheets take a quoted time for text."""

    def line(cells: Iterable[object]) -> str:
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(
            map(_cell, cells)
        )
        return text.getvalue()

    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + line(header)
    yield from map(line, rows)


def _cell(value: object) -> str:
    """An apostrophe goes before any formula mark that could start a cell, whichever separator the reader splits on."""
    text = plain(" | ".join(value) if isinstance(value, tuple) else "" if value is None else str(value))
    return ";".join(
        "'" + part if part.lstrip(' "').startswith(tuple(FORMULA_MARKS)) else part for part in text.split(";")
    )
