import pytest

from device.schema.events import EventDetail
from device.store import audit
from device.store.audit import LogBroken
from device.store.log_reader import Search


@pytest.fixture(autouse=True)
def ten_events(store, monkeypatch):
    monkeypatch.setattr(audit, "BATCH", 4)
    with store.transaction():
        for number in range(2, 11):
            store.audit.append("granted", "ab"[number % 2], EventDetail(n=number))


def numbers(events):
    return [event.seq for event in events]


TAMPERING = [
    ("UPDATE events SET kind = 'refused' WHERE seq = 5", "event 5 was altered"),
    ("UPDATE events SET time = time - 60 WHERE seq = 10", "event 10 was altered"),
    ("UPDATE events SET detail = CAST(x'ff' AS TEXT) WHERE seq = 5", "event 5 was altered"),
    ("UPDATE events SET person = 'a' WHERE seq = 5", "person in event 5"),
    ("UPDATE events SET person = NULL WHERE seq = 5", "person in event 5"),
    ("DELETE FROM events WHERE seq IN (4, 5)", "4 to 5 were deleted"),
    ("DELETE FROM events WHERE seq = 1", "1 to 1 were deleted"),
    ("DELETE FROM events WHERE seq > 7", "8 to 10"),
    ("DELETE FROM events", "1 to 10"),
    ("DELETE FROM facts WHERE name = 'log head'", "head was altered"),
    ("INSERT INTO events SELECT 11, time, kind, detail, link, person, person_tag FROM events LIMIT 1", "not cover"),
]


@pytest.mark.parametrize(("statement", "cause"), TAMPERING)
def test_tampering_shows_and_later_writes_do_not_hide_it(store, statement, cause):
    assert store.audit.verify().last == 10
    store.database.run(statement)
    with pytest.raises(LogBroken, match=cause):
        store.audit.verify()
    store.audit.append("exit")
    store.audit.anonymise("a")
    with pytest.raises(LogBroken):
        store.audit.verify()
    while store.audit.prune(keep=4):
        pass
    with pytest.raises(LogBroken):
        store.audit.verify()


def test_anonymous_events_still_verify(store):
    store.audit.anonymise("a")
    assert {event.person for event in Search(store.database).oldest(99)} == {None, "b"}
    assert store.audit.verify().last == 10


def test_retention_by_count_and_by_age_keeps_the_log_verifiable(store):
    assert [store.audit.prune(keep=3) for _ in range(3)] == [4, 3, 0]
    assert numbers(Search(store.database).oldest(99)) == [8, 9, 10]
    assert store.audit.verify().base == 7
    store.audit.prune(keep=0)
    store.audit.append("exit")
    assert numbers(Search(store.database).oldest(99)) == [store.audit.verify().last] == [11]


def test_pages_and_filters(store):
    assert numbers(Search(store.database, after=3).oldest(2)) == [4, 5]
    assert numbers(
        Search(store.database, ["granted"], "b", Search(store.database, person="b").before_last(2)).oldest(99)
    ) == [7, 9]
    assert numbers(
        Search(store.database, ["created"], after=Search(store.database, ["created"]).before_last(5)).oldest(99)
    ) == [1]
