"""The last table of `bench speed`: the real daemon on simulated hardware, with the console and the links beside it."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np

from device.store.store import Store
from device.traits.base import Sample
from device.traits.face.models import fetch
from sim.bench.common import sets
from sim.bench.common.rates import table
from sim.bench.door.guided import Resident
from sim.hardware import Rig
from sim.hardware.models import R307
from sim.simulated_door import DOORVAULT, SimulatedDoor
from sim.site.node import free_port
from sim.synthetic.portraits import models_dir
from sim.synthetic.prints import Finger

LOOPBACK = "127.0.0.1"
IDLE_SECONDS = 20
PACED_VISITS = 40


def report(records: Sequence[tuple[str, bytes]], visitors: Sequence[Resident]) -> str:
    if not visitors:
        return "The daemon was not measured, because nobody could be enrolled."
    with ExitStack() as stack:
        home, rig = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Rig(R307, paced=True))
        # The MQTT link runs against a socket that never answers, so that no broker need be installed.
        broker, metrics_port = stack.enter_context(socket.create_server((LOOPBACK, 0))), free_port()
        door = SimulatedDoor(
            home,
            rig,
            door={"unlock_seconds": 0.5},
            lockout={"seconds": 1},
            mqtt={"id": "bench", "host": LOOPBACK, "port": broker.getsockname()[1], "tls": False},
            metrics={"port": metrics_port},
        )
        stack.enter_context(door)
        fetch(door.folder.models, models_dir())
        _fill(door, records)
        started = time.monotonic()
        door.start()
        ready, console_port = time.monotonic() - started, free_port()
        leaders = {
            "The daemon and its children": door.status()["pid"],
            "The console": stack.enter_context(_serving(door, console_port, "/", "console", f"--port={console_port}")),
            "The links": stack.enter_context(_serving(door, metrics_port, "/metrics", "links")),
        }
        idle = _idle_share([pid for leader in leaders.values() for pid in _family(leader)])
        shares = list(_paced_visits(door, visitors))
        memory = {name: _memory_mb(_family(leader))[1] for name, leader in leaders.items()}
        summed, together = _memory_mb([pid for leader in leaders.values() for pid in _family(leader)])
    rows = [
        ["Start to ready", f"{ready:.1f} s"],
        ["Idle, share of a core, all processes", f"{idle:.1%}"],
        ["Visits granted, 256×288 at 115200 baud", f"{sum(s < np.inf for s in shares)} of {len(shares)}"],
        ["Share of the image sent when the strike moved, median", f"{np.median(shares):.0%}"],
        *([f"{name}, resident memory", f"{mb:.0f} MB"] for name, mb in memory.items()),
        ["All processes, with shared libraries counted once", f"{together:.0f} MB"],
        ["All processes, as the sum of their resident sizes", f"{summed:.0f} MB"],
    ]
    return table([f"The daemon, {len(records):,} people, simulated hardware", ""], rows)


@contextmanager
def _serving(door: SimulatedDoor, port: int, page: str, *command: str) -> Iterator[int]:
    """Runs a doorvault command beside the daemon, and gives its process id once it has served a page."""

    def serves() -> bool:
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{port}{page}", timeout=10):
            return True
        return False

    quiet = subprocess.DEVNULL
    with subprocess.Popen([*DOORVAULT, *command], env=door.environment, stdout=quiet, stderr=quiet) as process:
        try:
            door.rig.wait_until(serves, 60, f"`doorvault {command[0]}` to start")
            yield process.pid
        finally:
            process.terminate()


def _fill(door: SimulatedDoor, records: Sequence[tuple[str, bytes]]) -> None:
    with closing(Store(door.folder, writable=True)) as store, store.transaction():
        for name, record in records:
            store.people.save(store.people.new(name).changed(id=name, traits=["finger", "face"]))
            store.people.set_record(name, record)


def _paced_visits(door: SimulatedDoor, people: Sequence[Resident]) -> Iterator[float]:
    """For each visit, how much of the image had been sent when the door opened; infinity if it did not."""
    rig = door.rig
    door.visit([Finger(0).impression(0)])  # a sensor that cannot say its size streams only from its second image
    # Everyone makes one visit before anyone makes a second, and different people start with different impressions.
    rounds = range(len(sets.PROBES))
    visits = [person.visits[(number + n) % len(rounds)] for n in rounds for number, person in enumerate(people)]
    for touch, face in sets.progress(visits[:PACED_VISITS], "paced visits"):
        rig.wait_until(lambda: rig.sensor.uploaded == 1 and not rig.unlocked, what="the last visit to end")
        time.sleep(1.5)
        mark = door.mark()
        rig.show(_frame(face) if face else None)
        door.touch(touch.pixels)
        rig.wait_until(lambda: rig.unlocked or rig.sensor.uploaded == 1, what="the upload")
        sent = rig.sensor.uploaded
        (event,) = rig.wait_until(partial(door.events, "granted", "refused", "unusable", after=mark), 60, "the verdict")
        yield sent if event["kind"] == "granted" else np.inf


def _frame(face: Sample) -> np.ndarray:
    """A tight crop gets a wall round it, as a door's camera would see."""
    if len(face.pixels) > 200:
        return face.pixels
    return cv2.copyMakeBorder(cv2.resize(face.pixels, None, fx=2, fy=2), 128, 128, 228, 228, cv2.BORDER_REPLICATE)


def _idle_share(processes: Sequence[int]) -> float:
    def spent() -> float:
        tasks = (task for pid in processes for task in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    before = spent()
    time.sleep(IDLE_SECONDS)
    return (spent() - before) / IDLE_SECONDS


def _family(pid: int) -> list[int]:
    """A process and all its descendants."""
    children = (
        child for listed in Path(f"/proc/{pid}/task").glob("*/children") for child in listed.read_text().split()
    )
    return [pid, *(member for child in children for member in _family(int(child)))]


def _memory_mb(pids: Sequence[int]) -> tuple[float, float]:
    """The sum of the processes' resident sizes, and the same with each mapped file counted once, at its largest."""
    summed = anonymous = resident = 0
    files: dict[tuple[str, ...], int] = {}
    for pid in pids:
        for name, *values in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not name.endswith(":"):
                mapping = tuple(values[:4])  # its permissions, offset, device and inode
            elif name == "Rss:":
                summed += (resident := int(values[0]))
            elif name == "Anonymous:":
                anonymous += int(values[0])
                files[mapping] = max(files.get(mapping, 0), resident - int(values[0]))
    return summed * 1024 / 1e6, (anonymous + sum(files.values())) * 1024 / 1e6
