"""Nothing that a passer-by or the weather does keeps a resident out, at the real daemon."""

import numpy as np

from firmware_bridge.base import Cue
from tests.service.helpers import id_of

FOB = "0009549657"


def test_a_resident_gets_in_while_a_child_taps_the_sensor(make_site, resident, stranger):
    site = make_site(lockout={"failures": 2, "seconds": 3600})
    site.start()
    assert [site.visit([stranger.touch()])["kind"] for _ in range(3)] == ["refused", "refused", "locked-out"]
    assert "finger-guessing" in site.status()["alarms"]
    assert site.visit([resident.touch(), resident.touch()])["person"] == resident.name
    assert site.visit([stranger.touch()])["kind"] == "locked-out", "an entry during the delay gives no fresh tries"


def test_a_film_on_the_sensor_raises_an_alarm_and_touches_are_still_read(site, resident):
    rig = site.rig
    rig.cover(np.full((288, 256), 90, np.uint8))
    rig.wait_until(lambda: "reader-covered" in site.status()["alarms"], pause=0.2)
    assert [event["kind"] for event in site.events("unusable", "refused")] == ["unusable"]
    assert resident.enter(site)["person"] == resident.name
    assert len(site.events("unusable")) == 1, "the film is not taken for a touch again"
    rig.cover(None)
    rig.wait_until(lambda: "reader-covered" not in site.status()["alarms"])


def test_dead_fobs_and_stray_keys_do_not_shut_out_a_valid_fob_and_its_number_cannot_be_typed(make_site):
    site = make_site()
    site.configure(keypad={"fobs": site.rig.keypad_path})
    with site.service(write=True) as door:
        door.people.add("p01")
        door.people.issue_fob(id_of(door, "p01"), FOB)
        code = door.people.issue_code(id_of(door, "p01"))
    site.start(wait=False)
    site.rig.wait_until(lambda: site.status()["running"])
    assert [site.type("0001111111", fob=True)["reason"] for _ in range(8)] == ["no such fob"] * 8
    assert site.type(FOB, fob=True)["kind"] == site.type(code)["kind"] == "granted"
    assert site.type(FOB)["reason"] == "no such code"
    assert [site.type(key)["kind"] for key in "123456"] == ["refused"] * 4 + ["locked-out"] * 2
    assert site.type(FOB, fob=True)["kind"] == "granted"
    assert [site.type(f"000222222{n}", fob=True)["kind"] for n in range(6)] == ["refused"] * 6
    shown = len(site.rig.sensor.cues)
    assert site.type(FOB, fob=True)["kind"] == "granted"
    site.rig.wait_until(
        lambda: Cue.GRANTED in site.rig.sensor.cues[shown:] and "fob-guessing" in site.status()["alarms"]
    )
