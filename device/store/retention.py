"""Decides which events are old enough to delete, by how long the door has run since they were written.

The clock is not asked, because one wrong year would make the whole log look old. Instead the door adds up its running
time, and notes once a day which event was then the newest.
"""

import itertools

from device.store.audit import BATCH
from device.store.store import Store

DAY = 86_400
MARKS = "log ages"
"""The name of a sealed fact: a list of [running seconds, newest event], oldest first. The last entry is the present."""


def add_running_time(store: Store, seconds: float) -> None:
    marks = store.rules.sealed_fact(MARKS) or _marks_from_timestamps(store)
    with store.transaction():
        present = [marks[-1][0] + seconds, _newest(store)]
        is_daily = len(marks) == 1 or marks[-1][0] - marks[-2][0] >= DAY
        store.rules.set_sealed_fact(MARKS, [*(marks if is_daily else marks[:-1]), present])


def prune(store: Store, *, keep_days: int, keep_events: int) -> int:
    """Deletes one batch of the events that have passed either limit. Returns how many."""
    with store.transaction():
        marks = store.rules.sealed_fact(MARKS) or [[0.0, 0]]
        expired = [mark for mark in marks if marks[-1][0] - mark[0] >= keep_days * DAY]
        if len(expired) > 1:
            store.rules.set_sealed_fact(MARKS, marks[len(expired) - 1 :])
        keep = min(keep_events, _newest(store) - expired[-1][1]) if expired else keep_events
        return store.audit.prune(keep=keep)


def _marks_from_timestamps(store: Store) -> list[list[float]]:
    """Estimates the running time of a log that has no marks yet, from the gaps between its events.

    A gap of over a day may be a leap of the clock, and counts for nothing.
    """
    marks: list[list[float]] = [[0.0, 0]]
    running, rows = 0.0, _timestamps(store, 0)
    while len(rows) > 1:
        for (_, earlier), (seq, later) in itertools.pairwise(rows):
            running += later - earlier if 0 <= later - earlier <= DAY else 0
            if running - marks[-1][0] >= DAY:
                marks.append([running, seq])
        rows = [rows[-1], *_timestamps(store, rows[-1][0])]
    return [*marks, [running, _newest(store)]]


def _timestamps(store: Store, after: int) -> list[tuple[int, float]]:
    query = f"SELECT seq, CAST(time AS REAL) FROM events WHERE seq > ? ORDER BY seq LIMIT {BATCH}"
    return store.database.run(query, (after,))


def _newest(store: Store) -> int:
    return store.database.run("SELECT max(seq) FROM events")[0][0] or 0
