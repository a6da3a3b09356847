"""Sums up how recognition has done in the latest visits."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from device.schema.decisions import GatheredScores, Reason, RuleInForce, Statistics, StrugglingPerson
from device.schema.events import Kind
from device.schema.samples import FACE, FINGER, SECOND_TOUCH
from device.store.log_reader import Search, StoredEvent
from device.store.store import Store

RECENT_VISITS, GATHERED_VISITS = 2000, 20_000
RETRY_SECONDS = 45
"""A refused touch names nobody. It is put down to whoever is let in next, if that is within this time."""
FEWEST_STRUGGLES, STRUGGLING_SHARE = 3, 0.2


def summarise(store: Store, rule: RuleInForce) -> Statistics:
    visits = [event for event in _decided(store, RECENT_VISITS) if event.detail.steps][::-1]
    grants = [event.detail for event in visits if event.kind == Kind.GRANTED]
    entries, struggles = _struggles(visits)
    return Statistics(
        **vars(rule),
        granted=len(grants),
        unrecognised=sum(event.kind == Kind.REFUSED and not event.person for event in visits),
        early=sum(grant.traits == (FINGER,) for grant in grants),
        with_face=sum(FACE in grant.traits for grant in grants),
        with_second_touch=sum(SECOND_TOUCH in grant.traits for grant in grants),
        retried=struggles.total(),
        median_ms=round(statistics.median(grant.ms or 0 for grant in grants)) if grants else None,
        struggling=[
            StrugglingPerson(id=who, name=person.name, entries=entries[who], retried=count)
            for who, count in struggles.most_common()
            if count >= max(FEWEST_STRUGGLES, STRUGGLING_SHARE * entries[who])
            and (person := store.people.get(who))
            and person.traits
        ],
    )


def gather_scores(store: Store) -> GatheredScores:
    scores, weak = defaultdict(list), 0
    for event in _decided(store, GATHERED_VISITS):
        weak += event.detail.reason_code == Reason.TOO_WEAK
        for name, score in event.detail.scores.items():
            scores[name].append(score)
    return GatheredScores(scores={name: sorted(values) for name, values in scores.items()}, weak=weak)


def _decided(store: Store, most: int) -> Iterator[StoredEvent]:
    return Search(store.database, [Kind.GRANTED, Kind.REFUSED]).newest(most)


def _struggles(visits: Sequence[StoredEvent]) -> tuple[Counter[str], Counter[str]]:
    """For each person: their entries, and those of them that followed a touch which was not recognised."""
    entries, struggles, missed = Counter[str](), Counter[str](), None
    for visit in visits:
        if visit.kind == Kind.GRANTED and visit.person:
            entries[visit.person] += 1
            struggles[visit.person] += missed is not None and 0 <= visit.time - missed <= RETRY_SECONDS
        missed = visit.time if visit.kind == Kind.REFUSED and not visit.person else None
    return entries, struggles
