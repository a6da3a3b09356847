"""Who gets in, and what is left on the disk."""

import os
import signal
import sqlite3
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image

from device.errors import DoorvaultError
from device.store.store import Store
from device.store.timekeeper import KEEP_SECONDS
from firmware_bridge.base import Cue, Input, Output
from sim.demo import tour
from sim.demo.cast import Visitor
from sim.hardware import LARGE_WINDOW, Rig
from sim.simulated_door import DOORVAULT
from sim.synthetic.portraits import portrait


def files(site):
    return [site.output, *(path for path in site.folder.root.iterdir() if path.is_file())]


def on_disk(site):
    return b"".join(path.read_bytes() for path in files(site))


def stored(site, name):
    """The person's sealed profile, sealed record and record."""
    with closing(Store(site.folder, writable=False)) as store:
        person = store.people.named(name).id
        query = "SELECT profile, record FROM people JOIN records USING (id) WHERE id = ?"
        return (*store.database.run(query, (person,))[0], store.people.record(person))


def traces(blobs, disk):
    return [at for blob in blobs for at in range(0, len(blob) - 32, 499) if blob[at : at + 32] in disk]


def test_the_owner_gets_in_and_a_stranger_and_a_photo_do_not(make_site, resident, stranger):
    site = make_site(faces=True, door={"face_seconds": 30, "unlock_seconds": 4})
    site.start()
    rig = site.rig
    for face in (portrait(1, 0), portrait(0, 5)):
        event = site.visit([stranger.touch()], face)
        assert (event["kind"], event["person"]) == ("refused", None)
    rig.wait_until(lambda: Cue.REFUSED in rig.sensor.cues)
    assert rig.lock_history == rig.lock_history[:1] and not rig.unlocked

    visits = (site.visit([resident.touch()], portrait(0, take)) for take in range(6, 11))
    event = next(event for event in visits if event["kind"] == "granted")
    assert event["person"] == resident.name
    assert event["traits"][0] == "finger" and event["path"] and event["steps"][-1]["result"] == "accept"
    rig.wait_until(lambda: rig.unlocks == 1 and not rig.unlocked)
    (released, _), (locked, _) = rig.lock_history[1:]
    assert locked - released > 1
    rig.wait_until(lambda: Cue.GRANTED in rig.sensor.cues and len(rig.history(Output.BUZZER)) > 1)


def test_nothing_readable_reaches_the_disk_and_revoking_erases_at_once(site, resident, neighbour):
    first = stored(site, resident.name)
    assert resident.enter(site)["kind"] == "granted"
    profile, sealed, record = stored(site, resident.name)
    disk = on_disk(site)
    assert traces([sealed], disk)
    assert record != first[2] and not traces([first[1]], disk), "a grant reseals the record, and the old one goes"
    assert not traces([record], disk)
    assert b"sident-one" not in disk and b"neighbour" not in disk
    assert len(disk) < len(sealed) * 4 + 150_000, "there is no room for an image"
    assert {path.name for path in site.folder.root.iterdir()} == {
        *(
            "settings.toml",
            "settings.last-good",
            "device.key",
            "doorvault.db",
            "doorvault.db-journal",
            "lock",
            "daemon.lock",
            "door.sock",
        )
    }
    assert {stat.S_IMODE(path.stat().st_mode) for path in site.folder.root.iterdir()} == {0o600}
    assert stat.S_IMODE(site.folder.root.stat().st_mode) == 0o700

    assert site.command("revoke", resident.name).returncode == 0
    assert not traces([profile, sealed], on_disk(site))
    assert site.visit([resident.touch()])["kind"] == "refused"
    assert [event["person"] for event in site.events("granted")] == [None]
    assert site.command("log", "verify").returncode == 0
    assert neighbour.enter(site)["kind"] == "granted"


def test_enrolling_takes_effect_at_once_and_replay_sees_it_without_changing_anything(make_site, stranger, tmp_path):
    site = make_site()
    site.rig.clocks.set(time.time() // KEEP_SECONDS * KEEP_SECONDS)  # The daemon stores the time as each period begins.
    site.start()
    stranger.enrol(site)
    assert stranger.enter(site)["person"] == stranger.name
    for name in "ab":
        Image.fromarray(stranger.touch()).save(tmp_path / f"{name}.png")
    (tmp_path / "visits.csv").write_text("visit,trait,file\n1,finger,a.png\n1,finger,b.png\n")
    before = site.folder.database.read_bytes()
    assert f"granted to {stranger.name}" in site.command("replay", tmp_path / "visits.csv").stdout
    assert site.folder.database.read_bytes() == before and site.rig.unlocks == 1


def test_the_demo_fails_on_a_wrong_grant(site, resident):
    with pytest.raises(DoorvaultError, match="wrong grant: a stranger was let in"):
        for _ in range(5):
            tour._visit(site, Visitor(None, [resident.touch()], portrait(1, 0)))


def test_revoking_between_the_touch_and_the_verdict_keeps_the_door_locked(site, resident):
    assert resident.enter(site)["kind"] == "granted"
    site.rig.wait_until(lambda: site.rig.unlocks == 1)
    worker = site.status()["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        visit = pool.submit(site.visit, [resident.touch()])
        site.rig.wait_until(lambda: site.status()["asking"])
        assert site.command("revoke", resident.name).returncode == 0
        os.kill(worker, signal.SIGCONT)
        assert visit.result()["kind"] == "refused"
    assert site.rig.unlocks == 1


def test_the_camera_runs_while_the_image_crosses_the_wire(make_site, resident):
    site = make_site(Rig(replace(LARGE_WINDOW, shape=(288, 256)), paced=True))
    site.start()
    expose, sent = site.rig.camera.expose, []
    site.rig.camera.expose = lambda *size: sent.append(site.rig.sensor.uploaded) or expose(*size)
    site.touch(resident.touch())
    (event,) = site.rig.wait_until(lambda: site.events("granted", "refused"))
    assert event["steps"][0]["step"] == "finger, partial" and min(sent) < 1


def test_lockout_ignores_rain_and_survives_a_restart_and_a_success_clears_it(make_site, resident, stranger):
    site = make_site(lockout={"failures": 2, "seconds": 3600})
    site.start()
    rain = stranger.touch() * 0 + 255
    kinds = [
        site.visit([touch])["kind"] for touch in (stranger.touch(), rain, rain, stranger.touch(), stranger.touch())
    ]
    assert kinds == ["refused", "unusable", "unusable", "refused", "locked-out"]
    site.stop()
    site.start()
    assert site.visit([stranger.touch()])["kind"] == "locked-out"
    assert site.rig.unlocks == 0

    site.stop()
    site.configure(lockout={"failures": 2, "seconds": 1}, door={"touch_seconds": 0.5})
    site.start()
    site.rig.wait_until(lambda: not site.status()["lockout_seconds"])
    assert resident.enter(site)["kind"] == "granted"
    assert site.visit([stranger.touch()])["kind"] == site.visit([stranger.touch()])["kind"] == "refused"


def test_a_fire_door_lets_nobody_in(make_site, resident):
    site = make_site(door={"fire_action": "lock"})
    site.rig.set(Input.FIRE, True)
    site.start()
    event = resident.enter(site)
    assert (event["kind"], event["person"]) == ("refused", resident.name) and "fire" in event["reason"]
    assert site.rig.unlocks == 0


def test_a_damaged_record_locks_out_nobody_else(make_site, resident, neighbour):
    site = make_site()
    sealed = stored(site, resident.name)[1]
    with closing(sqlite3.connect(site.folder.database)) as database, database:
        database.execute("UPDATE records SET record = ? WHERE record = ?", (sealed[:-1], sealed))
    site.start()
    assert neighbour.enter(site)["kind"] == "granted"
    assert [event["person"] for event in site.events("record-unreadable")] == [resident.name]
    assert "records" in site.status()["alarms"]
    resident.enrol(site, replace=True)
    assert resident.enter(site)["kind"] == "granted"
    site.rig.wait_until(lambda: site.status()["alarms"] == {}, what="the alarm to clear")


def guide(site, name, person, *flags):
    """Does as `enrol` says, and returns all that it said."""
    command = [*DOORVAULT, "enrol", name, *flags]
    with subprocess.Popen(
        command, env=site.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as enrol:
        said = []
        for line in enrol.stdout:
            said.append(line)
            if "touch" in line.lower() and not line.startswith((" ", "doorvault")):
                site.touch(person.touch())
            site.rig.show(portrait(1, len(said)))
    return "".join(said)


def test_enrolment_at_the_sensors_grants_nobody_and_gives_the_door_back(make_site, resident, stranger):
    site = make_site(faces=True)
    site.start()
    assert "already enrolled, for résident-one" in guide(site, "alias", resident, "--no-face")
    said = guide(site, stranger.name, stranger)
    assert "a little higher" in said and "\nenrolled stranger-three: finger, face\n" in said
    assert site.events("granted", "refused") == [] and site.rig.unlocks == 0
    assert stranger.enter(site)["person"] == stranger.name


def test_enrolment_at_the_sensors_needs_no_daemon(make_site, stranger):
    site = make_site()
    site.output.touch()
    said = guide(site, stranger.name, stranger)
    assert "models fetch" in said and "\nenrolled stranger-three: finger\n" in said
