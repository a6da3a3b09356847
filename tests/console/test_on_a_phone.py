"""The console as a secretary uses it on a small phone. The tests share one daemon, one console and one browser."""

import csv
import json
import threading
from pathlib import Path

import pytest

from device.console.accounts import Accounts
from device.console.app import create_app
from device.console.server import listen
from firmware_bridge.base import Input
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.prints import Finger
from tests.console.conftest import PASSWORD
from tests.console.lookups import logged
from tests.console.test_door import SETTINGS

PASSPHRASE = "five words that nobody guesses"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Rig() as rig, SimulatedDoor(tmp_path_factory.mktemp("phone"), rig, **SETTINGS) as site:
        # One test lowers the limit of refusals. The pause for an earlier test's refusal must not end during it.
        lockout = SETTINGS["lockout"] | {"seconds": 3600}
        site.configure(**SETTINGS | {"lockout": lockout}, keypad={"fobs": rig.keypad_path})
        site.start()
        yield site
    assert "Traceback" not in site.output.read_text()


@pytest.fixture(scope="module")
def door(site):
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, "owner", "owner", PASSWORD)
        yield door


@pytest.fixture(scope="module")
def address(site, door):
    server = listen(create_app(site.folder), 0)
    threading.Thread(target=server.serve, daemon=True).start()
    yield f"http://127.0.0.1:{server.bind_addr[1]}"
    server.stop()


class Phone:
    """A signed-in page. Its waits for double taps are cut short; test_taps.py covers those."""

    def __init__(self, browser, address, name="owner", password=PASSWORD, javascript=True):
        size = {"width": 320, "height": 640}
        self.page = page = browser.new_page(base_url=address, viewport=size, java_script_enabled=javascript)
        page.set_default_timeout(120_000)
        page.goto("/sign-in")
        self.fill({"Name": name, "Password": password})
        self.press("Sign in")

    def field(self, label):
        return self.page.get_by_label(label).filter(visible=True).first

    def button(self, name):
        self.page.evaluate("document.getAnimations().forEach(one => one.cancel())")
        return self.page.get_by_role("button", name=name, exact=True).first

    def fill(self, fields):
        for label, text in fields.items():
            self.field(label).fill(text)

    def press(self, name):
        with self.page.expect_navigation():
            self.button(name).click()

    def press_twice(self, name):
        """The form is sent once unseen, as by a first tap whose answer the second tap cuts off."""
        form = self.button(name).locator("xpath=ancestor::form")
        form.evaluate("form => fetch(form.action, {method: 'POST', body: new FormData(form)}).then(() => null)")
        self.press(name)

    def unfold(self, summary):
        self.page.evaluate("document.getAnimations().forEach(one => one.cancel())")
        self.page.locator("summary", has_text=summary).filter(visible=True).first.click()

    def see(self, text, state="visible"):
        self.page.get_by_text(text).filter(visible=True).first.wait_for(state=state)

    def download(self, target):
        with self.page.expect_download() as started:
            target.click()
        return Path(started.value.path())

    @property
    def text(self):
        return self.page.inner_text("main")


@pytest.fixture
def phone(browser, address):
    return Phone(browser, address)


def test_events_and_errors_are_plain(site, door, phone):
    phone.page.goto(f"/log/{site.visit([Finger(70).impression(0)])['seq']}")
    assert "fingerprint not recognised" in phone.text and "vault" not in phone.text
    phone.unfold("How the door decided")
    assert "opened nobody's vault" in phone.text

    door.people.issue_fob(door.people.add("Ada", {"groups": ["default"]}).id, "0009549657")
    door.lock.lock_down()
    phone.page.goto(f"/log/{site.type('0009549657', fob=True)['seq']}")
    assert "The door knew Ada, but a rule refused: the door is locked down." in phone.text
    phone.page.goto("/log")
    assert "until the lockdown is ended" in phone.text and "doorvault" not in phone.text
    door.lock.end_lockdown()

    phone.page.goto("/settings")
    phone.fill({"Seconds unlocked": "600", "Seconds of that pause": "45"})
    phone.press("Save")
    wrong = phone.page.locator("label:has([aria-invalid])")
    assert wrong.inner_text().split("\n") == ["Seconds unlocked", "Give a number of at most 60."]
    assert [phone.field(name).input_value() for name in ("Seconds unlocked", "of that pause")] == ["600", "45"]
    phone.page.goto("/people/new")
    phone.fill({"Name": "Bo", "First day": "2040-02-01", "Last day": "2040-01-01"})
    phone.press("Add")
    assert wrong.inner_text().startswith("Last day") and phone.field("Name").input_value() == "Bo"


def test_pages_show_the_true_state(site, door, phone):
    phone.page.goto("/")
    site.rig.set(Input.TAMPER, True)
    phone.see("The controller's case is open")
    phone.see("Needs attention")
    phone.page.goto("/security")
    assert phone.page.get_by_role("alert").filter(visible=True).bounding_box()["y"] < 200
    site.rig.set(Input.TAMPER, False)
    phone.see("case is open", "hidden")

    phone.page.goto("/")
    phone.press("Lock down")
    phone.see("Locked down. People")
    door.lock.end_lockdown()
    phone.see("People can still leave", "hidden")
    phone.fill({"Minutes to hold": "37"})
    phone.press("Hold open")
    assert "Anyone can come in until" in phone.text and "Set by owner" in phone.text
    assert logged(door, kind="hold-open")[-1]["reason"] == "for 37 min"
    door.lock.end_hold()

    phone.page.goto("/settings")
    phone.field("Strangers let in").select_option(label="1 try in 1,000,000")
    phone.fill({"Refusals before a pause": "1", "Seconds of that pause": "3000", "Seconds unlocked": "60"})
    phone.press("Save")
    assert phone.text.count("Not in force yet") == 1 and "uses 1 try in 100,000 until" in phone.text
    site.visit([Finger(71).impression(0)])
    phone.page.goto("/")
    assert "s more, after too many refusals" in phone.text
    phone.page.goto("/settings")
    phone.fill({"Refusals before a pause": "100", "Seconds unlocked": "0.2"})
    phone.press("Save")
    assert site.status()["lockout_seconds"] == 0


def test_an_enrolment_survives_back_and_a_cut_network(site, door, phone):
    page, touches = phone.page, map(Finger(72).impression, range(9))

    def touch(number):
        site.touch(next(touches))
        site.rig.wait_until(lambda: not site.rig.sensor.module.lift_unseen)
        phone.see(f"Touch {number}")

    page.goto(f"/people/{door.people.add('Cy').id}")
    for _ in range(2):
        phone.field("They agree").check()
        phone.press("Start enrolment")
        touch(1) if page.locator(".gauge").count() == 0 else phone.see("Touch 1")
        page.go_back()
        phone.see("You are still enrolling Cy")
    page.route("**/api/enrolment/step", lambda route: route.abort(), times=2)
    with page.expect_response("**/enrolment"):
        page.get_by_role("link", name="Go on").click()
    touch(2)
    touch(3)
    page.goto("/log")
    phone.press("End the enrolment")
    assert not site.status()["enrolling"] and "still enrolling" not in phone.text


def test_slips_do_no_harm(site, door, browser, address):
    phone = Phone(browser, address)
    page = phone.page
    page.goto("/roster")
    phone.field("Roster file").set_input_files(
        {"name": "r.csv", "mimeType": "text/csv", "buffer": b"member,name\n7,Di"}
    )
    phone.press("Preview")
    page.goto("/log")
    page.go_back()
    phone.press_twice("Apply these changes")
    assert "applied: 1 changed" in phone.text

    page.goto(f"/people/{door.people.named('Di').id}")
    phone.press_twice("Issue a code")
    assert page.locator(".secret").count() == 1 and not phone.button("Replace code").is_visible()
    phone.unfold("Replace their code")
    assert "present code stops working" in phone.text

    page.goto("/settings")
    phone.unfold("Make a token")
    phone.fill({"What it is for": "display"})
    phone.field("What it may do").select_option(index=1)
    phone.press_twice("Make the token")
    assert Accounts(site.folder).by_token(page.inner_text(".secret"))
    assert [token.name for token in Accounts(site.folder).tokens()].count("display") == 1
    phone.unfold("Revoke display")
    assert "Any program that uses this token stops" in phone.text
    phone.press_twice("Revoke the token")
    assert "The token is revoked" in phone.text

    phone.unfold("Download a backup")
    phone.fill({"New passphrase": PASSPHRASE, "passphrase again": PASSPHRASE, "account's password": PASSWORD})
    backup = phone.download(phone.button("Download"))
    door.people.add("Newcomer")
    page.goto("/settings")
    phone.unfold("Restore a backup")
    phone.field("Backup file").set_input_files(backup)
    phone.fill({"Its passphrase": PASSPHRASE, "account's password": PASSWORD})
    phone.press("Check the backup")
    assert "lose all access: Newcomer." in phone.text
    phone.fill({"backup's passphrase": PASSPHRASE, "account's password": PASSWORD})
    phone.button("Restore now")
    phone.field("Replace this door").check()
    phone.press_twice("Restore now")
    assert "The backup is restored" in phone.text and not door.people.named("Newcomer")


def test_finding_exporting_hours_and_accounts_need_no_javascript(site, door, browser, address):
    phone = Phone(browser, address, javascript=False)
    page, person = phone.page, door.people.add("Søren", {"ends": "2001-01-01"}).id
    door.people.issue_code(person)
    page.goto("/people")
    phone.field("State").select_option("ended")
    phone.press("Search")
    assert "Søren" in phone.text and "1 to 1 of 1" in phone.text
    page.goto(f"/people/{person}")
    held = json.loads(phone.download(page.get_by_role("link", name="Download their data")).read_text())
    assert held["name"] == "Søren" and "code-issued" in [event["kind"] for event in held["events"]]

    page.goto("/log")
    phone.fill({"Person": "soren"})
    phone.field("Show").select_option("fobs")
    (row,) = csv.DictReader(phone.download(phone.button("Export CSV")).read_text("utf-8-sig").splitlines())
    phone.press("Filter")
    assert f"{row['what']}: {row['person']}" == "Code issued: Søren" and row["time"][11:] in phone.text

    page.goto("/schedules")
    phone.fill({"Group name": "evenings"})
    phone.unfold("weekly grid")
    phone.fill({"Tuesday from": "18:00"})
    phone.press("Add the group")
    assert "Tuesday needs both" in page.inner_text(".error") and phone.field("Tuesday from").input_value() == "18:00"
    phone.fill({"Tuesday until": "22:30"})
    phone.press("Add the group")
    assert {group.name: group.hours for group in door.rules.groups()}["evenings"] == "tue 18:00-22:30"

    accounts = Accounts(site.folder)
    accounts.add(door, "deputy", "owner", PASSWORD)
    token, deputy = accounts.issue_token(door, "theirs", "owner", "deputy"), Phone(browser, address, "deputy")
    page.goto("/settings")
    phone.unfold("Manage deputy")
    phone.field("Their role").select_option("viewer")
    phone.press("Change the role")
    assert deputy.page.goto("/roster").status == 403 and not accounts.by_token(token.token)
    phone.unfold("Manage deputy")
    phone.fill({"Their new password": "another long password", "account's password": PASSWORD})
    phone.press("Set their password")
    assert deputy.page.goto("/").url.endswith("/sign-in") and accounts.by_password("deputy", "another long password")


def test_no_page_scrolls_sideways_with_large_text(door, phone):
    person = door.people.add("Maximiliana Featherstonehaugh-Cholmondeley", {"suspended": True}).id
    paths = ["/", "/people", "/people/new", f"/people/{person}", "/visitors", "/roster", "/schedules", "/log"]
    for path in [*paths, f"/log/{door.log.before_last(0)}", "/attendance", "/security", "/settings", "/alerts"]:
        assert phone.page.goto(path).ok, path
        phone.page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        for size in (15, 24):
            phone.page.evaluate("size => document.documentElement.style.fontSize = `${size}px`", size)
            assert phone.page.evaluate("document.documentElement.scrollWidth") <= 320, (path, size)
