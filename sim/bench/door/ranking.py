"""A table of `bench speed`: how often the index puts the owner on its shortlist.

Generated fingers are easier to tell from real ones than real ones are from each other, so the owner is also ranked
among the real fingers alone. Ranking first among 100 is about as hard as reaching a shortlist of 16 among 1,600.
"""

from collections.abc import Mapping, Sequence

from device.recognition.opening import SHORTLIST, shortlist_length
from device.recognition.record import Record
from device.traits.finger.index import FlowIndex
from device.traits.finger.trait import Touch
from sim.bench.common import sets
from sim.bench.common.rates import share, table
from sim.bench.fusion.shipped_policy import FINGER, enrolments, usable

PARTIAL = 0.6
PROBES = sets.PROBES[::2]

Probes = list[tuple[int, Touch]]
"""Each touch after the number of its owner."""


def report(
    fingers: Mapping[str, sets.Subjects], crowd: Sequence[tuple[str, bytes]], sizes: Sequence[int], sample: int | None
) -> str:
    """All sets' fingers are enrolled together. With a `sample`, about that many of them are looked for."""
    subjects = [touches for found in fingers.values() for touches in found]
    every = max(len(subjects) // sample, 1) if sample else 1
    larger = sorted(size for size in set(sizes) if size > len(subjects))
    generated = [Record.unpack(packed).parts["finger"].helper for _, packed in crowd]
    rows = _rows("Whole image", subjects, generated, larger, every)
    for name, shape in sets.WINDOWS.items():
        rows += _rows(name, sets.through_window(subjects, shape), generated, larger, every)
    header = ["The index", "Real fingers", "Touches", "Owner first among them", f"In the best {SHORTLIST}"]
    return table([*header, *(f"On the shortlist of {size:,}" for size in larger)], rows)


def _rows(
    sensor: str, subjects: sets.Subjects, generated: Sequence[bytes], sizes: Sequence[int], every: int
) -> list[list[str]]:
    index, owners = FINGER.index(), []
    for number, enrolled in enrolments(subjects, sensor):
        index.put(number, enrolled.helper)
        owners.append(number)
    probes = {
        sensor: _probes(subjects, owners[::every], 1.0),
        f"{sensor}, top {PARTIAL:.0%}": _probes(subjects, owners[::every], PARTIAL),
    }
    rows = {
        name: [name, str(len(owners)), str(len(touches)), _found(index, touches, 1), _found(index, touches, SHORTLIST)]
        for name, touches in probes.items()
    }
    added = 0
    for size in sizes:
        for number in range(added, added := size - len(owners)):
            index.put(("generated", number), generated[number])
        for name, touches in probes.items():
            rows[name].append(_found(index, touches, shortlist_length(size) if name == sensor else SHORTLIST))
    return list(rows.values())


def _probes(subjects: sets.Subjects, owners: Sequence[int], top: float) -> Probes:
    return [(owner, touch) for owner in owners for touch in usable([sets.top(subjects[owner][n], top) for n in PROBES])]


def _found(index: FlowIndex, probes: Probes, most: int) -> str:
    return share(sum(owner in index.rank(touch, most) for owner, touch in probes), len(probes))
