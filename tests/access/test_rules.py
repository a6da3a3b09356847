from collections import Counter
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from device.access import trust
from device.access.guessing import BURST, Allowance, FobAllowance, LogBudget, new_code
from device.access.hours import Hours, parse_date, parse_hours, parse_time
from device.access.rules import Group, Hold, Rules, held_open, refusal, starts_open_hours
from device.access.trust import Anchor, Moment
from device.errors import DoorvaultError
from device.schema.profile import Person
from firmware_bridge.clock import Reading

BERLIN = ZoneInfo("Europe/Berlin")
HOURS = {
    "any": "always",
    "office": "mon-fri 08:00-18:00",
    "night": "thu,sat 22:00-06:00",
    "early": "sun 02:00-03:00",
    "guard": "hol 10:00-12:00",
}
GROUPS = {name: Group(name, parse_hours(text)) for name, text in HOURS.items()}
RULES = Rules(GROUPS, {"2027-03-26": ""}, parse_hours("mon-fri 09:00-17:00"), None, False)


def at(utc, known=True):
    return Moment(datetime.fromisoformat(f"{utc}Z").timestamp(), "the network" if known else None, "boot", 50)


def member(*groups, **terms):
    return Person(id="id", name="p01", added=0, groups=list(groups), **terms)


@pytest.mark.parametrize(
    ("group", "utc", "allowed"),
    [
        ("office", "2027-03-25T06:59:59", False),
        ("office", "2027-03-25T07:00", True),
        ("office", "2027-03-25T17:00", False),
        ("office", "2027-03-29T06:00", True),  # summer time has begun
        ("office", "2027-03-29T16:00", False),
        ("office", "2027-03-26T10:00", False),  # the holiday
        ("guard", "2027-03-26T10:00", True),
        ("guard", "2027-03-19T10:00", False),
        ("any", "2027-03-26T10:00", True),
        ("night", "2027-03-26T04:59", True),  # Thursday's shift runs into the holiday
        ("night", "2027-03-25T04:59", False),  # Thursday morning is no part of it
        ("night", "2027-03-28T03:59", True),  # the short night
        ("night", "2027-03-28T04:00", False),
        ("night", "2027-10-31T04:59", True),  # the long night
        ("early", "2027-10-31T00:30", True),  # 02:30 comes twice
        ("early", "2027-10-31T01:30", True),
        ("early", "2027-03-28T01:00", False),  # and in spring never
        ("deleted", "2027-03-25T10:00", False),
    ],
)
def test_hours_follow_the_clock_on_the_wall(group, utc, allowed):
    assert (refusal(member(group), RULES, at(utc), BERLIN) is None) == allowed


def test_both_dates_are_included_and_are_local():
    person = member("any", starts="2027-01-10", ends="2027-01-11")
    times = ("2027-01-09T22:59", "2027-01-09T23:00", "2027-01-11T22:59", "2027-01-11T23:00")
    assert [refusal(person, RULES, at(time), BERLIN) is None for time in times] == [False, True, True, False]


def test_while_the_time_is_unknown_dates_go_by_the_last_trusted_time_and_hours_are_shut():
    now = at("2027-03-25T10:00", known=False)
    assert refusal(member("any", ends="2027-03-25"), RULES, now, BERLIN) is None
    assert "end date" in refusal(member("any", ends="2027-03-24"), RULES, now, BERLIN).text
    assert "time is unknown" in refusal(member("office"), RULES, now, BERLIN).text
    assert held_open(RULES, at("2027-03-25T10:00"), BERLIN) and not held_open(RULES, now, BERLIN)
    never = replace(now, time=None)
    assert refusal(member("any"), RULES, never, BERLIN) is None
    assert "never known" in refusal(member("any", ends="2099-01-01"), RULES, never, BERLIN).text


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sets(st.sampled_from(list(HOURS))), st.sampled_from(list(HOURS)), st.integers(0, 14 * 24), st.booleans())
def test_no_loss_of_a_group_the_holidays_or_the_time_widens_access(groups, deleted, hour, known):
    now = replace(at("2027-03-20T00:30", known), time=at("2027-03-20T00:30").time + hour * 3600)
    fewer = replace(RULES, groups={name: group for name, group in GROUPS.items() if name != deleted})
    if refusal(member(*groups), RULES, replace(now, source="the network"), BERLIN):
        assert all(refusal(member(*groups), rules, now, BERLIN) for rules in (fewer, replace(RULES, holidays=None)))


@pytest.mark.parametrize(
    ("door", "utc", "known", "starts"),
    [
        ("workshop", "2027-03-25T10:00", True, True),
        ("front", "2027-03-25T10:00", True, False),
        ("workshop", "2027-03-25T20:00", True, False),
        ("workshop", "2027-03-26T10:00", True, False),  # the holiday
        ("workshop", "2027-03-25T10:00", False, False),
        (None, "2027-03-25T10:00", True, True),  # a single door
    ],
)
def test_only_a_keyholder_group_that_itself_lets_them_in_starts_the_open_hours(door, utc, known, starts):
    groups = {
        "any": replace(GROUPS["any"], doors=("front", "workshop")),
        "office": replace(GROUPS["office"], doors=("workshop",)),
    }
    rules, now = replace(RULES, groups=groups, keyholders=("office",), this_door=door), at(utc, known)
    assert refusal(member("any", "office"), rules, now, BERLIN) is None
    assert starts_open_hours(member("any", "office"), rules, now, BERLIN) == starts
    assert not starts_open_hours(member("any"), rules, now, BERLIN)


def test_a_hold_ends_by_the_uptime_and_after_a_reboot_only_a_known_time_can_continue_it():
    now = at("2027-03-27T10:00")
    hold = Hold("boot", 60, now.time + 10)
    assert hold.lasts(replace(now, source=None)) and not hold.lasts(replace(now, uptime=60))
    assert hold.lasts(replace(now, boot="next")) and not hold.lasts(replace(now, boot="next", source=None))
    assert not hold.lasts(replace(now, boot="next", time=now.time + 10))


NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("reading", "time", "source"),
    [
        (Reading(NOW - 9999, True, (), "new", 5), NOW - 9999, "network"),
        (Reading(NOW + 9999, False, (NOW + 9999,), "new", 5), NOW + 9999, "hardware"),
        (Reading(0, False, (), "old", 700), NOW + 600, "counting"),
        (Reading(NOW + 30, False, (), "new", 5), NOW + 5, None),  # restored by fake-hwclock
        (Reading(NOW + 30, False, (5,), "new", 5), NOW + 5, None),  # a Pi 5 without its battery
        (Reading(NOW - 9999, False, (NOW - 9999,), "new", 5), NOW + 5, None),
        (Reading(NOW + 30, False, (NOW + 9999,), "new", 5), NOW + 5, None),
    ],
)
def test_which_clock_is_believed(reading, time, source):
    moment = trust.judge(reading, Anchor(NOW, "old", 100))
    assert moment.time == time and (source in moment.source if source else moment.source is None)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Monday – Wednesday 8:00 - 17.30", "mon,tue,wed 08:00-17:30"),
        ("sat-mon 22:00-00:00, 01:00-02:00 HOL 18:00-06:00", "mon,sat,sun 01:00-02:00, 22:00-24:00; hol 18:00-06:00"),
        ("daily, holidays 00:00-24:00", "always"),
        (" Never ", "never"),
        ("weekdays 6pm-10pm", "mon,tue,wed,thu,fri 18:00-22:00"),
        ("daily 09:00-02:00", "mon,tue,wed,thu,fri,sat,sun 09:00-02:00"),
        ("Weekends: from 9.30 a.m. to noon, 6-10pm", "sat,sun 09:30-12:00, 18:00-22:00"),
        ("Mondays & Tuesdays 9-5pm; wed 9-17; thu 10-2am", "mon,tue,wed 09:00-17:00; thu 22:00-02:00"),
        ("fri 12am-12pm; sat 8 PM till midnight; sun all day", "fri 00:00-12:00; sat 20:00-24:00; sun 00:00-24:00"),
        ("mon 9am-5am", "mon 9:00am-5:00am"),
    ],
)
def test_hours_as_people_write_them(text, meaning):
    assert str(parse_hours(text)) == meaning and parse_hours(meaning) == parse_hours(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "mon", "08:00-18:00", "mon 9-5", "mon 9:00-5:00", "mon 08:00-08:00", "mon 08:00-25:00", "s 08:00-09:00"),
        *("mon 08:00-18:00; sat", "mon-hol 08:00-09:00", "mon- 08:00-09:00", "always mon 08:00-09:00"),
        *("mon 09:00-05:00", "mon 9:00-2:00", "mon 6-10", "mon 6pm-10", "mon 13pm-14pm", "mon 6pm-6pm", "mon 6-6pm"),
        *("mon 1:00-5:00 pm", pytest.param("mon 08:00-09:00 " * 99, id="long")),
    ],
)
def test_doubtful_hours_are_refused(text):
    with pytest.raises(DoorvaultError):
        parse_hours(text)


def test_times_as_people_write_them():
    now = datetime(2027, 3, 24, 10, tzinfo=BERLIN)
    for text in ("2027-03-25 17:00", "2027-03-25T16:00Z", "25 March 2027, 5pm", "Thu 5.00 PM", "tomorrow 17:00"):
        assert parse_time(text, now) == datetime(2027, 3, 25, 17, tzinfo=BERLIN)
    assert parse_time("17:00", now) == parse_time("today 5pm", now) == now.replace(hour=17)
    for text in ("2027-03-25", "5", "tomorrow", "25:00", "13pm", "01/02/2027 17:00"):
        with pytest.raises(DoorvaultError):
            parse_time(text, now)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.integers(0, 1439), st.integers(1, 1439))
def test_any_stored_period_is_read_back_as_it_was(start, length):
    hours = Hours(frozenset({(0, start, start + length)}))
    assert parse_hours(str(hours)) == hours


def test_dates_are_unambiguous_or_refused():
    for text in ("2027-03-25", "2027/3/25", "25.03.2027", "3/25/2027", "25 MAR 2027", " March 25, 2027"):
        assert parse_date(text) == "2027-03-25"
    with pytest.raises(DoorvaultError, match="2027-01-02 or 2027-02-01"):
        parse_date("01/02/2027")
    for text in ("", "25/03/27", "2027-02-30", "tomorrow", "0027-03-25"):
        with pytest.raises(DoorvaultError, match="YYYY-MM-DD"):
            parse_date(text)


def test_codes_lengthen_as_more_are_issued():
    lengths = []
    for _ in range(200):
        lengths.append(len(new_code(lengths)))
    assert Counter(lengths) == {9: 10, 10: 100, 11: 90}


def test_a_guesser_gets_a_try_a_minute_and_nobody_waits_longer():
    allowance, tries = Allowance(0, 0), 0
    for now in range(3600):
        if not allowance.wait(now):
            allowance.failed(str(now), now)
            tries += 1
        assert allowance.wait(now) <= 60
    assert tries == BURST + 59
    assert Allowance(allowance.spent(3599), 0).wait(0) > 0


def test_a_wallet_of_cards_pauses_the_reader_for_seconds_and_a_machine_gets_a_try_a_minute():
    allowance, tries = FobAllowance(0, 0), []
    for now in range(86_400):
        if not allowance.wait(now):
            allowance.failed(str(now), now)
            tries.append(now)
    assert tries[:5] == [0, 1, 2, 3, 4] and tries[10] - tries[9] <= 6
    assert len(tries) < 86_400 / 60 + 70


def test_a_repeated_entry_counts_once():
    allowance = Allowance(0, 0)
    for _ in range(20):
        allowance.failed("123456789", 0)
    assert allowance.spent(0) == 1


def test_entries_beyond_the_logs_budget_are_counted_in_the_next_one():
    budget = LogBudget()
    assert [budget.take(1000) for _ in range(63)] == [0] * 60 + [None] * 3
    assert budget.take(1030) == 3


def test_running_time_adds_up_across_boots_while_the_time_is_unknown():
    last, counted = Anchor(NOW, "first", 100), Anchor(NOW + 5000, "second", 5000)
    assert trust.judge(Reading(0, False, (), "second", 6000), last, counted).time == NOW + 6000
    assert trust.judge(Reading(0, False, (), "third", 70), last, counted).time == NOW + 5070


@pytest.mark.parametrize(
    ("terms", "short"),
    [
        ({"starts": "2027-03-20", "ends": "2027-04-18"}, True),
        ({"starts": "2027-03-20", "ends": "2027-04-19"}, False),
        ({"added": at("2027-03-24T12:00").time, "ends": "2027-03-28"}, True),
        ({"added": at("2026-03-24T12:00").time, "ends": "2027-03-28"}, False),
        ({"starts": "2026-01-01", "renewed": at("2027-03-24T12:00").time, "ends": "2027-03-28"}, True),
        ({"starts": "2027-03-20"}, False),
    ],
)
def test_a_pass_shorter_than_a_month_needs_the_time_to_be_known(terms, short):
    person = member("any").changed(**terms)
    assert refusal(person, RULES, at("2027-03-25T10:00"), BERLIN) is None
    assert bool(refusal(person, RULES, at("2027-03-25T10:00", known=False), BERLIN)) is short
