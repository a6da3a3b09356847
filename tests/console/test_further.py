"""Auxiliary traits, PINs and the duress alarm in the console."""

import re

from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.bodies import palm
from tests.console.test_door import SETTINGS, client_of


def test_a_trait_that_is_not_enabled_is_not_offered(web):
    person = web.door.people.add("p01")
    page = web.signed_in().get(f"/people/{person.id}").text.lower()
    page = re.sub(r'(name="(?:csrf|page)" value|data-page|data-csrf)="[^"]*"', "", page)  # A token may spell any word.
    assert "start enrolment" in page and not any(
        word in page for word in ("palm", "iris", "gait", "card for", "new pin")
    )


def test_old_vaults_are_counted_and_a_new_ones_strength_is_shown_as_a_time(web):
    old, new = (web.store.people.get(web.door.people.add(name).id) for name in ("p01", "p02"))
    with web.store.transaction():
        web.store.people.save(old.changed(traits=["finger"]))
        web.store.people.save(new.changed(traits=["finger"], vault_bits=50))
    client = web.signed_in()
    assert "1 person still has an old, weak vault" in client.get("/people").text
    assert "of an old kind" in client.get(f"/people/{old.id}").text
    assert "about 1 year on one processor core" in client.get(f"/people/{new.id}").text


def test_the_duress_alarm_stands_until_an_enroller_clears_it(web):
    with web.store.transaction():
        web.store.duress.raise_for(None)
    assert web.with_token("viewer").post("/api/door/acknowledge").status_code == 403 and web.store.duress.raised
    assert web.with_token("enroller").post("/api/door/acknowledge").status_code == 204 and not web.store.duress.raised


def test_a_palm_is_enrolled_with_a_pin_and_tried(tmp_path):
    settings = SETTINGS | {"camera": {"width": 480, "height": 360}, "traits.palm": {}}
    with Rig() as rig, SimulatedDoor(tmp_path, rig, **settings) as site:
        site.start()
        api, asked = client_of(site), {"consent": True, "traits": ["palm"], "new_pin": "2468"}
        at = f"/api/people/{api.post('/api/people', json={'name': 'p01'}).json['id']}"
        assert "member number" in api.post(f"{at}/enrolment", json=asked).json["error"]
        api.patch(at, json={"member": "5"})
        assert "no sensor" in api.post(f"{at}/enrolment", json=asked | {"traits": ["iris"]}).json["error"]
        rig.wait_until(lambda: not site.status()["enrolling"])
        state = api.post(f"{at}/enrolment", json=asked).json
        assert (state["stages"], state["preview"]) == (["palm", "save", "trial", "done"], "palm")
        for take in range(6):
            rig.show(palm.sample(1, take).pixels)
            state = api.post("/api/enrolment/step").json
        assert state["stage"] == "done" and rig.unlocks == 0
        assert [api.get(at).json[key] for key in ("traits", "pin")] == [["palm"], True]
        assert "no palm that can be withdrawn" in api.post(f"{at}/withdraw", json={"what": "palm"}).json["error"]
