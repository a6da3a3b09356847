"""The operations on backups. The daemon does the work; the console only ever holds the sealed file."""

import os
import signal
import threading
from typing import Annotated

from flask import Response, request
from pydantic import Field

from device.backup.create import LONGEST_PASSPHRASE
from device.backup.format import PART_BYTES
from device.backup.plan import Plan
from device.console.context import console, door, download
from device.console.guards import UPLOAD_BYTES, require_password
from device.console.operation import operation
from device.errors import DoorvaultError
from device.schema.door import RestoreReport
from device.schema.message import Message

Passphrase = Annotated[str, Field(max_length=LONGEST_PASSPHRASE)]
REPLY_SECONDS = 3.0


class BackupPlan(Message):
    """Where the nightly backups go, and how the last one went. All is null if none are made."""

    destination: str | None
    keep: int | None
    last: float | None
    failure: str | None


@operation("GET /backup", "owner")
def backup() -> BackupPlan:
    """Where backups go, and how the last one went."""
    plan = Plan.load(console().folder.backup_plan)
    return BackupPlan.model_validate({field: plan and getattr(plan, field) for field in BackupPlan.model_fields})


@operation("POST /backup/download", "owner", "", tokens=False)
def download_backup(password: str, passphrase: Passphrase, passphrase_again: Passphrase) -> Response:
    """Make a backup that only this passphrase opens. `password` is the caller's own."""
    require_password(password)
    if passphrase != passphrase_again:
        raise DoorvaultError("the two passphrases differ")
    name = door().backups.begin_download(passphrase)
    return download(iter(door().backups.download_part, b""), name, "application/octet-stream")


@operation("POST /backup/check", "owner", "", tokens=False, body=UPLOAD_BYTES, upload=True)
def check_backup(password: str, passphrase: Passphrase) -> RestoreReport:
    """Say what restoring `file` would do, and change nothing. The answer's `confirm` is for the restore."""
    require_password(password)
    if not (file := request.files.get("file")):
        raise DoorvaultError("choose a backup file")
    while part := file.stream.read(PART_BYTES):
        door().backups.upload_part(part)
    return door().backups.check_upload(passphrase)


@operation("POST /backup/restore", "owner", "The backup is restored, and the door is at work on it.", tokens=False)
def restore_backup(password: str, passphrase: Passphrase, confirm: str, replace: bool = False) -> RestoreReport:
    """Restore the backup that was just checked. `replace` must be true: it gives up the door's people and log."""
    require_password(password)
    if not replace:
        raise DoorvaultError("nothing was restored: agree to replace this door's people and log")
    key = console().folder.key
    hidden = not os.access(key, os.R_OK)
    try:
        return door().backups.restore_upload(confirm, passphrase)
    finally:
        # The unit hides the key with a mount, which goes when the file is replaced. A restart by systemd renews it.
        if hidden and os.access(key, os.R_OK):
            threading.Timer(REPLY_SECONDS, os.kill, [os.getpid(), signal.SIGTERM]).start()
