"""Backups for a client that has no key. The file crosses the socket sealed, a part at a time."""

from __future__ import annotations

import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device.errors import DoorvaultError
from device.service import backup
from device.service.acts import Acts
from device.service.backup import MEMORY
from device.service.ports import Doorway, Recognition
from device.store.database import StoreFault
from device.store.store import Store

if TYPE_CHECKING:
    from device.service.restore import Restored

UPLOAD_MB = 32
CHECKED_MINUTES = 15


class BackupActs(Acts):
    """Downloading a backup, and checking and restoring an uploaded one."""

    def __init__(self, store: Store, recognition: Recognition, door: Doorway) -> None:
        super().__init__(store, recognition, door)
        # Each client sets these two on its own copy of the service, so they go when it hangs up.
        self._download: Iterator[bytes] = iter(())
        self._upload: tuple[bytes, ...] = ()
        self._checked: dict[str, tuple[bytes, ...]] = {}
        """The one upload that awaits its confirmation, shared by all clients."""

    def begin_download(self, passphrase: str) -> dict[str, Any]:
        """Starts a backup, which is made as `download_part` asks for it."""
        with _plain_errors("cannot back up"):
            name, self._download = backup.export(self._store.folder, passphrase)
        self._unfinished.append(self._drop_download)
        self._log("backup-downloaded")
        return {"name": name}

    def download_part(self) -> bytes:
        """Empty at the end."""
        with _plain_errors("cannot back up"):
            return next(self._download, b"")

    def _drop_download(self) -> None:
        """Closes the download's connection to the database, as soon as no thread is reading from it."""
        self._download = iter(())

    def upload_part(self, part: bytes) -> None:
        if sum(map(len, self._upload)) + len(part) > UPLOAD_MB << 20:
            raise DoorvaultError(f"the file is over {UPLOAD_MB} MB; restore it on the device, with `doorvault restore`")
        self._upload += (part,)

    def check_upload(self, passphrase: str) -> dict[str, Any]:
        """What a restore of the uploaded parts would do, and the `confirm` that `restore_upload` needs."""
        from device.service.restore import rehearse  # It imports the service.

        folder, parts, self._upload = self._store.folder, self._upload, ()
        with backup.backup_turn(folder), _as_file(parts) as path:
            outcome = rehearse(folder, path, passphrase, live=True)
            self._log("backup-checked")
            self._checked.clear()
            self._checked[confirm := secrets.token_hex(16)] = parts
        timer = threading.Timer(CHECKED_MINUTES * 60, self._checked.pop, [confirm, None])
        timer.daemon = True
        timer.start()
        return self._report(outcome) | {"confirm": confirm}

    def restore_upload(self, confirm: str, passphrase: str) -> dict[str, Any]:
        """Entries and other acts wait meanwhile. The lock and the exit button need no store, and do not."""
        from device.service.restore import restore_live

        store = self._store
        with self._enrolling, backup.backup_turn(store.folder):
            if not (parts := self._checked.get(confirm)):
                raise DoorvaultError("this check is used, too old or not the latest; check the backup again")
            with _as_file(parts) as path, store.database.exclusive():
                self._door.shut()
                before: list[str] = []
                with suppress(StoreFault):  # A damaged store is the very one to replace.
                    before = store.people.enrolled()
                outcome = restore_live(store, path, passphrase, self._actor)
                self._checked.clear()
                for person in {*before, *store.people.enrolled()}:
                    self._recognition.refresh(person)
                self._door.clock.keep_afresh()
                self._door.review()
        with suppress(DoorvaultError):  # The backup may hold another policy. A new worker reads it anyway.
            self._recognition.reload()
        return self._report(outcome)

    def _report(self, outcome: Restored) -> dict[str, Any]:
        local = self._door.clock.local
        return {
            "made": local(outcome.made),
            "people": outcome.people,
            "revoked": outcome.revoked,
            "restricted": outcome.restricted,
            "kept": outcome.kept,
            "unknown": [[local(start), local(end)] for start, end in outcome.unknown],
            "warnings": outcome.warnings,
        }


@contextmanager
def _as_file(parts: tuple[bytes, ...]) -> Iterator[Path]:
    with (
        _plain_errors("cannot restore"),
        tempfile.TemporaryDirectory(dir=MEMORY, prefix="doorvault-") as scratch,
    ):
        with (path := Path(scratch, "upload")).open("wb") as file:
            file.writelines(parts)
        try:
            yield path
        except DoorvaultError as error:
            raise DoorvaultError(str(error).replace(str(path), "this file")) from None


@contextmanager
def _plain_errors(lead: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DoorvaultError(f"{lead}: {error.strerror}") from None
