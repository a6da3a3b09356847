"""The operations on backups. The daemon does the work; the console only ever holds the sealed file."""

from __future__ import annotations

import os
import signal
import threading
from typing import Annotated, Any

from flask import Response, g, request
from pydantic import Field

from device.console.context import console, door
from device.console.guards import UPLOAD_BYTES, require_password
from device.console.operation import operation
from device.errors import DoorvaultError
from device.service.backup import LONGEST_PASSPHRASE
from device.store.backup_file import PART_BYTES
from device.store.backup_plan import Plan

Passphrase = Annotated[str, Field(max_length=LONGEST_PASSPHRASE)]
REPLY_SECONDS = 3.0


@operation("GET /backup", "owner")
def backup() -> dict[str, Any]:
    """Where backups go, and how the last one went."""
    plan = Plan.load(console().folder.backup_plan)
    return {field: plan and getattr(plan, field) for field in ("destination", "keep", "last", "failure")}


@operation("POST /backup/download", "owner", "", tokens=False)
def download_backup(password: str, passphrase: Passphrase, passphrase_again: Passphrase) -> Response:
    """Make a backup that only this passphrase opens. `password` is the caller's own."""
    require_password(password)
    if passphrase != passphrase_again:
        raise DoorvaultError("the two passphrases differ")
    made, service = door().begin_download(passphrase), g.pop("door")  # The connection outlives the request.
    response = Response(iter(service.download_part, b""), mimetype="application/octet-stream")
    response.call_on_close(g.connection.close)
    response.headers.set("Content-Disposition", "attachment", filename=made["name"])
    return response


@operation("POST /backup/check", "owner", "", tokens=False, body=UPLOAD_BYTES, upload=True)
def check_backup(password: str, passphrase: Passphrase) -> dict[str, Any]:
    """Say what restoring `file` would do, and change nothing. The answer's `confirm` is for the restore."""
    require_password(password)
    if not (file := request.files.get("file")):
        raise DoorvaultError("choose a backup file")
    while part := file.stream.read(PART_BYTES):
        door().upload_part(part)
    return door().check_upload(passphrase)


@operation("POST /backup/restore", "owner", "The backup is restored, and the door is at work on it.", tokens=False)
def restore_backup(password: str, passphrase: Passphrase, confirm: str, replace: bool = False) -> dict[str, Any]:
    """Restore the backup that was just checked. `replace` must be true: it gives up the door's people and log."""
    require_password(password)
    if not replace:
        raise DoorvaultError("nothing was restored: agree to replace this door's people and log")
    key = console().folder.key
    hidden = not os.access(key, os.R_OK)
    try:
        return door().restore_upload(confirm, passphrase)
    finally:
        # The unit hides the key with a mount, which goes when the file is replaced. A restart by systemd renews it.
        if hidden and os.access(key, os.R_OK):
            threading.Timer(REPLY_SECONDS, os.kill, [os.getpid(), signal.SIGTERM]).start()
