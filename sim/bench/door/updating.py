"""`bench updating`: the same visits, with records left as enrolled and with templates that follow."""

from pathlib import Path

from device.recognition.setup import load_recogniser
from sim.bench.common import sets
from sim.bench.common.people import attend, enrol, pair
from sim.bench.common.rates import share, table

SETTLING = 2  # visits before a recent template can be in use


def report(data: Path | None, dpi: float | None) -> str:
    rows = [_row(name, subjects) for name, subjects in sets.with_windows(data, dpi).items()]
    return table(["Set", "Visits", "Granted, as enrolled", "Following", "Scores raised", "Strangers let in"], rows)


def _row(name: str, subjects: sets.Subjects) -> list[str]:
    fixed, following, people = load_recogniser(None), load_recogniser(None), pair(subjects, [])
    records = enrol(fixed, {person.name: person.enrolment for person in people})
    for person, record in records.items():
        following.add(person, record)
    granted, raised = [], 0
    for owner in (person for person in people if person.name in records):
        for number, (touch, _) in enumerate(owner.visits):
            verdicts = [attend(door, [touch], None) for door in (fixed, following)]
            if verdicts[1].person and verdicts[1].record:
                following.add(verdicts[1].person, verdicts[1].record)
            granted += [[verdict.person == owner.name for verdict in verdicts]] * (number >= SETTLING)
            raised += verdicts[0].walk != verdicts[1].walk
    wrong = 0
    for stranger in people:
        own = following.gallery.records.get(stranger.name)
        following.remove(stranger.name)
        wrong += attend(following, [stranger.visits[0][0]], None).person is not None
        if own:
            following.add(stranger.name, own.pack())
    rates = [share(sum(column), len(granted)) for column in zip(*granted, strict=True)]
    return [name, str(len(granted)), *rates, str(raised), f"{wrong} of {len(people)}"]
