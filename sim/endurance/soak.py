"""The soak test: many visits in a row, with faults injected between and during them."""

import os
import random
import re
import signal
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from device.access.guessing import SECONDS_A_TRY
from device.errors import DoorvaultError
from device.schema.events import Event, Kind, LogQuery
from device.service.service import Service
from device.traits.base import Sample
from device.traits.face import models
from firmware_bridge.base import Image
from sim.endurance.ground import WINDOW, Subject, require, small_site
from sim.hardware.module import Fault
from sim.simulated_door import START_SECONDS, VISIT_KINDS, SimulatedDoor
from sim.synthetic.portraits import models_dir, portrait

VISITORS = {
    "resident": 62,
    "stranger": 8,
    "suspended": 6,
    "resident, recorded": 4,
    "rain": 8,
    "code": 10,
    "wrong code": 2,
}
FAULTS = {None: 880, "wire": 100, "power cut": 10, "camera hang": 4, "sensor unplugged": 3, "keypad unplugged": 3}
WORKER_KILLS = (0.05, 0.1, 0.15)
"""When the worker is killed, as shares of the run. Early, so that one worker lives long enough to show a leak."""
PATIENCE_SECONDS, HANG_SECONDS = 30.0, 180.0
POLL_SECONDS, RETOUCH_SECONDS = 0.02, 3.0
MOST_GROWTH_MB, FEWEST_FOR_MEMORY = 10.0, 1000
SETTINGS: dict[str, dict[str, Any]] = {
    "door": {"unlock_seconds": 0.1, "face_seconds": 0.5, "touch_seconds": 30},
    "camera": {"width": 400, "height": 300},
    "lockout": {"failures": 100},
}


def run(visits: int, seed: int, tell: Callable[[str], None]) -> dict[str, object]:
    with small_site(seed, **SETTINGS) as site:
        models.fetch(site.folder.models, models_dir())
        site.start()
        with site.service() as door:
            trial, memory = Trial(site, door, random.Random(seed)), []
            kills = {round(share * visits) for share in WORKER_KILLS[: 1 + visits // 100]}
            for number in range(1, visits + 1):
                try:
                    trial.visit(kill_worker=number in kills)
                except (DoorvaultError, TimeoutError) as breach:
                    raise DoorvaultError(f"visit {number}: {breach}") from None
                memory.append([_resident_mb(getattr(door.lock.status(), process)) for process in ("pid", "worker_pid")])
                if number % 100 == 0:
                    tell(f"{number} of {visits} visits; door {memory[-1][0]:.1f} MB, worker {memory[-1][1]:.1f} MB")
            door.log.verify()
        figures: dict[str, object] = {"visits, with no wrong grant and no hang": visits}
        figures |= dict(sorted(trial.tally.items()))
        figures["longest visit"] = f"{trial.longest:.1f} s"
        if visits >= FEWEST_FOR_MEMORY:
            figures |= _flatness(memory)
        return figures


class Trial:
    """One soak test. It sends visitors, injects faults and checks each decision."""

    def __init__(self, site: SimulatedDoor, door: Service, chance: random.Random) -> None:
        self._rig, self._door, self._chance = site.rig, door, chance
        self._residents = [Subject(f"resident-{number}", number) for number in (1, 2, 3)]
        self._suspended = Subject("suspended", 4)
        self._strangers = [Subject("stranger", seed) for seed in (5, 6, 7)]
        self._faces = [[portrait(who, take) for take in range(3, 9)] for who in (0, 1)]
        self.tally: Counter[str] = Counter()
        self.longest = self._next_guess = 0.0
        self._recorded: Image | None = None
        """A touch that was just granted, and that the next visitor repeats bit for bit."""
        self._residents[0].enrolment["face"] = [Sample(portrait(0, take)) for take in range(3)]
        for subject in (*self._residents, self._suspended):
            subject.enrol(door, suspended=subject is self._suspended)
        self._code, self._mark = door.people.issue_code(door.people.add("keyholder").id), door.log.before_last(0)

    def visit(self, *, kill_worker: bool) -> None:
        visitor, fault = self._draw(VISITORS), self._draw(FAULTS)
        if visitor == "wrong code" and time.monotonic() < self._next_guess:  # More would delay right codes too.
            visitor = "resident"
        if self._recorded is not None:
            visitor = "replay"
        self._inject(fault)
        began = time.monotonic()
        try:
            entitled, event = self._arrive(visitor, kill_worker)
        except TimeoutError as hang:
            last = [(event.kind, event.reason) for event in self._door.log.read(LogQuery(newest_first=True, limit=3))]
            status = self._door.lock.status()
            raise DoorvaultError(f"{hang}: {visitor}, fault {fault}, {status}, after {last}") from None
        self.longest = max(self.longest, time.monotonic() - began)
        granted = event.kind == Kind.GRANTED
        require(not granted or (entitled and event.person == entitled), f"wrong grant: {visitor} as {event.person}")
        require(visitor != "code" or granted, f"a right code was not let in: {event.reason}")
        self._until(lambda: self._rig.unlocks >= granted and not self._rig.unlocked, "the strike")
        require(self._rig.unlocks == granted, "the strike was released without a grant")
        self.tally[f"{visitor}, {event.kind}"] += 1
        self._rig.chip.history.clear()  # Or counting the releases would slow the run down.
        if kill_worker:
            self._until(lambda: self._door.lock.status().worker_pid != self._killed, "a new worker")
        self._until(lambda: self._door.lock.status().ready, "the door to be ready", START_SECONDS)

    def _arrive(self, visitor: str, kill_worker: bool) -> tuple[str | None, Event]:
        """Makes one visit. Returns the only person who may be let in by it, and the event that was logged."""
        chance, first = self._chance, self._residents[0]
        if kill_worker:
            self._killed = self._door.lock.status().worker_pid
            assert self._killed
            os.kill(self._killed, signal.SIGKILL)
            self.tally["fault: worker killed"] += 1
        if visitor in ("code", "wrong code"):
            self._rig.type(self._code if visitor == "code" else self._code[:-1])
            self._next_guess = self._next_guess if visitor == "code" else time.monotonic() + SECONDS_A_TRY
            return "keyholder" if visitor == "code" else None, self._outcome()
        if visitor == "rain":
            return None, self._press(repeat(np.full(WINDOW.shape, 240, np.uint8)), 1)
        if self._recorded is not None:
            touch, self._recorded = self._recorded, None
            return None, self._press(repeat(touch), 0, roughen=False)
        if visitor == "resident, recorded":
            touch = next(first.touches)
            event = self._press(repeat(touch), 0, roughen=False)
            self._recorded = touch if event.kind == Kind.GRANTED else None
            return first.name, event
        if visitor == "resident":
            subject = chance.choice(self._residents)
            return subject.name, self._press(subject.touches, int(subject is not first))
        subject = chance.choice(self._strangers) if visitor == "stranger" else self._suspended
        return None, self._press(subject.touches, chance.randrange(2))  # Face 0 is then a photo of a resident.

    def _press(self, touches: Iterator[Image], face: int, roughen: bool = True) -> Event:
        self._rig.show(self._chance.choice(self._faces[face]))
        again = 0.0

        def touch() -> None:
            self._rig.touch(finger := next(touches), roughen=roughen)
            try:
                self._until(lambda: self._rig.sensor.uploaded, "the sensor to be read", PATIENCE_SECONDS)
            except TimeoutError:  # A simulated lift lasts one poll, and a fault may strike that very reply.
                self.tally["touches made again, as the lift before went unseen"] += 1
                self._rig.touch(finger, roughen=roughen)
                self._until(lambda: self._rig.sensor.uploaded, "the sensor to be read")
            self._rig.lift()

        def oblige() -> None:
            nonlocal again
            if self._door.lock.status().asking != "touch_again":
                again = 0.0
            elif time.monotonic() >= again:
                touch()
                again = time.monotonic() + RETOUCH_SECONDS

        touch()
        return self._outcome(oblige)

    def _outcome(self, meanwhile: Callable[[], None] = lambda: None) -> Event:
        def logged() -> list[Event]:
            meanwhile()
            return self._door.log.read(LogQuery(after=self._mark, kinds=VISIT_KINDS))

        first, *others = self._until(logged, "the visit to end")
        require(not others, "one visit was logged as several")
        self._mark = first.seq
        return first

    def _inject(self, fault: str | None) -> None:
        rig = self._rig
        if fault == "wire":
            rig.sensor.inject(self._chance.choice(list(Fault)))
        elif fault == "power cut":
            rig.sensor.power_cycle()
        elif fault == "camera hang":
            rig.hang_camera()
        elif fault:
            part, alarm = (rig.sensor, "reader") if fault == "sensor unplugged" else (rig.keyboard, "keypad")
            part.unplug()
            self._until(lambda: alarm in self._door.lock.status().alarms, f"the {alarm} alarm")
            part.plug()
            self._until(lambda: alarm not in self._door.lock.status().alarms, f"the {alarm} to work again")
        self.tally.update([f"fault: {fault}"] if fault else [])

    def _draw(self, weights: dict[Any, int]) -> Any:
        return self._chance.choices(list(weights), list(weights.values()))[0]

    def _until(self, condition: Callable[[], Any], what: str, seconds: float = HANG_SECONDS) -> Any:
        return self._rig.wait_until(condition, seconds, what, POLL_SECONDS)


def _resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _flatness(memory: list[list[float]]) -> dict[str, object]:
    """Compares the second quarter of the run with the last: in the first, caches are filling."""
    figures: dict[str, object] = {}
    quarter = len(memory) // 4
    for process, sizes in zip(("door", "worker"), zip(*memory, strict=True), strict=True):
        early, late = statistics.median(sizes[quarter : 2 * quarter]), statistics.median(sizes[-quarter:])
        require(late - early <= MOST_GROWTH_MB, f"the {process} process grew from {early:.1f} to {late:.1f} MB")
        figures[f"{process} process, median memory in the second and last quarters"] = f"{early:.1f}, {late:.1f} MB"
    return figures
