"""A door with no fingerprint sensor: its readers, visitors, keyholders and doorbell, at the real daemon."""

import json
from datetime import datetime

import pytest

from device.errors import DoorvaultError
from firmware_bridge.base import Input
from firmware_bridge.keypad import AZERTY, US
from sim.hardware import Rig
from sim.simulated_door import VISIT_KINDS, SimulatedDoor
from tests.service.helpers import id_of

NO_SENSOR = {"reader": {"kind": "none"}, "camera": {"kind": "picamera2"}}


@pytest.fixture
def start(tmp_path):
    """Starts a door with a Wiegand keypad, a USB keypad and a USB fob reader. p01 has the fob 9549657."""
    with Rig() as rig, SimulatedDoor(tmp_path, rig) as site:

        def start(**door):
            usb = {"fobs": rig.fob_reader.path}
            door |= {"unlock_seconds": 0.1, "time_zone": "UTC"}
            site.configure(**NO_SENSOR, wiegand=rig.wiegand.settings, keypad=usb, door=door)
            site.start()
            rig.wait_until(lambda: rig.wiegand.connected and rig.fob_reader.grabbed and rig.keyboard.grabbed)
            return site

        rig.kill_camera()
        set_clock(site, "2040-03-05 07:00")  # a Monday
        with site.service(write=True) as door:
            door.people.issue_fob(door.people.add("p01").id, "9549657")
        yield start
    assert "Traceback" not in site.output.read_text()


def set_clock(site, time):
    site.rig.clocks.skip_to(datetime.fromisoformat(f"{time}Z").timestamp())


def outcome(site, *acts):
    """The person and the reason of the event that these acts end in. The reason of a grant is "granted"."""
    mark = site.mark()
    for act, *arguments in acts:
        act(*arguments)
    event = site.rig.wait_until(lambda: site.events(*VISIT_KINDS, after=mark), pause=0.02)[0]
    return event["person"], event.get("reason_code") or event.get("reason") or event["kind"]


def card(site, written):
    return outcome(site, (site.rig.wiegand.present, written))


def code(site, digits):
    return outcome(site, (site.rig.wiegand.type, f"{digits}#"))


def test_one_fob_works_at_every_reader_and_is_issued_at_the_door(start):
    site = start()
    rig, granted = site.rig, ("p01", "granted")
    assert site.status()["alarms"] == {} and site.status()["ready"]
    assert card(site, "26:145:46937") == card(site, "34:9549657") == card(site, "37:9549657") == granted
    for typed, layout in (("%0009549657?\n", US), ("0091B759", US), ("145,46937", AZERTY)):
        assert outcome(site, (rig.fob_reader.type, typed, 0.01, layout)) == granted
    assert code(site, "0009549657") == (None, "no such code"), "a fob's printed number cannot be typed"
    rig.wait_until(lambda: rig.unlocks)

    assert card(site, "26:1:1112") == card(site, "26:101:4711") == (None, "no such fob")
    asked = site.command("fob", "p01", "--at-door", "--add", typed="y\n")
    assert "seen 2 unknown fobs" in asked.stderr and "ending 47" in asked.stderr and asked.returncode == 0
    assert card(site, "26:101:4711") == card(site, "26:145:46937") == granted
    assert site.command("fob", "p01", "--at-door", typed="").returncode, "nothing is issued without a yes"
    assert card(site, "26:1:1112") == (None, "no such fob")
    assert site.command("withdraw", "p01", "fob", "--only", "57").returncode == 0
    assert (card(site, "26:145:46937"), card(site, "26:101:4711")) == ((None, "no such fob"), granted)

    for _ in range(3):
        rig.press(Input.DOORBELL)
    rig.press_exit()
    rig.wait_until(lambda: site.events("exit"))
    assert len(site.events("doorbell")) == 1
    failed = [line for line in site.command("doctor").stdout.splitlines() if line.lower().startswith("fail")]
    assert failed == []
    with site.service(write=True) as door:
        door.enrolment.begin({"name": "p02"}, ["finger"])
        assert "no fingerprint sensor" in door.enrolment.step().advice


def test_a_door_can_ask_for_a_fob_and_its_pin(start):
    site = start(fob_needs_pin=True)
    wiegand = site.rig.wiegand

    def enter(pin, fob="26:145:46937"):
        return outcome(site, (wiegand.present, fob), (wiegand.type, f"{pin}#"))

    assert card(site, "26:145:46937") == ("p01", "fob-pin-not-set")
    with site.service(write=True) as door:
        door.fobs.set_pin(id_of(door, "p01"), "4711")
        door.people.issue_fob(p02 := door.people.add("p02").id, "101:4711")
        assert "p02 has none yet" in door.fobs.warnings(p02, "fob")[0]
        others = door.fobs.set_pin(p02)
    assert enter(others) == ("p01", "fob-pin-wrong") and not site.rig.unlocks
    assert code(site, "4711") == (None, "no such code"), "each try needs the fob again"
    assert enter("4711") == ("p01", "granted")
    assert [enter(f"100{n}")[1] for n in range(6)] == ["fob-pin-wrong"] * 5 + ["fob-pin-too-soon"]
    site.rig.wait_until(lambda: "fob-pin-guessing" in site.status()["alarms"])
    for n in range(6):
        code(site, f"11111111{n}")
    assert enter(others, "26:101:4711") == ("p02", "granted"), "no guess at the keypad keeps another resident out"


def test_a_visitors_code_works_for_its_span_and_uses_and_is_then_erased(start):
    site = start()
    made = site.command("visitor", "v01", "--from", "2040-03-05 09:00", "--until", "5pm", "--uses", "2")
    once, _ = made.stdout.split("\n")
    assert "from Mon 2040-03-05 09:00 until Mon 2040-03-05 17:00, 2 times" in made.stderr and "Warn" not in made.stderr
    with site.service(write=True) as door:
        door.rules.change_group("default", "never")
        free = door.visitors.add("v02", "tomorrow 12:00").new_code
    assert code(site, once) == ("v01", "visitor-early")
    set_clock(site, "2040-03-05 09:00")
    assert code(site, once) == code(site, once) == ("v01", "granted")

    site.stop()
    site.rig.clocks.boot(datetime.fromisoformat("2040-03-05 09:00Z").timestamp())
    start()
    assert code(site, free) == ("v02", "visitor-time-unknown")
    site.rig.clocks.synchronised = True
    assert (code(site, once), code(site, free)) == (("v01", "visitor-used-up"), ("v02", "granted"))

    set_clock(site, "2040-03-05 17:00")
    site.rig.wait_until(lambda: site.events("revoked"))
    assert [one["name"] for one in json.loads(site.command("visitors", "--json").stdout)] == ["v02"]
    assert "v01" not in {event["person"] for event in site.events()}
    site.rig.clocks.set(datetime.fromisoformat("2040-03-05 10:00Z").timestamp())
    assert code(site, once) == (None, "no such code")


def test_a_keyholder_starts_the_open_hours_and_lock_now_ends_them(start):
    site = start()
    with site.service(write=True) as door:

        def state_at(time):
            set_clock(site, time)
            return door.lock.mode().open_hours_state

        door.rules.add_group("staff", "always")
        door.people.issue_fob(door.people.add("p02", {"groups": ["staff"]}).id, "101:4711")
        door.rules.add_group("weekend staff", "sat,sun 09:00-17:00")
        door.people.issue_fob(door.people.add("p03", {"groups": ["weekend staff", "default"]}).id, "101:4712")
        door.rules.set_keyholders(["Staff", "weekend staff"])
        door.rules.set_open_hours("weekdays 9am-12pm, 6pm-2am")
        assert card(site, "26:101:4711") == ("p02", "granted")
        assert state_at("2040-03-05 09:00") == "waiting", "they came two hours early, and may have left"
        assert card(site, "26:145:46937") == ("p01", "granted") and door.lock.mode().open_hours_state == "waiting"
        assert card(site, "26:101:4712") == ("p03", "granted")
        assert door.lock.mode().open_hours_state == "waiting", "it was not their keyholders' group that let them in"
        assert not site.events("standing-open")
        card(site, "26:101:4711")
        site.rig.wait_until(lambda: site.status()["held_open"] and site.rig.unlocked)
        assert (state_at("2040-03-05 17:30"), state_at("2040-03-05 18:00")) == (None, "waiting")
        card(site, "26:101:4711")
        assert state_at("2040-03-06 01:00") == "open"

        page = door.lock.mode().as_json()
        assert site.command("lock-now").stdout == "the door is locked, under the usual rules\n"
        site.rig.wait_until(lambda: not site.rig.unlocked)
        with pytest.raises(DoorvaultError, match="locked for the day"):
            door.lock.hold_open(5, page)
        assert card(site, "26:101:4711") == ("p02", "granted") and door.lock.mode().open_hours_state == "ended"
        set_clock(site, "2040-03-06 08:30")
        card(site, "26:101:4711")
        assert state_at("2040-03-06 09:00") == "open", "it was Monday's evening that was ended"
        door.lock.lock_down()
        door.lock.end_lockdown()
        assert door.lock.mode().open_hours_state == "waiting"
        door.rules.delete_group("staff")
        door.rules.delete_group("weekend staff")
        assert (door.lock.mode().keyholders, door.lock.mode().open_hours_state) == ([], "waiting")
