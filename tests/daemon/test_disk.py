"""A disk that is really full, and really read-only: a small tmpfs, in a mount namespace that only this test has."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor

UNSHARE = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.parametrize("trouble", ["full", "read_only"])
def test_nobody_is_let_in_leaving_works_and_nothing_is_lost(tmp_path, trouble):
    if subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "disk", tmp_path], capture_output=True).returncode:
        pytest.skip("this user may not mount in a namespace")
    done = subprocess.run([*UNSHARE, sys.executable, __file__, trouble, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def leave(rig):
    unlocks = rig.unlocks
    rig.press_exit()
    rig.wait_until(lambda: rig.unlocks == unlocks + 1 and not rig.unlocked)


def full(site, code):
    rig, filler = site.rig, site.folder.root / "filler"
    site.start()
    # A write that overlapped the filling would free its journal's pages afterwards.
    rig.wait_until(lambda: site.events("ready") and rig.keyboard.grabbed)
    assert site.command("hold-open", 60).returncode == 0
    rig.wait_until(lambda: rig.unlocked)
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        filler.write_bytes(bytes(2 << 20))
    done = site.command("lockdown")
    assert "locked down" in done.stdout and "disk is full" in done.stderr
    rig.wait_until(lambda: not rig.unlocked, what="the hold to end, as it could not be ended by command")
    assert "disk is full" in site.command("revoke", "p01").stderr
    rig.type(code)
    rig.wait_until(lambda: "could not be logged" in site.output.read_text())
    assert "disk is full" in site.status()["alarms"]["store"] and rig.unlocks == 1
    leave(rig)
    site.process.kill(), site.process.wait()
    site.start(wait=False)
    rig.wait_until(lambda: site.output.read_text().count("started") == 2)
    leave(rig)
    filler.unlink()
    rig.wait_until(lambda: site.events("lockdown"), what="the lockdown to be stored")
    assert site.type(code)["reason"] == "the door is locked down" and rig.unlocks == 3
    assert site.command("lockdown", "--end").stdout == "the door is locked, under the usual rules\n"


def read_only(site, code):
    mount("-o", "remount,ro", site.folder.root)
    site.start(wait=False)
    site.rig.wait_until(lambda: "nobody is let in" in site.output.read_text())
    site.rig.type(code)
    leave(site.rig)
    assert site.rig.unlocks == 1 and "p01" in site.command("people").stdout
    mount("-o", "remount,rw", site.folder.root)


def main(trouble, home):
    (home / "state").mkdir()
    mount("-t", "tmpfs", "-o", "size=1m,mode=700", "disk", home / "state")
    with Rig() as rig, SimulatedDoor(home, rig, door={"unlock_seconds": 0.2}) as site:
        with site.service(write=True) as door:
            code = door.people.issue_code(door.people.add("p01").id)
        {"full": full, "read_only": read_only}[trouble](site, code)
        rig.wait_until(lambda: site.events("exit") and site.status().get("alarms") == {}, what="recovery")
        assert not site.events("granted") and site.type(code)["kind"] == "granted"
        assert site.command("log", "verify").returncode == 0


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
