"""Replays, the demand for a face, the strict profile, and the sensors' troubles, at the real door."""

import json
import socket
import struct
from contextlib import closing, suppress

import numpy as np
import pytest

from device.inputs.images import read_sample
from device.recognition.record import Record
from device.store.store import Store
from device.traits.base import Sample
from firmware_bridge.base import Cue, Input
from sim.hardware.module import Fault
from sim.simulated_door import VISIT_KINDS
from sim.synthetic.portraits import portrait
from tests.face_models import SHARED, install_all
from tests.service.helpers import id_of


def first(visits, wanted):
    """Chaff is random and some touches are poor, so like anyone they try again."""
    return next((event for _, event in zip(range(6), visits, strict=False) if wanted(event)), None)


def granted(event):
    return event["kind"] == "granted"


def tries(visit):
    return iter(visit, None)


def test_a_recorded_touch_is_refused_even_after_a_restart(site, resident):
    touches = (resident.touch() for _ in range(6))
    recorded = next(touch for touch in touches if granted(site.visit([touch], roughen=False)))
    site.rig.wait_until(lambda: site.rig.unlocks)
    site.stop()
    site.start()
    event = site.visit([recorded], roughen=False)
    assert event["kind"] == "refused" and "copy" in event["reason"] and site.rig.unlocks == 1
    assert granted(resident.enter(site))


def test_a_demanded_face_must_match_unless_the_camera_is_dead_or_the_face_withdrawn(make_site, resident):
    site = make_site(faces=True, recognition={"demand_face": 1}, door={"face_seconds": 30})
    site.start()
    rig = site.rig
    event = first(tries(lambda: site.visit([resident.touch()], portrait(1, 1))), lambda e: "demanded" in e["reason"])
    assert event and rig.unlocks == 0
    assert "face" in first(tries(lambda: site.visit([resident.touch()], portrait(0, 7))), granted)["traits"]

    rig.kill_camera()
    site.visit([resident.touch()])
    rig.wait_until(lambda: "camera" in site.status()["alarms"])
    assert granted(resident.enter(site))
    rig.mend_camera()
    rig.wait_until(lambda: not site.status()["alarms"])

    with closing(Store(site.folder, writable=False)) as store:
        person = store.people.named(resident.name).id
        ((sealed,),) = store.database.run("SELECT record FROM records WHERE id = ?", (person,))
        assert site.command("withdraw", resident.name, "face").returncode == 0
        assert list(Record.unpack(store.people.record(person)).parts) == ["finger"]
    disk = b"".join(path.read_bytes() for path in site.folder.root.glob("doorvault.db*"))
    assert not any(sealed[at : at + 32] in disk for at in range(0, len(sealed) - 32, 499))
    assert first(tries(lambda: site.visit([resident.touch()], portrait(1, 1))), granted)
    held = json.loads(site.command("disclose", resident.name).stdout)
    assert held["traits"] == ["finger"] and {"granted", "face-withdrawn"} <= {e["kind"] for e in held["events"]}


def test_the_strict_profile_wants_two_fingers_and_then_the_face(make_site, resident, neighbour):
    site = make_site(faces=True, recognition={"profile": "strict"}, door={"face_seconds": 30, "touch_seconds": 30})
    site.start()
    with site.service() as door:
        door.people.revoke(id_of(door, neighbour.name))
    second = [Sample(neighbour.touch()) for _ in range(4)]
    resident.enrol(site, True, finger2=second, face=[Sample(portrait(0, take)) for take in range(3)])

    def visit(other, face):
        return site.visit([resident.touch(), other.touch()], portrait(face, 5))

    assert visit(resident, 0)["kind"] == "refused", "one finger twice is not two"
    assert first(tries(lambda: visit(neighbour, 1)), lambda event: "face" in event["traits"])["kind"] == "refused"
    assert site.rig.unlocks == 0
    assert first(tries(lambda: visit(neighbour, 0)), granted)["traits"] == ["finger", "finger2", "face"]
    assert Cue.TOUCH_AGAIN in site.rig.sensor.cues


def test_a_photograph_counts_as_no_face_and_is_logged(make_site, resident):
    site = make_site(recognition={"demand_face": 1}, door={"face_seconds": 30}, camera={"rotation": 180})
    install_all(site.folder.models)
    site.rig.camera.rotation = 180
    photograph = read_sample(SHARED / "data/face-spoof/spoof-1.jpg")
    resident.enrol(site, replace=True, face=[photograph])  # A file is not checked.
    site.start()
    event = first(tries(lambda: site.visit([resident.touch()], photograph.pixels)), lambda e: "demanded" in e["reason"])
    assert event["reason_code"] == "face-not-live" and site.rig.unlocks == 0
    assert "not-live" in [step["result"] for step in event["steps"]] and site.status()["idle"]["liveness"] is None
    assert "the camera saw a picture" in site.command("log").stdout

    live = read_sample(SHARED / "data/face-spoof/live.jpg")
    resident.enrol(site, replace=True, face=[live])
    assert "face" in first(tries(lambda: site.visit([resident.touch()], live.pixels)), granted)["traits"]
    site.visit([resident.touch()], live.pixels[..., 1])
    assert "no colour" in site.status()["idle"]["liveness"]
    assert "no colour" in site.command("doctor").stdout


def test_the_door_outlives_its_sensors_reported_troubles(site, resident):
    rig = site.rig

    def rain():
        for wet in (True, False) * 20:
            rig.set(Input.TOUCH, wet)

    troubles = {
        "frickelzeugs/FingerprintDoorbell #103": rain,
        "frickelzeugs/FingerprintDoorbell #64": rig.sensor.power_cycle,
        "bastianraschke/pyfingerprint #52": lambda: rig.sensor.inject(Fault.BAD_CHECKSUM, 2),
        "raspberrypi/picamera2 #1004": rig.hang_camera,
        "frickelzeugs/FingerprintDoorbell #110": lambda: setattr(rig, "touch_pin_works", False),
    }
    for report, trouble in troubles.items():
        trouble()
        assert granted(resident.enter(site)), report
    assert len(site.events("granted")) == len(troubles) and not site.events("unusable", "fault")


def test_a_usb_reader_lets_the_owner_in_and_a_garbled_capture_nobody(make_site, resident, stranger, tmp_path):
    """Gnate/libfprint #2. This is the real libfprint, with its virtual_image driver."""
    if not pytest.importorskip("gi", reason="needs libfprint").Repository.get_default().enumerate_versions("FPrint"):
        pytest.skip("needs libfprint")
    site = make_site(reader={"kind": "libfprint"})
    drivers = dict.fromkeys(("FP_DRIVERS_WHITELIST", "FP_DRIVERS_ALLOWLIST"), "virtual_image")
    site.environment |= drivers | {"FP_VIRTUAL_IMAGE": str(tmp_path / "usb")}
    site.start()

    def press(image):
        # Unlike a finger, a virtual image that comes between two of the reader's turns is lost.
        mark = site.mark()
        for _ in range(60):
            with socket.socket(socket.AF_UNIX) as reader:
                reader.settimeout(60)
                reader.connect(str(tmp_path / "usb"))
                reader.sendall(struct.pack("ii", *image.shape[::-1]) + image.tobytes())
                with suppress(TimeoutError):
                    site.rig.wait_until(lambda: site.status()["asking"] or site.events(*VISIT_KINDS, after=mark), 2)
                    return site.rig.wait_until(lambda: site.events(*VISIT_KINDS, after=mark))[0]
        raise AssertionError("the reader took no image")

    garbled = np.random.default_rng(0).permutation(resident.touch())
    assert not granted(press(garbled)) and not granted(press(stranger.touch())) and site.rig.unlocks == 0
    assert first(tries(lambda: press(resident.touch())), granted)["person"] == resident.name
