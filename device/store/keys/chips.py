"""The chips that can wrap the device key, so that the card alone does not give it away."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from device.errors import DoorvaultError
from device.store.keys.derived import Damaged, Keys

TOOL_SECONDS = 60


class Chip(Protocol):
    """A chip that can encrypt the device key, and that alone can decrypt it again."""

    def present(self) -> bool: ...

    def obstacle(self) -> str | None:
        """Why it cannot be used, with the remedy."""

    def wrap(self, key: bytes) -> dict[str, bytes]: ...

    def unwrap(self, parts: dict[str, bytes]) -> bytes: ...


class Tpm:
    """A sealed data object under the owner hierarchy's primary key, which the TPM derives anew each time.

    Nothing is stored in the TPM. Both objects are noDA, or power cuts would count towards its dictionary lockout.
    """

    DEVICE = Path("/dev/tpmrm0")
    PRIMARY = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt|noda"
    SEALED = "fixedtpm|fixedparent|userwithauth|noda"

    def present(self) -> bool:
        return "TPM2TOOLS_TCTI" in os.environ or self.DEVICE.exists()

    def obstacle(self) -> str | None:
        if not self.present():
            return f"there is no {self.DEVICE}: check that the TPM is fitted and its overlay is in config.txt"
        if not shutil.which("tpm2_unseal"):
            return "tpm2-tools is missing: install it with apt"
        if "TPM2TOOLS_TCTI" not in os.environ and not os.access(self.DEVICE, os.R_OK | os.W_OK):
            return f"{self.DEVICE} may not be opened: add this user to the tss group"
        return None

    def wrap(self, key: bytes) -> dict[str, bytes]:
        with self._primary() as primary, _scratch() as public, _scratch() as private:
            self._tool("create", "-C", primary, "-a", self.SEALED, "-i", "-", "-u", public, "-r", private, stdin=key)
            return {"public": public.read_bytes(), "private": private.read_bytes()}

    def unwrap(self, parts: dict[str, bytes]) -> bytes:
        with self._primary() as primary, _scratch() as public, _scratch() as private, _scratch() as loaded:
            public.write_bytes(parts["public"])
            private.write_bytes(parts["private"])
            self._tool("load", "-C", primary, "-u", public, "-r", private, "-c", loaded)
            return self._tool("unseal", "-c", loaded)

    @contextmanager
    def _primary(self) -> Iterator[Path]:
        with _scratch() as primary:
            template = ("-g", "sha256", "-G", "ecc256:null:aes128cfb", "-a", self.PRIMARY)
            self._tool("createprimary", "-C", "o", *template, "-c", primary)
            yield primary

    def _tool(self, name: str, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        # Left to themselves, the tools would go on to try a simulator's network port.
        tcti = os.environ.get("TPM2TOOLS_TCTI", f"device:{self.DEVICE}")
        try:
            return _run([f"tpm2_{name}", "-T", tcti, *arguments], stdin)
        finally:
            if not tcti.endswith(str(self.DEVICE)):  # Only the kernel's resource manager frees what a tool leaves.
                _run(["tpm2_flushcontext", "-T", tcti, "--transient-object"])


class Otp:
    """The Pi's one-time-programmable private key. Given no argument, the tool prints it. Only `burn` writes it."""

    TOOL = "rpi-otp-private-key"
    MAILBOX = Path("/dev/vcio")
    """The tool asks the firmware through this device."""

    def present(self) -> bool:
        return shutil.which(self.TOOL) is not None

    def obstacle(self) -> str | None:
        if not self.present():
            return f"{self.TOOL} is missing: on a Pi 4 or 5, install rpi-eeprom with apt"
        try:
            self._keys()
        except DoorvaultError as error:
            return str(error)
        return None

    def wrap(self, key: bytes) -> dict[str, bytes]:
        return {"sealed": self._keys().seal(key, "device key")}

    def unwrap(self, parts: dict[str, bytes]) -> bytes:
        try:
            return self._keys().unseal(parts["sealed"], "device key")
        except Damaged:
            raise DoorvaultError("it was sealed on another Pi, or is damaged") from None

    def is_blank(self) -> bool:
        """Whether this user can read it, and nothing has been written to it."""
        try:
            return self.present() and not any(self._secret())
        except DoorvaultError:
            return False

    def burn(self) -> None:
        """Writes a random key, for good. Nothing is written unless the OTP has just been read and found blank."""
        if not self.is_blank():
            raise DoorvaultError(f"the OTP was not written: {self.obstacle() or 'it already holds a key'}")
        secret = os.urandom(32)
        with suppress(DoorvaultError):  # The tool's message can quote the key, so the key is read back instead.
            _run([self.TOOL, "-y", "-w", secret.hex()])
        if self._secret() != secret:
            raise DoorvaultError("the OTP did not give back the key that was written: use a TPM or a key file")

    def _secret(self) -> bytes:
        if self.MAILBOX.exists() and not os.access(self.MAILBOX, os.R_OK):
            raise DoorvaultError(f"this user may not open {self.MAILBOX}: run install.sh again, for its udev rule")
        digits = _run([self.TOOL]).strip()
        if not re.fullmatch(rb"[0-9a-fA-F]{64}", digits):
            raise DoorvaultError(f"{self.TOOL} did not print a key")
        return bytes.fromhex(digits.decode())

    def _keys(self) -> Keys:
        secret = self._secret()
        # A random key has about 30 different bytes; a blank, locked or barely written one has a few.
        if len(set(secret)) < 16:
            raise DoorvaultError("the OTP holds no random key: if it is blank, `doorvault setup` can write one")
        return Keys(secret)


@contextmanager
def _scratch() -> Iterator[Path]:
    """A file in memory that a tool can open, so that a full or read-only disk does not matter."""
    descriptor = os.memfd_create("tpm")
    try:
        yield Path(f"/dev/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _run(command: list[str | Path], stdin: bytes = b"") -> bytes:
    scratch = [int(argument.name) for argument in command if isinstance(argument, Path)]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=TOOL_SECONDS, pass_fds=scratch)
    except subprocess.TimeoutExpired:
        raise DoorvaultError(f"{command[0]} did not answer in {TOOL_SECONDS} s") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line for line in lines if line.startswith("ERROR: ")), lines[-1] if lines else "no cause given")
        raise DoorvaultError(f"{command[0]} failed ({cause.removeprefix('ERROR: ')})")
    return done.stdout
