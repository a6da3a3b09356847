"""When a keyholder's entry starts the open hours, and what a wrong clock can do to that."""

from datetime import UTC, datetime

import pytest

from device.access.hours import parse_hours
from device.access.open_hours import DoorDay, open_hours_state
from device.access.rules import held_open
from device.access.trust import Moment
from device.store.folder import Folder
from device.store.rulebook import KEYHOLDERS, OPEN_HOURS
from device.store.store import Store


def at(time):
    return datetime.fromisoformat(f"2040-03-{time}").replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("came", "now", "state"),
    [
        ("05 07:59", "05 09:00", "waiting"),
        ("05 08:00", "05 09:00", "open"),
        ("05 08:00", "05 08:59", None),
        ("05 09:00", "05 13:00", "open"),  # two periods that touch are one
        ("05 09:00", "05 22:00", "waiting"),
        ("05 22:00", "06 01:59", "open"),
        ("05 09:00", "06 09:00", "waiting"),
        ("05 11:00", "05 10:00", "waiting"),
    ],
)
def test_each_period_needs_its_keyholder(came, now, state):
    hours = parse_hours("daily 09:00-12:00, 12:00-14:00, 22:00-02:00")
    assert open_hours_state(hours, {}, at(now), DoorDay(at(came).timestamp()), needs_keyholder=True) == state


@pytest.fixture
def rules(tmp_path):
    store = Store.create(Folder(tmp_path))
    store.rules.put(OPEN_HOURS, "daily 09:00-17:00")
    yield store.rules
    store.close()


def stands_open(rules, time, source="the network"):
    now = Moment(at(time).timestamp(), source, "boot", 1)
    rules.settle_day(rules.read(), now, UTC)
    return bool(held_open(rules.read(), now, UTC))


@pytest.mark.parametrize("clock", [("01 10:00", None), ("20 10:00", "the network")], ids=["unknown", "ahead"])
def test_lock_now_holds_for_the_day_on_which_the_clock_is_corrected(rules, clock):
    rules.lock("lock-now")
    assert not stands_open(rules, *clock)
    assert [stands_open(rules, time) for time in ("05 10:00", "05 16:00", "06 10:00")] == [False, False, True]


def test_lock_now_holds_while_the_disk_refuses_it(rules):
    rules.pending.add("lock-now")
    assert not held_open(rules.read(), Moment(at("05 10:00").timestamp(), "the network", "boot", 1), UTC)


def test_a_keyholder_who_came_while_the_clock_ran_ahead_does_not_open_that_later_day(rules):
    rules.put(KEYHOLDERS, ["default"])
    rules.note_keyholder(at("20 09:30").timestamp())
    assert [stands_open(rules, time) for time in ("20 10:00", "05 10:00", "20 10:00")] == [True, False, False]
