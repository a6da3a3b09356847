"""Recognises a roster column that may say who can come in, so that it is not passed over.

This errs towards suspicion. A false alarm costs one `--ignore`; a miss lets a lapsed member in.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

GROUP_SEPARATORS = re.compile("[,;|]")
ACTIVE_WORDS = ("active", "current", "paid")
INACTIVE_WORDS = ("inactive", "suspended", "lapsed", "expired", "cancelled", "canceled", "banned", "blocked", "unpaid")

HEADERS = {
    "ends": (
        "an end date",
        r"\bend(s|ed|ing|date)?\b|expir|\bexp\b|until|\btill\b|\bthru\b|through|\bto$|valid|renew|\bdue\b|laps"
        r"|last ?da(y|te)|leav(e|ing)|\bleft\b|terminat|finish|ablauf|gültig|\bbis\b",
    ),
    "starts": ("a start date", r"\bstart|\bbegin|first ?day|\bfrom$"),
    "groups": ("a group", r"group|gruppe|\baccess|\broles?\b|\blevel|\btier|categor|permission|member\w* type"),
    "suspended": (
        "a status",
        r"suspen|status|active|\bban(ned)?\b|\b(un)?paid\b|enabled|disabled|blocked|cancel|revoked|frozen|standing",
    ),
}
"""For each roster column: what it holds, and the words in other headers that suggest it."""
NUMBER_HEADERS = re.compile(r"phone|mobile|\btel|\bfax|\bzip|post|\bplz\b|\bfob|card|number|\bno\b|\bid\b|room|\bext")

_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:19|2\d|99)\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_NTH = rf"{_DAY}(?:st|nd|rd|th|er|\.)?"
DATE = re.compile(
    r"(?<![\w+./-])(?:"
    + "|".join(
        [
            rf"{_YEAR} ?[-/. 年년] ?{_DAY} ?[-/. 月월] ?{_DAY}",
            rf"{_DAY}(?:[-/]|\. ?){_DAY}(?:[-/]|\. ?)(?:{_YEAR}|\d\d)(?![-/.]\d)",
            rf"{_DAY} {_DAY} {_YEAR}$",
            rf"{_NTH}[-/ ]?(?:of )?{_MONTH}(?:[-/, ]*(?:{_YEAR}|\d\d)|$)",
            rf"{_MONTH}[-/ ]*(?:{_YEAR}|{_NTH}(?:[-/, ]+(?:{_YEAR}|\d\d)|$))",
            rf"{_NTH}[-/ ](?:de )?[^\W\d]{{3,12}}\.?[-/ ](?:de )?20\d\d",  # a month in another language
            rf"^{_DAY}[-/.]{_YEAR}$|^{_YEAR}[-/](?:{_DAY}|{_YEAR})$|^{_DAY}/\d\d$",  # a month or a season
        ]
    )
    + r")(?!\d)"
)
DATE_AS_NUMBER = re.compile(
    r"20\d\d|[345]\d{4}([.,]\d+)?|20\d\d[01]\d[0-3]\d(t?\d{4,6}z?)?|[0-3]\d[0-3]\d20\d\d|1\d{9}"
)
"""A year, a spreadsheet's count of days, a date with no separators, or Unix time."""
LONGEST_DATE, LONGEST_WEEKDAY = 80, len("wednesday, the ")


@dataclass(frozen=True)
class UnclearColumn:
    """A column that is not understood, and that the user must map or ignore."""

    name: str
    reason: str
    """Follows the column's name in a sentence, as in "holds dates"."""
    likely: str
    """The roster column that it most resembles."""
    example: str


def unclear_column(name: str, cells: Collection[str], groups: Collection[str]) -> UnclearColumn | None:
    """None if the column is harmless. `groups` are the names of the door's groups."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    values = {" ".join(cell.casefold().split()): cell for cell in dict.fromkeys(cells) if cell}
    hinted = next((column for column, (_, pattern) in HEADERS.items() if re.search(pattern, words)), None)
    if date := _a_date(values, numbers_too=not NUMBER_HEADERS.search(words)):
        return UnclearColumn(name, "holds dates", "starts" if hinted == "starts" else "ends", values[date])
    known = {group.casefold() for group in groups}
    for value, cell in values.items():
        if value in known or not known.isdisjoint(map(str.strip, GROUP_SEPARATORS.split(value))):
            return UnclearColumn(name, "holds names of this door's groups", "groups", cell)
        if value in INACTIVE_WORDS:
            return UnclearColumn(name, "holds a status", "suspended", cell)
    if hinted:
        return UnclearColumn(name, f"is named like {HEADERS[hinted][0]}", hinted, next(iter(values.values()), ""))
    return None


def _a_date(values: Collection[str], numbers_too: bool) -> str | None:
    """A cell showing that the column holds dates, if any.

    One plain date is enough, but dates inside longer text or written as bare numbers must make up most of the column.
    """
    possible = []
    for value in values:
        found = None if "@" in value else DATE.search(value[:LONGEST_DATE])
        if found and found.start() <= LONGEST_WEEKDAY:
            return value
        if found or (numbers_too and DATE_AS_NUMBER.fullmatch(value)):
            possible.append(value)
    return possible[0] if possible and 2 * len(possible) >= len(values) else None
