"""The demo's doors: real daemons, each on a rig of its own. Several doors form a site, whose hub is the first."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from device.traits.face import models
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.site.node import SiteNode
from sim.synthetic.portraits import models_dir

DOOR_NAMES = ("Street door", "Workshop", "Store room", "Office", "Garage")
SETTINGS = {
    "door": {"unlock_seconds": 3, "face_seconds": 2, "touch_seconds": 5},
    "recognition": {"job_seconds": 100},
}
WATCH_SECONDS = 0.2


class Building:
    """The doors by name. All that it starts is stopped when `stack` unwinds."""

    def __init__(self, home: Path, count: int, stack: ExitStack) -> None:
        self._stack = stack
        self.doors = {name: self._door(home / name) for name in DOOR_NAMES[:count]}
        self.first = self.doors[DOOR_NAMES[0]]
        self._nodes = [SiteNode(home / name) for name in self.doors] if count > 1 else []

    def start(self) -> None:
        if self._nodes:
            hub, *others = self._nodes
            hub.create(name=hub.name)
            for node in others:
                hub.admit(node)
        self.first.start()  # It compiles the recognition code for all of them.
        for door in self.doors.values():
            if door is not self.first:
                door.start(wait=False)
        for node in self._nodes:
            self._stack.enter_context(node).start()
        for door in self.doors.values():
            door.wait_until_ready()
            self._stack.enter_context(_kept_running(door))

    def settle(self) -> None:
        """Waits until every door has all that the hub holds for it."""
        if self._nodes:
            self._nodes[0].settle()

    def _door(self, home: Path) -> SimulatedDoor:
        rig = self._stack.enter_context(Rig())
        door = self._stack.enter_context(SimulatedDoor(home, rig, **SETTINGS, keypad={"fobs": rig.keypad_path}))
        # The daemon agrees to restart only under a service manager, which it knows by this variable.
        door.environment["NOTIFY_SOCKET"] = str(home / "manager")
        models.fetch(door.folder.models, models_dir())
        return door


@contextmanager
def _kept_running(door: SimulatedDoor) -> Iterator[None]:
    """Starts the daemon again after a clean exit, as systemd does after "Restart now"."""
    ending = threading.Event()

    def watch() -> None:
        while not ending.wait(WATCH_SECONDS):
            if door.process and door.process.poll() == 0:
                door.start(wait=False)

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        ending.set()
        watcher.join()
