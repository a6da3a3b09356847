"""A new door, from the installer to a purge. The tests share one machine, and run in this order."""

import json
import subprocess

import pytest

from sim.simulated_door import DOORVAULT
from sim.synthetic.prints import Finger
from tests.arm.cards import PASSPHRASE, SENSOR
from tests.arm.door import Console, Door, Person
from tests.arm.machine import Result, wait_until

UNITS = "doorvault.service doorvault-console.service doorvault-links.path doorvault-site.path doorvault-backup.timer"


@pytest.fixture(scope="module")
def door(cards):
    with cards.machine("door", cards.commissioned()) as machine:
        machine.boot()
        machine.mount_share()
        (door := Door(machine)).wait_until_ready()
        yield door
        machine.save_journal()


@pytest.fixture(scope="module")
def resident(door, cards):
    """Enrolled at the sensor, by touching it until the command ends."""
    person, sensor = Person("resident", 1, cards.share), door.machine.sensor
    door.machine.start("sudo doorvault enrol resident --no-face >/run/enrol.txt 2>&1; echo status $? >>/run/enrol.txt")

    def output():
        return door.machine.attempt("cat /run/enrol.txt").out

    wait_until(output, "the enrolment to begin")
    while "\nstatus" not in (before := output()):
        sensor.touch(person.touch())
        wait_until(lambda: sensor.uploaded == 1 or "\nstatus" in output(), "the sensor to be read")
        sensor.lift()
        wait_until(lambda before=before: output() != before, "the next prompt")
    assert output().endswith("status 0\n"), output()
    return person


@pytest.fixture(scope="module")
def console(door):
    return Console(door)


def on_this_machine(state, *words, typed=""):
    command = [*DOORVAULT, "--state", state, *words]
    return subprocess.run(command, input=typed, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def test_the_installer_ends_in_a_set_up_that_finds_the_devices(cards):
    status, out, _ = Result(*json.loads((cards.installed() / "installer.json").read_text()))
    assert f"fingerprint sensor: {SENSOR}" in out and "TPM" in out and "console: https://" in out
    failures = [line for line in out.splitlines() if line.lower().startswith("fail")]
    assert status == 1 and len(failures) == 1 and "No GPIO chip is labelled pinctrl-rp1" in failures[0]


def test_the_units_start_at_boot_with_the_key_in_the_tpm(door):
    assert door.machine.run(f"systemctl is-active {UNITS}").split() == ["active"] * 5
    assert door.machine.run("uname -m; systemctl --failed --no-legend") == "aarch64"
    wait_until(lambda: door.status()["alarms"] == {}, "each device to work")
    assert "TPM" in door.command("device-key")
    assert door.machine.unlocks == 0


def test_the_exit_button_works_the_lock(door):
    door.opens_by(door.machine.press_exit)


def test_a_finger_opens_the_door(door, resident):
    door.lets_in(resident)
    visit = json.loads(door.command("log --json --last 1 --kind granted"))
    assert (visit["person"], visit["traits"]) == ("resident", ["finger"])


def test_a_stranger_is_refused(door, resident):
    before = door.machine.unlocks
    door.touch(Finger(100).impression(0))
    wait_until(lambda: door.last_visit().startswith("refused"), "the refusal")
    assert door.machine.unlocks == before


def test_a_code_opens_the_door_and_a_wrong_one_does_not(door, resident):
    code = door.command("code resident")
    door.opens_by(lambda: door.machine.type(code))
    before = door.machine.unlocks
    door.machine.type(code[:-1] + str((int(code[-1]) + 1) % 10))
    wait_until(lambda: door.last_visit().startswith("refused"), "the refusal")
    assert door.machine.unlocks == before


def test_the_installer_had_compiled_all_that_the_door_needs(door, resident):
    listing = "find -name '*.nbc' | sort"
    compiled = door.machine.run(f"cd /opt/doorvault/current/numba && {listing}")
    assert compiled and door.machine.run(f"cd /var/cache/doorvault && {listing}") == compiled


def test_a_second_run_of_the_installer_writes_a_pis_boot_files_and_leaves_the_door_running(door):
    run, first = door.machine.run, door.unit("doorvault", "MainPID")
    run("mkdir /boot/firmware && cd /boot/firmware && echo '[cm4]' >config.txt && echo rootwait >cmdline.txt")
    assert "Building" not in run("/root/present/deploy/install.sh")
    assert "dtparam=strict_gpiod" in run("cat /boot/firmware/config.txt").splitlines()
    assert run("cat /boot/firmware/cmdline.txt") == "rootwait cgroup_enable=memory"
    assert door.unit("doorvault", "MainPID") == first


def test_the_watchdog_ends_a_frozen_daemon_and_the_door_locks(door):
    machine, first = door.machine, door.unit("doorvault", "MainPID")
    machine.press_exit()
    wait_until(lambda: machine.unlocked, "the lock to be released", 60)
    machine.run(f"kill -STOP {first}")
    assert machine.unlocked
    wait_until(lambda: not machine.unlocked, "the door to lock", 120)
    assert "Watchdog timeout" in machine.run("journalctl --boot --unit doorvault")
    assert door.wait_until_ready()["pid"] != int(first)


def test_the_console_restarts_the_daemon(door, console):
    first = door.unit("doorvault", "MainPID")
    console.api("POST", "/door/restart")
    wait_until(lambda: door.unit("doorvault", "MainPID") not in (first, "0"), "the restart")
    door.wait_until_ready()
    assert console.api("GET", "/door").json()["ready"]


def test_a_record_made_on_arm_opens_on_this_machine(door, resident, console, cards, tmp_path, no_tpm):
    (backup := tmp_path / "door.backup").write_bytes(console.download_backup())
    on_this_machine(state := tmp_path / "state", "restore", backup, "--key", "file", typed=PASSPHRASE)
    key = on_this_machine(state, *resident.key_request(cards.share))
    assert len(key) == 64 and key == door.command(*resident.key_request())


def test_the_console_restores_a_backup_made_on_this_machine_and_its_record_opens(door, console, cards, tmp_path):
    person, state = Person("newcomer", 2, cards.share), tmp_path / "state"
    on_this_machine(state, "init", "--key", "file")
    on_this_machine(state, *person.enrolment(cards.share))
    key = on_this_machine(state, *person.key_request(cards.share))
    (backups := tmp_path / "backups").mkdir()
    on_this_machine(state, "backup", "setup", backups, "--same-disk", typed=PASSPHRASE)
    first = door.unit("doorvault-console", "MainPID")

    report = console.restore(next(backups.glob("*.backup")).read_bytes())
    assert report["people"] == 1 and f"nightly backups now go to {backups}" in " ".join(report["warnings"])
    door.wait_until_ready()
    assert list(door.people()) == ["newcomer"] and "TPM" in door.command("device-key")
    assert door.command(*person.key_request()) == key
    door.lets_in(person)

    # The restore replaced the key file, so the console has to restart for its sandbox to hide the new one.
    wait_until(lambda: door.unit("doorvault-console", "MainPID") not in (first, "0"), "the console to restart")
    console.sign_in()
    in_sandbox = f"nsenter --mount --target {door.unit('doorvault-console', 'MainPID')} runuser -u doorvault -- test -r"
    assert door.machine.attempt(f"{in_sandbox} /var/lib/doorvault/settings.toml").status == 0
    assert door.machine.attempt(f"{in_sandbox} /var/lib/doorvault/device.key").status == 1


def test_after_a_reboot_with_no_network_the_door_lets_people_in(door, cards):
    person = Person("neighbour", 3, cards.share)
    door.command(*person.enrolment())
    door.machine.shut_down()
    door.machine.boot(network=None)
    door.wait_until_ready()
    assert door.machine.run("ls /sys/class/net") == "lo" and door.machine.unlocks == 0
    door.lets_in(person)


def test_the_timer_makes_a_backup_at_night(door):
    door.command("backup setup /mnt/backups", typed=PASSPHRASE)  # The restore brought the other door's folder.
    before = set(door.machine.run("ls /mnt/backups").split())
    no_delay = "/run/systemd/system/doorvault-backup.timer.d/no-delay.conf"
    door.machine.run(f"install -D /dev/stdin {no_delay} && systemctl daemon-reload", "[Timer]\nRandomizedDelaySec=0\n")
    door.machine.run("date --set 'tomorrow 03:29:50'")
    wait_until(lambda: door.unit("doorvault-backup", "ExecMainExitTimestamp"), "the backup to end")
    assert door.unit("doorvault-backup", "Result") == "success"
    (made,) = set(door.machine.run("ls /mnt/backups").split()) - before
    door.command(f"restore /mnt/backups/{made} --check", typed=PASSPHRASE)


def test_the_report_for_a_bug_names_nobody(door):
    door.machine.attempt("sudo doorvault doctor --report /tmp/report.txt")
    report = door.machine.run("cat /tmp/report.txt")
    print(report)
    assert "aarch64" in report and not any(name in report for name in door.people())


def test_no_unit_printed_a_traceback_and_the_log_is_whole(door):
    assert "Traceback" not in door.machine.run("journalctl --unit 'doorvault*'")
    assert door.machine.run("find /var/lib/doorvault ! -user doorvault") == ""
    door.command("log verify")


def test_uninstalling_keeps_the_data_and_purging_leaves_nothing(door):
    run = door.machine.run
    run("/root/present/deploy/install.sh --uninstall && test -f /var/lib/doorvault/doorvault.db")
    assert door.machine.attempt("pgrep --uid doorvault").status == 1 and not door.machine.unlocked
    run("/root/present/deploy/install.sh --uninstall --purge")
    assert run("find /etc/systemd /etc/udev /opt /usr/local /var/cache -name '*doorvault*'") == ""
    assert run("find /var/lib -maxdepth 1 -name 'doorvault*'") == "" and "doorvault" not in run(
        "cat /etc/passwd /etc/group"
    )
