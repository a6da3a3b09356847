"""The TPM is swtpm, under the real tpm2-tools. The OTP's tool is a script that prints as the real one does."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from device.errors import DoorvaultError
from device.service.connect import connect
from device.service.setup import initialise, move_key
from device.store.folder import Folder
from device.store.keys.chips import Otp
from device.store.keys.file import best_source, load_key, source_of
from device.store.store import Store
from sim.hardware import Rig

pytestmark = pytest.mark.usefixtures("no_tpm")


class SoftTpm:
    def __init__(self, home):
        self.home, self.socket = home, home / "socket"

    def start(self):
        self.socket.unlink(missing_ok=True)
        wires = ["--server", f"type=unixio,path={self.socket}", "--ctrl", f"type=unixio,path={self.socket}.ctrl"]
        state = ["--tpmstate", f"dir={self.home}", "--flags", "not-need-init,startup-clear"]
        self.process = subprocess.Popen(["swtpm", "socket", "--tpm2", *wires, *state])
        Rig.wait_until(lambda: subprocess.run(["tpm2_getrandom", "1"], capture_output=True).returncode == 0)

    def cut_power(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def tpm(tmp_path_factory, monkeypatch):
    if not (shutil.which("swtpm") and shutil.which("tpm2_unseal")):
        pytest.skip("needs swtpm and tpm2-tools")
    tpm = SoftTpm(tmp_path_factory.mktemp("tpm"))
    monkeypatch.setenv("TPM2TOOLS_TCTI", f"swtpm:path={tpm.socket}")
    tpm.start()
    yield tpm
    tpm.cut_power()


@pytest.fixture
def otp(tmp_path, monkeypatch):
    """Sets what the tool prints. Any argument, such as the one that burns, makes it fail."""
    tool = tmp_path / "bin/rpi-otp-private-key"
    tool.parent.mkdir()
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")

    def holds(digits):
        tool.write_text(f"#!/bin/sh\n[ $# = 0 ] && echo {digits}\n")
        tool.chmod(0o755)

    holds(bytes(range(32)).hex())
    return holds


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "state")


def on_card(folder):
    return b"".join(path.read_bytes() for path in folder.root.iterdir())


def test_the_best_source_is_chosen(tpm, otp, monkeypatch):
    assert best_source() == "tpm"
    monkeypatch.delenv("TPM2TOOLS_TCTI")
    assert best_source() == "otp"


@pytest.mark.parametrize("printed", ["0" * 64, "f" * 64, "0" * 63 + "1", "", "ioctl_set_msg failed"])
def test_a_blank_otp_is_passed_over_aloud(otp, folder, printed):
    otp(printed)
    told = []
    assert best_source(told.append) == "file" and "OTP cannot hold" in told[0]
    with pytest.raises(DoorvaultError):
        initialise(folder, "otp")
    assert not folder.key.exists() and not folder.database.exists()


def test_a_mailbox_that_is_kept_for_root_is_named(otp, monkeypatch, tmp_path):
    monkeypatch.setattr(Otp, "MAILBOX", tmp_path / "vcio")
    Otp.MAILBOX.touch()
    assert Otp().obstacle() is None
    monkeypatch.setattr(os, "access", lambda path, *_, **__: path != Otp.MAILBOX)  # The tests may run as root.
    assert "udev rule" in Otp().obstacle()


def test_a_card_is_no_use_in_another_pi(otp, folder):
    initialise(folder, "otp")
    key = load_key(folder.key)
    assert key not in on_card(folder) and key.hex().encode() not in on_card(folder)
    otp(bytes(range(1, 33)).hex())
    with pytest.raises(DoorvaultError, match="another Pi"):
        Store(folder, writable=False)


def test_the_tpm_gives_the_key_back_after_many_power_cuts(tpm, folder):
    initialise(folder, "tpm")
    key = load_key(folder.key)
    assert key not in on_card(folder) and key.hex().encode() not in on_card(folder)
    for _ in range(5):  # swtpm's dictionary lockout comes after three.
        tpm.cut_power()
        tpm.start()
        assert load_key(folder.key) == key


def test_nothing_stands_in_for_a_missing_or_different_tpm(tpm, otp, folder):
    initialise(folder, "tpm")
    sealed = folder.key.read_bytes()
    tpm.cut_power()
    with pytest.raises(DoorvaultError, match="cannot read the device key from the TPM"):
        initialise(folder)
    (tpm.home / "tpm2-00.permall").unlink()
    tpm.start()
    with pytest.raises(DoorvaultError, match="tpm2_load failed"):
        initialise(folder)
    assert folder.key.read_bytes() == sealed


def test_moving_keeps_the_store_and_overwrites_the_bare_key(tpm, folder):
    initialise(folder)
    with connect(folder, write=True) as door:
        door.people.add("p01")
    with folder.key.open("rb", buffering=0) as old_blocks:
        command = [sys.executable, "-m", "device.cli", "--state", folder.root, "device-key", "move"]
        assert "sealed by the TPM" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert old_blocks.read() == bytes(32)
    assert "nothing better" in subprocess.run(command, capture_output=True, text=True).stderr
    assert source_of(folder.key) == "tpm"
    with closing(Store(folder, writable=False)) as store:
        assert store.people.named("p01") and store.audit.verify()


def test_a_failed_move_changes_nothing(tpm, folder):
    initialise(folder)
    key = folder.key.read_bytes()
    tpm.cut_power()
    with pytest.raises(DoorvaultError):
        move_key(folder, "tpm")
    assert folder.key.read_bytes() == key


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"[1]", "damaged"),
        (b'{"version":1,"source":"otp","parts":{}}', "damaged"),
        (b'{"version":2}', "newer doorvault"),
    ],
)
def test_a_bad_key_file_is_named(otp, tmp_path, content, cause):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(DoorvaultError, match=cause):
        load_key(tmp_path / "key")
