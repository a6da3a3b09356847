"""`bench speed`: recognition beside NBIS on the same images, and the real daemon on the simulator. One thread each."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_recogniser, warm_up
from device.traits.finger.extract import extract
from sim.bench.common import crowd, sets
from sim.bench.common.peer import MISSING, Nbis
from sim.bench.common.people import Person, attend, enrol, pair, read_faces
from sim.bench.common.rates import share, table, timed
from sim.bench.door import daemon, guided, ranking
from sim.synthetic.portraits import models_dir

RESIDENTS = 40
PEER_GALLERY, PEER_PROBES = 1000, 10
DAEMON_PEOPLE = 1000


def report(
    data: Path | None, sizes: Sequence[int], kept: Path | None, dpi: float | None, sample: int | None = None
) -> Iterator[str]:
    """With a `sample`, only that many owners and that many strangers visit. The door still holds as many people."""
    warm_up()
    fingers = sets.finger_sets(data, dpi) if data else {"generated": sets.generated(RESIDENTS + 10)}
    nbis, faces = Nbis() if find_spec("nbis") else None, read_faces(data)
    extractions = [_extraction(nbis, name, subjects[:sample]) for name, subjects in fingers.items()]
    yield table(["Extraction, median ms", "doorvault", "NBIS", "Ratio"], extractions)

    people = pair(fingers.get(sets.HELD_OUT) or max(fingers.values(), key=len), faces)
    recogniser = load_recogniser(models_dir())
    firsts = [recogniser.traits["face"].extract(pictures[0]) for pictures in faces]
    generated = crowd.records(max(sizes), firsts, recogniser.traits, kept)
    last_resident = min(RESIDENTS, len(people) * 4 // 5)
    residents, strangers = people[:last_resident][:sample], people[last_resident:][:sample]
    records = enrol(recogniser, {person.name: person.enrolment for person in residents})
    peer_ms, rows = _time_peer(nbis, people, min(PEER_PROBES, sample or PEER_PROBES), sizes) if nbis else {}, []
    for size in sizes:
        door = Recogniser(recogniser.traits, recogniser.policy, recogniser.far)
        for name, record in [*records.items(), *generated][:size]:
            door.add(name, record)
        rows.append([f"{size:,}", *_decisions(door, residents, strangers, peer_ms.get(size))])
    header = ["People", "Granted", "Owner, p50 ms", "p95", "Stranger, p50 ms", "p95", "With a face too, p50 ms", "p95"]
    yield table([*header, "NBIS, p50 ms", "NBIS ÷ owner"], rows)
    yield f"NBIS was timed on {PEER_GALLERY:,} plain templates, and scaled to each size." if nbis else f"{MISSING}."
    yield ranking.report(fingers, generated, sizes, sample)
    visitors = _on_serial_sensor([person.touches for person in residents], faces)[: max(sizes)]
    everyone = [*((one.name, one.record) for one in visitors), *generated][: min(DAEMON_PEOPLE, max(sizes))]
    yield daemon.report(everyone, visitors)


def _on_serial_sensor(fingers: sets.Subjects, faces: sets.Subjects) -> list[guided.Resident]:
    """The people as they are enrolled on the daemon's own sensor, whose smaller window gives smaller vaults."""
    sensor = guided.Sensor("R307", sets.through_window(fingers, sets.WINDOWS["256×288"]), fingers)
    recogniser, people = load_recogniser(models_dir()), pair(sensor.subjects, faces)
    return [resident for n, person in enumerate(people) if (resident := guided.enrol(recogniser, sensor, n, person))]


def _extraction(nbis: Nbis | None, name: str, subjects: sets.Subjects) -> list[str]:
    samples = [sample for samples in subjects[:10] for sample in samples]
    if nbis is None:
        return [name, f"{np.median([timed(partial(extract, s))[0] for s in samples]):.1f}", "", ""]
    both = [(timed(partial(extract, s))[0], timed(partial(nbis.extract, nbis.encode(s)))[0]) for s in samples]
    ours, theirs = np.median(both, axis=0)
    return [name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×"]


def _decisions(
    door: Recogniser, residents: Sequence[Person], strangers: Sequence[Person], peer_ms: float | None
) -> list[str]:
    """Every owner's visit is timed, whether or not it is granted."""
    owners = [
        (*timed(partial(attend, door, [touch], face)), person.name)
        for person in sets.progress(residents, f"{len(door.gallery.records):,} people")
        for touch, face in (person.visits if person.name in door.gallery.records else [])
    ]
    visits = [visit for person in strangers for visit in person.visits]
    times = [
        [ms for ms, _, _ in owners] or [np.nan],
        [timed(partial(attend, door, [touch], None))[0] for touch, _ in visits],
        [timed(partial(attend, door, [touch], face))[0] for touch, face in visits],
    ]
    granted = share(sum(verdict.person == name for _, verdict, name in owners), len(owners))
    beside = [f"{peer_ms:,.0f}", f"{peer_ms / np.median(times[0]):.0f}×"] if peer_ms else ["", ""]
    return [granted, *(f"{ms:.0f}" for group in times for ms in np.percentile(group, [50, 95])), *beside]


def _time_peer(nbis: Nbis, people: Sequence[Person], probes: int, sizes: Sequence[int]) -> dict[int, float]:
    """For each size, the median milliseconds to extract a probe and compare it with that many templates.

    NBIS has no index. It is timed against real templates, repeated to make up the number.
    """
    real = [nbis.extract(nbis.encode(person.touches[0])) for person in people]
    templates = [real[n % len(real)] for n in range(PEER_GALLERY)]

    def search(probe: object) -> float:
        return max(nbis.compare(probe, template) for template in templates)

    extraction, comparison = [], []
    for person in sets.progress(people[:probes], "NBIS"):
        ms, probe = timed(partial(nbis.extract, nbis.encode(person.visits[0][0])))
        extraction.append(ms)
        comparison.append(timed(partial(search, probe))[0] / PEER_GALLERY)
    return {size: float(np.median(np.array(extraction) + size * np.array(comparison))) for size in sizes}
