"""The log as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator

from device.names import plain
from device.schema.events import Event

COLUMNS = ("seq", "time", "kind", "person", "alarm", "reason", "traits", "ms", "path", "steps", "by", "account")
FORMULA_MARKS = "=+-@＝＋－＠"  # noqa: RUF001


def csv_lines(events: Iterable[Event]) -> Iterator[str]:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _line(COLUMNS)
    for event in events:
        steps = tuple(f"{step.step}: {step.result} in {step.ms} ms" for step in event.steps)
        yield _line(_cell(steps if column == "steps" else getattr(event, column)) for column in COLUMNS)


def _line(cells: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()


def _cell(value: object) -> str:
    """An apostrophe goes before any formula mark that could start a cell, whichever separator the reader splits on."""
    text = plain(" | ".join(value) if isinstance(value, tuple) else "" if value is None else str(value))
    return ";".join(
        "'" + part if part.lstrip(' "').startswith(tuple(FORMULA_MARKS)) else part for part in text.split(";")
    )
