"""A site under partitions, kills and a deleted broker folder, all while people and groups are being changed."""

import random
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from device.errors import DoorvaultError
from device.schema.events import Kind
from device.schema.people import PersonChanges
from device.schema.profile import Person
from device.service.service import Service
from device.store.log_reader import Search
from device.store.store import Store
from sim.endurance.ground import require
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.site.network import HUB_HOST, Network
from sim.site.node import SiteNode

GROUPS = ("first", "second", "third")
FAULT_SHARE = 0.3
LONGEST_FAULT_STEPS = 8
PAUSE_SECONDS = 0.15

Repair = Callable[[], None]


def run(steps: int, doors: int, seed: int, tell: Callable[[str], None]) -> dict[str, object]:
    """The seed fixes the changes and the faults. Where each fault lands within a change is left to the scheduler."""
    with tempfile.TemporaryDirectory(prefix="doorvault-site-") as home, Network() as network, ExitStack() as stack:
        trial = Trial(Path(home), network, stack, doors, random.Random(seed))
        for step in range(steps):
            trial.step(step)
            if step % 50 == 49:
                tell(f"{step + 1} of {steps} steps")
        return trial.finish()


class Trial:
    """The first door has the real daemon on simulated hardware. On the others `site run` stands in for it."""

    def __init__(self, home: Path, network: Network, stack: ExitStack, doors: int, chance: random.Random) -> None:
        self._network, self._chance = network, chance
        self._hub = stack.enter_context(SiteNode(home / "hub", network.hub_launcher()))
        self._doors = [stack.enter_context(SiteNode(home / f"door-{n}", network.add_door(n))) for n in range(doors)]
        self._daemon = stack.enter_context(SimulatedDoor(home / "door-0", stack.enter_context(Rig())))
        self._repairs: dict[str, tuple[int, Repair]] = {}
        """What is broken, with the step at which it is repaired."""
        self._removed: dict[str, set[str]] = {door.name: set() for door in self._doors}
        """For each door, those whom it has confirmed that it does not let in."""
        self._everyone: set[str] = set()
        self._counts = Counter[str]()
        self._hub.create(f"{HUB_HOST}:4222")
        for door in self._doors:
            self._hub.admit(door)
        with self._hub.service() as hub:
            for group in GROUPS:
                hub.rules.add_group(group, "always")
                self._move_group(hub, group)
        self._daemon.start(wait=False)
        for node in (self._hub, *self._doors):
            node.start()
        self._hub.settle()

    def step(self, step: int) -> None:
        for broken, (due, repair) in list(self._repairs.items()):
            if due <= step:
                repair()
                del self._repairs[broken]
        fault = self._choose_fault(step) if self._chance.random() < FAULT_SHARE else lambda: None
        (timer := threading.Timer(self._chance.uniform(0, 0.03), fault)).start()
        change, door = random.Random(self._chance.random()), self._chance.choice(self._doors)
        with suppress(DoorvaultError), self._hub.service() as hub:  # The fault may cut either of these short.
            self._change(hub, change)
            self._counts["changes"] += 1
        with suppress(DoorvaultError), door.service() as local:
            local.log.note(Kind.LOG_EXPORTED, f"step {step}")
        timer.join()
        time.sleep(PAUSE_SECONDS)
        self._check_removals()

    def finish(self) -> dict[str, object]:
        for _, repair in self._repairs.values():
            repair()
        healed = time.monotonic()
        self._hub.settle()
        figures = {"seconds to agree after the last repair": round(time.monotonic() - healed, 1)}
        self._check_removals()
        self._daemon.stop()  # Now that it logs no more, its log can be compared.
        for door in self._doors:
            require(_profiles(door, door.name) == _profiles(self._hub, door.name), f"{door.name} differs from the hub")
            require(_held(door) == set(_profiles(door, door.name)), f"{door.name} holds someone who may not use it")
            self._counts["events compared"] += self._check_events(door)
        for output in (self._daemon.output, *(node.output for node in (self._hub, *self._doors))):
            require("Traceback" not in output.read_text(), f"{output.parent.name} printed a traceback")
        return {**dict(sorted(self._counts.items())), **figures}

    def _change(self, hub: Service, chance: random.Random) -> None:
        people = hub.people.find().people
        groups = PersonChanges(groups=chance.sample(GROUPS, chance.randint(1, 2)))
        if len(people) < 5 or (choice := chance.random()) < 0.3:
            added = hub.people.add(f"person {chance.getrandbits(40)}", groups)
            hub.people.issue_code(added.id)
            self._everyone.add(added.id)
        elif choice < 0.5:
            hub.people.revoke(chance.choice(people).id)
        elif choice < 0.7:
            person = chance.choice(people)
            hub.people.amend(person.id, PersonChanges(suspended=not person.suspended))
        elif choice < 0.9:
            hub.people.amend(chance.choice(people).id, groups)
        else:
            self._move_group(hub, chance.choice(GROUPS), chance)

    def _move_group(self, hub: Service, group: str, chance: random.Random | None = None) -> None:
        chance, names = chance or self._chance, [door.name for door in self._doors]
        hub.site.set_group_doors(group, chance.sample(names, chance.randint(1, len(names))))

    def _choose_fault(self, step: int) -> Callable[[], object]:
        door = self._doors[number := self._chance.randrange(len(self._doors))]
        cable, kill_daemon = partial(self._network.set_cable, number), partial(self._daemon.stop, signal.SIGKILL)
        faults: dict[str, tuple[str, Callable[[], object], Repair]] = {
            "partitions": (f"cable {number}", partial(cable, plugged=False), partial(cable, plugged=True)),
            "kills of the hub": ("hub", partial(self._hub.stop, signal.SIGKILL), self._hub.start),
            "kills of the broker": ("hub", self._hub.kill_broker, lambda: None),
            "deletions of the broker's folder": (
                "hub",
                partial(shutil.rmtree, self._hub.folder.broker, True),
                lambda: None,
            ),
            "kills of a door's link": (door.name, partial(door.stop, signal.SIGKILL), door.start),
            "kills of a door's daemon": ("daemon", kill_daemon, partial(self._daemon.start, wait=False)),
        }
        kind = list(faults)[self._counts["faults"] % len(faults)]
        due = step + self._chance.randint(1, LONGEST_FAULT_STEPS)
        broken, inflict, repair = faults[kind]
        if broken in self._repairs:
            return lambda: None
        self._repairs[broken] = due, repair
        self._counts.update(["faults", kind])
        return inflict

    def _check_removals(self) -> None:
        """Nothing is changed during this check, so what the hub says of a door still holds when the door is read."""
        with suppress(DoorvaultError):  # The hub's link may be starting, and take the folder from under this call.
            confirmed = {name for name, door in self._hub.doors().items() if not door.removals}
            for door in self._doors:
                self._removed[door.name] -= _admitted(self._hub, door.name)
                if door.name in confirmed:
                    newly = self._everyone - _admitted(self._hub, door.name) - self._removed[door.name]
                    self._removed[door.name] |= newly
                    self._counts["confirmed removals"] += len(newly)
        for door in self._doors:
            undone = self._removed[door.name] & _admitted(door, door.name) - _admitted(self._hub, door.name)
            require(not undone, f"{door.name} lets in someone whose removal it had confirmed")

    def _check_events(self, door: SiteNode) -> int:
        with _reading(door) as store:
            membership = store.site.membership()
            assert membership
            own = [
                (one.seq, one.time, one.kind)
                for one in Search(store.database, after=membership.joined_after).oldest(10**9)
            ]

        def copied() -> list[tuple[int | None, float, str]]:
            with _reading(self._hub) as hub:
                events = Search(hub.database, door=door.name).oldest(10**9)
                return [(one.detail.door_seq, one.time, one.kind) for one in events if one.detail.door_seq]

        with suppress(TimeoutError):
            Rig.wait_until(lambda: len(copied()) >= len(own), pause=0.1)
        require(copied() == own, f"events of {door.name} were lost or doubled")
        with self._hub.service() as hub:
            hub.site.verify_log(door.name)
        return len(own)


def _reading(node: SiteNode) -> closing[Store]:
    return closing(Store(node.folder, writable=False))


def _profiles(node: SiteNode, door: str) -> dict[str, Person]:
    """The profiles in this store of those whose groups name the door."""
    with _reading(node) as store, store.database.exclusive():
        store.database.run("BEGIN")  # One snapshot, though another process writes.
        groups = {group_id for group_id, group in store.rules.read().groups.items() if door in group.doors}
        return {person.id: person for person in store.people.everyone() if groups & set(person.groups)}


def _admitted(node: SiteNode, door: str) -> set[str]:
    return {person for person, profile in _profiles(node, door).items() if not profile.suspended}


def _held(node: SiteNode) -> set[str]:
    with _reading(node) as store:
        return {person.id for person in store.people.everyone()}
