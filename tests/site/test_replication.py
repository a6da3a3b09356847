"""What reaches a door, in which order, and what may be changed there."""

import json
import time
from unittest.mock import Mock

import pytest

from device.access.fob_numbers import FobNumber
from device.console.accounts import Accounts
from device.errors import DoorvaultError
from device.recognition.record import Record, TraitEntry
from device.rpc.operations import Caller, dispatcher
from device.schema.events import Kind
from device.schema.people import PersonChanges
from device.service.authorise import authorise
from device.service.service import Service
from device.service.site.link import hub_trouble
from device.site import messages
from device.site.channel import Session
from device.site.door import member
from device.site.door.replica import Replica
from device.site.hub import conversation, doors, hub, outbox
from device.store.audit import LogBroken
from device.vault.seal import Lock


@pytest.fixture
def street(wired):
    door = wired.admit("street")
    wired.group("members", "street")
    wired.pump()
    return door


def refusal(party, name):
    with party.store.transaction():
        reason = authorise(party.store, party.host.door.clock, party.person(name), None)
    return reason and reason.name


def test_the_hubs_own_door_is_opened_only_by_groups_that_name_it(wired, street):
    wired.add("Founder", "default")
    wired.add("Member", "members")
    wired.pump()
    assert [refusal(wired.hub, "Founder"), refusal(wired.hub, "Member")] == [None, "OTHER_DOORS"]
    assert street.names() == ["Member"] and refusal(street, "Member") is None


@pytest.mark.parametrize("before_the_site", [True, False])
def test_fobs_and_codes_work_at_the_doors(wired, before_the_site):
    if before_the_site:
        wired.hub.store.close()
        wired.hub = wired.party("first door")
    people = wired.hub.service.people
    code = people.issue_code(person := people.add("Greta").id)
    people.issue_fob(person, "0009549657")
    if before_the_site:
        wired.hub.service.site.create("hub", "127.0.0.1:4222", [])
    street = wired.admit("street")
    wired.hub.service.site.set_group_doors("default", ["hub", "street"])
    wired.pump()
    for party in (wired.hub, street):
        assert party.store.people.holder(code).id == party.store.people.holder("0009549657").id == person
    assert (street.store.people.fob_key() == wired.hub.store.keys.tag_key) == before_the_site


def test_a_door_that_was_away_gets_the_removals_first(wired, street, monkeypatch):
    suspended, revoked = wired.add("Suspended", "members"), wired.add("Revoked", "members")
    wired.pump()
    street.online = False
    for number in range(6):
        wired.add(f"Early {number}", "members")
        wired.hub.service.people.amend(suspended, PersonChanges(suspended=number > 2))
    wired.hub.service.people.revoke(revoked)
    wired.add("Late", "members")
    (listed,) = wired.hub.service.site.doors()
    assert (listed.behind, listed.removals) == (9, 2) and wired.hub.service.site.unconfirmed() == ["street"]
    monkeypatch.setattr(outbox, "ITEMS_A_BATCH", 2)
    wired.reconnect(street)
    while "Revoked" in street.names():
        assert wired.round()
    assert street.names() == ["Suspended"] and street.person("Suspended").suspended
    wired.pump()
    assert len(street.names()) == 8 and wired.hub.service.site.unconfirmed() == []


def test_a_change_costs_as_many_statements_among_many_people_as_among_few(wired, street):
    def statements_to_revoke():
        person, statements = wired.add("Leaver", "members"), []
        wired.pump()
        for party in (wired.hub, street):
            party.store.database._sql.set_progress_handler(lambda: statements.append(1), 1)
        wired.hub.service.people.revoke(person)
        wired.pump()
        return len(statements)

    among_few = statements_to_revoke()
    with wired.hub.store.transaction():
        for number in range(500):
            wired.add(f"Member {number}", "members")
    assert len(street.names()) == 0 and statements_to_revoke() < 2 * among_few and len(street.names()) == 500


def test_every_message_ever_carried_can_be_replayed_in_any_order_and_changes_nothing(wired, street):
    person = wired.add("Greta", "members")
    wired.pump()
    wired.hub.service.people.amend(person, PersonChanges(groups=[]))
    wired.pump()
    logged = len(wired.hub.events())
    for restarted in (False, True):
        for party, envelope in [*wired.carried, *reversed(wired.carried)]:
            party.host.site_side = None if restarted else party.host.site_side
            party.inbox.append(envelope)
            party.exchange()
    assert street.names() == [] and len(wired.hub.events()) == logged


def test_a_command_is_obeyed_once_with_the_rights_of_whoever_gave_it(wired, street):
    (talk,) = wired.hub.host.site_side.conversations.values()

    def send(role, deadline=600.0):
        command = messages.Command(
            id=role.encode(), order={"action": "lockdown"}, account="Ann", role=role, deadline=deadline
        )
        street.inbox += [talk.command(command).envelope] * 2
        wired.pump()
        return talk.answers.get(command.id, "no answer")

    assert "needs the role owner" in send("enroller") and send("owner", deadline=-1) == "no answer"
    assert not street.store.rules.read().lockdown
    assert send("owner") is None
    assert [(event.door, event.account) for event in wired.hub.events(kinds=["lockdown"])] == [("street", "Ann")]
    assert not wired.hub.service.lock.mode().lockdown and wired.hub.service.lock.mode().revision == 0


def test_the_sites_lockdown_and_the_doors_own_end_apart(wired, street):
    wired.add("Greta", "members")
    wired.hub.service.lock.lock_down()
    wired.pump()
    assert refusal(street, "Greta") == "LOCKDOWN"
    with pytest.raises(DoorvaultError, match="whole site"):
        street.service.lock.end_lockdown()
    street.service.lock.lock_down()
    wired.hub.service.lock.end_lockdown()
    wired.pump()
    assert refusal(street, "Greta") == "LOCKDOWN"
    street.service.lock.end_lockdown()
    assert refusal(street, "Greta") is None


CHANGES = [
    lambda door, person: door.people.add("Stranger"),
    lambda door, person: door.people.amend(person, PersonChanges(ends="2099-01-01")),
    lambda door, person: door.people.rename(person, "Other"),
    lambda door, person: door.people.revoke(person),
    lambda door, person: door.people.issue_code(person),
    lambda door, person: door.people.issue_fob(person, "0009549657"),
    lambda door, person: door.people.withdraw(person, "code"),
    lambda door, person: door.visitors.add("Plumber", "2099-01-01 10:00"),
    lambda door, person: door.rules.set_keyholders(["members"]),
    lambda door, person: door.rules.add_group("night", "always"),
    lambda door, person: door.rules.change_group("members", "never"),
    lambda door, person: door.rules.delete_group("members"),
    lambda door, person: door.rules.add_holidays(["2099-01-01"]),
    lambda door, person: door.site.set_group_doors("default", ["street"]),
    lambda door, person: door.enrolment.begin({"name": "Stranger"}, ["finger"]),
]


def test_people_and_groups_cannot_be_changed_at_a_door(wired, street):
    wired.hub.service.people.issue_code(person := wired.add("Greta", "members"))
    wired.pump()
    before = street.store.people.everyone(), street.store.rules.values()
    for change in CHANGES:
        with pytest.raises(DoorvaultError, match=r"hub, 127\.0\.0\.1"):
            change(street.service, person)
    assert (street.store.people.everyone(), street.store.rules.values()) == before
    assert street.service.rules.set_open_hours("sat 09:00-10:00") == "sat 09:00-10:00"


def test_a_visitor_names_their_doors_and_their_uses_add_up_across_them(wired, street):
    cellar, workshop, visitors = wired.admit("cellar"), wired.admit("workshop"), wired.hub.service.visitors
    with pytest.raises(DoorvaultError, match="say which doors"):
        visitors.add("Plumber", "2099-01-01 10:00")
    added = visitors.add("Plumber", "2099-01-01 10:00", uses=2, doors=["Street", "cellar"])
    wired.pump()
    assert workshop.names() == [] and refusal(wired.hub, "Plumber") == "OTHER_DOORS"
    for door in (street, cellar):
        assert door.store.people.holder(added.new_code)
        door.store.audit.append(Kind.GRANTED, added.id)
        wired.pump()
        wired.pump()
    assert not street.store.people.holder(added.new_code)


def test_a_fob_that_is_held_to_a_doors_reader_can_be_issued_at_the_hub(wired, street):
    person, fobs = wired.add("Greta", "members"), wired.hub.service.fobs
    street.host.unknown_fobs.add(FobNumber(9549657, "0009549657"), time.monotonic(), lambda: None)
    wired.pump()
    (seen,) = fobs.presented()
    assert (seen.door, seen.ending) == ("street", "57")
    fobs.issue_presented(person, seen.id)
    wired.pump()
    assert street.store.people.holder("0009549657").id == person and fobs.presented() == []


def test_a_doors_odd_event_does_not_make_the_hubs_log_unreadable(wired, street):
    for odd in ({"member": 5, "cursor": []}, {"scores": {"finger": float("nan")}}, {"door": "cellar"}):
        detail = Mock(model_dump_json=Mock(return_value=json.dumps(odd)))
        street.store.audit.append(Kind.EXIT, "nobody's ID", detail)
    wired.reconnect(street)
    wired.pump()
    assert [(event.door, event.person_id) for event in wired.hub.events(kinds=["exit"])] == [("street", None)] * 3


def test_a_lockdown_that_the_hubs_disk_refuses_is_not_called_confirmed(wired, street):
    wired.hub.store.rules.pending.add("lockdown")
    assert wired.hub.service.site.unconfirmed() == ["street"]
    wired.hub.store.save_pending_lockings()
    wired.pump()
    assert street.store.rules.read().lockdown and wired.hub.service.site.unconfirmed() == []


def test_one_doors_impossible_message_does_not_hold_up_the_others(wired, street, caplog):
    desk = wired.admit("desk", enrols=True)
    visitor = wired.hub.service.visitors.add("Plumber", "2099-01-01 10:00", doors=["desk"]).id
    wired.pump()
    lock = Lock(k=9, salt=b"", check=0)
    record = Record(visitor, lock, {"finger": TraitEntry("", 0, b"", b"", b"")}, b"").pack()
    with desk.store.transaction():  # The hub cannot store a visitor who has a vault.
        desk.store.people.put(desk.person("Plumber").changed(traits=["finger"]))
        desk.store.people.set_record(visitor, record)
        Replica(desk.store).offer_enrolment(visitor)
    wired.reconnect(desk)
    wired.add("Greta", "members")
    for _ in range(8):
        wired.round()
    assert street.names() == ["Greta"] and not wired.hub.person("Plumber").traits
    assert "could not be taken" in caplog.text


def test_accounts_are_the_hubs(wired, monkeypatch):
    monkeypatch.setattr("device.console.accounts.COST", [16, 1, 1])
    door, password = wired.party("street"), "correct horse battery"
    at_hub, at_door = Accounts(wired.hub.folder), Accounts(door.folder)
    at_door.add(door.service, "Installer", "owner", password)
    for name in ("Ann", "Bo"):
        at_hub.add(wired.hub.service, name, "owner", password)
    wired.admit(door)
    token = at_door.issue_token(door.service, "script", "viewer", "Bo").token
    assert at_door.by_password("Bo", password) and at_door.by_token(token) and not at_door.account("Installer")
    with pytest.raises(DoorvaultError, match="at its hub"):
        at_door.set_password(door.service, "Bo", "another long password")
    at_hub.remove(wired.hub.service, "Bo")
    wired.pump()
    assert [account.name for account in at_door.accounts()] == ["Ann"] and not at_door.by_token(token)


def test_comparing_digests_mends_a_door_that_has_drifted(wired, street):
    kept, damaged = wired.add("Kept", "members"), wired.add("Damaged", "members")
    wired.pump()
    with street.store.transaction():
        street.store.people.remove(kept)
        street.store.people.put(street.store.people.new("Intruder"))
        street.store.database.run("UPDATE people SET profile = x'00' WHERE id = ?", (damaged,))
    street.store.people.drop_index()
    wired.reconnect(street)
    wired.pump()
    assert street.names() == ["Damaged", "Kept"]


def test_an_invitation_works_once_and_expires(wired, monkeypatch):
    first, second = wired.party("first"), wired.party("second")
    invitation, _ = wired.hub.service.site.invite("street")
    wired.hub.service.site.set_group_doors("default", ["street"])
    wired.add("Greta", "default")
    for door in (first, second):
        door.service.site.join(invitation)
        wired.doors = {door.store.site.membership().invitation.door_id: door}
        wired.pump()
    assert (first.names(), second.names()) == (["Greta"], [])
    monkeypatch.setattr(doors, "INVITATION_DAYS", 0)
    wired.admit("late")
    assert "expired" in wired.hub.service.site.doors()[0].problem


def test_a_replacement_takes_the_dead_doors_place_and_an_expelled_name_starts_empty(wired, street):
    wired.add("Greta", "members")
    wired.pump()
    replacement = wired.admit("new board", "Street", replace=True)
    wired.add("Later", "members")
    wired.pump()
    assert (street.names(), replacement.names()) == (["Greta"], ["Greta", "Later"])
    wired.hub.service.site.expel("street")
    assert wired.admit("third board", "street").names() == []


def test_a_door_that_leaves_gives_nobody_more_access(wired):
    door = wired.admit("street", enrols=True)
    wired.group("members", "street", hours="mon 01:00-02:00")
    wired.add("Both", "members", "default")
    wired.add("Elsewhere", "default")
    wired.hub.service.lock.lock_down()
    wired.pump()
    door.service.site.leave()
    assert door.names() == ["Both"] and door.store.rules.read().lockdown
    assert {group.name: group.hours for group in door.service.rules.groups()} == {
        "default": "never",
        "members": "mon 01:00-02:00",
    }
    door.service.people.add("Own")


def test_both_sides_say_when_the_other_is_silent(wired, street, monkeypatch):
    monkeypatch.setattr(hub, "SILENT_SECONDS", 0)
    monkeypatch.setattr(member, "CUT_OFF_SECONDS", 0)
    wired.hub.exchange(), wired.hub.exchange()
    assert "cannot be reached" in hub_trouble(street.host)
    monkeypatch.undo()
    wired.reconnect(street)
    wired.pump()
    assert [event.kind for event in wired.hub.events(kinds=["door-silent", "door-back"], door="street")] == [
        "door-silent",
        "door-back",
    ]
    assert hub_trouble(street.host) is None


def test_a_door_cannot_flood_the_log_and_its_broken_chain_is_not_the_hubs(wired, street, monkeypatch):
    monkeypatch.setattr(conversation, "EVENTS_AN_HOUR", 100)
    with street.store.transaction():
        for _ in range(500):
            street.store.audit.append(Kind.EXIT)
        street.store.database.run("UPDATE events SET kind = 'granted' WHERE seq = 300")
    wired.pump()
    assert len(wired.hub.events(kinds=["exit"])) == 200 and wired.hub.service.site.verify_log("street").last > 200
    monkeypatch.setattr(conversation, "EVENTS_AN_HOUR", 1000)
    wired.reconnect(street)
    wired.pump()
    with pytest.raises(LogBroken, match="street is broken: event 300 was altered"):
        wired.hub.service.site.verify_log("street")
    wired.hub.service.log.verify()
    assert {event.door for event in wired.hub.events(door="HUB")} == {None}


@pytest.mark.parametrize("newer", ["hub", "door"])
@pytest.mark.parametrize("compatible", [True, False])
def test_a_newer_release_works_or_both_sides_say_why_not(wired, street, monkeypatch, newer, compatible):
    """The newer side states a higher protocol, and sends a field that the older does not know."""
    newer_party, frame = wired.hub if newer == "hub" else street, Session.frame

    def newer_frame(session, body):
        made = frame(session, body)
        extended = made.body and messages.msgpack.packb(messages.msgpack.unpackb(made.body) | {"new_field": 1})
        return made.changed(release="9.0", body=extended)

    def exchange(run=newer_party.exchange):
        with monkeypatch.context() as patch:
            patch.setattr(messages, "PROTOCOL", 2)
            patch.setattr(messages, "OLDEST_PROTOCOL", 1 if compatible else 2)
            patch.setattr(Session, "frame", newer_frame)
            return run()

    newer_party.exchange = exchange
    wired.reconnect(street)
    wired.pump()
    wired.add("Greta", "members")
    wired.pump()
    (listed,), alarm = wired.hub.service.site.doors(), hub_trouble(street.host)
    if compatible:
        assert street.names() == ["Greta"] and listed.problem is alarm is None
    else:
        assert street.names() == [] and listed.behind == 1
        assert listed.problem.endswith("upgrade the door" if newer == "hub" else "upgrade the hub")
        assert alarm.endswith("upgrade this door" if newer == "hub" else "upgrade the hub")


def test_the_link_process_can_only_pass_sealed_messages(wired):
    call = dispatcher(Service(wired.hub.host, caller := Caller(role="site")), caller)
    assert call("site_link.access", (), {}).door_id is None
    for operation in ("people.find", "log.read", "site.invite", "backups.begin_download"):
        with pytest.raises(DoorvaultError, match="needs the role"):
            call(operation, (), {})


@pytest.mark.parametrize("limit", ["holiday", "keyholders", None])
def test_joining_ends_open_hours_whose_limits_the_hub_does_not_know(wired, limit):
    door = wired.party("shop")
    hours = door.service.rules.set_open_hours("mon-fri 09:00-17:00")
    if limit == "holiday":
        door.service.rules.add_holidays(["2099-12-24"])
    elif limit == "keyholders":
        door.service.rules.set_keyholders(["default"])
    assert door.service.site.join(wired.hub.service.site.invite("shop")[0]).open_hours_end == bool(limit)
    wired.admit(door)
    assert door.service.lock.mode().open_hours == ("never" if limit else hours)
