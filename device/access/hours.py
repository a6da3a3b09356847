"""Weekly hours and dates, as people write them. Whatever could be read in two ways is refused."""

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
EARLIEST_OVERNIGHT, LATEST_CLOSING = 13 * 60, 3 * 60
"""09:00-05:00 is far more often a slip for 09:00-17:00 than a shift of twenty hours. 09:00-02:00 is a bar's day."""
EXAMPLE = 'write hours like "weekdays 8am-6pm; sat 09:00-12:00", or "always" or "never"'
SYNONYMS = {
    r"\b([ap])\.m\b\.?": r"\1m",
    r"(?<=\d) (?=[ap]m\b)": "",
    r"\b(from|and)\b|&|(?<=[a-z]):": " ",
    r" (to|until|till|through) ": "-",
    r"\b(12 ?)?(noon|midday)\b": "12pm",
    r"\b(12 ?)?midnight\b": "12am",
    r"\ball day\b": "00:00-24:00",
    r"\b(daily|every ?day)\b": "mon-sun",
    r"\bweekdays?\b": "mon-fri",
    r"\bweekends?\b": "sat-sun",
    r"(?<=day)s\b": "",
}
"""Patterns, and the plainer words that replace them before hours are read."""
CLOCK_TIME = re.compile(r"(?P<hour>\d\d?)([:.](?P<minute>[0-5]\d))?(?P<half>[ap]m)?")
MOMENT = re.compile(
    r"((?P<day>.+?)[ ,T]+)??(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d)?(Z|[+-]\d\d:\d\d)?|([:.]\d\d)? ?(?i:[ap]m))"
)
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
        return bool(self.starts(local, holidays))

    def starts(self, local: datetime, holidays: Container[str]) -> list[datetime]:
        """When each period that covers this moment began, by the clock on the wall.

        A span belongs to the day on which it begins, and a holiday is no weekday. A day's spans that touch are one.
        """
        found = []
        for back in (0, 1):
            midnight = local.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(back)
            kind = HOLIDAY if midnight.date().isoformat() in holidays else midnight.weekday()
            minute, first, last = back * DAY + local.hour * 60 + local.minute, 0, -1
            for start, end in sorted(span[1:] for span in self.spans if span[0] == kind and span[1] <= minute):
                first, last = first if start <= last else start, max(last, end)
            if minute < last:
                found.append(midnight + timedelta(minutes=first))
        return found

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
    text = re.sub("[,;]", " ", text.casefold())
    for pattern, plainer in SYNONYMS.items():
        text = re.sub(pattern, plainer, " ".join(text.split()))
    words = re.sub(r" ?[-–—] ?", "-", " ".join(text.split())).split()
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
    """A day and a time of day in the zone of `now`, unless it states its own.

    A weekday is the next one, today included. A time alone is today's.
    """
    if len(text) > 80 or not (match := MOMENT.fullmatch(text.strip())):
        raise DoorvaultError(f"{text[:40]!r} is not a date with a time; write it like 2027-03-25 17:00")
    word = (match["day"] or "today").casefold()
    ahead = [(day - now.weekday()) % 7 for day, name in enumerate(DAYS[:7]) if len(word) >= 3 and name.startswith(word)]
    ahead += {"today": [0], "tomorrow": [1]}.get(word, [])
    day = (now + timedelta(ahead[0])).date().isoformat() if ahead else parse_date(match["day"])
    clock = f"{int(match['hour']):02}{match['rest']}"
    if clock[-1] in "mM" and (minute := _minute(clock.casefold().replace(" ", ""))) is not None:
        clock = _clock(minute)
    try:
        moment = datetime.fromisoformat(f"{day}T{clock}")
    except ValueError:
        raise DoorvaultError(f"{text[:40]!r} has no such time on the 24-hour clock") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)


def _days(word: str) -> list[int]:
    names = word.split("-")
    ends = [day for name in names for day, full in enumerate(DAYS) if len(name) >= 3 and full.startswith(name)]
    if len(ends) == len(names) == 1:
        return ends
    if len(ends) == len(names) == 2 and HOLIDAY not in ends:
        return [(ends[0] + step) % 7 for step in range((ends[1] - ends[0]) % 7 + 1)]
    raise DoorvaultError(f"{word} is not a day or a range of days; {EXAMPLE}")


def _minutes(word: str) -> tuple[int, int]:
    first, _, last = word.partition("-")
    start, end = _minute(first), _minute(last)
    if start is None or end is None or start >= DAY or end > DAY:
        raise DoorvaultError(f"{word} is not a range of times; {EXAMPLE}")
    if first.isdigit() and 0 < int(first) <= 12 and last.endswith("m"):
        # In 6-10pm and 9-5pm, the start is the last such hour before the end.
        start = (end - ((end - start) % (DAY // 2) or DAY)) % DAY
    elif _is_doubtful(first, last) or _is_doubtful(last, first):
        raise DoorvaultError(f"{word} could be morning or evening; add am or pm to each time, or use the 24-hour clock")
    if start == end:
        raise DoorvaultError(f"{word} begins and ends at the same time; a whole day is 00:00-24:00")
    if _could_be_a_slip(start, end) and not last.endswith("m") and not (last[0] == "0" and end <= LATEST_CLOSING):
        raise DoorvaultError(f"{word} would run over midnight; if that is meant, write the end with am, as in 9am-5am")
    return start, end if end > start else end + DAY


def _minute(text: str) -> int | None:
    """The minute of the day that a time such as 18:30, 6.30pm or 18 names."""
    if not (match := CLOCK_TIME.fullmatch(text)) or (match["half"] and not 0 < int(match["hour"]) <= 12):
        return None
    hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(match["hour"])
    return hour * 60 + int(match["minute"] or 0)


def _is_doubtful(time: str, other: str) -> bool:
    """Whether `time` may be on the 12-hour clock without its am or pm, given the `other` end of its range."""
    if time.endswith("m") or time[0] == "0" or not 0 < (_minute(time) or 0) < 13 * 60:
        return False
    return other.endswith("m") or (time.isdigit() and (_minute(other) or 0) < 13 * 60)


def _could_be_a_slip(start: int, end: int) -> bool:
    return 0 < end < start < EARLIEST_OVERNIGHT


def _span(start: int, end: int) -> str:
    end = end - DAY if end > DAY else end
    if _could_be_a_slip(start, end) and end > LATEST_CLOSING:  # Only am and pm make this one readable again.
        return "-".join(
            f"{(at // 60 - 1) % 12 + 1}:{at % 60:02}{'am' if at < DAY // 2 else 'pm'}" for at in (start, end)
        )
    return f"{_clock(start)}-{_clock(end)}"


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
