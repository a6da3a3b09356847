"""Commands to lock the door that the database refused, as it does when the disk is full.

They count as if they were stored, until they can be. Each is kept as an empty file, which needs no free space, and in
memory too in case the disk refuses even that.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

Locking = Literal["lockdown", "hold-open-ended", "lock-now"]
"""Each is named after the event that records it."""
LOCKINGS: tuple[Locking, ...] = ("lockdown", "hold-open-ended", "lock-now")


class PendingLockings:
    """The commands that are waiting to be stored."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._remembered: set[Locking] = set()

    def all(self) -> list[Locking]:
        return [locking for locking in LOCKINGS if locking in self._remembered or self._file(locking).exists()]

    def add(self, locking: Locking) -> None:
        self._remembered.add(locking)
        with suppress(OSError):
            self._file(locking).touch()

    def remove(self, locking: Locking) -> None:
        self._file(locking).unlink(missing_ok=True)
        self._remembered.discard(locking)

    def _file(self, locking: Locking) -> Path:
        return self._folder / f"{locking}.pending"
