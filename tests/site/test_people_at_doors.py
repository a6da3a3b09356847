"""People who were enrolled at a door: before it joined, or since it was marked for enrolment."""

import pytest

from device.errors import Conflict, DoorvaultError
from device.schema.events import Kind
from device.schema.people import PersonChanges
from device.worker.recognition import attempting
from tests.service.helpers import enrol


def opens_for(party, subject):
    """The name of the person as whom the door's own recognition takes one of the subject's enrolled touches."""
    with attempting(party.host.recognition.engine, {}) as attempt:
        person = party.store.people.get(attempt.offer("finger", subject.enrolment["finger"][0]).person or "")
    return person and person.name


def test_someone_enrolled_at_a_marked_door_gets_in_at_the_others(wired, subjects):
    (ida, omar), desk, street = subjects, wired.admit("desk", enrols=True), wired.admit("street")
    wired.group("members", "street")
    wired.add(ida.name, "members")
    wired.pump()
    with pytest.raises(DoorvaultError, match="not marked for enrolment"):
        enrol(street.service, ida.name, ida.enrolment)
    with pytest.raises(DoorvaultError, match="at its hub"):
        enrol(desk.service, ida.name, ida.enrolment, changes={"groups": ["members", "default"]})
    enrol(desk.service, ida.name, ida.enrolment)
    enrol(desk.service, omar.name, omar.enrolment, changes={"groups": ["members"]})
    wired.pump()
    assert [opens_for(party, one) for party in (street, desk) for one in subjects] == [ida.name, omar.name] * 2
    assert wired.hub.person(ida.name).traits == ["finger"] and not wired.hub.events(kinds=[Kind.ENROLMENT_DECLINED])
    with pytest.raises(DoorvaultError, match=f"already enrolled, for {ida.name}"):
        enrol(desk.service, "Twin", ida.enrolment)
    wired.hub.service.people.revoke(wired.hub.person(ida.name).id)
    wired.pump()
    assert opens_for(street, ida) is None


def test_an_enrolment_that_crosses_a_revocation_is_declined(wired, subjects):
    desk, person = wired.admit("desk", enrols=True), wired.add(subjects[0].name, "default")
    wired.pump()
    enrol(desk.service, subjects[0].name, subjects[0].enrolment)
    wired.hub.service.people.revoke(person)
    wired.pump()
    assert wired.hub.names() == desk.names() == desk.store.people.enrolled() == []


def test_a_door_brings_its_people_without_enrolling_them_again(wired, subjects):
    (ida, omar), old, street, hub = subjects, wired.party("workshop"), wired.admit("street"), wired.hub.service
    wired.group("members", "street")
    wired.add(ida.name, "members", member="17")
    wired.add("Sam Lee", "members")
    wired.add("Banned Here", "members", member="5")
    enrol(old.service, ida.name, ida.enrolment, changes={"member": "17"})
    old.service.people.issue_fob(enrol(old.service, omar.name, omar.enrolment).id, "0009549657")
    old.service.people.add("Sam Lee")
    old.service.people.add("Banned Here", PersonChanges(member="5", suspended=True))
    old.service.rules.add_holidays(["2099-12-24"])
    wired.admit(old)
    assert hub.site.doors()[1].stage == "merging" and len(old.names()) == 4 and omar.name not in wired.hub.names()
    assert hub.site.unconfirmed() == ["workshop"]

    plan = hub.site.merge("workshop")
    assert (plan.added, plan.fobs_and_codes, plan.groups) == ([omar.name], [omar.name], ["default at workshop: always"])
    assert len(plan.conflicts) == 1 and "Sam Lee" in plan.conflicts[0]
    with pytest.raises(DoorvaultError, match="nothing was merged"):
        hub.site.merge("workshop", confirm=plan.confirm)
    with pytest.raises(Conflict):
        hub.site.merge("workshop", same_names=True, confirm=plan.confirm)
    assert hub.site.merge("workshop", True, hub.site.merge("workshop", True).confirm).applied
    wired.reconnect(old)
    wired.pump()

    assert old.names() == [ida.name, omar.name, "Sam Lee"] and street.names() == ["Banned Here", ida.name, "Sam Lee"]
    assert [opens_for(old, ida), opens_for(old, omar), opens_for(street, ida)] == [ida.name, omar.name, ida.name]
    assert wired.hub.events(person_id=wired.hub.person(ida.name).id)[0].kind == "added"
    assert "2099-12-24" in old.service.rules.holidays() and wired.hub.service.log.verify()
