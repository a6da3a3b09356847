"""A hub or a door of a simulated site."""

import os
import signal
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from device.schema.site import DoorInfo
from device.service.connect import connect
from device.service.service import Service
from device.service.setup import initialise
from device.store.folder import Folder
from sim.hardware import Rig
from sim.process import BackgroundCommand
from sim.simulated_door import DOORVAULT


class SiteNode(BackgroundCommand):
    """A state folder in `home`, and its `doorvault site run`. `launcher` goes before that command."""

    def __init__(self, home: Path, launcher: Sequence[str] = ()) -> None:
        self.name, self._launcher = home.name, launcher
        self.folder, self.output = Folder(home / "state"), home / "site.txt"
        if not self.folder.database.exists():
            initialise(self.folder)

    def service(self) -> AbstractContextManager[Service]:
        return connect(self.folder, write=True)

    def create(self, listen: str | None = None, addresses: Sequence[str] = (), name: str = "hub") -> None:
        with self.service() as hub:
            hub.site.create(name, listen or f"127.0.0.1:{free_port()}", list(addresses))

    def admit(self, door: "SiteNode", *, enrols: bool = False, replace: bool = False) -> None:
        """Invites the door under the name of its home, and has it join."""
        with self.service() as hub:
            invitation, _ = hub.site.invite(door.name, enrols, replace)
        with door.service() as joining:
            joining.site.join(invitation)

    def start(self) -> None:
        self._launch([*self._launcher, *DOORVAULT, "--state", str(self.folder.root), "site", "run"])

    def broker_pid(self) -> int | None:
        """The hub's nats-server, if it runs."""
        children = self.process and Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        return int(children.split()[0]) if children else None

    def kill_broker(self) -> None:
        if pid := self.broker_pid():
            os.kill(pid, signal.SIGKILL)

    def doors(self) -> dict[str, DoorInfo]:
        with self.service() as hub:
            return {door.name: door for door in hub.site.doors()}

    def settle(self, *names: str, timeout: float = 120.0, pause: float = 0.05) -> None:
        """Waits until these doors, or else all, are connected and have confirmed everything."""

        def settled() -> bool:
            doors = [door for name, door in self.doors().items() if name in names or not names]
            return all(door.connected and door.stage == "member" and not door.behind for door in doors)

        Rig.wait_until(settled, timeout, "the doors to catch up", pause)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
