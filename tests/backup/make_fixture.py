"""Writes this version's backup into tests/backup/kept. Never delete one that a release wrote.

Run it as: python -m tests.backup.make_fixture
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from device.backup import create as backup
from device.service.connect import connect
from device.service.setup import initialise
from device.store.folder import Folder
from device.traits.base import Sample
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol, id_of

with tempfile.TemporaryDirectory() as scratch:
    folder = Folder(Path(scratch, "state"))
    initialise(folder)
    with connect(folder, write=True) as door:
        enrol(door, "p01", {"finger": [Sample(Finger(1).impression(touch)) for touch in range(4)]})
        door.people.add("p02")
        door.people.add("p03")
        door.people.revoke(id_of(door, "p03"))
    made = backup.set_up(folder, Path(scratch), "a kept backup of generated people", same_disk=True)
    kept = Path(__file__).with_name("kept")
    kept.mkdir(exist_ok=True)
    shutil.copyfile(made, kept / f"{version('doorvault')}.backup")
