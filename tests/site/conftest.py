"""`site` is real processes and a real nats-server. `wired` is the same stores and services in this process, with their
sealed messages passed by hand, so that a test can drop, keep and repeat them."""

import os
import re
import subprocess
from contextlib import ExitStack, closing

import pytest

from device.errors import DoorvaultError
from device.rpc.operations import Caller
from device.schema.events import LogQuery
from device.schema.people import PersonChanges
from device.service.connect import local_host
from device.service.service import Service
from device.service.setup import initialise
from device.site.hub import hub as hub_module
from device.store.folder import Folder
from device.store.store import Store
from sim.endurance.ground import Subject
from sim.simulated_door import DOORVAULT
from sim.site.node import SiteNode
from tests.peers import program
from tests.ports import reserved_port

UNANSWERED, MOST_TRIES = "the command has expired|is not connected", 4


class Party:
    """A hub or a door in this process."""

    def __init__(self, home):
        initialise(folder := Folder(home / "state"))
        self.name, self.folder, self.inbox, self.online, self.is_new = home.name, folder, [], True, True
        self.open()

    def open(self):
        self.store = Store(self.folder, writable=True)
        self.host = local_host(self.store)
        self.service, self.is_new = Service(self.host, Caller()), True

    def exchange(self):
        envelopes, self.inbox, reconnected, self.is_new = self.inbox, [], self.is_new, False
        return self.service.site_link.exchange(envelopes, reconnected).parcels

    def names(self):
        return [person.name for person in self.store.people.everyone()]

    def person(self, name):
        return self.store.people.named(name)

    def events(self, **query):
        return self.service.log.read(LogQuery(**query))


class Wired:
    def __init__(self, home):
        self.home, self.hub, self.doors, self.carried = home, Party(home / "hub"), {}, []
        self.hub.service.site.create("hub", "127.0.0.1:4222", [])

    def party(self, name):
        return Party(self.home / name)

    def admit(self, door, name=None, **options):
        door = self.party(door) if isinstance(door, str) else door
        door.service.site.join(self.hub.service.site.invite(name or door.name, **options)[0])
        self.doors[door.store.site.membership().invitation.door_id], door.is_new = door, True
        self.pump()
        return door

    def group(self, name, *doors, hours="always"):
        self.hub.service.rules.add_group(name, hours)
        self.hub.service.site.set_group_doors(name, list(doors))

    def add(self, name, *groups, **changes):
        return self.hub.service.people.add(name, PersonChanges(groups=list(groups), **changes)).id

    def round(self):
        """Lets everyone speak once. Returns whether anyone did."""
        sent = [(door, parcel) for door in self.doors.values() if door.online for parcel in door.exchange()]
        self.hub.inbox += [parcel.envelope for _, parcel in sent]
        answers = self.hub.exchange()
        for parcel in answers:
            if (door := self.doors.get(parcel.door_id)) and door.online:
                door.inbox.append(parcel.envelope)
                self.carried.append((door, parcel.envelope))
        self.carried += [(self.hub, parcel.envelope) for _, parcel in sent]
        return bool(sent or answers)

    def pump(self):
        for _ in range(200):
            if not self.round():
                return
        raise AssertionError("the hub and its doors never fell quiet")

    def reconnect(self, door):
        door.online = door.is_new = True


@pytest.fixture
def wired(tmp_path, monkeypatch):
    monkeypatch.setattr(hub_module, "REVIEW_SECONDS", 0)
    made = Wired(tmp_path)
    yield made
    for party in (made.hub, *made.doors.values()):
        party.store.close()


@pytest.fixture(scope="session")
def subjects():
    return [Subject(name, seed) for seed, name in enumerate(("Ida Quist", "Omar Reyes"), start=1)]


class Site:
    """A hub and the doors `street` and `workshop`. The group `members` opens the first, and `makers` both."""

    def __init__(self, home, stack):
        self.home, self.stack = home, stack
        self.address = f"127.0.0.1:{stack.enter_context(reserved_port())}"
        self.hub, self.street, self.workshop = map(self.node, ("hub", "street", "workshop"))

    def node(self, name):
        return self.stack.enter_context(SiteNode(self.home / name))

    def start(self):
        self.hub.create(self.address)
        self.hub.admit(self.street)
        self.hub.admit(self.workshop)
        with self.hub.service() as hub:
            for group, doors in (("members", ["street"]), ("makers", ["street", "workshop"])):
                hub.rules.add_group(group, "always")
                hub.site.set_group_doors(group, doors)
        for node in (self.hub, self.street, self.workshop):
            node.start()
        self.hub.settle()
        return self

    def add(self, name, *groups):
        with self.hub.service() as hub:
            return hub.people.add(name, PersonChanges(groups=list(groups))).id

    def until_answered(self, give_order):
        """Returns the order's result and the number of tries that it took.

        An order expires after 3 s, so on a stalled machine it must be given again. An earlier try may have been carried
        out, although its answer came too late.
        """
        tries = 0
        while True:
            tries += 1
            self.hub.settle()
            try:
                return give_order(), tries
            except (DoorvaultError, AssertionError) as error:  # The API's checked client raises the second.
                if tries == MOST_TRIES or not re.search(UNANSWERED, str(error)):
                    raise

    @staticmethod
    def names(node):
        with closing(Store(node.folder, writable=False)) as store:
            return [person.name for person in store.people.everyone()]

    @staticmethod
    def command(node, *words, typed="", ok=True):
        environment = os.environ | {"DOORVAULT_STATE": str(node.folder.root)}
        done = subprocess.run(
            [*DOORVAULT, *map(str, words)], env=environment, input=typed, capture_output=True, text=True
        )
        assert (done.returncode == 0) == ok and "Traceback" not in done.stderr, done.stderr
        return done


@pytest.fixture
def unstarted(tmp_path):
    program("nats-server")
    with ExitStack() as stack:
        yield Site(tmp_path, stack)
    assert not [path for path in tmp_path.glob("*/*.txt") if "Traceback" in path.read_text()]


@pytest.fixture
def site(unstarted):
    return unstarted.start()
