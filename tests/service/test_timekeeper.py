import time
from contextlib import closing

import pytest

from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from firmware_bridge import clock
from firmware_bridge.clock import Reading

NOON = 1_800_014_400


@pytest.fixture
def store(tmp_path):
    initialise(folder := Folder(tmp_path / "state"))
    with closing(Store(folder, writable=True)) as store:
        yield store


def test_running_time_is_kept_across_power_cuts_until_the_time_is_known_again(store, monkeypatch):
    def boot(name, uptime, wall=0):
        monkeypatch.setattr(clock, "read", lambda: Reading(wall, bool(wall), (), name, uptime))
        now = (keeper := Timekeeper(store, None)).now()
        keeper.keep()
        return now.time - NOON

    assert [boot("a", 10, NOON), boot("b", 5000), boot("c", 7000)] == [0, 5000, 12_000]
    assert [boot("d", 10, NOON + 100), boot("e", 20)] == [100, 120]


def test_a_change_of_the_systems_time_zone_counts_at_once(store, monkeypatch):
    keeper, shown = Timekeeper(store, None), []
    with monkeypatch.context() as patch:
        for zone in ("UTC0", "JST-9"):
            patch.setenv("TZ", zone)
            keeper.now()
            shown.append(keeper.local(NOON)[11:])
    time.tzset()
    assert shown == ["12:00:00+00:00", "21:00:00+09:00"]
