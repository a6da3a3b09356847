from device.store import retention
from device.store.log_reader import Search
from device.store.retention import DAY


def kept(store):
    while retention.prune(store, keep_days=10, keep_events=1000):
        pass
    store.audit.verify()
    return [event.kind for event in Search(store.database).oldest(100)]


def test_events_go_after_their_days_of_running(store):
    for day in range(15):
        store.audit.append(f"day {day}")
        for _ in range(4):
            retention.add_running_time(store, DAY / 4)
    assert kept(store) == [f"day {day}" for day in range(5, 15)]


def test_a_leap_of_the_clock_deletes_nothing(store):
    (created,) = Search(store.database).oldest(100)
    for years in (36, 0, 2):
        store.audit.append("exit", at=created.time + years * 365 * DAY)
        retention.add_running_time(store, 3600)
    assert kept(store) == ["created", "exit", "exit", "exit"]


def test_a_log_from_before_running_time_was_counted_is_aged_by_its_own_events(store):
    (created,) = Search(store.database).oldest(100)
    for half_days in range(1, 31):
        store.audit.append(f"{half_days}", at=created.time + half_days * DAY / 2)
    retention.add_running_time(store, 0)
    assert kept(store) == [f"{half_days}" for half_days in range(11, 31)]
