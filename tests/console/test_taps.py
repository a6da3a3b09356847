"""Double taps, old pages and refused forms, in Chromium at phone size and on the real daemon."""

import pytest

from device.console import tuning
from device.console.accounts import Accounts
from tests.console.conftest import PASSWORD
from tests.console.lookups import id_of, logged, named
from tests.console.test_door import site  # noqa: F401


@pytest.fixture
def door(site):  # noqa: F811
    site.start()
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, "owner", "owner", PASSWORD)
        yield door


@pytest.fixture
def phone(browser, site, door, launch):  # noqa: F811
    address = launch("--state", site.folder.root, "console", "--port", 0)

    def signed_in(javascript=True, name="owner"):
        size = {"width": 360, "height": 740}
        page = browser.new_page(base_url=address, viewport=size, has_touch=True, java_script_enabled=javascript)
        page.set_default_timeout(120_000)
        page.goto("/sign-in")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page

    return signed_in


def centre(target):
    target.evaluate("element => element.scrollIntoView({block: 'center'})")
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def press(page, name):
    """Once the page takes taps again."""
    page.evaluate("document.getAnimations().forEach(one => one.finish())")
    with page.expect_navigation():
        page.touchscreen.tap(*centre(button(page, name)))


def stop_animations(page):
    """So that the test, and not the machine's load, decides how old a page is when it is tapped."""
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0})


def tap_every_button(page, age):
    page.evaluate("age => document.getAnimations().forEach(one => { one.pause(); one.currentTime = age; })", age)
    buttons = page.locator("main form[method=post] button").filter(visible=True).all()
    assert buttons
    for one in buttons:
        page.touchscreen.tap(*centre(one))


def commands(door, mark):
    return [event["kind"] for event in logged(door, mark) if event.get("account")]


@pytest.mark.parametrize("javascript", [True, False], ids=["with JavaScript", "without"])
def test_a_second_tap_does_nothing(door, phone, javascript):
    page, person = phone(javascript), f"/people/{door.people.add('p01').id}"
    stop_animations(page)
    actions = [
        ("/", "Lock down", "lockdown"),
        ("/", "End the lockdown", "lockdown-ended"),
        ("/", "Hold open", "hold-open"),
        ("/", "End the hold", "hold-open-ended"),
        ("/", "Unlock once", "unlocked"),
        (person, "Suspend", "suspended"),
        (person, "Resume", "resumed"),
        (person, "Issue a code", "code-issued"),
        (person, "Withdraw code", "code-withdrawn"),
    ]
    for path, name, kind in actions:
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        mark, place = door.log.before_last(0), centre(button(page, name))
        page.mouse.dblclick(*place)  # Playwright can wait for ever on a touch that arrives as the page changes.
        page.locator(".notice.good").wait_for()
        page.wait_for_load_state()
        for age in (0, 350, 1000):
            tap_every_button(page, age)
        assert page.locator(".notice.good").is_visible() and page.locator(".notice.bad:visible").count() == 0, name
        assert commands(door, mark) == [kind]


def test_a_tap_misses_buttons_that_a_link_or_a_refresh_has_just_brought(door, phone):
    page = phone()
    stop_animations(page)
    door.people.add("p01")
    mark = door.log.before_last(0)
    page.goto("/people")
    with page.expect_navigation():
        page.get_by_role("link", name="p01").tap()
    tap_every_button(page, 1000)
    page.goto("/")
    door.lock.lock_down()
    button(page, "End the lockdown").wait_for()
    tap_every_button(page, 1000)
    assert commands(door, mark) == []
    press(page, "End the lockdown")
    assert commands(door, mark) == ["lockdown-ended"]


def test_old_pages_undo_nothing(door, phone):
    page = phone(javascript=False)
    page.goto("/people/new")
    door.rules.add_group("gym", "always")
    page.get_by_label("Name").fill("p01")
    press(page, "Add")
    assert named(door, "p01")["groups"] == [] and "is in no group" in page.inner_text("main")

    door.people.amend(id_of(door, "p01"), {"groups": ["gym"]})
    page.reload()
    door.people.amend(id_of(door, "p01"), {"groups": [], "ends": "2030-01-01"})
    page.get_by_label("Member number").fill("7")
    press(page, "Save")
    assert [named(door, "p01")[key] for key in ("groups", "ends", "member")] == [[], "2030-01-01", "7"]
    assert "Someone else had changed this" in page.inner_text("main")

    door.people.amend(id_of(door, "p01"), {"ends": "2029-01-01", "starts": "2028-01-01"})
    page.get_by_label("Last day").fill("2031-01-01")
    press(page, "Save")
    assert "last day, now 2029-01-01" in page.inner_text("main")
    assert page.get_by_label("Last day").input_value() == "2031-01-01"
    press(page, "Save")
    assert [named(door, "p01")[key] for key in ("starts", "ends")] == ["2028-01-01", "2031-01-01"]

    page.goto("/schedules")
    door.rules.change_group("gym", "never")
    page.locator("summary", has_text="Change gym").tap()
    page.locator("details[open]").get_by_label("Name").fill("fitness")
    press(page, "Save")
    assert door.rules.groups()[1].as_json() == {"name": "fitness", "hours": "never", "members": 0}

    page.goto("/")
    door.lock.lock_down()
    press(page, "Unlock once")
    assert "the door was locked down" in page.inner_text("main") and logged(door, kind="unlocked") == []
    door.lock.end_lockdown()
    door.lock.lock_down()
    press(page, "End the lockdown")
    assert door.lock.mode().lockdown


def test_a_refused_form_keeps_every_choice(site, door, phone):  # noqa: F811
    page = phone()
    page.goto("/settings")
    tuning.change(site.folder, door, {"failures": 3})
    page.get_by_label("Strangers let in").select_option(label="1 try in 10,000,000")
    page.get_by_label("Seconds unlocked").fill("-1")
    press(page, "Save")
    assert "at least 0.1" in page.inner_text("main")
    page.get_by_label("Seconds unlocked").fill("4")
    press(page, "Save")
    saved = tuning.read(site.folder).as_json()
    assert [saved[key] for key in ("false_accept_rate", "unlock_seconds", "failures")] == [1e-7, 4, 3]

    door.rules.add_holidays(["2040-12-25"], "closed")
    page.goto("/schedules")
    page.get_by_label("Day", exact=True).fill("2040-12-25")
    page.get_by_label("Label").fill("winter")
    press(page, "Add")
    assert "already a holiday, called closed" in page.inner_text("main")
    press(page, "Add")
    assert door.rules.holidays() == {"2040-12-25": "winter"}

    page.goto(f"/people/{door.people.add('p01').id}")
    door.enrolment.begin({"name": "p02"}, ["finger"])
    for label, ticked in (("A second finger", True), ("The face too", False), ("They agree", True)):
        page.get_by_label(label).set_checked(ticked)
    press(page, "Start enrolment")
    assert "Someone else is being enrolled" in page.inner_text("main")
    assert page.get_by_label("A second finger").is_checked() and not page.get_by_label("The face too").is_checked()


def test_only_an_owner_unlocks_in_a_lockdown(site, door, phone):  # noqa: F811
    accounts = Accounts(site.folder)
    accounts.add(door, "desk", "enroller", PASSWORD)
    page = phone(name="desk")

    def unlock(role):
        token = accounts.issue_token(door, f"{role} {door.log.before_last(0)}", role, "owner").token
        return page.request.post("/api/door/unlock", headers={"Authorization": f"Bearer {token}"}).status

    assert unlock("enroller") == 204
    door.lock.lock_down()
    assert [unlock("enroller"), unlock("owner")] == [400, 204] and len(logged(door, kind="unlocked")) == 2
    page.reload()
    assert button(page, "Unlock once").count() == 0
