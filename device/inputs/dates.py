"""Reads a column of dates as spreadsheets and membership systems write them. It never guesses the order."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from device.errors import DoorvaultError
from device.schema.roster import DateOrder

LONGEST = 80
TIME = re.compile(
    r"(?:[ ,]+(?:at )?|t)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?$"
)
FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|(?<=\bsep)t\b")
PLAIN_FORMS = (
    "%Y %m %d",
    "%Y %b %d",
    *(f"{rest} %{year}" for rest in ("%d %b", "%d %B", "%b %d", "%B %d") for year in "Yy"),
)
ORDERED_FORMS: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}


class DateColumn:
    """The dates of one column. Those such as 31/01/2027 settle the order of those such as 05/01/2027."""

    def __init__(self, cells: Iterable[str], stated: DateOrder | None = None) -> None:
        """`stated` is the order that the user gave. It counts only where the column does not contradict it."""
        self._readings = {cell: _readings(cell, stated) for cell in set(cells) if cell}
        orders = set(ORDERED_FORMS).intersection(*filter(None, self._readings.values()))
        self._mixed = not orders
        self._orders = {stated} if stated and stated in orders else orders

    @property
    def order(self) -> DateOrder | None:
        """The order that was used, if any date needed one."""
        needed = any(len(set(readings.values())) > 1 for readings in self._readings.values())
        return min(self._orders) if needed and len(self._orders) == 1 else None

    def read(self, cell: str) -> str:
        """One of the column's cells in ISO form. An empty cell stays empty."""
        if not cell:
            return ""
        readings = self._readings[cell]
        days = sorted({day for order, day in readings.items() if self._mixed or order in self._orders})
        if len(days) > 1:
            cause = "the column mixes orders" if self._mixed else "no other date in the column settles it"
            raise DoorvaultError(
                f"{cell} could be {' or '.join(map(date.isoformat, days))}, and {cause}; "
                f"write one of those{'' if self._mixed else ', or state the order of the dates'}"
            )
        if not days or days[0].year < 2000:
            raise DoorvaultError(f"{cell[:40]!r} is not a date from 2000 on; write it as YYYY-MM-DD")
        return days[0].isoformat()


def _readings(cell: str, stated: DateOrder | None) -> dict[DateOrder, date]:
    """The day that the cell means in each order in which it is a date. A time of day is dropped."""
    if len(cell) > LONGEST:
        return {}
    text = TIME.sub("", " ".join(cell.casefold().split()))
    text = re.sub(r"^(20\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", text)
    words = " ".join(re.findall(r"[^\W\d]+|\d+", FILLER.sub("", text)))
    if plain := _parsed(words, PLAIN_FORMS):
        return dict.fromkeys(ORDERED_FORMS, plain)
    # 27-01-31 is as likely a shortened ISO date as a day in 2031. With slashes or dots, the year seldom comes first.
    orders = [order for order in ORDERED_FORMS if order != "year-first" or "-" in text or order == stated]
    return {order: day for order in orders if (day := _parsed(words, ORDERED_FORMS[order]))}


def _parsed(words: str, forms: Iterable[str]) -> date | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    return None
