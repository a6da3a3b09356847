"""The service's own guarantees. Recognition is a stand-in here, so that races can be staged; a finger is one pixel."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgpack
import numpy as np
import pytest

from device.errors import DoorvaultError
from device.recognition.record import Record, TraitEntry
from device.rpc import codec as wire
from device.rpc.client import dial
from device.rpc.operations import Caller
from device.rpc.server import Server
from device.schema.door import DaemonStatus
from device.schema.enrolment import NewRecord
from device.schema.message import VERSION
from device.sensors import lease as live
from device.service.base import Host
from device.service.connect import connect
from device.service.service import Service
from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.traits.base import Sample, Unusable
from device.vault.seal import Lock
from tests.service.helpers import enrol, everyone, id_of


def touches(finger, count=3, side=1):
    return {"finger": [Sample(np.full((side, side), finger, np.uint8))] * count}


def record_of(finger):
    return Record("", Lock(9, b"", 0), {"finger": TraitEntry("", 0, bytes([finger]), b"", b"")}, b"").pack()


class Parts:
    """Stands in for recognition, its engine, the sensors and the door."""

    def __init__(self, store):
        self.store, self.records, self.meanwhile = store, {}, lambda: None
        self.reserved, self.side, self.enough = False, 300, 0
        self.engine, self.clock = self, Timekeeper(store, None)

    def status(self):
        return DaemonStatus(running=True)

    def check(self, trait, sample):
        return {"quality": 1.0}

    def coverage(self, touches):
        return {}

    def owners(self, touch):
        return []

    def needs_more(self, touches, pin):
        return len(touches) < self.enough

    def enrol(self, person, samples, options, proof):
        if not (finger := samples["finger"][0].pixels[0, 0]):
            raise Unusable("press harder")
        record = record_of(finger)
        owner = next((who for who, held in self.records.items() if held == record and who != person), None)
        self.meanwhile()
        return NewRecord(duplicate_of=owner) if owner else NewRecord(packed=record)

    def refresh(self, person):
        self.records[person] = self.store.people.record(person)

    @contextmanager
    def reserve(self):
        self.reserved = True
        yield self
        self.reserved = False

    def working_traits(self):
        return ["finger"]

    def interrupt(self):
        pass

    def capture(self, trait):
        return touches(9, side=self.side)["finger"][0]


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / ("longer than an AF_UNIX address " * 5) / "state?#%")
    initialise(folder)
    return folder


@pytest.fixture
def parts(folder):
    return Parts(Store(folder, writable=True))


@pytest.fixture
def service(folder, parts):
    host = Host(parts.store, parts, live.SensorLender(parts.reserve), parts)
    with folder.try_lock():
        server = Server(folder, lambda caller: Service(host, caller))
        threading.Thread(target=server.serve, daemon=True).start()
        yield Service(host, Caller())
        server.close()


@pytest.fixture
def door(folder, service):
    with connect(folder, write=True) as remote:
        assert remote.lock.status().running
        yield remote


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_person_keeps_their_id_from_adding_to_revoking(door, parts):
    person = door.people.add("p01").id
    assert enrol(door, "P01", touches(1)).id == door.people.rename(person, "résident").id == person
    assert [(event.kind, event.person) for event in door.log.read({"after": 1})] == [
        (kind, "résident") for kind in ("added", "enrolled", "renamed")
    ]
    door.people.revoke(id_of(door, "RÉSIDENT"))
    assert parts.records == {person: None}
    assert everyone(door) == []
    assert {event.person for event in door.log.read({})} == {None}
    assert door.log.verify().last == 5


def test_replacing_needs_asking_and_a_failed_try_keeps_the_old_record(door, parts):
    person = enrol(door, "p01", touches(1)).id
    with pytest.raises(DoorvaultError, match="--replace"):
        enrol(door, "p01", touches(2))
    with pytest.raises(Unusable, match="press harder"):
        enrol(door, "p01", touches(0), replace=True)
    assert parts.store.people.record(person) == record_of(1)
    enrol(door, "p01", touches(2), replace=True)
    assert parts.records == {person: record_of(2)}


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (touches(0), "press harder"),
        (touches(1, 2), "at least 3 touches"),
        (touches(1, 13), "at most 12"),
        ({"face": touches(1)["finger"]}, "not enough"),
        (touches(1) | {"ear": touches(1)["finger"]}, "cannot enrol ear"),
    ],
)
def test_a_failed_enrolment_leaves_nothing(door, folder, samples, cause):
    before = folder.database.read_bytes()
    with pytest.raises(DoorvaultError, match=cause):
        enrol(door, "p01", samples)
    assert folder.database.read_bytes() == before


def test_concurrent_enrolments_store_one_finger_once(folder, service, parts):
    parts.meanwhile = lambda: time.sleep(0.05)

    def enrol_one(name):
        with connect(folder, write=True) as door:
            enrol(door, name, touches(7))

    with ThreadPoolExecutor(4) as pool:
        errors = [job.exception() for job in [pool.submit(enrol_one, f"p0{n}") for n in range(4)]]
    (winner,) = everyone(service)
    assert [str(error) for error in errors if error] == [f"this finger is already enrolled, for {winner.name}"] * 3


def test_an_enrolment_does_not_bring_back_someone_revoked_meanwhile(service, parts):
    service.people.add("p01")
    parts.meanwhile = lambda: service.people.revoke(id_of(service, "p01"))
    with pytest.raises(DoorvaultError, match="revoked during"):
        enrol(service, "p01", touches(1))
    assert everyone(service) == []


@pytest.mark.parametrize(("side", "needed"), [(300, 4), (192, 8)])
def test_a_small_sensor_needs_more_touches(door, parts, side, needed):
    parts.side = side
    door.enrolment.begin({"name": "p01"}, ["finger"])
    (report,) = door.enrolment.step().taken["finger"]
    assert (report.taken, report.needed) == (1, needed)


@pytest.mark.parametrize(("enough", "taken"), [(0, 4), (6, 6), (99, 12)])
def test_more_touches_are_asked_for_while_the_vault_would_be_too_weak(door, parts, enough, taken):
    parts.enough = enough
    door.enrolment.begin({"name": "p01"}, ["finger"])
    while (state := door.enrolment.step()).stage == "finger":
        assert state.taken["finger"][-1].taken < state.taken["finger"][-1].needed
    assert (state.stage, state.taken["finger"][-1].taken, state.taken["finger"][-1].needed) == ("save", taken, taken)


def test_a_session_is_exclusive_and_ends_when_its_client_goes(folder, service, parts):
    with connect(folder, write=True) as door:
        door.enrolment.begin({"name": "p01"}, ["finger"])
        with pytest.raises(DoorvaultError, match="someone else"):
            service.enrolment.begin({"name": "p02"}, ["finger"])
        assert parts.reserved
    eventually(lambda: not parts.reserved)


def test_an_idle_session_ends_by_itself(door, parts, monkeypatch):
    monkeypatch.setattr(live, "ABANDONED_AFTER", 0.01)
    door.enrolment.begin({"name": "p01"}, ["finger"])
    eventually(lambda: not parts.reserved)
    state = door.enrolment.step()
    assert "left idle" in state.advice and state.paused and not state.taken


@pytest.mark.parametrize(
    "message",
    [
        [VERSION, "people._person", ["p01"], {}],
        [VERSION + 1, "people.find", [], {}],
        [VERSION - 1, "people", [], {}],
        [VERSION, "people.add", [], {}],
        "text",
    ],
)
def test_a_wrong_request_gets_an_error(folder, door, message):
    with dial(folder) as connection:
        wire.send(connection, message)
        assert wire.receive(connection)[0] in ("error", "DoorvaultError")


@pytest.mark.parametrize(
    "raw",
    [
        b"\xff\xff\xff\xff",
        b"\0\0\0\1\xc1",
        b"\0\0\x10\0" + b"\x91" * 4096,
        b"\0\0\0\3" + msgpack.packb(msgpack.ExtType(1, b"x")),
    ],
    ids=["huge", "not msgpack", "deep", "bad image"],
)
def test_nonsense_is_hung_up_on_and_harms_no_other_client(folder, door, raw):
    with dial(folder) as connection:
        connection.sendall(raw)
        assert connection.recv(1) == b""
    assert everyone(door) == []


def test_without_a_daemon_writers_take_turns_and_readers_do_not_wait(folder):
    folder.socket.touch()  # as a killed daemon leaves it

    def add(name):
        with connect(folder, write=True) as door:
            door.people.add(name)

    with ThreadPoolExecutor() as pool:
        with connect(folder, write=True) as first:
            waiting = pool.submit(add, "P01")
            first.people.add("p01")
            with connect(folder, write=False) as reader:
                assert [person.name for person in everyone(reader)] == ["p01"]
        assert "already someone" in str(waiting.exception())
