"""The crash test: kills the daemon in the middle of enrolling, revoking and unlocking.

A commit is a small part of an act, so a kill at a uniformly random moment seldom meets one. Every other kill therefore
waits for SQLite's journal to be written, and comes at a random moment just after that.
"""

import itertools
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from device.errors import DoorvaultError
from device.recognition.record import traits_of
from device.service.service import Service
from device.store.log_reader import Search
from device.store.store import Store
from device.waiting import poll
from sim.endurance.ground import Subject, require, small_site
from sim.simulated_door import START_SECONDS, SimulatedDoor

ACTS = ("enrol", "revoke", "finger", "enrol", "revoke", "unlock", "enrol", "revoke", "code")
COMMIT_SECONDS = 0.002
LATE = 1.3
"""Kills are spread over this many times an operation's length, so that some come after it is confirmed."""


def run(count: int, seed: int, tell: Callable[[str], None]) -> dict[str, int]:
    with small_site(seed, door={"unlock_seconds": 60, "touch_seconds": 0.5}, lockout={"failures": 100}) as site:
        trial = Trial(site, random.Random(seed))
        for number, act in zip(range(1, count + 1), itertools.cycle(ACTS)):
            trial.round(act, aimed=number % 2 == 0)
            if number % 10 == 0:
                tell(f"{number} of {count} kills")
        trial.start(worker=False)
        return {"kills, each survived": count, **dict(sorted(trial.tally.items()))}


class Trial:
    """One crash test. Each round kills the daemon during an operation, and checks what was stored."""

    def __init__(self, site: SimulatedDoor, chance: random.Random) -> None:
        self._site, self._rig, self._chance = site, site.rig, chance
        self._journal = site.folder.database.with_name(f"{site.folder.database.name}-journal")
        self._resident, self._guest = Subject("resident", 1), Subject("guest", 2)
        self._seconds = dict.fromkeys(ACTS, 0.02) | {"enrol": 0.5, "finger": 0.3}
        self._guest_enrolled = False
        self.tally: Counter[str] = Counter()
        with site.service(write=True) as door:
            self._code = door.people.issue_code(self._resident.enrol(door))

    def start(self, *, worker: bool) -> None:
        self._site.start(wait=worker)
        self._rig.wait_until(lambda: self._site.status()["running"] and self._rig.keyboard.grabbed, START_SECONDS)
        require(not self._rig.unlocked, "the restarted daemon left the strike released")
        self._rig.wait_until(lambda: self._site.events("started", after=self._mark), what="the start to be logged")

    def round(self, act: str, *, aimed: bool) -> None:
        self._prepare(act)
        self.start(worker=act in ("enrol", "finger"))
        with self._site.service() as door, ThreadPoolExecutor(1) as pool:
            job = pool.submit(self._perform, act, door)
            self._await_moment(act, job, aimed)
            self._site.stop(signal.SIGKILL)
        self._rig.lift()
        confirmed = job.exception() is None and job.result()
        require(job.exception() is None or "did not answer" in str(job.exception()), f"{act}: {job.exception()}")
        if not (aimed or confirmed):  # An operation that is always cut short is never timed.
            self._seconds[act] *= 2
        self.tally[f"{act}, killed {'after' if confirmed else 'before'} it was confirmed"] += 1
        self.tally["kills inside a transaction's writes"] += self._journal.stat().st_size > 0
        self.tally["kills with the strike released, each relocked by the restart"] += self._rig.unlocked
        self._inspect(act, confirmed)

    def _prepare(self, act: str) -> None:
        with self._site.service(write=True) as door:
            if act == "enrol" and self._guest_enrolled:
                self._guest.revoke(door)
            elif act == "revoke" and not self._guest_enrolled:
                self._guest.enrol(door)
            self._guest_enrolled = door.people.named(self._guest.name) is not None
            self._mark, self._unlocks = door.log.before_last(0), self._rig.unlocks

    def _perform(self, act: str, door: Service) -> bool:
        """Whether it was confirmed: by the daemon's answer, or for someone at the door by the strike."""
        began = time.monotonic()
        if act == "enrol":
            self._guest.enrol(door)
        elif act == "revoke":
            self._guest.revoke(door)
        elif act == "unlock":
            door.lock.unlock()
        else:
            self._rig.type(self._code) if act == "code" else self._rig.touch(next(self._resident.touches))
            self._rig.wait_until(lambda: self._rig.unlocked or not self._site.process, 300)
            if not self._rig.unlocked:
                return False
        self._seconds[act] = time.monotonic() - began
        return True

    def _await_moment(self, act: str, job: Future[bool], aimed: bool) -> None:
        if aimed:
            poll(lambda: job.done() or self._journal.stat().st_size, 120, pause=0.0001)
        time.sleep(self._chance.uniform(0, COMMIT_SECONDS if aimed else LATE * self._seconds[act]))

    def _inspect(self, act: str, confirmed: bool) -> None:
        try:
            with closing(Store(self._site.folder, writable=False)) as store:
                require(store.database.run("PRAGMA integrity_check") == [("ok",)], "the database is corrupt")
                store.audit.verify()
                self._inspect_people(store)
                present = store.people.named(self._guest.name) is not None
                logged = Counter(event.kind for event in Search(store.database, after=self._mark).oldest(1000))
            change = present - self._guest_enrolled
            meant = {"enrol": 1, "revoke": -1}.get(act, 0)
            require(change == meant or not (change or confirmed), "a confirmed change was lost")
            require(change == logged["enrolled"] - logged["revoked"], "the log and the people disagree")
            releases = self._rig.unlocks - self._unlocks
            require(releases <= logged["granted"] + logged["unlocked"], "the strike was released, and not logged")
        except DoorvaultError as breach:
            raise DoorvaultError(f"after a kill during {act}: {breach}") from None
        self._guest_enrolled, self._mark = present, self._site.mark()

    def _inspect_people(self, store: Store) -> None:
        everyone = store.people.everyone()
        require(store.people.holder(self._code), "the resident, or their code, was lost")
        require({person.id for person in everyone} == set(store.people.enrolled()), "someone is half enrolled")
        for person in everyone:
            require(traits_of(store.people.record(person.id) or b"") == person.traits, "a record is not whole")
