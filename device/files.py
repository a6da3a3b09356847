"""Reading the files that users name, and writing files so that a power cut cannot leave half of one."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from device.errors import DoorvaultError, explaining_os_errors


def read_bytes(path: Path, limit_mb: int) -> bytes:
    with explaining_os_errors(str(path)):
        status = path.stat()
        # Opening a pipe or a device could block for ever.
        if not stat.S_ISREG(status.st_mode):
            raise DoorvaultError(f"{path}: not a regular file")
        if status.st_size == 0:
            raise DoorvaultError(f"{path}: the file is empty")
        if status.st_size > limit_mb << 20:
            raise DoorvaultError(f"{path}: too large, at {status.st_size / 2**20:.0f} MB; the limit is {limit_mb} MB")
        return path.read_bytes()


def read_text(path: Path, limit_mb: int) -> str:
    try:
        text = read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DoorvaultError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise DoorvaultError(f"{path}: not UTF-8 text; save the file as UTF-8")
    return text


def write_private(path: Path, content: bytes) -> None:
    with drafting(path) as file:
        file.write(content)


@contextmanager
def drafting(path: Path, prefix: str = ".draft-") -> Iterator[BinaryIO]:
    """Gives a draft file that replaces `path` only once it is whole and on the disk. Only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=prefix)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
