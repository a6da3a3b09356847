"""What the MQTT link keeps on disk: its password and its place in the log. Neither is backed up."""

import json
from pathlib import Path

from device.errors import DoorvaultError
from device.files import read_text, write_private
from device.service.log_follower import Place
from device.store.folder import Folder

VERSION = 1
LONGEST_PASSWORD = 1024


class Files:
    """Reads and writes the MQTT link's files in the state folder."""

    def __init__(self, folder: Folder) -> None:
        self._home = folder.root / "links"
        self._password = self._home / "mqtt-password.json"
        self._place = self._home / "mqtt-place.json"

    def password(self) -> str | None:
        match _read(self._password):
            case None:
                return None
            case {"password": str(password)}:
                return password
        raise DoorvaultError(f"{self._password} is damaged; run `doorvault links password` again")

    def set_password(self, password: str | None) -> None:
        if password is None:
            self._password.unlink(missing_ok=True)
        elif 0 < len(password) <= LONGEST_PASSWORD and password.isprintable():
            self._write(self._password, password=password)
        else:
            raise DoorvaultError(f"the password must be one line of 1 to {LONGEST_PASSWORD} printable characters")

    def place(self) -> Place | None:
        match _read(self._place):
            case None:
                return None
            case {"seq": int(seq), "time": float() | None as at} if 0 <= seq < 1 << 62:
                return Place(seq, at)
        raise DoorvaultError(f"{self._place} is damaged")

    def set_place(self, place: Place) -> None:
        self._write(self._place, **place._asdict())

    def _write(self, path: Path, **fields: object) -> None:
        self._home.mkdir(mode=0o700, exist_ok=True)
        write_private(path, json.dumps({"version": VERSION, **fields}).encode())


def _read(path: Path) -> dict[str, object] | None:
    """The file's fields: None if there is no file, and empty if it is damaged."""
    if not path.exists():
        return None
    try:
        document = json.loads(read_text(path, limit_mb=1))
    except (ValueError, RecursionError):
        return {}
    match document:
        case {"version": int(version)} if version > VERSION:
            raise DoorvaultError(f"{path} is for a newer doorvault (version {version}); upgrade doorvault")
        case {"version": 1}:
            return document
    return {}
