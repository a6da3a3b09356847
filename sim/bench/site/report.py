"""How fast a site's changes spread. The hub, the broker and every door are real processes on this one machine.

No door has a daemon, so `site run` holds its store: the figures cover the way from a command to each door's disk and
back, and not the worker's loading of records.
"""

import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from device.recognition.record import Record
from device.schema.people import PersonChanges
from device.service.person_fields import group_named
from device.store.store import Store
from sim.bench.common.rates import table
from sim.bench.site.cluster import Cluster
from sim.endurance.ground import Subject, require
from sim.hardware import Rig
from sim.site.node import SiteNode

EVERYONE = "everyone"
FEW_PEOPLE = 100
DAYS_CHANGES = {"added": 100, "amended": 200, "suspended": 50, "revoked": 50}
PATIENCE_SECONDS = 300.0

Say = Callable[[str], None]


def report(doors: int, people: int, revocations: int, clustered: bool, tell: Say) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="doorvault-bench-") as home, ExitStack() as stack:
        site = BenchSite(Path(home), stack, doors, clustered, tell)
        rows = []
        for size in (FEW_PEOPLE, people):
            site.grow_to(size + revocations)
            rows.append([f"Revoke, until all doors confirm, among {size:,} people", _spread(site.revoke(revocations))])
        if site.cluster:
            site.grow_to(people + revocations + 1)
            site.cluster.kill_leader()
            rows.append(["Revoke, just as the stream's leader is killed", f"{site.revoke(1)[0]:.1f} s"])
            rows.append(["Revoke, on the two servers that are left", _spread(site.revoke(revocations))])
        rows.append(
            [
                f"A new door's first fill, with {people:,} records of {len(site.record) / 1000:.0f} kB",
                f"{site.first_fill():.1f} s",
            ]
        )
        rows.append(
            [
                f"Catch-up after a day's {sum(DAYS_CHANGES.values())} changes, from the door's start",
                f"{site.catch_up():.1f} s",
            ]
        )
        rows += [[f"Peak memory of {what}", f"{size} MB"] for what, size in site.peak_memory().items()]
        broker = "a cluster of three NATS servers" if clustered else "the hub's own NATS server"
        yield f"{doors} simulated doors on {broker}. Everyone may use the entrance and one other door."
        yield table(["What", "Measured"], rows)


class BenchSite:
    """A hub and its doors. The last door joins only to have its first fill timed."""

    def __init__(self, home: Path, stack: ExitStack, doors: int, clustered: bool, tell: Say) -> None:
        self._tell, self._chance, self._added = tell, random.Random(0), 0
        self._hub = stack.enter_context(SiteNode(home / "hub"))
        *self._doors, self._newcomer = (stack.enter_context(SiteNode(home / f"door-{n}")) for n in range(doors))
        self._ids: list[str] = []
        self._peaks: dict[str, int] = {}
        self.cluster = Cluster(home / "cluster", self._hub.folder.broker, stack) if clustered else None
        tell("Enrolling the generated finger whose record is copied.")
        with self._hub.service() as hub:
            example = Subject("example", 1).enrol(hub)
        with closing(Store(self._hub.folder, writable=False)) as store:
            self._example, self.record = store.people.get(example), store.people.record(example) or b""
        self._start()

    def grow_to(self, size: int) -> None:
        """Writes straight to the stopped hub's store, as enrolling this many would take hours."""
        self._tell(f"Filling the site to {size:,} people.")
        self._stop_hub()
        self._add(size - len(self._ids))
        self._hub.start()
        self._hub.settle(*(door.name for door in self._doors), timeout=PATIENCE_SECONDS)

    def revoke(self, count: int) -> list[float]:
        seconds = []
        for _ in range(count):
            time.sleep(self._chance.uniform(0.2, 0.4))  # So as not to fall into step with any process's polling.
            with self._hub.service() as hub:
                began = time.monotonic()
                hub.people.revoke(person := self._take())
                Rig.wait_until(lambda: not hub.site.unconfirmed(wait=True), PATIENCE_SECONDS)
                seconds.append(time.monotonic() - began)
            with closing(Store(self._doors[0].folder, writable=False)) as entrance:
                require(entrance.people.is_revoked(person), "a door confirmed a revocation that it does not have")
        return seconds

    def first_fill(self) -> float:
        self._hub.admit(self._newcomer)
        with self._hub.service() as hub:
            hub.site.set_group_doors(EVERYONE, [self._doors[0].name, self._newcomer.name])
        self._hub.doors()
        self._reload_cluster(len(self._doors) + 1)
        return self._time_catching_up(self._newcomer)

    def catch_up(self) -> float:
        self._newcomer.stop()
        self._stop_hub()
        self._add(DAYS_CHANGES["added"])
        self._hub.start()
        with self._hub.service() as hub:
            for person in self._chance.sample(self._ids, min(DAYS_CHANGES["amended"], len(self._ids))):
                hub.people.amend(person, PersonChanges(ends="2099-12-31"))
            for person in self._chance.sample(self._ids, DAYS_CHANGES["suspended"]):
                hub.people.amend(person, PersonChanges(suspended=True))
            for _ in range(DAYS_CHANGES["revoked"]):
                hub.people.revoke(self._take())
        self._hub.settle(*(door.name for door in self._doors), timeout=PATIENCE_SECONDS)
        return self._time_catching_up(self._newcomer)

    def peak_memory(self) -> dict[str, int]:
        """In MB, over the whole run, although the hub is restarted in it."""
        for what, pid in self._processes().items():
            self._peaks[what] = max(self._peaks.get(what, 0), _peak_mb(pid))
        return self._peaks

    def _stop_hub(self) -> None:
        self.peak_memory()
        self._hub.stop()

    def _processes(self) -> dict[str, int]:
        assert self._hub.process and self._doors[0].process
        servers = [one.pid for one in self.cluster.processes if one.poll() is None] if self.cluster else []
        broker = self._hub.broker_pid() or servers[0]
        return {
            "the hub's process": self._hub.process.pid,
            "one NATS server": broker,
            "the entrance's process": self._doors[0].process.pid,
        }

    def _start(self) -> None:
        if self.cluster:
            with self._hub.service() as hub:
                hub.site.create("hub", None, self.cluster.addresses, self.cluster.certificate)
        else:
            self._hub.create()
        for door in self._doors:
            self._hub.admit(door)
        with self._hub.service() as hub:
            for group, door in [(EVERYONE, self._doors[0]), *((door.name, door) for door in self._doors[1:])]:
                hub.rules.add_group(group, "always")
                hub.site.set_group_doors(group, [door.name])
        self._tell(f"Starting {len(self._doors)} doors.")
        self._hub.start()
        if self.cluster:
            Rig.wait_until(self.cluster.users.exists)
            self.cluster.start()
        for door in self._doors:
            door.start()
        self._hub.settle(timeout=PATIENCE_SECONDS)

    def _reload_cluster(self, doors: int) -> None:
        if cluster := self.cluster:
            Rig.wait_until(lambda: cluster.users.read_text().count('"user"') > doors)
            cluster.reload()

    def _add(self, count: int) -> None:
        assert self._example
        with self._hub.folder.try_lock() or ExitStack(), closing(Store(self._hub.folder, writable=True)) as store:
            groups, record = store.rules.read().groups, Record.unpack(self.record)
            own = [group_named(groups, door.name) for door in self._doors[1:]]
            with store.transaction():
                for number in range(self._added, self._added + count):
                    person = store.people.new(f"generated {number}").with_record_of(self._example)
                    store.people.save(person.changed(groups=[group_named(groups, EVERYONE), own[number % len(own)]]))
                    store.people.set_record(person.id, replace(record, person=person.id).pack())
                    self._ids.append(person.id)
        self._added += count

    def _take(self) -> str:
        return self._ids.pop(self._chance.randrange(len(self._ids)))

    def _time_catching_up(self, door: SiteNode) -> float:
        began = time.monotonic()
        door.start()
        self._hub.settle(door.name, timeout=PATIENCE_SECONDS, pause=0.25)
        seconds = time.monotonic() - began
        with closing(Store(door.folder, writable=False)) as store:
            require(set(store.people.enrolled()) == set(self._ids), f"{door.name} does not hold everyone")
        return seconds


def _spread(seconds: Sequence[float]) -> str:
    median, slowest = np.percentile(seconds, [50, 99]) * 1000
    return f"p50 {median:.0f} ms, p99 {slowest:.0f} ms, of {len(seconds)}"


def _peak_mb(pid: int) -> int:
    match = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) // 1024 if match else 0
