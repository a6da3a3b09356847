"""Auxiliary traits at the real daemon's cameras and pipe."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image

from device.errors import DoorvaultError
from device.recognition.setup import load_policy, load_recogniser
from device.store.store import Store
from device.traits.base import Sample
from sim.simulated_door import VISIT_KINDS
from sim.synthetic.bodies import activity, gait, palm
from tests.service.helpers import enrol

BODIES = {"gait": gait, "activity": activity}


def test_someone_without_a_usable_finger_enrols_a_palm_and_comes_in_by_it(make_site, resident, tmp_path):
    site = make_site(
        door={"face_seconds": 4},
        camera={"width": 480, "height": 360},
        lockout={"failures": 2, "seconds": 3600},
        **{"traits.palm": {}},
    )
    site.start()
    with site.service(write=True) as door:
        with pytest.raises(DoorvaultError, match="needs a PIN"):
            enrol(door, "hand", {"palm": [palm.sample(1, take) for take in range(4)]})
        door.enrolment.begin({"name": "hand", "changes": {"member": "7"}, "new_pin": "2468"}, ["palm"])
        for take in range(4):
            site.rig.show(palm.sample(1, take).pixels)
            assert door.enrolment.step().advice is None
        site.rig.show(None)
        frames = site.rig.camera.frames
        site.rig.wait_until(lambda: site.rig.camera.frames > frames + 4)
        assert door.enrolment.step().saved.traits == ["palm"]
    assert not site.events(*VISIT_KINDS)

    def show(subject, take, pin="2468"):
        mark = site.mark()
        if pin:
            site.rig.type("7"), site.rig.type(pin)
            site.rig.wait_until(lambda: site.events("pin-typed", after=mark))
        site.rig.show(palm.sample(subject, take).pixels)
        event = site.rig.wait_until(lambda: site.events(*VISIT_KINDS, after=mark), pause=0.05)[0]
        site.rig.show(None)
        frames = site.rig.camera.frames
        site.rig.wait_until(lambda: site.rig.camera.frames > frames + 4)
        return event["kind"], event["person"]

    assert [show(1, 4, pin=None), show(1, 5), show(1, 5)] == [("refused", None), ("granted", "hand"), ("refused", None)]
    assert [show(2, 6), show(2, 7)] == [("refused", None), ("locked-out", None)]
    assert site.rig.unlocks == 1 and resident.enter(site)["person"] == resident.name

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(site.command, "key", "hand", typed="2468\n")
        site.rig.wait_until(lambda: site.status()["enrolling"], pause=0.05)
        frames = site.rig.camera.frames
        site.rig.wait_until(lambda: site.rig.camera.frames > frames + 8)
        site.rig.show(palm.sample(1, 8).pixels)
        assert len(asking.result().stdout) == 64 and site.rig.unlocks == 2


def test_a_palm_that_was_enrolled_without_a_pin_goes_on_working_and_is_listed(make_site, tmp_path):
    site = make_site()
    with closing(Store(site.folder, writable=True)) as store, store.transaction():
        store.people.save(person := store.people.new("hand").changed(traits=["palm"]))
        samples = {"palm": [palm.sample(1, take) for take in range(4)]}
        store.people.set_record(person.id, load_recogniser(None).enrol(person.id, samples))
    for subject in (1, 2):
        Image.fromarray(palm.sample(subject, 6).pixels).save(tmp_path / f"{subject}.png")
    (tmp_path / "visits.csv").write_text("visit,trait,file\n1,palm,1.png\n2,Palm,2.png\n")
    replayed = site.command("replay", tmp_path / "visits.csv", "--json").stdout.splitlines()
    assert [json.loads(line)["person"] for line in replayed] == ["hand", None]
    assert "needs a PIN" in site.command("people").stdout and "photograph of a palm" in site.command("doctor").stdout


def test_the_walk_and_the_reach_before_a_touch_are_there_when_the_tree_asks(make_site, neighbour, tmp_path):
    policy = load_policy().model_dump(mode="json", by_alias=True, exclude_defaults=True)
    policy["matchers"]["finger"]["span"][1] = 11.0  # No finger is then enough without both.
    (tmp_path / "weak.json").write_text(json.dumps(policy))
    site = make_site(recognition={"policy": str(tmp_path / "weak.json")}, **{"traits.gait": {}})
    site.folder.settings.write_text(f'{site.folder.settings.read_text()}\n[traits.activity]\npipe = "{site.rig.pipe}"')
    site.start()
    with site.service(write=True) as door:
        clips = {name: [body.sample(1, take) for take in range(3)] for name, body in BODIES.items()}
        enrol(door, neighbour.name, {"finger": [Sample(neighbour.touch()) for _ in range(4)], **clips}, replace=True)

    def approach(take):
        walk, reach, touch = gait.sample(1, take), activity.sample(1, take), neighbour.touch()
        with ThreadPoolExecutor(1) as pool:
            tracking = pool.submit(site.rig.track, reach.pixels, reach.fps)
            site.rig.play(walk.pixels, walk.fps)
            tracking.result()
        return site.visit([touch])

    # A busy machine drops frames, and then they walk up again.
    event = next(event for event in map(approach, range(4, 12)) if event["kind"] == "granted")
    assert event["person"] == neighbour.name and event["scores"].keys() == {"finger", *BODIES}
