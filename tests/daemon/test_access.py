"""The access rules, fobs and codes, at the real door."""

import json
import os
import pwd
import signal
import sqlite3
from contextlib import closing
from datetime import datetime

from device.service.connect import connect
from firmware_bridge.base import Cue, Output
from tests.service.helpers import id_of

DUBLIN = {"time_zone": "Europe/Dublin"}


def irish_summer(text):
    return datetime.fromisoformat(f"2027-07-{text}+01:00").timestamp()


def run(site, *arguments):
    done = site.command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def keyholder(site, name, **terms):
    with site.service(write=True) as door:
        return door.people.issue_code(door.people.add(name, terms).id)


def restart(site, meanwhile=lambda: None):
    """Without waiting for recognition, which codes do not need."""
    if site.process:
        site.process.kill()
        site.process.wait()
    meanwhile()
    site.start(wait=False)
    site.rig.wait_until(lambda: site.status()["running"])


def test_entry_outside_permitted_hours(make_site, resident):
    """esprfid/esp-rfid #631. A finger and a code are under the same rules, and each change counts at once."""
    site = make_site(door=DUBLIN)
    site.rig.clocks.set(irish_summer("05T18:30"))  # a Monday
    site.start()
    with site.service() as door:
        door.rules.add_group("office", "mon-fri 08:00-18:00")
        door.people.amend(id_of(door, resident.name), {"groups": ["Office"]})
        code = door.people.issue_code(id_of(door, resident.name))
        for event in (resident.enter(site), site.type(code)):
            assert (event["person"], event["reason"]) == (resident.name, "outside the person's hours")
        assert site.rig.unlocks == 0
        door.rules.change_group("office", "mon-fri 08:00-19:00")
        assert resident.enter(site)["kind"] == site.type(code)["kind"] == "granted"
        for change, undo, reason in (
            (
                lambda: door.rules.add_holidays(["5 July 2027"]),
                lambda: door.rules.delete_holiday("2027-07-05"),
                "holiday",
            ),
            (lambda: door.lock.lock_down(), lambda: door.lock.end_lockdown(), "locked down"),
            (lambda: run(site, "suspend", resident.name), lambda: run(site, "resume", resident.name), "suspended"),
            (lambda: door.rules.delete_group("office"), lambda: door.rules.add_group("office", "always"), "no group"),
        ):
            change()
            assert reason in site.type(code)["reason"]
            undo()
        assert "no group" in site.type(code)["reason"], "a new group does not inherit its namesake's members"


def test_clock_stuck_in_1970_without_a_network(make_site):
    """esprfid/esp-rfid pull request 626"""
    site = make_site(door=DUBLIN)
    rig = site.rig
    with site.service(write=True) as door:
        door.rules.add_group("office", "mon-fri 08:00-18:00")
    codes = [
        keyholder(site, "current", groups=["default"], starts="2026-07-06", ends="2027-07-05"),
        keyholder(site, "expired", groups=["default"], ends="2027-07-04"),
        keyholder(site, "office", groups=["office"]),
        keyholder(site, "guest", groups=["default"], starts="2027-07-03", ends="2027-07-05"),
    ]

    def admitted():
        return [site.type(code)["kind"] == "granted" for code in codes]

    rig.clocks.set(irish_summer("05T10:00"))
    restart(site)
    run(site, "open-hours", "mon-fri 09:00-17:00")
    rig.wait_until(lambda: rig.unlocked)
    rig.clocks.synchronised = False
    assert admitted() == [True, False, True, True], "losing the network does not lose the time"

    for wall in (0, irish_summer("05T10:00")):  # as a bare Pi boots, and as fake-hwclock leaves it
        restart(site, lambda wall=wall: rig.clocks.boot(wall))
        rig.wait_until(lambda: "clock" in site.status()["alarms"])
        assert admitted() == [True, False, False, False]
        rig.wait_until(lambda: not rig.unlocked, what="the strike to lock in spite of the open hours")
    assert run(site, "clock").startswith("unknown; last trusted: 2027-07-05T10:0")
    run(site, "clock", "--confirm")
    assert admitted() == [True, False, True, True] and "clock" not in site.status()["alarms"]

    restart(site, lambda: rig.clocks.boot(irish_summer("06T08:30"), rtc=irish_summer("06T08:30")))
    assert admitted() == [False, False, True, False]


def test_unlock_hold_open_and_lockdown_last_and_say_who(make_site):
    site = make_site()
    rig = site.rig
    assert "not running" in site.command("unlock").stderr
    restart(site)
    with connect(site.folder, write=True, account="owner-1") as door:
        door.lock.unlock()
    rig.wait_until(lambda: rig.unlocks == 1 and not rig.unlocked)
    (event,) = site.events("unlocked")
    assert (event["by"], event["account"]) == (pwd.getpwuid(os.getuid()).pw_name, "owner-1")

    assert "stands unlocked" in run(site, "hold-open", 60)
    rig.wait_until(lambda: rig.unlocked)
    restart(site)
    rig.wait_until(lambda: rig.unlocks == 3 and rig.cue is Cue.GRANTED, what="the hold to be taken up again")
    run(site, "lockdown")
    rig.wait_until(lambda: not rig.unlocked)
    restart(site)
    rig.wait_until(lambda: rig.cue is Cue.REFUSED and "lockdown" in site.status()["alarms"])
    assert "locked down" in site.command("hold-open", 5).stderr
    rig.press_exit()
    rig.wait_until(lambda: rig.unlocks == 4 and not rig.unlocked)
    assert run(site, "lockdown", "--end") == "the door is locked, under the usual rules"
    assert "account" not in site.events("lockdown")[0] and site.events("standing-open")


def test_fobs_and_codes_need_no_worker_and_have_limits_of_their_own(make_site, resident):
    site = make_site(recognition={"policy": "missing.json"})
    code = keyholder(site, "p01")
    with site.service(write=True) as door:
        door.people.issue_fob(id_of(door, "p01"), "04:a2:5b:19")
    restart(site)
    assert site.type("04A25B19")["kind"] == "refused", "a fob's number, which is no secret, is not a code"
    assert site.type(code)["traits"] == ["code"]
    site.configure(recognition={"policy": "missing.json"}, keypad={"fobs": site.rig.keypad_path})
    restart(site)
    event = site.type("04A25B19", fob=True)
    assert (event["kind"], event["person"], event["traits"]) == ("granted", "p01", ["fob"])

    assert [site.type(f"{guess}")["kind"] for guess in range(4)] == ["refused"] * 4
    site.configure(lockout={"failures": 1, "seconds": 3600})
    restart(site)
    # The allowance comes back with time, so a slow machine may have regained a try or two.
    assert "locked-out" in (site.type(f"{guess}")["kind"] for guess in range(3))
    site.rig.wait_until(lambda: Cue.TOO_SOON in site.rig.sensor.cues and "code-guessing" in site.status()["alarms"])
    assert site.status()["lockout_seconds"] == 0, "wrong codes do not lock fingers out"
    disk = site.folder.database.read_bytes() + site.output.read_bytes()
    assert code.encode() not in disk and b"04A25B19" not in disk


def test_an_old_scan_does_not_reopen_the_door(make_site):
    """esprfid/esp-rfid #128. A restart takes up neither a grant that was cut off nor an entry made meanwhile."""
    site = make_site(door={"unlock_seconds": 60})
    code = keyholder(site, "p01")
    restart(site)
    site.type(code)
    site.rig.wait_until(lambda: site.rig.unlocked)
    restart(site, lambda: site.rig.type(code))
    assert site.type("1")["kind"] == "refused"
    assert site.rig.unlocks == 1 and not site.rig.unlocked


def test_damage_to_a_rule_shuts_only_what_it_governed_and_an_overdue_backup_is_an_alarm(make_site):
    site = make_site()
    with site.service(write=True) as door:
        door.rules.add_group("office", "always")
    member, other = keyholder(site, "p01", groups=["office"]), keyholder(site, "p02", groups=["default"])
    with closing(sqlite3.connect(site.folder.database)) as database, database:
        database.execute("UPDATE rules SET value = x'00'")
    site.folder.backup_plan.write_text("{")
    restart(site)
    assert [site.type(code)["kind"] for code in (member, other)] == ["refused", "granted"]
    site.rig.wait_until(lambda: {"rules", "backup"} <= site.status()["alarms"].keys())
    (damaged,) = [group for group in json.loads(run(site, "group", "list", "--json")) if group["hours"] == "never"]
    run(site, "group", "hours", damaged["name"], "always")
    assert site.type(member)["kind"] == "granted" and "rules" not in site.status()["alarms"]


def test_the_buzzer_goes_on_saying_wait_until_there_is_an_answer(site, resident):
    worker = site.status()["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    site.touch(resident.touch())
    site.rig.wait_until(lambda: sum(on for _, on in site.rig.history(Output.BUZZER)) >= 2, what="a second tick")
    site.rig.wait_until(lambda: site.rig.cue is Cue.WAIT)
    os.kill(worker, signal.SIGKILL)
    site.rig.wait_until(lambda: Cue.FAULT in site.rig.sensor.cues)
