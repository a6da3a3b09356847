"""Every version opens the backups of all before it. make_fixture.py writes them."""

from importlib.metadata import version
from pathlib import Path

import pytest

from device.backup.restore import restore
from device.recognition.setup import load_recogniser
from device.store.folder import Folder
from device.store.store import Store
from device.traits.base import Sample
from sim.synthetic.prints import Finger

KEPT = Path(__file__).with_name("kept")


@pytest.mark.parametrize("name", sorted({f"{version('doorvault')}.backup", *(path.name for path in KEPT.iterdir())}))
def test_nobody_enrols_again(name, tmp_path):
    folder = Folder(tmp_path / "state")
    assert restore(folder, KEPT / name, "a kept backup of generated people", "file").warnings == []
    store = Store(folder, writable=False)
    assert [person.name for person in store.people.everyone()] == ["p01", "p02"] and store.audit.verify()
    person, recogniser = store.people.named("p01").id, load_recogniser(None)
    recogniser.add(person, store.people.record(person))
    store.close()
    verdicts = (recogniser.attempt().offer("finger", Sample(Finger(1).impression(touch))) for touch in range(4, 12))
    assert any(verdict.person == person for verdict in verdicts)
