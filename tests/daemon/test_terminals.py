"""`doorvault key` with cryptsetup, and logins through Linux-PAM."""

import getpass
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes.util import find_library

import pytest
from PIL import Image

from device.errors import DoorvaultError
from device.links.login.seat import is_local, own_session
from device.rpc import codec as wire
from device.rpc.client import dial
from device.service.keys import TOUCH_SECONDS
from device.traits.base import Sample
from firmware_bridge.base import Cue
from sim.simulated_door import DOORVAULT
from sim.synthetic.portraits import portrait
from tests.peers import program
from tests.service.helpers import id_of

ACCOUNT = getpass.getuser()
HELPER = [sys.executable, "-I", "-m", "device.links.login"]


def saved(folder, *images):
    paths = [folder / f"{len(list(folder.glob('*.png'))) + n}.png" for n in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return paths


def test_a_demanded_face_is_needed_for_a_key_a_login_and_a_replay(make_site, resident, tmp_path):
    site = make_site(faces=True, recognition={"demand_face": 1})
    touches, face = saved(tmp_path, resident.touch(), resident.touch()), saved(tmp_path, portrait(0, 5))[0]
    rows = [f"{visit},finger,{touch}" for visit in "ab" for touch in touches] + [f"b,face,{face}"]
    (tmp_path / "visits.csv").write_text("\n".join(["visit,trait,file", *rows]))
    replayed = site.command("replay", tmp_path / "visits.csv", "--json").stdout.splitlines()
    assert [json.loads(line)["granted"] for line in replayed] == [False, True]

    def release(use, **more):
        with site.service(write=True) as door:
            files = {"finger": [Sample(resident.touch()) for _ in range(2)], **more}
            return door.keys.release(id_of(door, resident.name), use, "", files)

    with pytest.raises(DoorvaultError, match="face was demanded"):
        release("key")
    site.configure(recognition={"demand_face": 1e-12})
    with pytest.raises(DoorvaultError, match="face was demanded"):
        release("login")  # The demand stands until it is met.
    assert release("key", face=[Sample(portrait(0, 5))]) == release("key")


def test_the_key_unlocks_a_luks_image_and_outlasts_a_new_enrolment(make_site, resident, stranger, tmp_path):
    cryptsetup, site = program("cryptsetup"), make_site(faces=True, lockout={"failures": 2, "seconds": 3600})
    site.start()
    touches = saved(tmp_path, resident.touch(), resident.touch())

    def key(*options, files=touches):
        return site.command("key", resident.name, "--finger", *files, *options)

    def luks(*arguments, typed):
        line = [cryptsetup, *arguments, "--disable-locks", "--key-file", "-", tmp_path / "disk"]
        return subprocess.run(line, input=typed, text=True, capture_output=True).returncode

    secret, for_disk = key().stdout, key("--for", "luks").stdout
    assert re.fullmatch("[0-9a-f]{64}", secret) and re.fullmatch("[0-9a-f]{64}", for_disk) and secret != for_disk
    (tmp_path / "disk").write_bytes(bytes(4 << 20))
    cheap = ["--type", "luks1", "--pbkdf-force-iterations", "1000"]
    assert luks("luksFormat", "--batch-mode", *cheap, typed=for_disk) == 0

    anew = saved(tmp_path, *(resident.touch() for _ in range(4)))
    assert site.command("enrol", resident.name, "--proof", *touches, "--finger", *anew).returncode == 0
    tried = (key("--for", "luks").stdout, secret, for_disk + "\n")
    assert [luks("open", "--test-passphrase", typed=typed) for typed in tried] == [0, 2, 2]

    refused = key("--face", *saved(tmp_path, portrait(0, 5)), files=saved(tmp_path, stranger.touch()))
    assert (refused.returncode, refused.stdout) == (1, "") and "not accepted" in refused.stderr
    with site.service(write=True) as door:
        person, given = (
            door.people.amend(id_of(door, resident.name), {"suspended": True}),
            {"finger": [Sample(resident.touch())] * 2},
        )
        with pytest.raises(DoorvaultError, match="only a finger"):
            door.keys.release(person.id, "key", "", {"face": [Sample(portrait(0, 5))]})
        for cause in ("not accepted", "too many refusals"):
            with pytest.raises(DoorvaultError, match=cause):
                door.keys.release(person.id, "key", "", given)
    assert [event["granted"] for event in site.events("terminal")] == [True] * 4 + [False] * 2
    assert site.rig.unlocks == 0 and site.status()["lockout_seconds"] == 0
    assert secret not in json.dumps(site.events()) + site.output.read_text()


def test_an_interrupted_command_gives_the_sensor_back_at_once(site, neighbour):
    command = subprocess.Popen([*DOORVAULT, "key", neighbour.name], env=site.environment, stderr=subprocess.DEVNULL)
    site.rig.wait_until(lambda: site.status()["enrolling"], pause=0.05)
    command.kill(), command.wait()
    site.rig.wait_until(lambda: not site.status()["enrolling"], TOUCH_SECONDS / 2, pause=0.05)
    assert neighbour.enter(site)["kind"] == "granted" and not site.events("terminal")


@pytest.fixture
def pam(make_site, tmp_path):
    """pam_wrapper points the real library at the test's own service files. The password is a marker's presence."""
    pamtester, site = program("pamtester"), make_site(lockout={"failures": 2, "seconds": 3600})
    if not find_library("pam_wrapper"):
        program("libpam_wrapper.so")
    site.places = ["--state", str(site.folder.root), "--ties", str(tmp_path / "ties")]
    (services := tmp_path / "pam.d").mkdir()

    def authenticate(*items, service="login", seconds=60):
        (marker := tmp_path / "password-asked").unlink(missing_ok=True)
        helper = " ".join([*HELPER, "pam", "--seconds", str(seconds), *site.places])
        lines = [f"auth sufficient pam_exec.so quiet seteuid stdout {helper}"]
        lines += [f"auth optional pam_exec.so /usr/bin/touch {marker}", "auth required pam_deny.so"]
        for name in (service, "other"):
            (services / name).write_text("\n".join(lines if name == service else lines[-1:]) + "\n")
        wrapped = {"LD_PRELOAD": "libpam_wrapper.so", "PAM_WRAPPER": "1", "PAM_WRAPPER_SERVICE_DIR": str(services)}
        line = [pamtester, *(f"-I{item}" for item in ("tty=/dev/tty1", *items)), service, ACCOUNT, "authenticate"]
        done = subprocess.run(line, env=wrapped, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert marker.exists() == (done.returncode != 0) and "Traceback" not in done.stdout + done.stderr
        return "in" if done.returncode == 0 else done.stdout + done.stderr

    site.authenticate = authenticate
    return site


def touching(site, person, action):
    """Touches once each time that the ring asks, until the action ends.

    A stalled daemon leaves the ring asking after it has its touch. A further touch would then be a visit to the door.
    """
    cues = site.rig.sensor.cues
    answered = cues.count(Cue.TOUCH_AGAIN)
    with ThreadPoolExecutor(1) as pool:
        doing = pool.submit(action)
        while not wait([doing], 0.3).done:
            if (asked := cues.count(Cue.TOUCH_AGAIN)) > answered and site.status()["enrolling"]:
                answered = asked
                site.rig.touch(person.touch())
                site.rig.wait_until(lambda: doing.done() or site.rig.sensor.uploaded == 1)
                site.rig.lift()
        return doing.result()


@pytest.mark.skipif(bool(own_session()), reason="it plays a greeter, which asks from outside any session")
def test_pam_lets_in_only_the_tied_person_at_the_machine_itself(pam, resident, neighbour):
    def tie():
        return subprocess.run([*HELPER, "tie", ACCOUNT, resident.name, *pam.places], capture_output=True).returncode

    pam.start()
    assert "nobody is tied" in pam.authenticate()
    assert touching(pam, resident, tie) == 0
    assert touching(pam, resident, pam.authenticate) == "in"
    mark = pam.mark()
    for items, service in [(["rhost=example.org"], "login"), (["tty=/dev/pts/3"], "login"), ([], "sshd")]:
        assert "not a login at the machine" in pam.authenticate(*items, service=service)
    assert pam.mark() == mark

    resident.enrol(pam, replace=True)
    assert "enrolled afresh" in touching(pam, resident, pam.authenticate)
    for _ in range(2):
        assert "not accepted" in touching(pam, neighbour, pam.authenticate)
    assert "too many refusals" in pam.authenticate()
    assert [event["granted"] for event in pam.events("terminal")] == [True, True, True, False, False]
    assert pam.rig.unlocks == 0 and resident.enter(pam)["kind"] == "granted"

    pam.process.send_signal(signal.SIGSTOP)
    assert pam.authenticate(seconds=2) != "in"
    pam.process.send_signal(signal.SIGCONT)
    pam.stop()
    assert "not running" in pam.authenticate()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_who_reaches_the_socket_gets_no_answer(site):
    site.folder.root.chmod(0o755), site.folder.socket.chmod(0o666)
    folder = os.open(site.folder.root, os.O_PATH)
    probe = (
        "import os, socket; os.setuid(65534); s = socket.socket(socket.AF_UNIX);"
        f"s.connect('/proc/self/fd/{folder}/door.sock'); s.settimeout(30); print(s.recv(1))"
    )
    done = subprocess.run([sys.executable, "-c", probe], pass_fds=[folder], capture_output=True, text=True)
    assert done.stdout == "b''\n", done.stderr
    with dial(site.folder) as connection:
        assert wire.call(connection, "lock.status", (), {})["running"]


SEATED = {"Remote": "no", "Seat": "seat0", "Active": "yes"}


@pytest.mark.parametrize(
    ("service", "tty", "session", "local"),
    [
        ("sudo", "/dev/pts/0", SEATED, True),
        ("lightdm", ":0", {}, True),
        ("sudo", "/dev/pts/0", {"Remote": "yes", "Seat": "", "Active": "yes"}, False),
        ("sudo", "/dev/tty1", {"Remote": "no", "Seat": "", "Active": "yes"}, False),  # cron, or ssh to localhost
        ("sudo", "/dev/tty2", SEATED | {"Active": "no"}, False),
        ("sudo", "/dev/tty1", {}, False),
        ("login", "/dev/ttyS0", {}, False),
        ("lightdm", "elsewhere:0", {}, False),
    ],
)
def test_only_an_active_seat_or_a_local_greeter_counts_as_local(service, tty, session, local):
    assert is_local({"PAM_SERVICE": service, "PAM_TTY": tty}, session) is local
