"""What scripts and reports need: limited tokens, the log's cursor, attendance and the alerts' page."""

import csv
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from device.cli.log import attendance, log
from device.cli.tokens import token
from device.console.operation import OPERATIONS
from device.schema.tokens import JOBS
from device.settings import TEMPLATE
from sim.simulated_door import DOORVAULT
from tests.links.receiver import SECRET, Receiver


def run(web, command, *words):
    return CliRunner().invoke(command, ["--state", str(web.folder.root), *words])


def client_with(web, secret):
    client = web.app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {secret.strip()}"
    return client


@pytest.mark.parametrize("job", JOBS)
def test_a_token_for_one_job_can_do_nothing_else(bare, job):
    client = client_with(bare, run(bare, token, "add", "nightly", "--job", job).stdout)
    statuses = {
        one.act.__name__: client.open("/api" + one.path.replace("<int:seq>", "1"), method=one.method).status_code
        for one in OPERATIONS
    }
    assert {name for name, status in statuses.items() if status != 403} == set(JOBS[job].operations)
    assert client.get("/people").status_code == 303
    assert run(bare, token, "revoke", "NIGHTLY").exit_code == 0 and client.get("/api/events").status_code == 401


def test_a_token_works_up_to_its_last_day_by_the_doors_time(web, monkeypatch):
    client = client_with(web, run(web, token, "add", "t", "--role", "viewer", "--expires", "2090-06-30").stdout)
    assert "viewer, until 2090-06-30" in run(web, token, "list").stdout
    assert json.loads((web.folder.root / "console.accounts").read_text())["version"] == 2
    for day, status in (("2090-06-30", 200), ("2090-07-01", 401)):
        noon = datetime.fromisoformat(f"{day}T12:00").timestamp()
        monkeypatch.setattr("device.store.timekeeper.Timekeeper.last_trusted", noon)
        assert client.get("/api/door").status_code == status


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "either a role"),
        (["--job", "log", "--role", "owner"], "either a role"),
        (["--job=log", "--expires=2001-01-01"], "passed"),
    ],
)
def test_a_token_that_makes_no_sense_is_refused(bare, flags, cause):
    assert cause in str(run(bare, token, "add", "t", *flags).exception) and bare.accounts.tokens() == []


def test_the_page_makes_a_limited_token(web):
    form = {"name": "nightly", "job": "roster", "role": "", "expires": "2090-06-30", "back": "/settings"}
    assert (
        "roster only, until 2090-06-30"
        in web.signed_in().post("/do/issue_token", data=form, follow_redirects=True).text
    )


def test_the_api_gives_each_event_once_from_a_cursor_even_after_a_restore(web):
    api, person = web.with_token("viewer"), web.door.people.add("p01", {"member": "0417"})
    cursor, seen = api.get("/api/events?limit=1").json[0]["cursor"], []
    for _ in range(5):
        web.store.audit.append("granted", person.id)
    while page := api.get("/api/events", query_string={"after": cursor, "limit": 2}).json:
        seen, cursor = seen + page, page[-1]["cursor"]
    assert [(event["seq"] - seen[0]["seq"], event["member"]) for event in seen] == [(n, "0417") for n in range(5)]
    assert api.get(f"/api/events?after={seen[2]['seq']}").json == seen[3:]
    # The cursor of a log that had grown longer before it was replaced, at a time between two of these events.
    replaced = f"{seen[-1]['seq'] + 50}@{(seen[1]['timestamp'] + seen[2]['timestamp']) / 2}"
    assert api.get(f"/api/events?after={replaced}").json == seen[2:]
    assert "not a place in the log" in api.get("/api/events?after=last").json["error"]


def test_the_command_follows_the_log(web):
    for _ in range(2):
        web.store.audit.append("exit")
    mark = web.door.log.before_last(0)
    line = [*DOORVAULT, "--state", web.folder.root, "log", "-f", "--json", "--kind", "exit", "--after", str(mark - 1)]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as follower:
        try:
            seen = [json.loads(follower.stdout.readline())["seq"]]
            for _ in range(2):
                web.store.audit.append("refused")
                web.store.audit.append("exit")
                seen.append(json.loads(follower.stdout.readline())["seq"])
        finally:
            follower.terminate()
    assert seen == [mark, mark + 2, mark + 4]


@pytest.fixture
def entries(web):
    """In Kathmandu, which is 5:45 ahead. They are logged out of order, as on a hub."""
    web.folder.settings.write_text(TEMPLATE.replace('# time_zone = "Europe/Dublin"', 'time_zone = "Asia/Kathmandu"'))
    first, second = (web.door.people.add(name, {"member": member}).id for name, member in (("=Zoë", "7"), ("Al", "8")))
    with web.store.transaction():
        for kind, person, hour in (
            ("granted", first, 12),
            ("granted", first, 3),
            ("refused", first, 1),
            ("granted", first, 19),
        ):
            web.store.audit.append(kind, person, at=datetime(2027, 3, 1, hour, tzinfo=UTC).timestamp())
        for day in reversed(range(70)):
            web.store.audit.append(
                "granted", second, at=(datetime(2027, 3, 1, 6, tzinfo=UTC) + timedelta(day)).timestamp()
            )


def test_attendance_has_a_row_for_each_person_and_day(web, entries):
    printed = run(web, attendance, "--from", "2027-03-01", "--to", "1 March 2027").stdout
    assert printed.splitlines() == [
        "\ufeffdate,name,member,first_entry,last_entry,entries",
        "2027-03-01,'=Zoë,7,08:45:00,17:45:00,2",
        "2027-03-01,Al,8,11:45:00,11:45:00,1",
    ]
    whole = list(csv.reader(web.signed_in("viewer").get("/api/attendance.csv", buffered=True).text.splitlines()))
    assert len(whole) == 73 and len({(row[0], row[2]) for row in whole}) == 73 and whole[3][3] == "00:45:00"
    assert len(run(web, attendance, "--person", "Al").stdout.splitlines()) == 71
    assert "Download CSV" in web.signed_in("viewer").get("/attendance").text


def test_the_log_takes_dates(web, entries):
    day = ["--kind", "granted", "--from", "2027-03-02", "--to", "2027-03-02"]
    assert [json.loads(line)["member"] for line in run(web, log, "--json", *day).stdout.splitlines()] == ["7", "8"]
    assert "before the first" in str(run(web, log, "--from", "2027-03-02", "--to", "2027-03-01").exception)


def test_the_page_adds_tests_and_removes_an_alert_and_never_shows_its_url(web):
    client = web.signed_in()

    def submit(action, **form):
        page = client.post(f"/do/{action}", data=form | {"back": "/alerts"}, follow_redirects=True).text
        assert SECRET not in page
        return page

    with Receiver() as phone:
        assert "does not understand" in submit("add_alert", url=phone.url("jsn"), only="")
        assert "only on the device" in submit("add_alert", url=phone.url("json") + "?%74emplate=notes.json")
        assert "Caretaker" in submit("add_alert", url=phone.url("json"), label="Caretaker", only="doorbell")
        assert "Sent to 1 (JSON, Caretaker)" in submit("test_alerts") and phone.headlines() == ["Test alert"]
    assert "is not running" in client.get("/alerts").text and SECRET not in client.get("/api/alerts").text
    assert "Nowhere yet" in submit("remove_alert/1") and web.signed_in("enroller").get("/alerts").status_code == 403
