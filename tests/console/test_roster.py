import html
import io
import re
import subprocess

import pytest

from device.schema.events import EventDetail
from device.store.migrations import migrations
from sim.simulated_door import DOORVAULT
from tests.console.lookups import everyone, id_of, named

ROSTER = "member,name,groups,ends\n1,p01,default,2040-01-31\n2,p02,staff,\n"


@pytest.fixture
def sync(web):
    api = web.with_token()
    web.door.rules.add_group("staff", "always")

    def sync(text, apply=True, **fields):
        plan = api.post("/api/roster", json={"csv": text, **fields}).json
        if apply and "error" not in plan:
            return api.post("/api/roster", json={"csv": text, "confirm": plan["confirm"], **fields}).json
        return plan

    sync.api = api
    return sync


def standing(web):
    return [tuple(map(person.get, ("member", "name", "groups", "ends", "suspended"))) for person in everyone(web.door)]


@pytest.mark.parametrize(
    "text", [ROSTER, "\ufeffMembers\r\n\r\nName;MEMBER;Ends;Groups\r\np01;1;31 Jan 2040;Default\r\n;;;\r\np02;2;;STAFF"]
)
def test_a_roster_is_previewed_applied_and_repeatable(web, sync, text):
    assert [change["action"] for change in sync(text, apply=False)["changes"]] == ["added", "added"]
    assert standing(web) == []
    sync(text)
    assert standing(web) == [("1", "p01", ["default"], "2040-01-31", False), ("2", "p02", ["staff"], None, False)]
    assert sync(text)["changes"] == []


def test_those_who_are_missing_are_suspended_until_they_are_listed_again(web, sync):
    sync(ROSTER)
    web.door.people.add("visitor")
    sync("member,name\n1,renamed\n", allow_many=True)
    assert standing(web) == [
        ("2", "p02", ["staff"], None, True),
        ("1", "renamed", ["default"], "2040-01-31", False),
        (None, "visitor", [], None, False),
    ]
    assert [one["action"] for one in sync("member,name\n1,renamed\n2,p02\n")["changes"]] == ["resumed"]
    assert not named(web.door, "p02")["suspended"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,p03,,", "line 4 (p03): line 2 has the same member number"),
        (",p03,,", "line 4 (p03): a member number cannot be empty"),
        ("3,p03,cooks,", "line 4 (p03): there is no group called cooks"),
        ("3,p03,,01/02/2040", "line 4 (p03): 01/02/2040 could be"),
        ("3,visitor,,", "line 4 (visitor): visitor is already here, with no member number"),
    ],
)
def test_one_bad_row_changes_nothing(web, sync, row, cause):
    web.door.people.add("visitor")
    assert sync(ROSTER + row)["error"].startswith(cause) and len(standing(web)) == 1


def test_an_empty_roster_suspends_nobody(sync):
    assert "needs 1 to" in sync("member,name\n")["error"]
    assert sync("a,b\n1,2")["error"].startswith("the roster: no header")


@pytest.mark.parametrize(
    ("column", "meant"), [("Access level", "groups"), ("Ending", "ends"), ("suspend", "suspended")]
)
def test_a_column_that_is_nearly_right_is_not_passed_over(sync, column, meant):
    assert f'"map": {{"{column}": "{meant}"}} or "ignore"' in sync(f"member,name,{column}\n1,p01,x")["error"]


def test_only_what_was_previewed_is_applied(web, sync):
    plan = sync(ROSTER, apply=False)
    web.door.people.add("p09", {"member": "9"})
    answer = sync.api.post("/api/roster", json={"csv": ROSTER, "confirm": plan["confirm"]})
    assert "since the preview" in answer.json["error"] and len(standing(web)) == 1


def test_an_upload_is_previewed_and_applied_from_the_page(web, sync):
    client = web.signed_in()
    page = client.post("/roster", follow_redirects=True, data={"file": (io.BytesIO(ROSTER.encode()), "r.csv")}).text
    form = {name: html.unescape(text) for name, text in re.findall('name="(data|confirm)" value="(.*?)"', page, re.S)}
    assert "2 changed" in client.post("/roster", data=form, follow_redirects=True).text
    assert (
        "neither text"
        in client.post("/roster", follow_redirects=True, data={"file": (io.BytesIO(b"\xe9\0"), "r.csv")}).text
    )


def members(count, header="member,name", tail=""):
    return "\n".join([header, *(f"{n},p{n:02}{tail}" for n in range(1, count + 1))]) + "\n"


def suspended(web):
    return [person["name"] for person in everyone(web.door) if person["suspended"]]


def command(web, tmp_path, text, *flags):
    (tmp_path / "r.csv").write_text(text)
    line = [*DOORVAULT, "--state", web.folder.root, "roster", tmp_path / "r.csv", *flags]
    return subprocess.run(line, capture_output=True, text=True)


def upload(text):
    return {"file": (io.BytesIO(text.encode()), "r.csv")}


def hidden_fields(page):
    """Those of the page's last form."""
    fields = {}
    for name, text in re.findall(
        'name="(data|confirm|column|meaning)" value="(.*?)"', page.rpartition("<form")[2], re.S
    ):
        fields.setdefault(name, []).append(html.unescape(text))
    return fields


LAPSED = "member,name,Renewal,Born,Email\n1,p01,2020-01-31,1980-05-06,a@example.org\n"


def test_the_api_maps_and_ignores_columns(web, sync):
    assert "'Renewal' holds dates" in sync(LAPSED)["error"] and standing(web) == []
    assert sync(LAPSED, map={"renewal": "ends"}, ignore=["Born"])["ignored_columns"] == ["born", "email"]
    assert named(web.door, "p01")["ends"] == "2020-01-31"


def test_the_command_maps_and_ignores_columns(web, tmp_path):
    refused = command(web, tmp_path, LAPSED, "--apply")
    assert refused.returncode == 1 and standing(web) == []
    assert "--map Renewal=ends or --ignore Renewal" in refused.stderr
    done = command(web, tmp_path, LAPSED, "--apply", "--map", "Renewal=ends", "--ignore", "born")
    assert "not used: born, email" in done.stderr and named(web.door, "p01")["ends"] == "2020-01-31"


def test_the_page_asks_about_columns_and_a_second_tap_does_no_harm(web):
    client = web.signed_in()
    asking = client.post("/roster", follow_redirects=True, data={"file": (io.BytesIO(LAPSED.encode()), "r.csv")}).text
    assert hidden_fields(asking)["column"] == ["Renewal", "Born"] and "Apply" not in asking
    preview = client.post(
        "/roster", follow_redirects=True, data=hidden_fields(asking) | {"meaning": ["ends", "ignore"]}
    ).text
    for expected in ("1 changed", "already agrees"):
        assert expected in client.post("/roster", data=hidden_fields(preview), follow_redirects=True).text
    assert named(web.door, "p01")["ends"] == "2020-01-31"


@pytest.mark.parametrize(("count", "left", "refused"), [(10, 8, False), (10, 7, True), (5, 4, False), (2, 1, True)])
def test_suspending_more_than_a_fifth_needs_a_go_ahead(web, sync, count, left, refused):
    sync(members(count))
    assert bool(sync(members(left), apply=False)["many_affected"]) == refused
    assert ("allow_many" in sync(members(left)).get("error", "")) == refused
    assert len(suspended(web)) == (0 if refused else count - left)
    sync(members(left), allow_many=True)
    assert len(suspended(web)) == count - left
    sync(members(count))
    assert suspended(web) == []


@pytest.mark.parametrize(("column", "cell"), [("groups", ""), ("ends", "2020-01-31"), ("starts", "2090-01-31")])
def test_shutting_many_out_in_other_ways_needs_a_go_ahead(sync, column, cell):
    sync(members(2, "member,name,groups", ",staff"))
    assert sync(members(2, f"member,name,{column}", f",{cell}"), apply=False)["many_affected"] is None
    sync(members(6, "member,name,groups", ",staff"))
    assert "shut out 6 of the 6" in sync(members(6, f"member,name,{column}", f",{cell}"))["error"]


def test_an_emptied_column_of_end_dates_does_not_let_lapsed_members_in(web, sync):
    sync(members(6, "member,name,ends", ",2020-01-31"))
    assert "remove the end dates of 6" in sync(members(6, "member,name,ends", ","))["error"]
    assert named(web.door, "p01")["ends"] == "2020-01-31"
    assert len(sync(members(6, "member,name,ends", ",2090-01-31"))["changes"]) == 6
    sync(members(6, "member,name,ends", ","), allow_many=True)
    assert named(web.door, "p01")["ends"] is None


def test_the_command_and_the_page_ask_for_the_go_ahead(web, sync, tmp_path):
    sync(members(6))
    refused = command(web, tmp_path, members(4), "--apply")
    assert refused.returncode == 1 and "--allow-many" in refused.stderr and suspended(web) == []
    command(web, tmp_path, members(4), "--apply", "--allow-many")
    client = web.signed_in()
    form = hidden_fields(client.post("/roster", follow_redirects=True, data=upload(members(2))).text)
    assert "tick the box" in client.post("/roster", follow_redirects=True, data=form).text and suspended(web) == [
        "p05",
        "p06",
    ]
    client.post("/roster", follow_redirects=True, data=form | {"allow_many": "true"})
    assert len(suspended(web)) == 4


def test_an_administrators_suspension_outlasts_any_roster(web, sync):
    sync(members(2))
    sync(members(1), allow_many=True)
    for name in ("p01", "p02"):
        web.door.people.amend(id_of(web.door, name), {"suspended": True})
    sync(members(2, "member,name,suspended", ",yes"))
    for text in (members(2), members(2, "member,name,suspended", ",no")):
        assert [one["name"] for one in sync(text)["still_suspended"]] == suspended(web) == ["p01", "p02"]
    assert (
        "p01</bdi> stays suspended"
        in web.signed_in().post("/roster", follow_redirects=True, data=upload(members(2))).text
    )


def test_losing_the_suspended_column_resumes_nobody(web, sync):
    sync(members(1, "member,name,suspended", ",yes"))
    assert "earlier roster" in sync(members(1))["still_suspended"][0]["reason"] and suspended(web) == ["p01"]
    sync(members(1, "member,name,suspended", ",no"))
    assert suspended(web) == []


def test_the_log_tells_whose_a_suspension_from_an_earlier_version_is(web, sync):
    sync(members(3))
    for name in ("p01", "p02", "p03"):
        web.door.people.amend(id_of(web.door, name), {"suspended": True})
    for name in ("p01", "p02"):
        web.store.audit.append("suspended", named(web.door, name)["id"], EventDetail(reason="by the roster: suspended"))
    web.door.people.amend(id_of(web.door, "p02"), {"suspended": True})
    with web.store.transaction():
        migrations(web.store.keys)[1](web.store.database)
    web.store.people._index = None  # A migration runs before the index of names is built.
    sync(members(3))
    assert suspended(web) == ["p02", "p03"]


def test_newcomers_join_default_only_on_a_door_with_no_other_group(web, tmp_path):
    assert "in no group" not in command(web, tmp_path, members(1), "--apply").stdout
    command(web, tmp_path, members(2), "--apply")
    web.door.rules.add_group("staff", "always")
    assert (
        "1 person will be in no group"
        in web.signed_in().post("/roster", follow_redirects=True, data=upload(members(3))).text
    )
    assert "in no group, so cannot come in" in command(web, tmp_path, members(3), "--apply").stdout
    assert [person["groups"] for person in everyone(web.door)] == [["default"], ["default"], []]
