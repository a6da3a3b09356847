"""Which person may log in to which account.

A tie belongs to root, outside the door's state, and holds a hash of a key that only the person's vault yields. So
whoever administers the door cannot gain an account by enrolling their own finger under its owner's name.
"""

import hashlib
import json
import os
import pwd
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from device.errors import DoorvaultError
from device.files import write_private

FORMAT = 1


@dataclass(frozen=True)
class Tie:
    """Lets one person log in to one Unix account. `verifier` is the hash of the key that their vault yields."""

    uid: int
    person: str
    verifier: str


def purpose(account: str) -> str:
    return f"login:{account}"


def verifier(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def uid_of(account: str) -> int:
    try:
        return pwd.getpwnam(account).pw_uid
    except (KeyError, ValueError):
        raise DoorvaultError(f"there is no account called {account!r}") from None


class Ties:
    """The folder of ties, with one file for each account."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, account: str, tie: Tie) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self._path(account), json.dumps({"format": FORMAT, **asdict(tie)}).encode())

    def get(self, account: str) -> Tie:
        if not (path := self._path(account)).exists():
            raise DoorvaultError(f"nobody is tied to {account!r}")
        for held in (path, self._folder):
            if (status := held.stat()).st_uid not in (0, os.geteuid()) or status.st_mode & 0o022:
                raise DoorvaultError(f"{held} can be changed by other users, so it is not trusted")
        try:
            fields = json.loads(path.read_bytes())
            tie = Tie(**{name: value for name, value in fields.items() if (name, value) != ("format", FORMAT)})
        except (ValueError, TypeError, AttributeError):
            raise DoorvaultError(f"{path} is damaged, or is for a newer doorvault") from None
        if tie.uid != uid_of(account):
            raise DoorvaultError(f"the tie is for an earlier account called {account!r}")
        return tie

    def drop(self, account: str) -> None:
        if not self._path(account).exists():
            raise DoorvaultError(f"nobody is tied to {account!r}")
        self._path(account).unlink()

    def _path(self, account: str) -> Path:
        return self._folder / f"{quote(account, safe='')}.json"
