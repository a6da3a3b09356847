"""The installed commands, each in a process of its own, with no daemon."""

import csv
import io
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import click
import pytest
from PIL import Image

from device import cli
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger


def doorvault(state, *arguments, ok=True, typed=""):
    environment = os.environ | {"DOORVAULT_STATE": str(state)}
    command = [sys.executable, "-m", "device.cli", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", input=typed)
    assert "Traceback" not in done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def refusal(state, *arguments):
    done = doorvault(state, *arguments, ok=False)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def names(state):
    return [person["name"] for person in json.loads(doorvault(state, "people", "--json").stdout)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for seed, letter in enumerate("abcs", 1):
        finger = Finger(seed)
        for number in range(7):
            Image.fromarray(finger.impression(number)).save(folder / f"{letter}{number}.png")
    for take in range(4):
        Image.fromarray(portrait(0, take)).save(folder / f"face{take}.jpg")
    Image.new("L", (400, 480), 255).save(folder / "blank.png")
    (folder / "cut.png").write_bytes((folder / "a0.png").read_bytes()[:999])
    return folder


@pytest.fixture
def state(tmp_path):
    doorvault(tmp_path / "state", "init")
    return tmp_path / "state"


def test_init_is_safe_to_repeat_and_state_goes_anywhere(state, tmp_path):
    doorvault(tmp_path / "elsewhere", "--state", state, "add", "p01")
    key = (state / "device.key").read_bytes()
    doorvault(tmp_path / "elsewhere", "init", "--state", state)
    assert (state / "device.key").read_bytes() == key and names(state) == ["p01"]
    assert "intact" in doorvault(tmp_path / "elsewhere", "log", "--state", state, "verify").stdout
    assert "doorvault init" in refusal(tmp_path / "elsewhere", "people")
    assert "\\x1b" in refusal(state, "import", "\x1b[2J.csv")
    assert "--jsn" in refusal(state, "people", "--jsn")
    assert "nobody called p02" in refusal(state, "revoke", "p02")


def test_enrol_from_files(state, images):
    a, b = [images / f"a{n}.png" for n in range(3)], [images / f"b{n}.png" for n in range(3)]
    faces = [images / "face0.jpg", images / "face1.jpg"]
    assert "cut.png: the image is truncated" in refusal(state, "enrol", "p01", "--finger", *a, images / "cut.png")
    assert "at least 3" in refusal(state, "enrol", "p01", "--finger", a[0], a[0], a[0])
    assert "models fetch" in refusal(state, "enrol", "p01", "--finger", *a, "--face", *faces)
    assert names(state) == []

    doorvault(state, "models", "fetch", "--from", models_dir())
    flags = [f"--finger={a[0]}", a[1], "--face", *faces, "--finger", a[2], "--finger2", *b, "--dpi", 500]
    assert doorvault(state, "enrol", "p01", *flags).stdout == "enrolled p01: finger, finger2, face\n"
    assert "--replace" in refusal(state, "enrol", "P01", "--finger", *a)
    assert "already enrolled, for p01" in refusal(state, "enrol", "p02", "--finger", *b)
    assert doorvault(state, "enrol", "p01", "--replace", "--finger", *a).stdout == "enrolled p01: finger\n"


def test_import_goes_on_and_can_be_repeated_and_replay_changes_nothing(state, images):
    rows = [f"{name};Finger;{x}{n}.png" for name, x in (("short", "c"), ("é1", "a"), ("p02", "b")) for n in range(4)]
    (images / "people.csv").write_text("\ufeffStaff\nName;Trait;File\n" + "\n".join(rows[2:]), encoding="utf-8")
    for summary in ("2 enrolled, 0 skipped, 1 failed", "0 enrolled, 2 skipped, 1 failed"):
        done = doorvault(state, "import", images / "people.csv", ok=False)
        assert done.stdout.splitlines()[-1] == summary and "short: finger needs at least 3" in done.stderr

    visits = {
        "owner": ["finger,a4.png", "finger,a5.png", "finger2,a6.png"],
        "second finger only": ["finger2,b4.png", "finger2,b5.png", "finger2,b6.png"],
        "stranger": ["finger,s0.png", "finger,s1.png"],
        "face alone": ["face,face3.jpg"],
        "blank": ["finger,blank.png"],
        "cut": ["finger,cut.png"],
    }
    lines = [f"{visit},{row},x" for visit, taken in visits.items() for row in taken]
    (images / "visits.csv").write_text("\n".join(["visit,trait,file,note", *lines]))
    before = {path: path.read_bytes() for path in state.iterdir()}
    output = doorvault(state, "replay", images / "visits.csv", "--json").stdout
    results = [json.loads(line) for line in output.splitlines()]
    assert [result["visit"] for result in results] == list(visits)
    assert [result["person"] for result in results] == ["é1", "p02", None, None, None, None]
    assert all(result["granted"] == bool(result["person"]) != bool(result.get("reason")) for result in results)
    assert results[0]["traits"][0] == "finger" and results[0]["ms"] > 0 and "truncated" in results[-1]["reason"]
    assert {path: path.read_bytes() for path in state.iterdir()} == before


def test_the_log_exports_as_text_and_shows_tampering(state):
    doorvault(state, "add", '=HYPERLINK("x");@SUM(1)')
    doorvault(state, "add", "p02")
    doorvault(state, "rename", "p02", "住民")
    rows = list(csv.DictReader(io.StringIO(doorvault(state, "log", "--csv").stdout.removeprefix("\ufeff"))))
    assert [row["person"] for row in rows] == ["", "'=HYPERLINK(\"x\");'@SUM(1)", "住民", "住民"]
    event = json.loads(doorvault(state, "log", "--json", "--person", "住民", "--last", 1).stdout)
    assert (event["seq"], event["kind"]) == (4, "renamed")
    with closing(sqlite3.connect(state / "doorvault.db")) as database, database:
        database.execute("DELETE FROM events WHERE seq = 4")
    assert "cut short" in refusal(state, "log", "verify")
    (state / "doorvault.db").write_text("no database" * 99)
    assert "not a database" in refusal(state, "people")


def test_a_failed_enrolment_offers_a_fob_or_a_code_and_neither_is_an_argument(state, images):
    poor = [images / "a0.png", images / "a1.png", images / "blank.png"]
    assert "doorvault code NAME" in refusal(state, "enrol", "p01", "--finger", *poor)
    doorvault(state, "add", "p01", "--ends", "25.03.2031", "--consent")
    assert len(doorvault(state, "code", "p01").stdout.strip()) == 9
    assert "extra argument" in refusal(state, "code", "p01", "1234")
    doorvault(state, "fob", "p01", typed="\ufeff0012345678\r\n")
    assert doorvault(state, "people").stdout == "p01  fob, code; in default; until 2031-03-25\n"
    amended = doorvault(state, "amend", "p01", "--group", "none", "--ends", "none")
    assert amended.stdout == "p01: in no group, so never let in\n"


def test_the_demo_shows_its_four_visits_in_a_folder_of_its_own(tmp_path):
    scenes = doorvault(tmp_path / "untouched", "demo").stdout.split("\n\n")
    assert "altered copies" in scenes[0]
    assert "=> granted to resident-1 on finger;" in scenes[1]
    assert re.search(r"=> granted to resident-1 on finger \+ (face|finger2)", scenes[2])
    assert all("=> refused" in scene and "strike stayed locked" in scene for scene in scenes[3:5])
    assert not (tmp_path / "untouched").exists()


def test_help_lists_every_command_exactly_once(tmp_path):
    listed = re.findall(r"(?m)^  ([a-z][a-z-]*)  ", doorvault(tmp_path, "--help").stdout)
    assert len(listed) > 30 and sorted(listed) == sorted(cli.doorvault.list_commands(click.Context(cli.doorvault)))
