"""A whole door: the real daemon, as a process of its own, on the rig. The demo and the tests both work it."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from device.errors import DoorvaultError
from device.files import write_private
from device.rpc.client import dial_daemon
from device.schema.events import LogQuery, Topic, kinds_of
from device.service.connect import connect, remote_service
from device.service.service import Service
from device.service.setup import initialise
from device.store.folder import Folder
from firmware_bridge.base import Image
from sim.hardware import Rig
from sim.process import BackgroundCommand

DOORVAULT = (sys.executable, "-P", "-m", "device.cli")
VISIT_KINDS = kinds_of(Topic.VISIT)
START_SECONDS = 900.0
"""The first start compiles the kernels."""


class SimulatedDoor(BackgroundCommand):
    """`home` receives the state folder and the daemon's output. `settings` are sections of settings.toml."""

    def __init__(self, home: Path, rig: Rig, **settings: dict[str, Any]) -> None:
        self.rig = rig
        self.folder = Folder(home / "state")
        self.output = home / "daemon.txt"
        self.environment = rig.environment() | {"DOORVAULT_STATE": str(self.folder.root)}
        initialise(self.folder)
        self.configure(**settings)

    def configure(self, **settings: dict[str, Any]) -> None:
        """Takes effect at the next start."""
        wiring = [*self.rig.outputs.items(), *self.rig.inputs.items()]
        if "panel" in settings:
            wiring = [(name, line) for name, line in wiring if name not in ("lock", "exit", "door", "fire")]
        sections: dict[str, dict[str, Any]] = {
            "reader": {"port": self.rig.port},
            "keypad": {"codes": self.rig.keypad_path},
            "door": {"fire_action": "unlock"},
            **{
                f"pins.{name}": {"gpio": line.number, "active_low": line.active_low, "bias": line.bias}
                for name, line in wiring
            },
        }
        lines = []
        for name in sections | settings:
            values = sections.get(name, {}) | settings.get(name, {})
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
        write_private(self.folder.settings, "\n".join(lines).encode())

    def start(self, *, wait: bool = True) -> None:
        self._launch([*DOORVAULT, "run"], self.environment)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """It asks the daemon alone. A `site run` that stands in for it would hang up as it made way."""

        def is_ready() -> bool:
            self._require_running()
            if not (connection := dial_daemon(self.folder)):
                return False
            with connection:
                return remote_service(connection).lock.status().ready

        self.rig.wait_until(is_ready, START_SECONDS, "the daemon to start", pause=0.02)

    def command(self, *arguments: object, typed: str | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
        line = [*DOORVAULT, *map(str, arguments)]
        return subprocess.run(line, env=self.environment, input=typed, capture_output=True, text=True, **options)

    def service(self, *, write: bool = False) -> AbstractContextManager[Service]:
        return connect(self.folder, write=write)

    def status(self) -> dict[str, Any]:
        """The door's status, as `status --json` prints it."""
        self._require_running()
        with self.service() as door:
            return door.lock.status().as_json()

    def events(self, *kinds: str, after: int = 0) -> list[dict[str, Any]]:
        """The events, as `log --json` prints them."""
        with self.service() as door:
            return [event.as_json() for event in door.log.read(LogQuery(after=after, kinds=kinds))]

    def mark(self) -> int:
        """The number of the newest event."""
        with self.service() as door:
            return door.log.before_last(0)

    def touch(self, finger: Image, *, roughen: bool = True) -> None:
        """Presses until the sensor has taken its image."""
        self.rig.touch(finger, roughen=roughen)
        self.rig.wait_until(lambda: self.rig.sensor.uploaded, what="the sensor to be read")
        self.rig.lift()

    def type(self, entry: str, *, fob: bool = False) -> dict[str, Any]:
        """Types a code, or presents a fob. Returns the event that the daemon logged."""
        self.rig.wait_until(lambda: self.rig.keyboard.grabbed, what="the keypad to be opened")
        mark = self.mark()
        (self.rig.present if fob else self.rig.type)(entry)
        return self.rig.wait_until(lambda: self.events(*VISIT_KINDS, after=mark), what="the entry to be judged")[0]

    def visit(self, touches: Sequence[Image], face: Image | None = None, *, roughen: bool = True) -> dict[str, Any]:
        """Gives the first touch, and each further one if the door asks. Returns the event that the daemon logged."""
        mark, (first, *further) = self.mark(), touches
        self.rig.show(face)
        self.touch(first, roughen=roughen)

        def outcome() -> list[dict[str, Any]]:
            if further and self.status()["asking"] == "touch_again":
                self.touch(further.pop(0), roughen=roughen)
                self.rig.wait_until(lambda: self.rig.sensor.uploaded == 1, what="the upload")
            return self.events(*VISIT_KINDS, after=mark)

        event = self.rig.wait_until(outcome, 180, "the visit to end")[0]
        self.rig.show(None)
        return event

    def _require_running(self) -> None:
        if self.process and self.process.poll() is not None:
            raise DoorvaultError(f"the daemon stopped: {self.output.read_text().strip().splitlines()[-1:]}")
