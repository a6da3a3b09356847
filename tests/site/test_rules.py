"""The six rules of a site (docs/internals/site.md), against real processes and a real nats-server."""

import asyncio
import shutil
import signal
import ssl
from contextlib import closing, suppress

import nats
import pytest

from device.errors import DoorvaultError
from device.links.site.subjects import HUB, Subjects
from device.schema.events import Kind, LogQuery
from device.schema.people import PersonChanges
from device.schema.site import DoorOrder
from device.site.channel import DoorEnd
from device.site.door.replica import Replica
from device.store.store import Store
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor

FOB = "0009549657"


def reading(node):
    return closing(Store(node.folder, writable=False))


def credentials(node):
    """The broker's address, and the node's name and password there."""
    with reading(node) as store:
        if hub := store.site.hub():
            return hub.broker, Subjects(hub.site_id), HUB, hub.password
        invitation = (membership := store.site.membership()).invitation
        return invitation.broker, Subjects(invitation.site_id), invitation.door_id, DoorEnd(membership).passwords[0]


async def connect(node, errors, tls=True):
    broker, subjects, party, password = credentials(node)
    context = ssl.create_default_context(cadata=broker.certificate) if tls else ssl.create_default_context()
    context.check_hostname, context.verify_flags = False, ssl.VERIFY_DEFAULT

    async def note(error):
        errors.append(str(error))

    options = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0, "error_cb": note}
    return await nats.connect(
        f"tls://{broker.addresses[0]}", user=subjects.user(party), password=password, tls=context, **options
    )


async def overhear(site, act):
    """All that the broker carries while `act` runs, as its own operator would see it."""
    client, heard = await connect(site.hub, []), []

    async def keep(message):
        heard.append((message.subject, message.data))

    await client.subscribe(credentials(site.hub)[1].stored, cb=keep)
    await client.flush()
    await asyncio.to_thread(act)
    await client.flush()
    await client.drain()
    return heard


async def publish(node, messages):
    client = await connect(node, [])
    for subject, data in messages:
        await client.publish(subject, data)
        await asyncio.sleep(0.02)  # The stream keeps only a few for each door.
    await client.drain()


def test_1_deleting_the_brokers_folder_and_killing_it_lose_nothing(site):
    leaver = site.add("Leaver", "makers")
    site.hub.settle()
    site.workshop.stop(signal.SIGKILL)
    with site.workshop.service() as door:
        door.log.note(Kind.LOG_EXPORTED, "while it was away")
    with site.hub.service() as hub:
        hub.people.revoke(leaver)
    site.add("Newcomer", "makers")
    broker = site.hub.folder.broker  # The broker may write a file in it while it is being deleted.
    Rig.wait_until(lambda: shutil.rmtree(broker, ignore_errors=True) or not broker.exists())
    site.hub.kill_broker()
    site.workshop.start()
    site.hub.settle()
    assert site.names(site.street) == site.names(site.workshop) == ["Newcomer"]
    with site.hub.service() as hub:
        events = Rig.wait_until(lambda: hub.log.read(LogQuery(kinds=[Kind.LOG_EXPORTED])))
    assert [(event.door, event.reason) for event in events] == [("workshop", "while it was away")]


def test_2_the_broker_can_neither_read_nor_replay_nor_alter(site, subjects):
    def enrol():
        with site.hub.service() as hub:
            person = subjects[0].enrol(hub)
            hub.people.amend(person, PersonChanges(groups=["makers"]))
            hub.people.issue_fob(person, FOB)
        site.hub.settle()

    heard = asyncio.run(overhear(site, enrol))
    with reading(site.hub) as store:
        person = store.people.named(subjects[0].name)
        record = store.people.record(person.id)
    carried = b"".join(subject.encode() + data for subject, data in heard)
    kept = b""
    for path in site.hub.folder.broker.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # The broker goes on replacing its files.
            kept += path.read_bytes()
    assert len(carried) > 2 * len(record) and kept
    for secret in (b"Quist", b"9549657", b"makers", b"workshop", person.id.encode(), record[200:232], *person.digests):
        assert secret not in carried and secret not in kept

    with site.hub.service() as hub:
        hub.people.amend(person.id, PersonChanges(suspended=True))
    site.hub.settle()
    with reading(site.street) as store:
        revision = Replica(store).revision
    with site.hub.service() as hub:
        logged = hub.log.before_last(0)
    altered = [(subject, data[:-80] + bytes([data[-80] ^ 1]) + data[-79:]) for subject, data in heard]
    asyncio.run(publish(site.hub, [*heard, *altered, *((subject, b"\x00junk") for subject, _ in heard[:2])]))
    site.add("Marker", "members")  # It follows the replayed messages, so they have been dealt with once it arrives.
    site.hub.settle()
    with reading(site.street) as store:
        assert store.people.get(person.id).suspended and Replica(store).revision > revision
    with site.hub.service() as hub:
        assert not [event for event in hub.log.read(LogQuery(after=logged)) if event.door]


def test_2_a_doors_credentials_reach_only_its_own_subjects_over_tls(site):
    _, subjects, street, _ = credentials(site.street)
    workshop = credentials(site.workshop)[2]
    reads = [subjects.delivered(workshop), subjects.commands(workshop), subjects.delivered(HUB), subjects.stored, ">"]
    writes = [
        subjects.to_hub(workshop),
        subjects.to_door(workshop),
        subjects.to_door(street),
        subjects.commands(workshop),
    ]
    writes += [subjects.pull(workshop), subjects.pull(HUB)]
    writes += [f"$JS.API.STREAM.{verb}.{subjects.stream}" for verb in ("DELETE", "PURGE", "MSG.GET")]

    async def denied():
        client = await connect(site.street, errors := [])
        for subject in (*reads, subjects.commands(street)):
            await client.subscribe(subject)
        for subject in (*writes, subjects.to_hub(street)):
            await client.publish(subject, b"")
        await client.flush()
        await client.flush()
        await client.close()
        return [error.split('"')[1] for error in errors if "permissions violation" in error]

    assert asyncio.run(denied()) == [subject.lower() for subject in (*reads, *writes)]
    with pytest.raises((ssl.SSLCertVerificationError, nats.errors.Error)):
        asyncio.run(connect(site.street, [], tls=False))


def test_3_a_door_holds_only_those_who_may_use_it(site):
    site.add("Member", "members")
    maker = site.add("Maker", "makers")
    site.add("Nobody")
    site.hub.admit(cellar := site.node("cellar"))
    cellar.start()
    site.hub.settle()
    assert [site.names(door) for door in (site.street, site.workshop, cellar)] == [["Maker", "Member"], ["Maker"], []]
    with site.hub.service() as hub:
        hub.people.issue_fob(maker, FOB)
        hub.site.set_group_doors("makers", ["street"])
        hub.site.mark_for_enrolment("cellar", True)
    site.hub.settle()
    assert site.names(site.workshop) == [] and site.names(cellar) == ["Maker", "Member", "Nobody"]
    with reading(cellar) as store:
        person, rules = store.people.get(maker), store.rules.read()
        assert not person.digests and not rules.opens(rules.this_door, person)


def test_4_a_stolen_door_changes_nobody_and_expelling_cuts_it_off(site, subjects):
    with site.hub.service() as hub:
        maker = subjects[0].enrol(hub)
        hub.people.amend(maker, PersonChanges(groups=["makers"]))
        hub.people.issue_fob(maker, FOB)
    site.hub.settle()
    site.street.stop()
    with closing(Store(site.street.folder, writable=True)) as store, store.transaction():
        before = store.people.get(maker)
        for person in (before.changed(vault="another"), store.people.new("Thief").changed(groups=before.groups)):
            store.people.put(person)
            Replica(store).offer_enrolment(person.id)
    site.street.start()
    with site.hub.service() as hub:
        Rig.wait_until(lambda: len(hub.log.read(LogQuery(kinds=[Kind.ENROLMENT_DECLINED]))) >= 2)
    site.hub.settle()
    for node in (site.hub, site.workshop, site.street):
        with reading(node) as store:
            assert [(one.name, one.vault) for one in store.people.everyone()] == [(before.name, before.vault)]

    listed = site.command(site.hub, "site", "expel", "Street").stdout
    assert "vaults of: Ida Quist" in listed and "new fobs to: Ida Quist" in listed
    Rig.wait_until(lambda: "may have been expelled" in site.street.output.read_text())
    site.add("Later", "makers")
    site.hub.settle()
    assert list(site.hub.doors()) == ["workshop"] and site.names(site.street) == ["Ida Quist"]


def test_5_a_cut_off_door_works_is_named_and_gets_no_stale_command(site):
    maker = site.add("Maker", "makers")
    with site.hub.service() as hub:
        code = hub.people.issue_code(maker)
    with Rig() as rig, SimulatedDoor(site.home / "workshop", rig, door={"unlock_seconds": 0.2}) as daemon:
        daemon.start(wait=False)  # `site run` makes way for it.
        Rig.wait_until(lambda: (state := site.hub.doors()["workshop"].state) and state.running)
        with site.hub.service() as hub:
            _, tries = site.until_answered(lambda: hub.site.order("workshop", DoorOrder(action="unlock")))
        unlocked = len(daemon.events("unlocked"))
        assert 1 <= rig.wait_until(lambda: rig.unlocks) <= unlocked <= tries

        site.workshop.process.send_signal(signal.SIGSTOP)  # The broker holds what comes for it meanwhile.
        try:
            with site.hub.service() as hub, pytest.raises(DoorvaultError, match=r"expired|not connected"):
                hub.site.order("workshop", DoorOrder(action="unlock"))
            said = site.command(site.hub, "revoke", "Maker").stderr
            assert "not confirmed" in said and "workshop" in said
            assert daemon.type(code)["kind"] == "granted"
        finally:
            site.workshop.process.send_signal(signal.SIGCONT)
        site.hub.settle()
        assert daemon.type(code)["kind"] == "refused" and len(daemon.events("unlocked")) == unlocked
        assert [event["person"] for event in daemon.events("granted")] == [None]
    with site.hub.service() as hub:
        granted = Rig.wait_until(lambda: hub.log.read(LogQuery(kinds=["granted"], door="workshop")))
        assert [event.person_id for event in granted] == [None] and hub.site.verify_log("workshop").last > 1


def test_6_what_a_door_learns_stays_with_it(unstarted, subjects):
    site, resident = unstarted.start(), subjects[0]
    with site.hub.service() as hub:
        person = resident.enrol(hub)
        hub.people.amend(person, PersonChanges(groups=["makers"]))
    site.hub.settle()

    def records():
        for node in (site.hub, site.street, site.workshop):
            with reading(node) as store:
                yield store.people.record(person)

    (enrolled,) = set(records())
    with Rig() as rig, SimulatedDoor(site.home / "street", rig, recognition={"job_seconds": 100}) as daemon:
        daemon.start()
        assert any(
            daemon.visit([next(resident.touches), next(resident.touches)])["kind"] == "granted" for _ in range(4)
        )
    at_hub, learnt, at_workshop = records()
    assert at_hub == at_workshop == enrolled != learnt
    with site.hub.service() as hub:
        hub.people.rename(person, "Ida Berg")
    site.hub.settle()
    assert list(records()) == [enrolled, learnt, enrolled] and site.names(site.street) == ["Ida Berg"]
