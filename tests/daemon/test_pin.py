"""The number and PIN before a touch, and the duress finger, at the real daemon."""

import sqlite3
from contextlib import closing

import pytest

from device.backup import create as backup
from device.backup.restore import restore
from device.errors import DoorvaultError
from device.traits.base import Sample
from firmware_bridge.base import Cue, Output
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol, id_of


def claim(site, number, pin):
    site.rig.wait_until(lambda: site.rig.keyboard.grabbed)
    mark = site.mark()
    site.rig.type(number), site.rig.type(pin)
    site.rig.wait_until(lambda: site.events("pin-typed", after=mark))


def test_a_pin_is_typed_before_the_touch_and_a_duress_finger_opens_in_silence(make_site, resident, neighbour, stranger):
    site = make_site(faces=True)
    site.start()
    other = Finger(40)
    samples = {"proof": [Sample(resident.touch()) for _ in range(2)]}
    samples["duress"] = [Sample(other.impression(n)) for n in range(4)]
    with site.service(write=True) as door:
        for terms, pin, cause in [({}, "481516", "member number"), ({"member": "17"}, "12", "4 to 8 digits")]:
            with pytest.raises(DoorvaultError, match=cause):
                enrol(door, resident.name, samples, changes=terms, new_pin=pin)
        assert enrol(door, resident.name, samples, changes={"member": "17"}, new_pin="481516").pin
        with pytest.raises(DoorvaultError, match="member number"):
            door.people.amend(id_of(door, resident.name), {"member": None})
        code = door.people.issue_code(id_of(door, neighbour.name))

    def visit(number, pin, touches):
        claim(site, number, pin)
        shown, event = len(site.rig.sensor.cues), site.visit(touches)
        site.rig.wait_until(lambda: {Cue.GRANTED, Cue.REFUSED} & set(site.rig.sensor.cues[shown:]), what="the answer")
        site.rig.wait_until(lambda: not site.rig.active(Output.BUZZER))
        return event

    for number, pin, person in [("17", "481517", resident), ("18", "481516", resident), ("17", "481516", stranger)]:
        assert visit(number, pin, [person.touch()])["kind"] == "refused"
    assert site.visit([resident.touch()])["kind"] == "refused" and site.rig.unlocks == 0
    assert visit("17", "481516", [neighbour.touch(), neighbour.touch()])["person"] == neighbour.name
    assert len(site.events("pin-typed")) == 4 and Cue.TOUCH_AGAIN in site.rig.sensor.cues
    assert neighbour.enter(site)["kind"] == site.type(code)["kind"] == "granted"
    usual = visit("17", "481516", [resident.touch(), resident.touch()])
    assert usual["person"] == resident.name and not site.events("duress")

    site.rig.wait_until(lambda: not site.rig.unlocked)
    cues, unlocks = len(site.rig.sensor.cues), site.rig.unlocks
    forced = visit("17", "481516", [other.impression(5), other.impression(6)])
    assert forced["kind"] == "granted" and forced.keys() == usual.keys()
    site.rig.wait_until(lambda: "duress" in site.status()["alarms"] and site.rig.unlocks > unlocks)
    assert [event["person"] for event in site.events("duress")] == [resident.name]
    assert Cue.FAULT not in site.rig.sensor.cues[cues:]
    site.stop()
    assert b"481516" not in site.folder.database.read_bytes() + site.output.read_bytes()
    site.start()
    site.rig.wait_until(lambda: "duress" in site.status()["alarms"])
    assert site.command("acknowledge").returncode == 0 and "duress" not in site.status()["alarms"]


def test_a_pin_cannot_be_guessed_during_a_delay_and_a_stranger_cannot_use_up_its_tries(make_site, neighbour, stranger):
    site = make_site(lockout={"failures": 2, "seconds": 3600})
    with site.service(write=True) as door:
        proof = {"proof": [Sample(neighbour.touch()) for _ in range(2)]}
        enrol(door, neighbour.name, proof, changes={"member": "2"}, new_pin="2468")
    site.start()

    def visit(pin, person):
        claim(site, "2", pin)
        return site.visit([person.touch(), person.touch()])["kind"]

    assert [visit("1111", stranger) for _ in range(3)] == ["refused", "refused", "locked-out"]
    assert visit("2468", neighbour) == "granted"
    assert [visit(pin, neighbour) for pin in ("1111", "2222", "2468")] == ["locked-out"] * 3


def test_a_proof_is_counted_and_alarmed_and_a_restore_undoes_neither_a_pin_nor_the_alarm(
    make_site, neighbour, tmp_path
):
    site, other = make_site(lockout={"failures": 2, "seconds": 3600}), Finger(40)
    usual, forced = [Sample(neighbour.touch()) for _ in range(2)], [Sample(other.impression(n)) for n in range(6)]
    backup.set_up(site.folder, tmp_path, "a long enough passphrase", same_disk=True)
    made = backup.back_up(site.folder)
    with site.service(write=True) as door:
        enrol(door, neighbour.name, {"proof": usual, "duress": forced[:4]}, changes={"member": "2"}, new_pin="2468")
        assert not site.events("duress")
        enrol(door, neighbour.name, {"proof": forced[4:]}, pin="2468")
        assert [event["person"] for event in site.events("duress")] == [neighbour.name]
        for cause in ("the right PIN", "the right PIN", "too many refusals"):
            with pytest.raises(DoorvaultError, match=cause):
                enrol(door, neighbour.name, {"proof": usual}, pin="1357")
    done = restore(site.folder, made, "a long enough passphrase", "file", replace=True)
    assert done.restricted == [neighbour.name] and any("enrolled again" in warning for warning in done.warnings)
    with site.service() as door:
        assert door.people.named(neighbour.name).suspended and site.events("duress")


def test_a_code_typed_at_a_damaged_store_leaves_the_exit_button_working(make_site):
    site = make_site()
    with closing(sqlite3.connect(site.folder.database)) as sql:
        ((page, size),) = sql.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'people'"
        )
    with site.folder.database.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    site.start(wait=False)
    site.rig.wait_until(lambda: site.rig.keyboard.grabbed)
    site.rig.type("123456789")
    site.rig.wait_until(lambda: "could not be logged" in site.output.read_text() or site.process.poll())
    site.rig.press_exit()
    site.rig.wait_until(lambda: site.rig.unlocks == 1)
