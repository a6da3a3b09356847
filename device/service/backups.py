"""Backups for a client that has no key. The file crosses the socket sealed, a part at a time."""

import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from device.backup import create
from device.backup.restore import rehearse, restore_live
from device.errors import DoorvaultError, explaining_os_errors
from device.rpc.operations import Caller, operation
from device.schema.door import RestoreReport
from device.schema.events import Kind
from device.service.base import Host, ServicePart
from device.store.database import StoreFault

UPLOAD_MB = 32
CHECKED_MINUTES = 15


class BackupOperations(ServicePart):
    """Downloads a backup, and checks and restores an uploaded one."""

    def __init__(self, host: Host, caller: Caller) -> None:
        super().__init__(host, caller)
        self._download: Iterator[bytes] = iter(())
        self._upload: list[bytes] = []

    @operation("owner")
    def begin_download(self, passphrase: str) -> str:
        """Starts a backup, which is made as `download_part` asks for it. Returns a name for the file."""
        with explaining_os_errors("cannot back up"):
            name, self._download = create.export(self._store.folder, passphrase)
        self._caller.unfinished.append(self._drop_download)
        self._log(Kind.BACKUP_DOWNLOADED)
        return name

    @operation("owner")
    def download_part(self) -> bytes:
        """The next part of the file, which is empty at the end."""
        with explaining_os_errors("cannot back up"):
            return next(self._download, b"")

    def _drop_download(self) -> None:
        """Closes the download's connection to the database, as soon as no thread is reading from it."""
        self._download = iter(())

    @operation("owner")
    def upload_part(self, part: bytes) -> None:
        if sum(map(len, self._upload)) + len(part) > UPLOAD_MB << 20:
            raise DoorvaultError(f"the file is over {UPLOAD_MB} MB; restore it on the device, with `doorvault restore`")
        self._upload.append(part)

    @operation("owner")
    def check_upload(self, passphrase: str) -> RestoreReport:
        """What a restore of the uploaded parts would do, and the `confirm` that `restore_upload` needs."""
        folder, parts, self._upload = self._store.folder, self._upload, []
        with create.backup_turn(folder), _as_file(parts) as path:
            outcome = rehearse(folder, path, passphrase, live=True)
            self._log(Kind.BACKUP_CHECKED)
            self._host.checked_backup.clear()
            self._host.checked_backup[confirm := secrets.token_hex(16)] = parts
        timer = threading.Timer(CHECKED_MINUTES * 60, self._host.checked_backup.pop, [confirm, None])
        timer.daemon = True
        timer.start()
        return outcome.changed(confirm=confirm)

    @operation("owner")
    def restore_upload(self, confirm: str, passphrase: str) -> RestoreReport:
        """Entries and other operations wait meanwhile. The lock and the exit button need no store, and do not."""
        store = self._store
        with self._host.enrolling, create.backup_turn(store.folder):
            if not (parts := self._host.checked_backup.get(confirm)):
                raise DoorvaultError("this check is used, too old or not the latest; check the backup again")
            with _as_file(parts) as path, store.database.exclusive():
                self._door.shut()
                before: list[str] = []
                with suppress(StoreFault):  # A damaged store is the very one to replace.
                    before = store.people.enrolled()
                outcome = restore_live(store, path, passphrase, self._signed())
                self._host.checked_backup.clear()
                self._host.site_side = None
                for person in {*before, *store.people.enrolled()}:
                    self._recognition.refresh(person)
                self._door.clock.keep_afresh()
                self._door.review()
        with suppress(DoorvaultError):  # The backup may hold another policy. A new worker reads it anyway.
            self._recognition.reload()
        return outcome


@contextmanager
def _as_file(parts: list[bytes]) -> Iterator[Path]:
    with (
        explaining_os_errors("cannot restore"),
        tempfile.TemporaryDirectory(dir=create.MEMORY, prefix="doorvault-") as scratch,
    ):
        with (path := Path(scratch, "upload")).open("wb") as file:
            file.writelines(parts)
        try:
            yield path
        except DoorvaultError as error:
            raise DoorvaultError(str(error).replace(str(path), "this file")) from None
