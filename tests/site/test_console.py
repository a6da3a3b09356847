"""A site from its hub's console and API."""

import re

from device.console.accounts import Accounts
from sim.hardware import Rig
from tests.console.conftest import PASSWORD, Web
from tests.console.test_openapi import ON_A_HUB, CheckedApi


def test_the_hubs_console_manages_the_doors(unstarted):
    site, old = unstarted.start(), unstarted.node("old shed")
    with site.hub.service() as hub:
        Accounts(site.hub.folder).add(hub, "owner", "owner", PASSWORD)
    client = Web(site.hub.folder, None, None).signed_in()
    api, maker = CheckedApi(client), site.add("Maker", "makers")
    assert api("GET /site")["role"] == "hub"
    assert api("PUT /groups/doors", name="members", doors=["Workshop"]) == {"doors": ["workshop"]}
    api("PATCH /site/doors", name="street", enrols=True)

    def unlock_is_refused():
        error = api("POST /site/doors/command", status=400, name="street", action="unlock")["error"]
        assert "daemon is not running" in error, error

    site.until_answered(lambda: api("POST /site/doors/command", name="street", action="lockdown"))
    site.until_answered(unlock_is_refused)
    assert Rig.wait_until(lambda: api("GET /events?door=street&kinds=lockdown"))[0]["account"] == "owner"
    assert api("POST /site/doors/verify", name="street")["last"] > 0

    with old.service() as door:
        door.people.add("<b>Own</b>")
        door.site.join(api("POST /site/doors", name="old shed")["token"])
    old.start()
    Rig.wait_until(lambda: api("GET /site/doors")[0]["stage"] == "merging")
    page = client.post("/do/merge_door", data={"name": "old shed", "back": "/doors"}, follow_redirects=True).text
    assert "&lt;b&gt;Own" in page and "Merge these people" in page
    confirm = re.search(r'name="confirm" value="(\w+)"', page)[1]
    assert api("POST /site/doors/merge", name="old shed", confirm=confirm)["added"] == ["<b>Own</b>"]

    site.hub.settle()
    assert Web(site.street.folder, None, None).signed_in().get("/people").text.count("changed at its hub") == 1
    assert "Not yet confirmed" not in client.get("/people").text
    site.workshop.stop()
    api(f"DELETE /people/{maker}")
    site.hub.settle("street", "old shed")
    assert api("GET /site/unconfirmed") == ["workshop"]
    assert re.search(r"Not yet confirmed by <a [^>]*>workshop</a>", client.get("/log?door=street").text)
    assert api("DELETE /site/doors", name="workshop")["name"] == "workshop"
    assert api.succeeded >= ON_A_HUB


def test_a_joined_doors_console_offers_only_what_it_may_do(site):
    maker = site.add("Maker", "makers")
    with site.hub.service() as hub:
        Accounts(site.hub.folder).add(hub, "owner", "owner", PASSWORD)
        hub.lock.lock_down()
    Rig.wait_until(lambda: Accounts(site.street.folder).account("owner"))
    site.hub.settle()
    pages = ("/", "/people", "/people/new", f"/people/{maker}", "/visitors", "/roster", "/schedules", "/settings")

    def offered(node):
        client = Web(node.folder, None, None).signed_in()
        return set(re.findall(r'action="/do/(\w+)', "".join(client.get(page).text for page in pages)))

    own = {"unlock", "set_open_hours", "change_settings", "restart", "download_backup", "check_backup", "issue_token"}
    assert offered(site.street) == own
    assert offered(site.hub) > own | {"end_lockdown", "add_person", "revoke", "add_group", "add_account"}
    hub = Web(site.hub.folder, None, None).signed_in()
    assert "Opens street, workshop." in hub.get("/schedules").text and "lockdown</button>" in hub.get("/").text
    assert "<small>workshop" in Rig.wait_until(lambda: "<small>workshop" in (page := hub.get("/log").text) and page)
