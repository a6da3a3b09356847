"""The console on the real daemon and simulated hardware, in a real browser where there is one."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from device.console.accounts import Accounts
from device.console.app import create_app
from device.traits.base import Sample
from device.traits.face import models
from sim.hardware import Rig
from sim.hardware.models import LARGE_WINDOW
from sim.hardware.sensor import VirtualSensor
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger

SETTINGS = {
    "door": {"unlock_seconds": 0.2, "face_seconds": 0.5, "touch_seconds": 4},
    "recognition": {"job_seconds": 100},
    "lockout": {"failures": 100},
}
TAKES = itertools.count()


def touch(finger):
    return Finger(finger).impression(next(TAKES))


def enter(site, finger):
    """Chaff is random and some touches are poor, so like anyone they try again."""
    for _ in range(6):
        if (event := site.visit([touch(finger)]))["person"]:
            break
    return event


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "TAKES", itertools.count())  # The same touches, whichever tests ran before.
    with Rig() as rig, SimulatedDoor(tmp_path, rig, **SETTINGS) as site:
        yield site
    assert "Traceback" not in site.output.read_text()


def client_of(site):
    client = create_app(site.folder).test_client()
    with site.service(write=True) as door:
        token = Accounts(site.folder).issue_token(door, "script", "owner", "nobody").token
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


class Person:
    """Works a page by pointer, or by the keyboard alone."""

    def __init__(self, page, keyboard):
        self.page, self._keyboard = page, keyboard

    def _reach(self, target):
        target.wait_for()
        self.page.wait_for_load_state()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"
        for _ in range(80 * self._keyboard):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        assert not self._keyboard, f"Tab never reaches {target}"

    def work(self, target, key="Enter"):
        self._reach(target)
        self.page.keyboard.press(key) if self._keyboard else target.click()

    def press(self, name, role="button"):
        with self.page.expect_navigation():
            self.work(self.page.get_by_role(role, name=name).first)

    def follow(self, name):
        self.press(name, "link")

    def tick(self, label):
        self.work(self.page.get_by_role("checkbox", name=label), "Space")

    def fill(self, label, text):
        self._reach(field := self.page.get_by_label(label).first)
        self.page.keyboard.type(text) if self._keyboard else field.fill(text)

    def see(self, text):
        self.page.get_by_text(text).filter(visible=True).first.wait_for()


@pytest.mark.parametrize(("width", "keyboard"), [(360, False), (1280, True)], ids=["phone", "desktop by keyboard"])
def test_from_first_sign_in_to_revocation(browser, site, launch, width, keyboard):
    site.start(wait=False)
    address = launch("--state", site.folder.root, "console", "--port", 0)
    page, complaints = browser.new_page(viewport={"width": width, "height": 800}), []
    page.set_default_timeout(180_000)
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    owner, name = Person(page, keyboard), "Zoë <i>李</i>"
    site.rig.wait_until(lambda: site.status().get("ready"), 900)

    page.goto(address)
    owner.fill("One-time code", site.command("admin", "reset").stdout.strip())
    owner.fill("Your name", "owner-1")
    owner.fill("New password", "correct horse battery")
    owner.press("Save and sign in")
    owner.see("Ready for a touch")
    owner.follow("Schedules")
    owner.fill("Group name", "shut")
    owner.fill("Group hours", "hol 10:00-11:00")
    owner.press("Add the group")

    owner.follow("People")
    owner.follow("Add a person")
    owner.fill(re.compile("^\\s*Name"), name)
    owner.tick("default")
    owner.press("Add")
    owner.tick("They agree")
    owner.press("Start enrolment")
    for taken in range(1, 5):
        site.touch(touch(1))
        owner.see(f"Touch {taken}")
        site.rig.wait_until(lambda: not site.rig.sensor.module.lift_unseen)
    owner.see("of the fingertip")
    owner.see("Now try it")
    for _ in range(2):
        before = page.locator("#guide").inner_text()
        site.touch(touch(1))
        site.rig.wait_until(lambda was=before: page.locator("#guide").inner_text() != was, 180, pause=0.1)
        if "recognised at the trial." in (shown := page.locator("#guide").inner_text()):
            break
    assert "the trial" in shown
    owner.press("Finish")
    owner.see("Consent was recorded")
    assert site.rig.unlocks == 0

    owner.follow(re.compile("^Door$"))
    assert enter(site, 1)["kind"] == "granted"
    owner.follow(f"Let in: {name}")  # It arrives without the page being loaded again.
    owner.see("was let in with their finger")
    owner.work(page.locator("summary", has_text="How the door decided"))
    owner.see("enough to recognise them")
    owner.see("The finger scored")
    owner.follow(name)
    owner.tick("default")
    owner.tick("shut")
    owner.press("Save")
    assert enter(site, 1)["kind"] == "refused"
    owner.follow("Log")
    owner.follow(f"Refused: {name}")
    owner.see("a rule refused: outside the person's hours")

    owner.follow("Security")
    owner.see("1 stranger's try in 100,000")
    owner.follow("People")
    owner.follow(name)
    owner.work(page.locator("summary", has_text="Revoke"))
    owner.press("Revoke and erase")
    owner.see("Nobody is here yet")
    assert site.visit([touch(1)])["kind"] == "refused" and site.rig.unlocks == 1

    owner.follow(re.compile("^Door$"))
    owner.press("Unlock once")
    site.rig.wait_until(lambda: site.rig.unlocks == 2)
    owner.press("Lock down")
    owner.see("Nobody is let in")
    owner.press("Sign out")
    owner.see("Lost your password?")
    assert complaints == []


def test_a_finger_and_a_face_are_added_at_the_desk_while_the_door_works(site, tmp_path):
    desk = VirtualSensor(tmp_path / "desk", LARGE_WINDOW)
    cameras = {"camera": {"kind": "none"}, "desk.camera": {"kind": "picamera2"}}
    site.configure(**SETTINGS, **cameras, **{"desk.reader": {"port": str(desk.port)}})
    models.fetch(site.folder.models, models_dir())
    site.environment["NOTIFY_SOCKET"] = str(tmp_path / "no-manager")
    site.start()
    api = client_of(site)
    with site.service(write=True) as door:
        door.rules.add_group("staff", "always")
        request = {"name": "p01", "changes": {"groups": ["staff"]}}
        person = door.enrolment.from_samples(request, {"finger": [Sample(touch(1)) for _ in range(4)]})
    at, asked = f"/api/people/{person.id}", {"consent": True, "keep": True, "traits": ["finger2", "face"]}
    assert "consent" in api.post(f"{at}/enrolment", json=asked | {"consent": False}).json["error"]

    def enrol(proof):
        api.delete("/api/enrolment")
        state = api.post(f"{at}/enrolment", json=asked).json
        while state["stage"] not in ("trial", "failed"):
            if state["stage"] == "face":
                site.rig.show(portrait(0, next(TAKES)))
                with site.service() as door:
                    token = api.application.extensions["console"].enrolment.token
                    assert door.enrolment.preview(token, "face").startswith(b"\xff\xd8")
            elif state["stage"] != "save":
                desk.touch(touch(proof if state["stage"] == "proof" else 2))
            state = api.post("/api/enrolment/step").json
            desk.lift()
            site.rig.wait_until(lambda: not desk.module.lift_unseen)
            assert not state["paused"], state["advice"]
        return state

    assert "does not open" in enrol(proof=3)["advice"]
    assert any(enrol(proof=1)["stage"] == "trial" for _ in range(3)) and site.rig.unlocks == 0
    assert [enter(site, finger)["kind"] for finger in (1, 2)] == ["granted", "granted"]
    assert [api.get(at).json[key] for key in ("traits", "groups")] == [["finger", "finger2", "face"], ["staff"]]
    assert api.post("/api/door/restart").status_code == 204 and site.process.wait(120) == 0 and not site.rig.unlocked
    desk.unplug()


def test_the_door_goes_back_to_work_when_an_enrolment_is_cancelled_or_lost(site):
    site.start()
    api = client_of(site)
    at, asked = (
        f"/api/people/{api.post('/api/people', json={'name': 'p01'}).json['id']}",
        {"consent": True, "traits": []},
    )
    api.post(f"{at}/enrolment", json=asked)
    assert api.get("/api/door").json["enrolling"]
    assert "someone else" in api.post(f"{at}/enrolment", json=asked).json["error"]
    with ThreadPoolExecutor() as pool:
        waiter = api.application.test_client()
        waiter.environ_base = api.environ_base
        waiting = pool.submit(waiter.post, "/api/enrolment/step")
        site.rig.wait_until(lambda: site.rig.cue and site.rig.cue.name == "TOUCH_AGAIN")
        api.delete("/api/enrolment")
        assert waiting.result().json["advice"] == "the enrolment was ended" and not site.status()["enrolling"]

    api.post(f"{at}/enrolment", json=asked)
    assert site.status()["enrolling"]
    api.application.extensions["console"].enrolment.close()
    site.rig.wait_until(lambda: not site.status()["enrolling"])

    state = api.post(f"{at}/enrolment", json=asked).json
    api.delete(at)
    while state["stage"] == "finger" and not state["paused"]:
        site.rig.touch(touch(1))
        state = api.post("/api/enrolment/step").json
        site.rig.lift()
        site.rig.wait_until(lambda: not site.rig.sensor.module.lift_unseen)
    state = api.post("/api/enrolment/step").json
    assert state["stage"] == "failed" and "was revoked" in state["advice"]
    assert api.get("/api/people").json["total"] == 0 and not site.status()["enrolling"]
    assert "by hand" in api.post("/api/door/restart").json["error"]


def test_the_door_page_says_when_photographs_cannot_be_told_from_faces(site):
    models.fetch(site.folder.models, models_dir())
    site.start()
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, "ann", "owner", "correct horse battery")
    client = create_app(site.folder).test_client()
    client.post("/sign-in", data={"name": "ann", "password": "correct horse battery"})
    page = client.get("/").text
    assert "Check for photographs" in page and "A photograph counts as the face" in page
