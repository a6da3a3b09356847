"""A site as its administrator sets it up, by the command line alone."""

import json
import subprocess
from itertools import takewhile

import pytest

from device.doctor.checks import examine
from device.errors import DoorvaultError
from sim.bench.site.report import report
from sim.endurance import site_faults
from sim.site.network import Network
from tests.peers import program


def test_a_site_is_set_up_run_and_listed(unstarted):
    site, run = unstarted, unstarted.command
    assert "site create" in run(site.hub, "site", "run", ok=False).stderr
    assert "HOST:PORT" in run(site.hub, "site", "create", "--listen", "4222", ok=False).stderr
    run(site.hub, "site", "create", "--listen", site.address)
    invitation = run(site.hub, "site", "invite", "Street door").stdout
    assert invitation.count("\n") == 1 and run(site.hub, "site", "invite", "street  DOOR").stdout == invitation
    assert "cut off" in run(site.street, "site", "join", typed=invitation[:-30], ok=False).stderr
    as_mailed = f'"{invitation[:70]}\r\n{invitation[70:-1]}"\r\n'
    assert "as Street door" in run(site.street, "site", "join", typed=as_mailed).stdout
    run(site.hub, "add", "Greta")
    assert "the doors are hub, Street door" in run(site.hub, "group", "doors", "default", "stret", ok=False).stderr
    assert run(site.hub, "group", "doors", "default", "street door").stdout == "default opens: Street door\n"
    site.street.start()
    site.hub.start()
    site.hub.settle()
    assert "already running" in run(site.hub, "site", "run", ok=False).stderr
    (door,) = json.loads(run(site.hub, "site", "doors", "--json").stdout)
    assert (door["name"], door["connected"], door["behind"], door["groups"]) == ("Street door", True, 0, ["default"])
    assert site.names(site.street) == ["Greta"]
    (script := site.home / "steps.csv").write_text(f"do,what\ncode,{run(site.hub, 'code', 'Greta').stdout}")
    site.hub.settle()
    assert '"granted"' in run(site.street, "simulate", script).stdout
    assert "at its hub, 127.0.0.1" in run(site.street, "revoke", "Greta", ok=False).stderr
    assert "--replace" in run(site.hub, "site", "invite", "Street door", ok=False).stderr
    assert "intact" in run(site.hub, "log", "verify", "--door", "street door").stdout
    assert (site.hub.stop(), site.street.stop()) == (0, 0)
    assert "Street door" in run(site.hub, "lockdown").stderr
    findings = {one.check: one for one in takewhile(lambda one: one.check != "backups", examine(site.hub.folder))}
    assert findings["site"].level == "warn" and "Street door: it is not connected" in findings["site"].text


def test_the_site_survives_partitions_kills_and_a_deleted_broker_folder():
    program("nats-server")
    try:
        with Network():
            pass
    except (DoorvaultError, subprocess.SubprocessError):
        pytest.skip("this user may not make network namespaces")
    figures = site_faults.run(steps=40, doors=2, seed=1, tell=print)
    kinds = [name for name in figures if name.startswith(("kills", "partitions", "deletions"))]
    assert len(kinds) == 6 and figures["confirmed removals"] > 0 and figures["events compared"] > 20


def test_the_benchmark_runs():
    program("nats-server")
    table = "\n".join(report(doors=3, people=110, revocations=2, clustered=False, tell=print))
    assert "among 110 people" in table and "first fill, with 110 records" in table
