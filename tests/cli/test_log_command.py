"""`doorvault log`: its kinds and its times."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import device
from device.cli.log import log
from device.cli.person_fields import disclose
from device.schema.events import Kind
from device.settings import TEMPLATE


@pytest.fixture
def run(folder, store):
    folder.settings.write_text(TEMPLATE.replace('# time_zone = "Europe/Dublin"', 'time_zone = "Asia/Kathmandu"'))
    with store.transaction():
        store.people.save(person := store.people.new("p01"))
        for kind in ("granted", "refused", "exit", "granted", "of-another-version"):
            store.audit.append(kind, person.id)
    return lambda *words, command=log: CliRunner().invoke(command, [*words, "--state", str(folder.root)])


def kinds(result):
    assert result.exit_code == 0
    return [json.loads(line)["kind"] for line in result.output.splitlines()]


def test_several_kinds_are_all_shown(run):
    both = ["--json", "--kind", "granted", "--kind", "refused"]
    assert kinds(run(*both)) == ["granted", "refused", "granted"]
    assert kinds(run(*both, "--last", "2", "--person", "p01")) == ["refused", "granted"]


def test_only_a_kind_that_is_unknown_and_absent_is_an_error(run):
    assert "did you mean granted" in str(run("--kind", "exit", "--kind", "Grantd").exception)
    assert "the kinds are" in str(run("--kind", "").exception)
    assert kinds(run("--json", "--kind", "face-withdrawn", "--kind", "of-another-version")) == ["of-another-version"]


def test_times_are_in_the_doors_zone(run):
    for form in ([], ["--csv"], ["--json"]):
        assert run(*form).output.count("+05:45") == 6
    assert {event["time"][-6:] for event in json.loads(run("p01", command=disclose).output)["events"]} == {"+05:45"}


def test_the_log_can_be_read_while_the_settings_cannot(run, folder):
    folder.settings.write_text("[door")
    assert len(kinds(run("--json"))) == 6


def test_every_kind_that_the_source_names_is_listed():
    writes = re.compile(r'(?:\b_log|\b_?note|\bNote|\b_save|\b_put_group|audit\.append)\(\s*"([a-z-]+)"')
    written = {kind for path in Path(device.__file__).parent.rglob("*.py") for kind in writes.findall(path.read_text())}
    named = {
        name
        for path in Path(device.__file__).parent.rglob("*.py")
        for name in re.findall(r"\bKind\.([A-Z_]+)", path.read_text())
    }
    assert len(named) > 40 and named <= Kind.__members__.keys() and written <= set(map(str, Kind))
