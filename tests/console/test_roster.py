import html
import io
import re

import pytest

ROSTER = "member,name,groups,ends\n1,p01,default,2040-01-31\n2,p02,staff,\n"


@pytest.fixture
def sync(web):
    api = web.with_token()
    web.door.add_group("staff", "always")

    def sync(text, apply=True):
        plan = api.post("/api/roster", json={"csv": text}).json
        if apply and "error" not in plan:
            return api.post("/api/roster", json={"csv": text, "confirm": plan["confirm"]}).json
        return plan

    sync.api = api
    return sync


def standing(web):
    return [tuple(map(person.get, ("member", "name", "groups", "ends", "suspended"))) for person in web.door.people()]


@pytest.mark.parametrize(
    "text", [ROSTER, "\ufeffMembers\r\n\r\nName;MEMBER;Ends;Groups\r\np01;1;31 Jan 2040;Default\r\n;;;\r\np02;2;;STAFF"]
)
def test_a_roster_is_previewed_applied_and_repeatable(web, sync, text):
    assert [change["action"] for change in sync(text, apply=False)["changes"]] == ["added", "added"]
    assert standing(web) == []
    sync(text)
    assert standing(web) == [("1", "p01", ["default"], "2040-01-31", False), ("2", "p02", ["staff"], None, False)]
    assert sync(text)["changes"] == []


def test_those_who_are_missing_are_suspended_until_the_roster_says_otherwise(web, sync):
    sync(ROSTER)
    web.door.add("visitor")
    sync("member,name\n1,renamed\n")
    assert standing(web) == [
        ("2", "p02", ["staff"], None, True),
        ("1", "renamed", ["default"], "2040-01-31", False),
        (None, "visitor", [], None, False),
    ]
    assert sync("member,name\n1,renamed\n2,p02\n")["changes"] == []
    assert [one["action"] for one in sync("member,name,suspended\n1,renamed,no\n2,p02,No\n")["changes"]] == ["resumed"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,p03,,", "line 4: line 2 has the same member number"),
        ("3,P02,,", "line 4: line 3 has the same name"),
        (",p03,,", "line 4: a member number cannot be empty"),
        ("3,p03,cooks,", "line 4: there is no group called cooks"),
        ("3,p03,,01/02/2040", "line 4: 01/02/2040 could be"),
        ("3,visitor,,", "line 4: visitor is already here, with no member number"),
    ],
)
def test_one_bad_row_changes_nothing(web, sync, row, cause):
    web.door.add("visitor")
    assert sync(ROSTER + row)["error"].startswith(cause) and len(standing(web)) == 1


def test_an_empty_roster_suspends_nobody(sync):
    assert "needs 1 to" in sync("member,name\n")["error"]
    assert sync("a,b\n1,2")["error"].startswith("the roster: no header")


@pytest.mark.parametrize(("column", "meant"), [("Group", "groups"), ("End date", "ends"), ("suspend", "suspended")])
def test_a_column_that_is_nearly_right_is_not_passed_over(sync, column, meant):
    assert f"{meant}, or remove it" in sync(f"member,name,{column}\n1,p01,x")["error"]


def test_only_what_was_previewed_is_applied(web, sync):
    plan = sync(ROSTER, apply=False)
    web.door.add("p09", {"member": "9"})
    answer = sync.api.post("/api/roster", json={"csv": ROSTER, "confirm": plan["confirm"]})
    assert "since the preview" in answer.json["error"] and len(standing(web)) == 1


def test_an_upload_is_previewed_and_applied_from_the_page(web, sync):
    client = web.signed_in()
    page = client.post("/roster", data={"file": (io.BytesIO(ROSTER.encode()), "r.csv")}).text
    form = {name: html.unescape(text) for name, text in re.findall('name="(csv|confirm)" value="(.*?)"', page, re.S)}
    assert "2 changed" in client.post("/roster", data=form, follow_redirects=True).text
    assert "UTF-8" in client.post("/roster", data={"file": (io.BytesIO(b"\xe9"), "r.csv")}).text
