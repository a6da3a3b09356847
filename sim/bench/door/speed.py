"""`bench speed`: recognition beside NBIS on the same images, and the real daemon on the simulator. One thread each."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_recogniser, warm_up
from device.store.store import Store
from device.traits.base import Sample
from device.traits.face.models import fetch
from device.traits.finger.extract import extract
from sim.bench.common import crowd, sets
from sim.bench.common.peer import MISSING, Nbis
from sim.bench.common.people import Person, attend, enrol, pair, read_faces
from sim.bench.common.rates import share, table
from sim.hardware import Rig
from sim.hardware.models import R307
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import models_dir
from sim.synthetic.prints import Finger

Result = TypeVar("Result")

RESIDENTS = 40
PEER_GALLERY, PEER_PROBES = 1000, 10
DAEMON_PEOPLE = 1000
IDLE_SECONDS = 20
PACED_VISITS = 20


def report(data: Path | None, sizes: Sequence[int], kept: Path | None, dpi: float | None) -> Iterator[str]:
    warm_up()
    fingers = sets.finger_sets(data, dpi) if data else {"generated": sets.generated(RESIDENTS + 10)}
    nbis, faces = Nbis() if find_spec("nbis") else None, read_faces(data)
    yield table(
        ["Extraction, median ms", "doorvault", "NBIS", "Ratio"], [_extraction(nbis, *s) for s in fingers.items()]
    )

    people = pair(fingers.get(sets.HELD_OUT) or max(fingers.values(), key=len), faces)
    recogniser = load_recogniser(models_dir())
    firsts = [recogniser.traits["face"].extract(pictures[0]) for pictures in faces]
    generated = list(crowd.records(crowd.fingers(max(sizes), kept), firsts, recogniser.traits))
    residents = min(RESIDENTS, len(people) * 4 // 5)
    records = enrol(recogniser, people[:residents])
    header = ["People", "Granted", "Owner, p50 ms", "p95", "Stranger, p50 ms", "p95", "With a face too, p50 ms", "p95"]
    yield table(
        header,
        [_decisions(recogniser, size, records, generated, people[:residents], people[residents:]) for size in sizes],
    )
    yield _peer_search(nbis, people) if nbis else f"{MISSING}."
    yield _daemon(generated[: DAEMON_PEOPLE - len(records)], records, people)


def _timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """Milliseconds of this process's own time, which other work on the machine disturbs least."""
    started = time.process_time()
    result = work()
    return (time.process_time() - started) * 1000, result


def _extraction(nbis: Nbis | None, name: str, subjects: sets.Subjects) -> list[str]:
    samples = [sample for samples in subjects[:10] for sample in samples]
    if nbis is None:
        return [name, f"{np.median([_timed(partial(extract, s))[0] for s in samples]):.1f}", "", ""]
    both = [(_timed(partial(extract, s))[0], _timed(partial(nbis.extract, nbis.encode(s)))[0]) for s in samples]
    ours, theirs = np.median(both, axis=0)
    return [name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×"]


def _decisions(
    like: Recogniser,
    size: int,
    records: dict[str, bytes],
    generated: Sequence[tuple[str, bytes]],
    residents: Sequence[Person],
    strangers: Sequence[Person],
) -> list[str]:
    recogniser = Recogniser(like.traits, like.policy, like.far)
    for name, record in [*records.items(), *generated][:size]:
        recogniser.add(name, record)
    owners = [
        (*_timed(partial(attend, recogniser, [touch], face)), person.name)
        for person in sets.progress(residents, f"{size:,} people")
        for touch, face in (person.visits if person.name in recogniser.gallery.records else [])
    ]
    visits = [visit for person in strangers for visit in person.visits]
    times = [
        [ms for ms, verdict, _ in owners if verdict.person],
        [_timed(partial(attend, recogniser, [touch], None))[0] for touch, _ in visits],
        [_timed(partial(attend, recogniser, [touch], face))[0] for touch, face in visits],
    ]
    granted = share(sum(verdict.person == name for _, verdict, name in owners), len(owners))
    return [f"{size:,}", granted, *(f"{ms:.0f}" for group in times for ms in np.percentile(group, [50, 95]))]


def _peer_search(nbis: Nbis, people: Sequence[Person]) -> str:
    """Against real templates, repeated to make up the number: a comparison costs the same whoever it is of."""
    real = [nbis.extract(nbis.encode(person.touches[0])) for person in people]
    templates = [real[n % len(real)] for n in range(PEER_GALLERY)]

    def search(file: bytes) -> float:
        probe = nbis.extract(file)
        return max(nbis.compare(probe, template) for template in templates)

    probes = sets.progress([nbis.encode(person.visits[0][0]) for person in people[:PEER_PROBES]], "NBIS")
    p50, p95 = np.percentile([_timed(partial(search, probe))[0] for probe in probes], [50, 95])
    return (
        f"NBIS, extracting and comparing with {PEER_GALLERY:,} plain templates: p50 {p50:,.0f} ms, p95 {p95:,.0f} ms."
    )


def _daemon(generated: Sequence[tuple[str, bytes]], records: dict[str, bytes], people: Sequence[Person]) -> str:
    quick: dict[str, dict[str, float]] = {"door": {"unlock_seconds": 0.5}, "lockout": {"seconds": 1}}
    with (
        tempfile.TemporaryDirectory() as home,
        Rig(R307, paced=True) as rig,
        SimulatedDoor(Path(home), rig, **quick) as site,
    ):
        fetch(site.folder.models, models_dir())
        _fill(site, [*generated, *records.items()])
        started = time.monotonic()
        site.start()
        ready, status = time.monotonic() - started, site.status()
        processes = [status["pid"], status["worker_pid"]]
        idle = _idle_share(processes)
        shares = list(_paced_visits(site, [person for person in people if person.name in records]))
        memory = sum(map(_resident_mb, processes))
    rows = [
        ["Start to ready", f"{ready:.1f} s"],
        ["Idle, share of a core", f"{idle:.1%}"],
        ["Resident memory of both processes, after the visits", f"{memory:.0f} MB"],
        ["Visits granted, 256×288 at 115200 baud", f"{sum(s < np.inf for s in shares)} of {len(shares)}"],
        ["Share of the image sent when the strike moved, median", f"{np.median(shares):.0%}"],
    ]
    return table([f"The daemon, {len(generated) + len(records):,} people, simulated hardware", ""], rows)


def _fill(site: SimulatedDoor, records: Sequence[tuple[str, bytes]]) -> None:
    with closing(Store(site.folder, writable=True)) as store, store.transaction():
        for name, record in records:
            store.people.save(store.people.new(name).changed(id=name, traits=["finger", "face"]))
            store.people.set_record(name, record)


def _paced_visits(site: SimulatedDoor, people: Sequence[Person]) -> Iterator[float]:
    """For each visit, how much of the image had been sent when the door opened; infinity if it did not."""
    rig = site.rig
    site.visit([Finger(0).impression(0)])  # a sensor that cannot say its size streams only from its second image
    for number, person in enumerate(sets.progress(people[:PACED_VISITS], "paced visits")):
        touch, face = person.visits[number % len(person.visits)]
        rig.wait_until(lambda: rig.sensor.uploaded == 1 and not rig.unlocked, what="the last visit to end")
        time.sleep(1.5)
        mark = site.mark()
        rig.show(_frame(face) if face else None)
        site.touch(touch.pixels)
        rig.wait_until(lambda: rig.unlocked or rig.sensor.uploaded == 1, what="the upload")
        sent = rig.sensor.uploaded
        (event,) = rig.wait_until(partial(site.events, "granted", "refused", "unusable", after=mark), 60, "the verdict")
        yield sent if event["kind"] == "granted" else np.inf


def _frame(face: Sample) -> np.ndarray:
    """A tight crop gets a wall round it, as a door's camera would see."""
    if len(face.pixels) > 200:
        return face.pixels
    return cv2.copyMakeBorder(cv2.resize(face.pixels, None, fx=2, fy=2), 128, 128, 228, 228, cv2.BORDER_REPLICATE)


def _idle_share(processes: Sequence[int]) -> float:
    def spent() -> float:
        tasks = (task for pid in processes for task in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    before = spent()
    time.sleep(IDLE_SECONDS)
    return (spent() - before) / IDLE_SECONDS


def _resident_mb(pid: int) -> float:
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) * 1024 / 1e6
