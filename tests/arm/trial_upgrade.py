"""A door that runs the released version, with people enrolled, is upgraded. The tests run in this order."""

import re

import pytest

from tests.arm.cards import BUILD, INSTALL_SECONDS
from tests.arm.door import Door, Person


class OldDoor(Door):
    """Remembers what the released version gave its resident, all of which must go on working."""

    FINGERS_LAND_GRADUALLY = False
    """The released driver takes its image at the first contact, and would see too little of such a finger."""

    def enrol(self, resident, other):
        self.resident = resident
        for person in (resident, other):
            self.command(*person.enrolment())
        self.command("suspend", other.name)
        self.code, self.key = self.command("code", resident.name), self.command(*resident.key_request())

    def release(self):
        return self.machine.run("readlink /opt/doorvault/current")

    def upgrade(self, start_seconds, damage=""):
        """Runs the present installer. To save a quarter of an hour, its build is a copy of the first install's.

        The new release has `start_seconds` to be ready, since an emulated start can outlast the installer's limit.
        `damage` is a command that is run in the new release's folder.
        """
        copy = f'build() {{\ncp -al {BUILD} "$1"\nchown -R doorvault: "$1/numba"\n(cd "$1"; {damage})\nreturn\n'
        script = self.machine.run("cat /root/present/deploy/install.sh").replace("build() {\n", copy)
        script = re.sub(r"START_SECONDS=\d+", f"START_SECONDS={start_seconds}", script)
        self.machine.run("install -D /dev/stdin /root/present/trial/install.sh", script)
        return self.machine.attempt("/root/present/trial/install.sh", timeout=INSTALL_SECONDS)

    def works_as_before(self):
        self.wait_until_ready()
        assert {name: person["suspended"] for name, person in self.people().items()} == {
            "resident": False,
            "away": True,
        }
        self.lets_in(self.resident)
        self.opens_by(lambda: self.machine.type(self.code))
        assert self.command(*self.resident.key_request()) == self.key
        self.command("log verify")
        assert (
            self.machine.run("ls /opt/doorvault/releases | wc -l; ls -d /var/lib/doorvault*") == "1\n/var/lib/doorvault"
        )


@pytest.fixture(scope="module")
def door(cards):
    with cards.machine("upgrade", cards.released()) as machine:
        machine.boot()
        machine.mount_share()
        (door := OldDoor(machine)).wait_until_ready()
        door.enrol(Person("resident", 1, cards.share), Person("away", 2, cards.share))
        yield door
        machine.save_journal()


def test_an_upgrade_whose_worker_cannot_start_is_rolled_back(door):
    first = door.release()
    result = door.upgrade(120, damage="sed -i '1i raise SystemExit(1)' lib/*/site-packages/device/worker/main.py")
    assert result.status == 1 and "was ready before" in result.err and "is back in place" in result.err, result
    assert door.release() == first and door.machine.unlocks == 0
    door.works_as_before()


def test_an_upgrade_keeps_people_their_codes_and_their_keys(door):
    first, unlocks = door.release(), door.machine.unlocks
    result = door.upgrade(900)
    assert result.status == 0, result
    assert door.release() != first and door.machine.unlocks == unlocks
    assert door.people()["resident"]["old_vault"]
    door.works_as_before()
    assert door.machine.run("systemctl is-active doorvault-console.service doorvault-site.path") == "active\nactive"
