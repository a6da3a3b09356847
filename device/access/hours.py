"""Weekly hours and dates, as people write them. Whatever could be read in two ways is refused."""

from __future__ import annotations

import functools
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from device.errors import DoorvaultError

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "holidays")
HOLIDAY = 7
DAY = 24 * 60
LONGEST_TEXT, MOST_SPANS = 1000, 64
EARLIEST_OVERNIGHT = 13 * 60
"""09:00-05:00 is far more often a slip for 09:00-17:00 than a shift of twenty hours."""
EXAMPLE = 'write hours like "mon-fri 08:00-18:00; sat 09:00-12:00", or "always" or "never"'
TIMES = re.compile(r"(\d\d?)[:.]([0-5]\d)-(\d\d?)[:.]([0-5]\d)")
MOMENT = re.compile(r"(?P<day>.+?)[ ,T]+(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d)?(Z|[+-]\d\d:\d\d)?)")
DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


@dataclass(frozen=True)
class Hours:
    """A weekly schedule, with hours of its own for holidays."""

    spans: frozenset[tuple[int, int, int]]
    """Day, first minute, and the minute after the last, which is past DAY for a span over midnight."""

    @property
    def unlimited(self) -> bool:
        return all((day, 0, DAY) in self.spans for day in range(len(DAYS)))

    def cover(self, local: datetime, holidays: Container[str]) -> bool:
        """By the clock on the wall. A span belongs to the day on which it begins, and a holiday is no weekday."""
        for back in (0, 1):
            began = local.date() - timedelta(back)
            kind = HOLIDAY if began.isoformat() in holidays else began.weekday()
            minute = back * DAY + local.hour * 60 + local.minute
            if any(day == kind and start <= minute < end for day, start, end in self.spans):
                return True
        return False

    def __str__(self) -> str:
        """A form that `parse_hours` reads back."""
        if self.unlimited or not self.spans:
            return "always" if self.spans else "never"
        days_by_times: dict[str, list[str]] = {}
        for day, name in enumerate(DAYS):
            if times := ", ".join(_span(start, end) for on, start, end in sorted(self.spans) if on == day):
                days_by_times.setdefault(times, []).append(name[:3])
        return "; ".join(f"{','.join(days)} {times}" for times, days in days_by_times.items())


@functools.lru_cache(maxsize=256)
def parse_hours(text: str) -> Hours:
    if len(text) > LONGEST_TEXT:
        raise DoorvaultError(f"hours can have at most {LONGEST_TEXT} characters")
    words = re.sub(r" ?[-–] ?", "-", " ".join(re.sub("[,;]", " ", text.casefold()).split())).split()
    if words in (["always"], ["never"]):
        return Hours(frozenset((day, 0, DAY) for day in range(len(DAYS)) if words == ["always"]))
    spans: set[tuple[int, int, int]] = set()
    days: list[int] = []
    timed = False
    for word in words:
        if word[0].isdigit():
            if not days:
                raise DoorvaultError(f"{word} has no days before it; {EXAMPLE}")
            spans |= {(day, *_minutes(word)) for day in days}
        else:
            days = ([] if timed else days) + _days(word)
        timed = word[0].isdigit()
    if not timed:
        raise DoorvaultError(f"{words[-1] if words else 'this'} has no times after it; {EXAMPLE}")
    if len(spans) > MOST_SPANS:
        raise DoorvaultError(f"hours can have at most {MOST_SPANS} ranges in a week")
    return Hours(frozenset(spans))


def parse_date(text: str) -> str:
    """The date in ISO form, which sorts as dates do."""
    words, readings = " ".join(re.sub(r"[-/.,]", " ", text[:40]).split()), set()
    for form in DATE_FORMS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, form).date())
    if len(readings) > 1:
        raise DoorvaultError(
            f"{text} could be {' or '.join(sorted(map(date.isoformat, readings)))}; write one of those"
        )
    if not readings or len(text) > 40 or min(readings).year < 2000:
        raise DoorvaultError(f"{text[:40]!r} is not a date from 2000 on; write it as YYYY-MM-DD")
    return readings.pop().isoformat()


def parse_time(text: str, now: datetime) -> datetime:
    """A date and a time of day in the zone of `now`, unless it states its own. A weekday is the next one."""
    if not (match := MOMENT.fullmatch(text.strip()[:80])):
        raise DoorvaultError(f"{text[:40]!r} is not a date with a time; write it like 2027-03-25 17:00")
    weekdays = [
        day for day, name in enumerate(DAYS[:7]) if len(match["day"]) >= 3 and name.startswith(match["day"].casefold())
    ]
    day = (
        (now + timedelta((weekdays[0] - now.weekday()) % 7)).date().isoformat()
        if weekdays
        else parse_date(match["day"])
    )
    try:
        moment = datetime.fromisoformat(f"{day}T{int(match['hour']):02}{match['rest']}")
    except ValueError:
        raise DoorvaultError(f"{text[:40]!r} has no such time on the 24-hour clock") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)


def _days(word: str) -> list[int]:
    names = ("mon-sun" if word == "daily" else word).split("-")
    ends = [day for name in names for day, full in enumerate(DAYS) if len(name) >= 3 and full.startswith(name)]
    if len(ends) == len(names) == 1:
        return ends
    if len(ends) == len(names) == 2 and HOLIDAY not in ends:
        return [(ends[0] + step) % 7 for step in range((ends[1] - ends[0]) % 7 + 1)]
    raise DoorvaultError(f"{word} is not a day or a range of days; {EXAMPLE}")


def _minutes(word: str) -> tuple[int, int]:
    match = TIMES.fullmatch(word)
    start, end = (int(match[n]) * 60 + int(match[n + 1]) for n in (1, 3)) if match else (0, 0)
    if start == end or start >= DAY or end > DAY:
        raise DoorvaultError(f"{word} is not a range of times on the 24-hour clock; {EXAMPLE}")
    if 0 < end < start < EARLIEST_OVERNIGHT:
        raise DoorvaultError(f"{word} would run over midnight; use the 24-hour clock, or write a range for each day")
    return start, end if end > start else end + DAY


def _span(start: int, end: int) -> str:
    return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (start, end - DAY if end > DAY else end))
