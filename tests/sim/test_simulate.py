"""`doorvault simulate`, and scenarios that are shortest as its scripts."""

import json
import subprocess
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from device.errors import DoorvaultError
from sim.simulate.script import read_script
from sim.simulated_door import DOORVAULT
from sim.synthetic.prints import Finger


def doorvault(home, *words):
    line = [*DOORVAULT, "--state", home / "state", *words]
    return subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A door in Dublin at which p01 is enrolled, beside their prints, a stranger's, and a film of water."""
    home = tmp_path_factory.mktemp("simulate")
    for name, seed, takes in (("own", 1, 8), ("other", 3, 2)):
        for take in range(takes):
            Image.fromarray(Finger(seed).impression(take)).save(home / f"{name}{take}.png")
    Image.fromarray(np.full((200, 200), 90, np.uint8)).save(home / "film.png")
    assert doorvault(home, "init").returncode == 0
    settings = home / "state/settings.toml"
    settings.write_text(settings.read_text().replace("# time_zone", "time_zone"))
    assert doorvault(home, "enrol", "p01", "--finger", *(home / f"own{take}.png" for take in range(4))).returncode == 0
    return home


def simulate(home, script, *options):
    (home / "steps.csv").write_text(script)
    done = doorvault(home, "simulate", home / "steps.csv", *options)
    assert "Traceback" not in done.stderr
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def outcomes(events, *kinds):
    return [(event["kind"], event["person"]) for event in events if event["kind"] in (kinds or ("granted", "refused"))]


def test_a_cleaner_gets_in_on_friday_night_only_and_the_real_door_does_not_change(home):
    before = (home / "state/doorvault.db").read_bytes()
    done, events = simulate(
        home,
        """Do;What
        run;group add cleaners 'fri 22:00-24:00'
        run;doorvault add p02 --group cleaners
        run;code p02
        run;fob p02 <<< 04:A2:5B:19

        CLOCK;2037-03-27 23:00
        code
        fob;04a25b19
        clock;28 March 2037 23:00
        fob;04a25b19
        exit
        open
        shut""",
    )
    assert done.returncode == 0, done.stderr
    assert outcomes(events) == [("granted", "p02"), ("granted", "p02"), ("refused", "p02")]
    refusal = next(event for event in events if event["kind"] == "refused")
    assert refusal["time"].startswith("2037-03-28T23:00") and refusal["reason_code"] == "outside-hours"
    assert "Sat 2037-03-28 23:00  refused  p02  outside the person's hours\n" in done.stderr
    assert outcomes(events, "exit", "alarm") == [("exit", None)]
    assert (home / "state/doorvault.db").read_bytes() == before


def test_a_resident_follows_a_stranger_and_gets_in_through_a_film_on_the_glass(home):
    steps = "touch,other0.png\ntouch,own4.png\nrest,film.png\ntouch,own5.png\nlift,\ntouch,other1.png"
    done, events = simulate(home, f"do,what\n{steps}")
    assert done.returncode == 0, done.stderr
    assert outcomes(events) == [("granted", "p01"), ("granted", "p01"), ("refused", None)]
    assert "asks for another touch" in done.stderr


def test_a_leap_of_the_clock_ends_a_hold_and_a_failed_command_fails_the_script(home):
    steps = "run,hold-open 60\nclock,2062-01-01 12:00\nrun,suspend nobody\nrun,log verify"
    done, events = simulate(home, f"do,what\n{steps}\nrun,code p01\nrun,code nobody\ncode,")
    assert done.returncode == 1 and "line 4: the command failed" in done.stderr and "the log is intact" in done.stderr
    assert [kind for kind, _ in outcomes(events, "standing-open", "locked-again")] == ["standing-open", "locked-again"]
    assert "line 8: there is no code to type" in done.stderr and not outcomes(events), "p01's code is not nobody's"


def read(tmp_path, script):
    (tmp_path / "steps.csv").write_bytes(script.encode())
    return [step.value for step in read_script(tmp_path / "steps.csv", ZoneInfo("Europe/Dublin"), None)]


def test_a_weekday_or_a_time_alone_follows_the_scripts_own_clock(tmp_path):
    times = ["2037-03-26 23:00", "23:30", "on Friday at 11pm", "Sunday, 09:00", "fri 08:00"]
    stamps = read(tmp_path, "do,what\n" + "".join(f"clock,{time}\n" for time in times))
    expected = ["03-26 23:00", "03-26 23:30", "03-27 23:00", "03-29 08:00", "04-03 07:00"]  # Summer time begins.
    assert [f"{datetime.fromtimestamp(stamp, UTC):%m-%d %H:%M}" for stamp in stamps] == expected


def test_a_script_typed_in_a_hurry_is_understood(tmp_path):
    rows = [
        "do,what",
        "# Saturdays, Sundays, and late",
        "run,sudo doorvault group add c 'sat, sun 09:00-17:00'",
        "run,add \u2018Ann O\u2019Brien\u2019",
        "code,1234 5678#",
    ]
    group, person, code = read(tmp_path, "\r\n".join(rows))
    assert group.words == ["group", "add", "c", "sat, sun 09:00-17:00"]
    assert (person.words, code) == (["add", "Ann O\u2019Brien"], "12345678")
    with pytest.raises(DoorvaultError, match="begin the file with the line do,what"):
        read(tmp_path, "\n".join(rows[1:]))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("close,", "use shut"),
        ("clock Friday 23:00", "with a comma between them"),
        (",p01", "use touch, rest"),
        ("touch,p01", "run,code NAME"),
        ("code,p01", "run,code NAME"),
        ("fob,123,the cleaner", "3 cells"),
        ("run,site run", "never ends"),
        ("run,log --kind alarm -f", "never ends"),
    ],
)
def test_a_slip_comes_with_advice(tmp_path, step, cause):
    with pytest.raises(DoorvaultError, match=f"line 2: .*{cause}"):
        read(tmp_path, f"do,what\n{step}")


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("tuch,own4.png", "use touch"),
        ("touch,missing.png", "No such file"),
        ("wait,soon", "number of seconds"),
        ("clock,01/02/2037 10:00", "could be"),
        ("clock,2037-01-02 25:00", "24-hour clock"),
        ("run,revoke p01 --state state", "leave --state out"),
        ("code,12ab", "digits"),
    ],
)
def test_a_slip_in_a_script_is_named_before_anything_runs(home, step, cause):
    done, events = simulate(home, f"do,what\nexit,\n{step}")
    assert (done.returncode, events) == (1, []) and "line 3" in done.stderr and cause in done.stderr


def test_an_unknown_sensor_is_refused_with_the_known_ones(home):
    assert "R307" in simulate(home, "do,what\nexit,", "--sensor", "r999")[0].stderr
