"""The memory cards that the trial starts from. Each takes minutes to make, so it is kept, and tests work on copies."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.arm.machine import EXIT_LINE, GPIO_CHIP, LOCK_LINE, Machine

REPOSITORY = Path(__file__).parents[2]
GUEST = Path(__file__).with_name("guest")
RELEASED = "1bf9403"
INSTALL_SECONDS = 7200
BUILD = "/root/build"
SETTINGS = "/var/lib/doorvault/settings.toml"
PASSPHRASE = "a passphrase for the trial"
SENSOR = "/dev/serial/by-id/usb-QEMU_QEMU_USB_SERIAL_sensor-if00-port0"
KEYPAD = "/dev/input/by-id/usb-QEMU_QEMU_USB_Keyboard_keypad-event-kbd"

# Set-up is left to find the sensor and the TPM.
ANSWERS = f"""
lock = "active-high"
pin = ["lock={LOCK_LINE}", "buzzer=1", "exit={EXIT_LINE}"]
camera = "/dev/video0"
keypad = "{KEYPAD}"
time-zone = "Europe/Dublin"
models = "none"
backup = "/mnt/backups"
backup-passphrase-file = "/root/passphrase"
console = "open"
"""
# Set-up has no question for another GPIO chip, or for an exit button that goes high.
UNLIKE_A_PI = f"""
/^\\[pins]/a chip = "{GPIO_CHIP}"
/^exit =/c exit = {{ gpio = {EXIT_LINE}, active_low = false }}
"""

RELEASED_SETTINGS = f"""
version = 1
reader = {{ port = "{SENSOR}" }}
camera = {{ kind = "none" }}
keypad = {{ codes = "{KEYPAD}" }}
[pins]
chip = "{GPIO_CHIP}"
lock = {{ gpio = {LOCK_LINE}, active_low = false }}
exit = {{ gpio = {EXIT_LINE}, active_low = false }}
"""


def shell(script, folder):
    subprocess.run(["bash", "-eo", "pipefail", "-c", script, "-", folder], cwd=REPOSITORY, check=True)


class Cards:
    """`folder` keeps one Debian release's cards, until the code that is installed on them changes."""

    def __init__(self, suite, folder):
        self.folder, self.share = folder, folder / "share"
        self.share.mkdir(parents=True, exist_ok=True)
        if not (folder / "card.img").exists():
            shell(f'tests/arm/build-debian.sh {suite} "$1"', folder)
        shell(f'git archive {RELEASED} -o "$1/released.tar"', self.share)
        present = self.share / "present.tar"
        source = subprocess.check_output(["bash", "-c", ". deploy/install.sh && pack_source"], cwd=REPOSITORY)
        if not present.exists() or present.read_bytes() != source:
            for name in ("installed", "commissioned", "released"):
                shutil.rmtree(folder / name, ignore_errors=True)
            present.write_bytes(source)

    def machine(self, name, card=None):
        """A machine that is switched off, with a copy of a kept card or else a blank one."""
        home = self.folder / name
        shutil.rmtree(home, ignore_errors=True)
        if card:
            shutil.copytree(card, home)
        else:
            home.mkdir()
            shell(
                'cd "$1" && qemu-img create -q -f qcow2 -b ../card.img -F raw card.qcow2 && '
                "mkfs.ext4 -q backups.img 256M >/dev/null && "
                "qemu-img convert -O qcow2 backups.img backups.qcow2 && rm backups.img",
                home,
            )
        return Machine(self.folder, home, self.share)

    def installed(self):
        """A blank card on which the installer has run. Its result is kept beside the card, for a test to judge."""

        def install(machine):
            fit_tpm(machine)
            unpack(machine, "present")
            machine.run("cat >/root/answers.toml", ANSWERS)
            machine.run("cat >/root/passphrase && chmod 777 /mnt/backups", PASSPHRASE)
            result = machine.attempt(
                "/root/present/deploy/install.sh --answers /root/answers.toml", "", INSTALL_SECONDS
            )
            (machine.home / "installer.json").write_text(json.dumps(result))

        return self._kept("installed", None, install)

    def commissioned(self):
        """The same card, after set-up has been run again with the emulated board's settings."""

        def commission(machine):
            machine.run(f"sed -i -f - {SETTINGS}", UNLIKE_A_PI)
            machine.run("sudo doorvault setup --answers /root/answers.toml")

        return self._kept("commissioned", self.installed(), commission)

    def released(self):
        """A card on which the released installer has run. The present release's build is put aside on it, at BUILD."""

        def install(machine):
            machine.run(f'cp -al "$(readlink /opt/doorvault/current)" {BUILD}')
            machine.run("/root/present/deploy/install.sh --uninstall --purge")
            unpack(machine, "released")
            machine.run("/root/released/deploy/install.sh", timeout=INSTALL_SECONDS)
            machine.run(f"cat >{SETTINGS}", RELEASED_SETTINGS)

        return self._kept("released", self.installed(), install)

    def _kept(self, name, earlier_card, make):
        card = self.folder / name
        if not card.exists():
            with self.machine(f"{name}.partial", earlier_card) as machine:
                machine.boot(network="open")
                make(machine)
                machine.shut_down()
            machine.home.rename(card)
        return card


def fit_tpm(machine):
    machine.run("cat >/usr/local/lib/tpm_relay.py", (GUEST / "tpm_relay.py").read_text())
    machine.run("cat >/etc/systemd/system/tpm-relay.service", (GUEST / "tpm-relay.service").read_text())
    machine.run("systemctl enable --now tpm-relay.service && until [ -e /dev/tpmrm0 ]; do sleep 1; done", timeout=60)


def unpack(machine, tree):
    """Puts a source tree in /root, where the door's user cannot read it, as an installer's home folder would be."""
    machine.mount_share()
    machine.run(f"rm -rf /root/{tree} && mkdir /root/{tree} && tar -x -f /share/{tree}.tar -C /root/{tree}")
