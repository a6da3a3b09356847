"""What the MQTT link keeps on disk: its password and its place in the log. Neither is backed up."""

import json
from pathlib import Path

from pydantic import Field

from device.errors import DoorvaultError
from device.files import write_private
from device.schema.message import Secret
from device.service.log_follower import Place
from device.store.folder import Folder
from device.store.versioned import read_versioned

VERSION = 1
LONGEST_PASSWORD = 1024


class SavedPassword(Secret):
    """The password for the broker."""

    password: str


class SavedPlace(Secret):
    """The place in the log up to which events have been published."""

    seq: int = Field(ge=0, lt=2**62)
    time: float | None


class Files:
    """Reads and writes the MQTT link's files in the state folder."""

    def __init__(self, folder: Folder) -> None:
        self._home = folder.root / "links"
        self._password = self._home / "mqtt-password.json"
        self._place = self._home / "mqtt-place.json"

    def password(self) -> str | None:
        saved = read_versioned(self._password, SavedPassword, VERSION, "run `doorvault links password` again")
        return saved.password if saved else None

    def set_password(self, password: str | None) -> None:
        if password is None:
            self._password.unlink(missing_ok=True)
        elif 0 < len(password) <= LONGEST_PASSWORD and password.isprintable():
            self._write(self._password, password=password)
        else:
            raise DoorvaultError(f"the password must be one line of 1 to {LONGEST_PASSWORD} printable characters")

    def place(self) -> Place | None:
        saved = read_versioned(self._place, SavedPlace, VERSION, "it will be written afresh")
        return Place(saved.seq, saved.time) if saved else None

    def set_place(self, place: Place) -> None:
        self._write(self._place, **place._asdict())

    def _write(self, path: Path, **fields: object) -> None:
        self._home.mkdir(mode=0o700, exist_ok=True)
        write_private(path, json.dumps({"version": VERSION, **fields}).encode())
