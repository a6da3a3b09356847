"""`demo --serve` as a site of two doors, in a browser the size of a phone."""

import re
import subprocess
import urllib.error
import urllib.request

import pytest
from click.testing import CliRunner

from device.cli.door import demo
from device.links.site import broker
from sim.hardware import Rig
from sim.simulated_door import DOORVAULT
from tests.peers import program


@pytest.fixture(scope="module")
def printed():
    """What the demo printed, up to its link."""
    program("nats-server")
    command, lines = [*DOORVAULT, "demo", "--serve", "--port", "0", "--doors", "2"], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            while not (lines and lines[-1].startswith("http")):
                lines.append(next(process.stdout).strip())
            yield lines
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def page(browser, printed):
    size, address = {"width": 320, "height": 640}, printed[-1].split("/virtual")[0]
    page = browser.new_page(base_url=address, viewport=size, reduced_motion="reduce")
    page.set_default_timeout(180_000)
    page.goto(printed[-1])
    yield page
    page.close()


def press(page, name):
    page.evaluate("document.getAnimations().forEach(one => one.finish())")
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def visit(page, door, who=None, tries=1):
    """With `who`, a touch, which is tried again if it was poor. Otherwise the fob of resident-2."""
    for _ in range(tries):
        page.goto("/virtual-door/")
        page.get_by_label("Which door").select_option(door)
        page.get_by_label("Who comes").select_option(who) if who else page.get_by_text("Keypad and fob").click()
        press(page, "Touch the sensor" if who else "Present the fob")
        if "Released" in (outcome := page.locator("#outcome").inner_text()):
            break
    return outcome


def test_one_demo_shows_touches_fobs_a_restart_a_backup_and_a_revocation(page, printed):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page.url.split("/virtual")[0] + "/api/people")
    assert "Released for resident-1" in visit(page, "Workshop", "resident-1", tries=4)
    assert 0 < page.locator("#outcome").bounding_box()["y"] < 560
    assert page.locator(".minutiae circle").count() > 10 and page.locator(".strike.open").count() == 1
    assert "A vault opened" in page.inner_text("main")
    page.goto("/log")
    page.go_back()
    assert "Released for resident-1" in page.locator("#outcome").inner_text()
    assert "Stayed locked" in visit(page, "Workshop", "stranger")
    assert page.locator(".strike.open, .node.good.taken").count() == 0

    assert all("Released for resident-2" in visit(page, door) for door in ("Street door", "Workshop"))
    page.goto("/people?text=resident-2")
    page.get_by_role("link", name="resident-2").click()
    page.locator("summary", has_text="Revoke").click()
    press(page, "Revoke and erase")
    page.locator("#unconfirmed p").wait_for(state="detached")
    assert all("Stayed locked" in visit(page, door) for door in ("Street door", "Workshop"))

    page.goto("/")
    press(page, "Hold open")
    assert "the door is held open" in visit(page, "Street door")

    page.goto("/settings")
    assert page.get_by_label("Refusals before a pause").input_value() == "5"
    page.get_by_text("Download a backup").click()
    for label in ("New passphrase", "The passphrase again"):
        page.get_by_label(label).fill("five words that nobody guesses")
    page.get_by_label("Your account's password").first.fill(re.search(r"password is (\w+)", "\n".join(printed))[1])
    with page.expect_download():
        page.get_by_role("button", name="Download").click()
    page.goto("/settings")
    page.locator("summary", has_text="Restart the door").click()
    press(page, "Restart now")
    page.locator(".notice.good").wait_for()

    def starts():
        answer = page.request.get("/api/events?kinds=started&door=Street door")
        return answer.ok and len(answer.json()) == 2

    Rig.wait_until(starts, 300, "the door to start again", 0.2)


def test_a_site_without_nats_server_is_refused_plainly(monkeypatch):
    monkeypatch.setattr(broker.shutil, "which", lambda *_, **__: None)
    assert "nats-server is not installed" in str(CliRunner().invoke(demo, ["--serve", "--doors", "3"]).exception)
    assert "add --serve" in CliRunner().invoke(demo, ["--doors", "3"]).output
