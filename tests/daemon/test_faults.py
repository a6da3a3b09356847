"""Whatever fails, the door stays locked to those outside, opens for those inside, and says why."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from device.access.door import CAUSES
from firmware_bridge.base import Input
from sim.hardware import Rig


def alarm(site, name):
    return site.rig.wait_until(lambda: site.status().get("alarms", {}).get(name), what=f"the {name} alarm")


def recovers(site):
    site.rig.wait_until(lambda: (status := site.status())["ready"] and not status["alarms"], 300, "recovery")


def can_leave(site):
    rig, unlocks = site.rig, site.rig.unlocks
    rig.press_exit()
    rig.wait_until(lambda: rig.unlocks == unlocks + 1 and not rig.unlocked, what="one pulse")


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] != "Z"
    except OSError:
        return False


def test_a_camera_that_holds_the_interpreter_lock_does_not_keep_the_door_unlocked(site, resident):
    """raspberrypi/picamera2 #1275. In the door's own process, the frozen call would stop everything for a day."""
    rig = site.rig
    rig.wait_until(lambda: rig.camera.frames)
    frozen, freezes = [], rig.camera.freezes
    rig.camera.freezes = lambda: freezes() and not frozen.append(True)
    rig.freeze_camera()
    rig.set(Input.EXIT, True)
    rig.wait_until(lambda: rig.unlocks)
    site.touch(resident.touch())  # which asks for a frame
    rig.wait_until(lambda: frozen)
    rig.set(Input.EXIT, False)
    rig.wait_until(lambda: not rig.unlocked, what="the door to lock")
    rig.wait_until(lambda: rig.camera.opens > 1, what="a new camera process")
    recovers(site)
    assert "camera" in [event["alarm"] for event in site.events("alarm")]


def test_leaving_works_while_the_worker_camera_and_sensor_all_hang(site, resident):
    worker = site.status()["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    site.rig.kill_camera()
    site.touch(resident.touch())
    site.rig.sensor.silent = True
    can_leave(site)
    site.rig.wait_until(lambda: site.events("exit"))
    assert site.events("granted") == []
    site.process.kill()
    site.process.wait()
    site.rig.wait_until(lambda: not alive(worker), what="the worker to die with the door process")


def test_a_worker_that_misses_its_deadline_or_dies_is_replaced(make_site, resident):
    site = make_site(recognition={"job_seconds": 4})
    site.start()
    os.kill(site.status()["worker_pid"], signal.SIGSTOP)
    event = site.visit([resident.touch()])
    assert event["kind"] == "fault" and "worker" in event["reason"]
    recovers(site)
    worker = site.status()["worker_pid"]
    os.kill(worker, signal.SIGKILL)
    site.rig.wait_until(lambda: site.status()["worker_pid"] != worker)
    recovers(site)
    assert site.rig.unlocks == 0
    site.rig.wait_until(lambda: resident.enter(site)["kind"] == "granted", 300)


def test_a_missing_camera_leaves_a_finger_only_door_with_an_alarm(make_site, resident):
    site = make_site(faces=True)
    site.rig.kill_camera()
    site.start()
    assert "camera" in alarm(site, "camera").lower()
    assert resident.enter(site)["kind"] == "granted"
    site.rig.mend_camera()
    recovers(site)


def test_a_wrong_port_is_named_and_loses_nothing(make_site, tmp_path):
    site = make_site(reader={"port": str(tmp_path / "ttyWRONG")})
    enrol = site.command("enrol", "p09")
    assert enrol.returncode == 1 and "ttyWRONG" in enrol.stderr.splitlines()[-1]
    site.start(wait=False)
    assert "ttyWRONG" in alarm(site, "reader")
    can_leave(site)
    assert site.stop() == 0
    assert "ttyWRONG" in site.output.read_text()
    assert len(site.command("people").stdout.splitlines()) == 2


def test_a_sensor_that_is_plugged_in_again_works(site, resident):
    site.rig.sensor.unplug()
    alarm(site, "reader")
    site.rig.sensor.plug()
    recovers(site)
    assert resident.enter(site)["kind"] == "granted"


def test_recognition_that_cannot_start_lets_nobody_in_and_says_why(make_site, resident):
    site = make_site(recognition={"policy": "missing.json"})
    site.start(wait=False)
    assert "missing.json" in alarm(site, "recognition")
    assert "missing.json" in site.visit([resident.touch()])["reason"]
    assert site.rig.unlocks == 0
    can_leave(site)


def test_a_grant_that_cannot_be_logged_is_not_given_but_leaving_works(site, resident):
    def disk(statement):
        with closing(sqlite3.connect(site.folder.database, timeout=60)) as database:
            database.execute(statement)

    disk("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'the disk is full'); END")

    def accepted():
        faults = site.output.read_text().count("could not be logged")
        site.touch(resident.touch())
        site.rig.wait_until(lambda: site.output.read_text().count("could not be logged") > faults)

    for _ in range(3):
        accepted()
    assert "disk is full" in alarm(site, "store")
    assert site.rig.unlocks == 0
    can_leave(site)
    disk("DROP TRIGGER full")
    recovers(site)
    assert site.events("exit") and not site.events("granted")
    assert any(event["steps"][-1]["result"] == "accept" for event in site.events("fault"))
    assert site.command("log", "verify").returncode == 0


def test_leaving_works_without_the_device_key(make_site, tmp_path):
    site = make_site()
    site.folder.key.rename(tmp_path / "key")
    site.start(wait=False)
    site.rig.wait_until(lambda: "cannot read the device key" in site.output.read_text())
    can_leave(site)
    (tmp_path / "key").rename(site.folder.key)
    site.rig.wait_until(lambda: site.events("exit"))


def test_the_contacts_raise_and_clear_their_alarms(site):
    site.rig.open_door()
    site.rig.set(Input.TAMPER, True)
    for name in ("forced-open", "held-open", "tamper"):
        alarm(site, name)
    assert "alarm, tamper" in site.command("status").stdout and site.rig.unlocks == 0
    site.rig.close_door()
    site.rig.set(Input.TAMPER, False)
    site.rig.set(Input.FIRE, True)
    site.rig.wait_until(lambda: site.rig.unlocked)
    site.rig.set(Input.FIRE, False)

    def cleared():
        return sorted(event["alarm"] for event in site.events("alarm-cleared") if event["alarm"] in CAUSES)

    site.rig.wait_until(lambda: not site.rig.unlocked and cleared() == ["fire", "forced-open", "held-open", "tamper"])


@pytest.mark.parametrize("active_low", [False, True])
def test_sigterm_relocks_and_so_does_a_restart_after_sigkill(make_site, active_low):
    site = make_site(Rig(lock_active_low=active_low), door={"unlock_seconds": 60})
    for stop in ("kill", "terminate"):
        site.start(wait=False)
        site.rig.wait_until(lambda site=site: site.status()["running"])
        assert not site.rig.unlocked
        site.rig.press_exit()
        site.rig.wait_until(lambda site=site: site.rig.unlocked)
        getattr(site.process, stop)()
        status = site.process.wait()
    assert status == 0
    assert [released for _, released in site.rig.lock_history] == [False, True, False, True, False]
    # The worker may become ready, and that be logged, while the daemon stops.
    assert site.command("log", "--kind", "started", "--kind", "stopped", "--last", 1).stdout.split()[-1] == "stopped"


def test_the_processes_are_as_systemd_and_the_threat_model_need(make_site):
    site = make_site()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0doorvault-test-{os.getpid()}")
        systemd.settimeout(120)
        site.environment["NOTIFY_SOCKET"] = f"@doorvault-test-{os.getpid()}"
        site.start()
        assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
    for pid in (site.status()["pid"], site.status()["worker_pid"]):
        limits = next(line for line in Path(f"/proc/{pid}/limits").read_text().splitlines() if "core file" in line)
        assert limits.split()[4:6] == ["0", "0"]
    second = site.command("run")
    assert second.returncode == 1 and "already running" in second.stderr


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


def test_a_hardened_process_cannot_be_dumped():
    code = "import ctypes, device.hardening as h; h.harden(); print(ctypes.CDLL(None).prctl(3, 0, 0, 0, 0))"
    assert python(code) == ["0"]


def test_the_door_process_and_the_quick_commands_import_nothing_heavy():
    assert not {"numba", "dlib", "cv2", "scipy"} & set(python("import sys, device.daemon.main; print(*sys.modules)"))
    assert not {"numpy", "flask"} & set(python("import sys, device.cli; print(*sys.modules)"))
