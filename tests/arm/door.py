"""An installed door on the emulated machine, worked as its installer, its administrator and its visitors would."""

import itertools
import json
import re

import requests
from PIL import Image

from sim.hardware.models import LARGE_WINDOW
from sim.hardware.window import press
from sim.synthetic.prints import Finger
from tests.arm.cards import PASSPHRASE
from tests.arm.machine import wait_until

PASSWORD = "correct horse battery"


class Person:
    """A generated person. Their image files are in `share`, which the guest has as /share."""

    def __init__(self, name, seed, share):
        self.name, self._finger, self._takes = name, Finger(seed), itertools.count(5)
        self.files = [f"{name}-{take}.png" for take in range(5)]
        """Four touches to enrol with, and one to be recognised by."""
        for take, file in enumerate(self.files):
            Image.fromarray(press(self._finger.impression(take), LARGE_WINDOW.shape, None)).save(share / file)

    def touch(self):
        """A touch that they have not made before."""
        return self._finger.impression(next(self._takes))

    def enrolment(self, folder="/share"):
        return ["enrol", self.name, "--finger", *(f"{folder}/{file}" for file in self.files[:4])]

    def key_request(self, folder="/share"):
        return ["key", self.name, "--for", "luks", "--finger", f"{folder}/{self.files[4]}"]


class Door:
    FINGERS_LAND_GRADUALLY = True

    def __init__(self, machine):
        self.machine = machine

    def command(self, *words, typed=""):
        return self.machine.run(" ".join(["sudo doorvault", *words]), typed)

    def status(self):
        return json.loads(self.machine.attempt("sudo doorvault status --json").out or "{}")

    def wait_for_recognition(self):
        """It reads the journal, since each `status` starts Python, and that would slow the door's own start."""
        this_run = "journalctl --output cat _SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID doorvault)"
        self.machine.run(f"until {this_run} | grep -x ready; do sleep 5; done", timeout=900)

    def wait_until_ready(self):
        self.wait_for_recognition()
        return wait_until(lambda: (status := self.status()).get("ready") and status, "the door to be ready", 600)

    def people(self):
        return {person["name"]: person for person in json.loads(self.command("people --json"))}

    def last_visit(self):
        """The daemon's line in the journal, which begins with "granted" or "refused"."""
        return self.machine.run(
            "journalctl --boot --output cat --unit doorvault | grep -E '^(granted|refused)' | tail -1 || true"
        )

    def unit(self, name, field):
        return self.machine.run(f"systemctl show --value --property {field} {name}")

    def touch(self, image):
        """Presses until the whole image has crossed the serial line."""
        sensor = self.machine.sensor
        sensor.touch(image)
        if not self.FINGERS_LAND_GRADUALLY:
            sensor.module.first_contact = None
        wait_until(lambda: sensor.uploaded == 1, "the sensor to be read")
        sensor.lift()

    def opens_by(self, act):
        """Does something that should release the lock once, and waits until the door has locked itself again."""
        machine, before = self.machine, self.machine.unlocks
        assert not machine.unlocked
        act()
        wait_until(lambda: machine.unlocks > before, "the lock to be released", 120)
        wait_until(lambda: not machine.unlocked, "the door to lock again", 60)
        assert machine.unlocks == before + 1

    def lets_in(self, person):
        self.opens_by(lambda: self.touch(person.touch()))
        assert self.last_visit().startswith("granted")


class Console:
    """An owner's browser, which reaches the guest's console over TLS and trusts only the door's own certificate."""

    def __init__(self, door):
        self._address = f"https://localhost:{door.machine.console_port}"
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(certificate := door.machine.home / "console.crt")
        certificate.write_text(door.machine.run("openssl x509 -in /var/lib/doorvault/console.pem"))
        code = re.search(r"\w+(-\w+)+", door.command("admin reset"))[0]
        self._sign_in("/set-up", code=code)

    def sign_in(self):
        self._sign_in("/sign-in")

    def _sign_in(self, path, **more):
        wait_until(self._answers, "the console to listen")
        page = self._session.post(self._address + path, data={"name": "owner", "password": PASSWORD, **more})
        assert page.ok, page.text
        self._session.headers["X-CSRF-Token"] = re.search(r'name="csrf" value="([^"]+)"', page.text)[1]

    def _answers(self):
        try:
            return self._session.get(f"{self._address}/sign-in", timeout=60).ok
        except (requests.ConnectionError, requests.Timeout):
            return False

    def api(self, method, path, **arguments):
        answer = self._session.request(method, f"{self._address}/api{path}", timeout=600, **arguments)
        assert answer.ok, answer.text
        return answer

    def download_backup(self):
        secrets = {"password": PASSWORD, "passphrase": PASSPHRASE, "passphrase_again": PASSPHRASE}
        return self.api("POST", "/backup/download", json=secrets).content

    def restore(self, backup):
        secrets = {"password": PASSWORD, "passphrase": PASSPHRASE}
        confirm = self.api("POST", "/backup/check", data=secrets, files={"file": backup}).json()["confirm"]
        return self.api("POST", "/backup/restore", json=secrets | {"confirm": confirm, "replace": True}).json()
