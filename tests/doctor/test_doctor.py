"""The real command, on the rig."""

import json
import signal
import subprocess
from dataclasses import replace

import pytest

from device.backup import create as backup
from device.traits.face import models
from firmware_bridge.base import Input, Output
from sim.hardware import Rig
from sim.hardware.models import R307, R503
from sim.simulated_door import DOORVAULT, SimulatedDoor
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger

QUICK = {"unlock_seconds": 0.1}


@pytest.fixture
def site(tmp_path):
    with Rig(R307) as rig, SimulatedDoor(tmp_path, rig, door=QUICK, keypad={"codes": rig.keypad_path}) as site:
        yield site


def doctor(site):
    done = site.command("doctor", "--json")
    assert "Traceback" not in done.stderr
    findings = {one["check"]: f"{one['level']}: {one['text']}" for one in map(json.loads, done.stdout.splitlines())}
    assert bool(done.returncode) == any(text.startswith("fail") for text in findings.values())
    for check in ("boot", "swap", "sudo"):  # Those are about the machine that runs the tests.
        findings.pop(check, None)
    return findings


def failures(findings):
    return {check for check, text in findings.items() if text.startswith("fail")}


def test_a_sound_door_passes_with_or_without_its_daemon(site):
    stopped = doctor(site)
    site.start()
    running = doctor(site)
    for findings in (stopped, running):
        assert not failures(findings) and "115200 baud" in findings["reader"]
        assert {findings[check][:2] for check in ("gpio", "camera", "keypad", "permissions", "store")} == {"ok"}
        assert "does not protect" in findings["key"] and "models fetch" in findings["models"]
    assert running["daemon"] == "ok: running and ready" and site.rig.unlocks == 0
    assert "stop it first" in site.command("doctor", "--wiring").stderr
    site.rig.sensor.unplug()
    site.rig.wait_until(lambda: "reader" in site.status()["alarms"])
    assert "reader" in failures(doctor(site))


def test_each_fault_is_named(site, tmp_path):
    (tmp_path / "drive").mkdir()
    backup.set_up(site.folder, tmp_path / "drive", "a long enough passphrase", same_disk=True)
    (tmp_path / "drive").rename(tmp_path / "gone")
    site.configure(pins={"chip": "no-such-chip"}, keypad={"fobs": "/dev/input/none"})
    site.rig.sensor.unplug()
    site.rig.kill_camera()
    site.folder.key.write_bytes(b"short")
    site.folder.root.chmod(0o755)
    site.folder.models.mkdir()
    (site.folder.models / "cut-short.dat").touch()
    findings = doctor(site)
    assert failures(findings) == {"backups", "gpio", "reader", "camera", "key", "models", "fob-reader"}
    assert "chmod" in findings["permissions"]
    site.folder.settings.write_text("[pins]\nlok = 1\n")
    assert "no such setting" in doctor(site)["settings"]


def test_a_sideways_camera_and_a_missing_liveness_check_are_named(site):
    models.fetch(site.folder.models, models_dir())
    site.rig.camera.rotation = 90
    site.rig.show(portrait(1, 0))
    site.configure(camera={"rotation": 180})
    findings = doctor(site)
    assert failures(findings) == {"camera"} and "set rotation = 90" in findings["camera"]
    assert "one side" in findings["models"] and findings["liveness"].startswith("warn: a photograph counts")
    site.start()
    assert "models fetch" in site.status()["idle"]["liveness"] and doctor(site)["liveness"] == findings["liveness"]


def test_a_slow_sensor_gets_advice(tmp_path):
    with Rig(replace(R503, baud_change="never")) as rig, SimulatedDoor(tmp_path, rig) as site:
        assert "57600 baud, which is slow" in doctor(site)["reader"]


def wiring(site, answers, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([*DOORVAULT, "doctor", "--wiring", *options], env=site.environment, text=True, **pipes)
    process.stdin.write("\n".join(answers) + "\n")
    process.stdin.close()
    return process


def test_the_wiring_walk_passes_when_each_request_is_met(site):
    rig = site.rig
    work = {"Press the": Input.EXIT, "Open the door": Input.DOOR, "Open the case": Input.TAMPER}
    work |= {"Open the fire": Input.FIRE, "Touch the": Input.TOUCH, "Ring the": Input.DOORBELL}
    with wiring(site, "y" * 9, "--wait", "120") as process:
        for line in process.stderr:
            for request, name in work.items():
                rig.set(name, request in line)
            if "Put a finger" in line:
                rig.touch(Finger(1).impression(0))
            if "Type some" in line:
                rig.type("4711")
        report = process.stdout.read()
    assert process.returncode == 0 and [line[:2] for line in report.splitlines()] == ["ok"] * 12, report
    assert "256×288" in report and "4711" not in report
    assert all([on for _, on in rig.history(output)] == [False, True, False] for output in Output)


def test_the_wiring_walk_names_each_wrong_wire(site):
    site.rig.set(Input.DOOR, True)
    with wiring(site, "n" + "yyn" + "yn", "--wait", "0.1") as process:
        report = {line.split()[1]: line for line in process.stdout}
    assert process.returncode == 1 and site.rig.unlocks == 0
    assert "set active_low = true for pins.lock" in report["lock"] and "GPIO 27 does nothing" in report["buzzer"]
    assert "not tried" in report["light"] and "never became" in report["exit"] and "always active" in report["door"]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_the_door_is_locked_again_by_the_walk_or_by_relock(site, number):
    site.configure(door={"unlock_seconds": 60})
    with wiring(site, "yy") as process:
        site.rig.wait_until(lambda: site.rig.unlocked)
        process.send_signal(number)
    if number == signal.SIGKILL:
        assert site.rig.unlocked
        site.folder.database.unlink()
        site.rig.wait_until(lambda: site.command("relock").returncode == 0)
    assert not site.rig.unlocked
