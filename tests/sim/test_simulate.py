"""`doorvault simulate`, and scenarios that are shortest as its scripts."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image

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
    assert outcomes(events, "exit", "alarm") == [("exit", None)]
    assert (home / "state/doorvault.db").read_bytes() == before


def test_a_resident_follows_a_stranger_and_gets_in_through_a_film_on_the_glass(home):
    steps = "touch,other0.png\ntouch,own4.png\nrest,film.png\ntouch,own5.png\nlift,\ntouch,other1.png"
    done, events = simulate(home, f"do,what\n{steps}")
    assert done.returncode == 0, done.stderr
    assert outcomes(events) == [("granted", "p01"), ("granted", "p01"), ("refused", None)]


def test_a_leap_of_the_clock_ends_a_hold_and_a_failed_command_fails_the_script(home):
    done, events = simulate(
        home, "do,what\nrun,hold-open 60\nclock,2062-01-01 12:00\nrun,suspend nobody\nrun,log verify"
    )
    assert done.returncode == 1 and "line 4: the command failed" in done.stderr and "the log is intact" in done.stderr
    assert [kind for kind, _ in outcomes(events, "standing-open", "locked-again")] == ["standing-open", "locked-again"]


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
