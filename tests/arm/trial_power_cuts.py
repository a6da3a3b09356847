"""Kills the emulator while the daemon writes. Whatever the guest had not yet sent to its card is lost.

An emulated boot takes minutes. So each cut begins from one snapshot of the running machine, and the host examines the
card that the cut leaves. After the last cut, the machine itself boots from that card.
"""

import json
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from device.store.folder import Folder
from device.store.store import Store
from tests.arm.cards import GUEST
from tests.arm.door import Door, Person
from tests.arm.machine import wait_until

CUTS = 50
CARD_WRITES_A_SECOND = 40
"""As slow as a cheap card, so that most of the time is spent in writing."""
ONLY_THE_DOOR = "systemd.unit=doorvault.service"
"""The console and the rest would make each boot slower, and write nothing."""
PYTHON = "/opt/doorvault/current/bin/python"
UNSEAL_KEY = """
from pathlib import Path
from device.store.keys.file import load_key
print(load_key(Path("/var/lib/doorvault/device.key")).hex())"""


def reports(machine):
    """The writer's reports since the emulator was started. The first and the last line may be unfinished."""
    lines = (machine.home / "boot.txt").read_text(errors="replace").splitlines()
    return [json.loads(line).popitem() for line in lines if line.startswith('{"') and line.endswith("}}")]


def await_a_change(machine):
    wait_until(lambda: {"begun", "confirmed"} <= dict(reports(machine)).keys(), "a confirmed change", 900)


def start_writer(machine):
    machine.start(f"{PYTHON} /usr/local/lib/writer.py >/dev/ttyAMA0 2>&1")
    await_a_change(machine)


def examine_card(machine, key):
    """Returns the people on a copy of the card, and whether a transaction had to be rolled back."""
    with tempfile.TemporaryDirectory() as scratch:
        image, mounted, folder = Path(scratch, "card.img"), Path(scratch, "card"), Folder(Path(scratch, "state"))
        subprocess.run(["qemu-img", "convert", machine.home / "card.qcow2", image], check=True)
        subprocess.run(["mount", "--mkdir", "--options", "loop", image, mounted], check=True)
        folder.make()
        try:
            for file in mounted.glob("var/lib/doorvault/doorvault.db*"):
                shutil.copy(file, folder.root)
        finally:
            subprocess.run(["umount", mounted], check=True)
        folder.key.write_bytes(key)
        unfinished = any(journal.stat().st_size for journal in folder.root.glob("*-journal"))
        with closing(Store(folder, writable=True)) as store:
            assert store.database.run("PRAGMA integrity_check") == [("ok",)]
            store.audit.verify()
            flags = ("suspended", "code")
            return {
                one.name: [flag for flag in flags if getattr(one, flag)] for one in store.people.everyone()
            }, unfinished


def test_no_confirmed_change_is_lost_in_a_power_cut(cards):
    chance, resident = random.Random(0), Person("resident", 1, cards.share)
    confirmed = inside_a_transaction = 0
    with cards.machine("power-cuts", cards.commissioned()) as machine:
        machine.boot(network=None, sensor=False, kernel_options=ONLY_THE_DOOR)
        machine.run("cat >/usr/local/lib/writer.py && sync", (GUEST / "writer.py").read_text())
        (door := Door(machine)).wait_for_recognition()
        machine.mount_share()
        door.command(*resident.enrolment())
        machine.run("umount /share")
        key = bytes.fromhex(machine.run(PYTHON, UNSEAL_KEY))
        start_writer(machine)
        machine.suspend()

        for cut in range(1, CUTS + 1):
            machine.resume()
            machine.slow_card(CARD_WRITES_A_SECOND)
            await_a_change(machine)
            time.sleep(chance.uniform(0, 4))
            machine.cut_power()
            last = dict(reports(machine))
            people, unfinished = examine_card(machine, key)
            assert people in (last["confirmed"], last["begun"]), f"cut {cut}"
            confirmed += sum(kind == "confirmed" for kind, _ in reports(machine))
            inside_a_transaction += unfinished
            print(f"cut {cut}: {confirmed} changes confirmed, {inside_a_transaction} cuts inside a transaction")
        assert inside_a_transaction >= CUTS // 5, "too few cuts came during a write for the trial to mean much"

        machine.boot(network=None, kernel_options=ONLY_THE_DOOR)
        door.wait_until_ready()
        assert machine.unlocks == 0
        door.lets_in(resident)
        start_writer(machine)
        assert dict(reports(machine))["found"] == people
