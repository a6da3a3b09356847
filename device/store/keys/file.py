"""The file that holds the device key: 32 bare bytes, or JSON with the key as a chip has wrapped it.

There is one file and it names its source, so there is nothing to fall back to when a chip goes missing.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from device.errors import DoorvaultError, explaining_os_errors
from device.files import write_private
from device.store.keys.chips import Chip, Otp, Tpm
from device.store.keys.derived import KEY_BYTES

VERSION = 1
CHIPS: dict[str, Chip] = {"tpm": Tpm(), "otp": Otp()}
"""The better one first."""
PROTECTION = {
    "tpm": "the device key is sealed by the TPM: it protects a stolen card, but not a stolen device",
    "otp": "the device key is sealed by the Pi's OTP: it protects a stolen card, but not a stolen Pi",
    "file": "the device key is in a file beside the database: it does not protect a stolen card",
}


def best_source(passed_over: Callable[[str], None] = lambda why: None) -> str:
    for name, chip in CHIPS.items():
        if chip.present():
            if not (obstacle := chip.obstacle()):
                return name
            passed_over(f"the {name.upper()} cannot hold the device key: {obstacle}")
    return "file"


def source_of(path: Path) -> str:
    return _read(path)[0]


def load_key(path: Path) -> bytes:
    source, parts = _read(path)
    if source == "file":
        return parts["key"]
    try:
        return _usable(source).unwrap(parts)
    except KeyError:
        raise _damaged(path) from None
    except DoorvaultError as error:
        remedy = "on other hardware, restore a backup"
        raise DoorvaultError(f"cannot read the device key from the {source.upper()}: {error}; {remedy}") from None


def save_key(path: Path, key: bytes, source: str) -> None:
    """Replaces the file only once the chip has given the key back, then overwrites what the file held before."""
    content = key
    if source != "file":
        chip = _usable(source)
        parts = chip.wrap(key)
        if chip.unwrap(parts) != key:
            raise DoorvaultError(f"the {source.upper()} did not give the key back; nothing was changed")
        wrapped = {name: part.hex() for name, part in parts.items()}
        content = json.dumps({"version": VERSION, "source": source, "parts": wrapped}).encode()
    if not path.exists():
        write_private(path, content)
        return
    with path.open("r+b", buffering=0) as old:
        write_private(path, content)
        old.write(bytes(os.fstat(old.fileno()).st_size))
        os.fsync(old.fileno())


def _usable(source: str) -> Chip:
    if obstacle := CHIPS[source].obstacle():
        raise DoorvaultError(obstacle)
    return CHIPS[source]


def _read(path: Path) -> tuple[str, dict[str, bytes]]:
    with explaining_os_errors(f"cannot read the device key {path}"):
        content = path.read_bytes()
    if len(content) == KEY_BYTES:
        return "file", {"key": content}
    try:
        document = json.loads(content)
        if document["version"] > VERSION or document["source"] not in CHIPS:
            raise DoorvaultError(f"the device key {path} was written by a newer doorvault; upgrade doorvault")
        return document["source"], {name: bytes.fromhex(part) for name, part in document["parts"].items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise _damaged(path) from None


def _damaged(path: Path) -> DoorvaultError:
    return DoorvaultError(f"the device key {path} is damaged; restore a backup")
