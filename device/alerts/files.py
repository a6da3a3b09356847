"""What the alerts keep on disk. It is in the links' folder, and is not backed up, because the URLs hold passwords."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from device.files import write_private
from device.schema.alerts import Subject
from device.schema.message import Stored
from device.store.folder import Folder
from device.store.keys.derived import Damaged
from device.store.versioned import read_versioned

VERSION = 1


class Versioned(Stored):
    """The contents of one file."""

    version: int = VERSION


class Destination(Stored):
    """An Apprise URL, and what is sent to it."""

    number: int
    url: str
    service: str
    label: str = ""
    names: bool = False
    only: list[Subject] = Field(default_factory=list)
    since: tuple[int, float | None]
    """The place in the log at which it was added. It is told of nothing earlier."""

    @property
    def title(self) -> str:
        return f"{self.number} ({', '.join(filter(None, (self.service, self.label)))})"


class AlertSettings(Versioned):
    """The destinations and the heartbeat URL."""

    destinations: list[Destination] = Field(default_factory=list)
    heartbeat: str | None = None
    last_number: int = 0
    """A number is never used again, so a repeated request to remove one cannot remove another destination."""


class Progress(Versioned):
    """How far one destination has been served."""

    since: tuple[int, float | None]
    """The destination's own, to tell it from an earlier destination that had its number."""
    place: tuple[int, float | None]
    outage_told: bool = False
    failure: str | None = None


class AlertFiles:
    """Reads and writes the alerts' files. Commands write the settings, and the links process writes the progress."""

    def __init__(self, folder: Folder) -> None:
        self._home = folder.root / "links"
        self._settings = self._home / "alerts.json"

    @property
    def exist(self) -> bool:
        return self._settings.exists()

    def settings(self) -> AlertSettings:
        remedy = f"delete it from {self._home} and add the alerts again"
        return read_versioned(self._settings, AlertSettings, VERSION, remedy) or AlertSettings()

    @contextmanager
    def changing(self) -> Iterator[AlertSettings]:
        """Gives the settings, and keeps other writers out until the block ends."""
        with self._lock_file("alerts-settings") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield self.settings()

    def save(self, settings: AlertSettings) -> None:
        write_private(self._settings, settings.model_dump_json().encode())

    def progress(self, destination: Destination) -> Progress:
        """If the file is damaged, the destination starts over: a repeated alert is better than a lost one."""
        try:
            saved = read_versioned(self._progress(destination), Progress, VERSION, "starting over")
        except Damaged:
            saved = None
        fresh = Progress(since=destination.since, place=destination.since)
        return saved if saved and saved.since == destination.since else fresh

    def save_progress(self, destination: Destination, progress: Progress) -> None:
        write_private(self._progress(destination), progress.model_dump_json().encode())

    def drop_progress(self, destination: Destination) -> None:
        self._progress(destination).unlink(missing_ok=True)

    @contextmanager
    def as_only_sender(self) -> Iterator[None]:
        """Waits for any other sender to stop, since two would send every alert twice."""
        with self._lock_file("alerts-sender") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def sender_is_running(self) -> bool:
        with self._lock_file("alerts-sender") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _progress(self, destination: Destination) -> Path:
        return self._home / f"alerts-progress-{destination.number}.json"

    def _lock_file(self, name: str) -> BinaryIO:
        self._home.mkdir(mode=0o700, exist_ok=True)
        return (self._home / f"{name}.lock").open("ab")
