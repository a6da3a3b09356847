"""The real command on the rig, answered through a pty as an installer would answer it."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from device.service.connect import connect
from device.service.setup import initialise
from device.settings import TEMPLATE, read_settings
from device.store.folder import Folder
from device.store.keys.file import load_key, source_of
from firmware_bridge import discovery
from firmware_bridge.base import Input
from sim.hardware import Rig
from sim.hardware.models import R307
from sim.simulated_door import DOORVAULT
from sim.synthetic.portraits import portrait
from sim.synthetic.prints import Finger

PATIENCE = 180
BARE = ("--sensor", "none", "--keypad", "none", "--fob-reader", "none", "--wiegand", "none", "--time-zone", "UTC")
OTP_TOOL = """#!/bin/sh
[ $# = 0 ] && exec cat "$0.fuses"
[ "$1 $2" = "-y -w" ] && echo "$3" >"$0.fuses"
"""


class Bench:
    """A Pi with a blank OTP and no state folder, wired to a relay board that is active low."""

    def __init__(self, rig, home):
        self.rig, self.folder, self.fuses = rig, Folder(home / "state"), home / "bin/rpi-otp-private-key.fuses"
        self.fuses.parent.mkdir()
        self.fuses.write_text("0" * 64)
        self.fuses.with_suffix("").write_text(OTP_TOOL)
        self.fuses.with_suffix("").chmod(0o755)
        rig.machine.attached = replace(rig.machine.attached, is_pi=True)
        self.environment = rig.environment() | {"DOORVAULT_STATE": str(self.folder.root), "TMPDIR": str(home)}
        self.environment["PATH"] = str(self.fuses.parent) + ":" + os.environ["PATH"]
        self.terminals = []

    @property
    def settings(self):
        return read_settings(self.folder.settings)

    @property
    def is_burnt(self):
        return self.fuses.read_text() != "0" * 64

    def run(self, *words):
        line = [*DOORVAULT, *map(str, words)]
        done = subprocess.run(line, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    def terminal(self, *words):
        self.terminals.append(Terminal([*DOORVAULT, *words], self.environment))
        return self.terminals[-1]

    def lock_state(self):
        return "released" if self.rig.unlocked else "locked"


class Terminal:
    def __init__(self, line, environment):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            line, env=environment, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)
        self.shown, self.seen = b"", 0

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], self.shown[-600:]
        try:
            self.shown += (more := os.read(self.master, 1 << 16))
        except OSError:
            return False
        return bool(more)

    def expect(self, text):
        while (at := self.shown.find(text.encode(), self.seen)) < 0:
            assert self.read(), self.shown[-600:]
        self.seen = at + len(text.encode())

    def answer(self, question, answer=""):
        self.expect(question)
        os.write(self.master, f"{answer() if callable(answer) else answer}\n".encode())

    def end(self):
        while self.read():
            pass
        assert b"Traceback" not in self.shown
        return self.process.wait()


@pytest.fixture
def bench(tmp_path):
    with Rig(R307, lock_active_low=True) as rig:
        yield (bench := Bench(rig, tmp_path))
        for terminal in bench.terminals:
            terminal.process.kill()
            terminal.process.wait()
            os.close(terminal.master)


def scan_qr_code(shown):
    rows = []
    for line in shown.decode().rpartition("== The console")[2].splitlines():
        if cells := re.findall(r"38;5;(\d+);48;5;(\d+)m▀", line):
            rows += zip(*cells, strict=True)
    picture = np.kron(np.array(rows) == "231", np.full((8, 8), 255)).astype(np.uint8)
    return cv2.QRCodeDetector().detectAndDecode(picture)[0]


def test_from_a_blank_card_to_a_working_door_and_again(bench):
    rig = bench.rig
    rig.camera.rotation = 270
    rig.show(portrait(1, 0))
    screen = bench.terminal("setup", "--wait", str(PATIENCE))
    screen.answer("What should hold the device key? [otp]")
    screen.answer("Type yes", "y")
    screen.expect("Nothing was written")
    assert not bench.is_burnt
    screen.answer("What should hold the device key?")
    screen.answer("Type yes", "yes")
    screen.answer(f"or none) [{rig.port}]")
    screen.answer("or none) [pi]")
    screen.answer("USB keypad (", "7")
    screen.answer("USB keypad (", "1")
    screen.answer("USB fob reader (")
    screen.answer("Wiegand reader (", "17,21")
    screen.expect("are both on GPIO 17")
    screen.answer("Wiegand reader (")
    screen.answer("Aim the camera?")
    screen.answer("Show the camera's view")
    screen.expect("\x1b[?1049h")
    screen.answer("then press Enter")
    screen.expect("\x1b[?1049l")
    screen.answer("Type any changes", "dor=24")
    screen.answer("Type any changes", "door=24, buzzer=none")
    screen.answer("Type any changes")
    screen.expect("Try the lock now?")
    assert not rig.lock_history
    screen.answer("", "y")
    screen.answer("The pin is low", bench.lock_state)
    screen.answer("The pin is high", bench.lock_state)
    screen.answer("Test each wire now?")
    for name, work, rest in ((Input.EXIT, "Press the exit", "Let go"), (Input.DOOR, "Open the door", "Shut the door")):
        screen.expect(work)
        rig.set(name, True)
        screen.expect(rest)
        rig.set(name, False)
    screen.expect("Put a finger")
    rig.touch(Finger(1).impression(0))
    screen.expect("Type some digits")
    rig.lift()
    rig.type("4711")
    screen.answer("Time zone, such as", "Dublin")
    screen.answer("Time zone, such as", "Europe/Dublin")
    screen.answer("Profile [standard]")
    screen.answer("Face models (", "none")
    screen.answer("A folder on another drive")
    screen.answer("An Apprise URL for alerts, which is not shown (Enter to skip): ")
    screen.answer("Open the console")
    assert screen.end() == 0 and not rig.unlocked

    settings = bench.settings
    assert settings.pins.lock.active_low is True and settings.pins.door.gpio == 24 and not settings.pins.buzzer
    assert (settings.reader.port, settings.keypad.codes, settings.camera.rotation) == (rig.port, rig.keypad_path, 270)
    assert settings.door.time_zone == "Europe/Dublin" and source_of(bench.folder.key) == "otp"
    link = re.search(r"console: (\S+)", screen.shown.decode())[1]
    assert re.fullmatch(r"https://.+\.local:8420/set-up", link) and scan_qr_code(screen.shown) == link
    assert bench.fuses.read_text().strip().encode() not in screen.shown
    assert "gpio=17=op,dh" in bench.run("boot-settings").stdout

    before = bench.folder.settings.read_text(), bench.folder.key.read_bytes(), rig.unlocks
    again = bench.terminal("setup", "--models", "none")
    for question in ("Fingerprint sensor (", "Camera (", "USB keypad (", "USB fob reader (", "Wiegand reader ("):
        again.answer(question)
    for question in (
        "Aim the",
        "Type any",
        "Find its polarity",
        "Test each",
        "Time zone, ",
        "A folder",
        "shown (Enter to skip): ",
    ):
        again.answer(question)
    assert again.end() == 0
    assert before == (bench.folder.settings.read_text(), bench.folder.key.read_bytes(), rig.unlocks)


def test_a_lock_that_was_not_seen_both_ways_stays_undriven(bench):
    screen = bench.terminal("setup", *BARE, "--key", "file", "--pin", "buzzer=none")
    screen.answer("Try the lock now?", "y")
    screen.answer("The pin is low", "locked")
    screen.answer("The pin is high", "locked")
    screen.expect("locked both times")
    assert 17 not in bench.rig.chip.levels
    screen.answer("Try the lock again?", "y")
    screen.expect("The pin is low")
    assert bench.rig.unlocked
    screen.process.send_signal(signal.SIGHUP)
    assert screen.end() == 130 and 17 not in bench.rig.chip.levels and bench.settings.pins.polarity_unknown


def test_nothing_drives_the_lock_until_its_polarity_is_known(bench):
    initialise(bench.folder)
    bench.folder.settings.write_text(TEMPLATE.replace('kind = "uart"', 'kind = "none"'))
    assert "gpio=" not in bench.run("boot-settings").stdout and bench.run("relock").returncode == 0
    assert "lock         the lock's polarity is not known" in bench.run("doctor").stdout
    daemon = bench.terminal("run")
    daemon.expect("polarity is not known")
    assert "stop it first" in bench.run("setup", "--lock", "active-low").stderr
    bench.rig.set(Input.EXIT, True)
    daemon.expect("exit")
    daemon.process.terminate()
    assert daemon.end() == 0 and not bench.rig.lock_history


def test_an_answers_file_does_the_same_unattended(bench, tmp_path):
    (tmp_path / "drive").mkdir()
    (tmp_path / "passphrase").write_text("a long enough passphrase\n")
    (tmp_path / "url").write_text("json://127.0.0.1:27001/door\n")
    (tmp_path / "door.toml").write_text(
        f"""key = "otp"\nburn-otp = true\nlock = "active-high"\npin = ["fire=5"]\nfire_action = "unlock"
        wiegand = "20,21"\nwiegand_keypad = true\nrotation = 180\ntime_zone = "Asia/Kathmandu"\nprofile = "strict"
        backup = "{tmp_path}/drive"\nbackup_passphrase_file = "{tmp_path}/passphrase"\nbackup_same_disk = true
        alert_url_file = "{tmp_path}/url"
        """
    )
    done = bench.run("setup", "--answers", tmp_path / "door.toml", "--lock", "active-low")
    assert done.returncode == 0 and "console: http://127.0.0.1:8420/set-up" in done.stdout, done.stderr
    settings = bench.settings
    assert settings.pins.lock.active_low and bench.rig.unlocks == 0 and source_of(bench.folder.key) == "otp"
    assert (settings.reader.port, settings.camera.rotation, settings.keypad.codes) == (bench.rig.port, 180, None)
    assert settings.wiegand.keypad and settings.pins.fire.gpio == 5 and settings.recognition.profile == "strict"
    assert list((tmp_path / "drive").glob("*.backup")) and "alerts go to" in done.stdout


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ('key = "file"', "polarity has no default"),
        ('lock = "active-low"', "--key file"),
        ('lock = "active-low"\nkey = "otp"', "permanent"),
        ('lock = "active-low"\nkey = "otp"\nburn_otp = "no"', "true or false"),
        ('lock = "active-low"\nkey = "otp"\nburn_otp = true\ntime_zone = "Mars"', "no such time zone"),
        ('lok = "active-low"', "no answer called lok"),
    ],
)
def test_missing_or_wrong_answers_change_nothing(bench, tmp_path, answers, cause):
    (tmp_path / "door.toml").write_text(answers)
    done = bench.run("setup", "--answers", tmp_path / "door.toml")
    assert done.returncode and cause in done.stderr.splitlines()[-1]
    assert not (bench.folder.root.exists() or bench.is_burnt or bench.rig.chip.history)


def test_an_otp_that_cannot_be_read_is_not_burnt_and_a_key_file_must_be_named(bench):
    bench.fuses.unlink()
    assert "failed" in bench.run("setup", "--lock", "active-low", "--key", "otp", "--burn-otp").stderr
    assert "--key file" in bench.run("init").stderr
    assert not bench.fuses.exists() and not bench.folder.key.exists()
    screen = bench.terminal("setup")
    screen.answer("What should hold the device key?:")
    screen.answer("What should hold the device key?:", "file")
    screen.expect("does not protect a stolen card")


def test_a_door_of_the_first_release_keeps_its_lock_and_key_and_is_offered_the_move(bench):
    initialise(bench.folder)
    bench.folder.settings.write_text(old := '[reader]\nkind = "none"\n[pins]\nlock = { gpio = 17 }\n')
    key = load_key(bench.folder.key)
    done = bench.run("setup")
    assert done.returncode == 0 and "device-key offer" in done.stderr and bench.folder.settings.read_text() == old
    assert bench.rig.chip.levels[17] is False and source_of(bench.folder.key) == "file" and not bench.is_burnt
    assert "polarity has no default" in bench.run("setup", "--pin", "lock=12").stderr
    screen = bench.terminal("device-key", "offer")
    screen.answer("What should hold the device key? [file]", "otp")
    screen.answer("Type yes", "yes")
    assert screen.end() == 0 and key not in bench.folder.key.read_bytes()
    assert "sealed by the Pi's OTP" in bench.run("doctor").stdout


def test_a_hub_is_asked_nothing_about_hardware(bench):
    bench.folder.make()
    shutil.copy(Path(__file__).parents[2] / "deploy/hub-settings.toml", bench.folder.settings)
    screen = bench.terminal("setup", "--key", "file")
    for question in ("Time zone, such as", "A folder on another drive", "shown (Enter to skip): ", "Open the console"):
        screen.answer(question)
    assert screen.end() == 0 and b"lock" not in screen.shown.lower() and not bench.rig.chip.history
    daemon = bench.terminal("run")
    daemon.expect("ready")
    assert bench.run("status").returncode == 0
    daemon.process.terminate()
    assert daemon.end() == 0


def test_a_report_has_the_faults_and_no_personal_data(bench):
    initialise(bench.folder)
    bench.folder.settings.write_text(
        f'[reader]\nport = "{bench.rig.port}"\npassword = 987654\n[door]\ntime_zone = "Asia/Kathmandu"\n'
        '[keypad]\nfobs = "/dev/input/by-id/usb-SERIAL42-event-kbd"\n[pins]\nlock = { gpio = 17, active_low = true }'
    )
    with connect(bench.folder, write=True) as door:
        door.people.add("Quillfeather")
    done = bench.run("doctor", "--report")
    report = json.loads(text := Path(done.stdout.strip()).read_text("utf-8"))
    checks = {one["check"]: one for one in report["checks"]}
    assert done.returncode == 0 and checks["fob-reader"]["level"] == "fail" and "password" in checks["reader"]["text"]
    assert report["settings"]["pins"]["lock"]["active_low"] and report["recent_events"]["created"] == 1
    for private in ("Quillfeather", "987654", "SERIAL42", "Kathmandu", bench.folder.root.parent.name, bench.rig.port):
        assert private not in text
    assert "already exists" in bench.run("doctor", "--report", bench.folder.key).stderr


def test_devices_are_listed_by_their_lasting_paths(tmp_path):
    assert discovery.attached(tmp_path) == discovery.Attached(is_pi=False)
    board = "sys/firmware/devicetree/base/compatible"
    ports, camera = ("/dev/ttyAMA0", "/dev/serial/by-id/usb-a-port0"), "/dev/v4l/by-id/usb-b-video-index0"
    for name in (board, *ports, camera, camera[:-1] + "1", "dev/input/by-id/c-event-kbd", "dev/input/by-id/c-mouse"):
        (path := tmp_path / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"raspberrypi,5-model-b\0brcm,bcm2712\0")
    assert discovery.attached(tmp_path) == discovery.Attached(True, ports, (camera,), ("/dev/input/by-id/c-event-kbd",))
