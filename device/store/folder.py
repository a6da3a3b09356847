"""The state folder: what lies where, and the lock that gives it one writer."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from device.errors import DoorvaultError
from device.files import sync_folder

SITE_POLICY = "site-policy.json"


class Folder:
    """The paths of one door's files."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.settings = self.root / "settings.toml"
        self.key = self.root / "device.key"
        self.database = self.root / "doorvault.db"
        self.models = self.root / "models"
        self.socket = self.root / "door.sock"
        self.stand_in_socket = self.root / "site.sock"
        """`site run` serves this one while no daemon runs."""
        self.accounts = self.root / "console.accounts"
        self.site_accounts = self.root / "site.accounts"
        """On a joined door, the hub's accounts."""
        self.broker = self.root / "site" / "broker"
        self.backup_plan = self.root / "backup.json"
        self.site_policy = self.root / SITE_POLICY
        self.restored = self.root / "restored"
        """A complete restore, whose files have yet to be moved into place."""

    def make(self) -> None:
        if self.root.exists() and self.root.stat().st_mode & 0o1000:
            raise DoorvaultError(f"{self.root} is shared with other users; give the door a folder of its own")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.chmod(0o700)
        self.recover()

    def require(self) -> None:
        self.recover()
        if not self.database.exists():
            raise DoorvaultError(f"{self.root} holds no door; run `doorvault init`, or name the folder with --state")

    def recover(self) -> None:
        """Finishes a restore that a power cut interrupted, so that nobody sees one store's key with another's data."""
        if self.restored.exists():
            if not (lock := self.try_lock()):
                raise DoorvaultError(f"a backup is being restored to {self.root}; try again")
            with lock:
                self.take_restored()

    def take_restored(self) -> None:
        """For the lock's holder. It can be repeated from any point."""
        if self.restored.exists():
            if (self.restored / self.database.name).exists():
                # SQLite would play the old database's journal into the new one.
                self.database.with_name(f"{self.database.name}-journal").unlink(missing_ok=True)
                sync_folder(self.root)
            for file in list(self.restored.iterdir()):
                file.replace(self.root / file.name)
            sync_folder(self.root)
            self.restored.rmdir()

    def try_lock(self) -> BinaryIO | None:
        """The right to write, held until the returned file is closed or the process dies; None if another has it."""
        return _try_lock(self.root / "lock")

    def announce_daemon(self) -> BinaryIO:
        """While the returned file is open, `site run` leaves the folder's lock to the daemon."""
        fcntl.flock(announcement := _open_lock(self.root / "daemon.lock"), fcntl.LOCK_SH)
        return announcement

    def daemon_is_present(self) -> bool:
        if lock := _try_lock(self.root / "daemon.lock"):
            lock.close()
        return lock is None

    def only_site_link(self) -> BinaryIO:
        """The right to run `site run` on this folder, held until the returned file is closed."""
        self.broker.parent.mkdir(mode=0o700, exist_ok=True)
        if lock := _try_lock(self.broker.with_name("lock")):
            return lock
        raise DoorvaultError(f"`doorvault site run` is already running on {self.root}")


def _open_lock(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), "rb")


def _try_lock(path: Path) -> BinaryIO | None:
    lock = _open_lock(path)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock
