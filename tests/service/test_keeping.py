"""An enrolment that keeps the present record, with the real recognition."""

import pytest
from click.testing import CliRunner
from PIL import Image

from device.cli import doorvault
from device.errors import DoorvaultError, Unusable
from device.recognition.opening import Search
from device.schema.samples import Sample
from device.service.connect import connect
from device.service.setup import initialise
from device.store.folder import Folder
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol, id_of


def touches(seed, takes):
    return [Sample(Finger(seed).impression(take)) for take in takes]


@pytest.fixture
def folder(tmp_path):
    initialise(folder := Folder(tmp_path / "state"))
    with connect(folder, write=True) as door:
        enrol(door, "p01", {"finger": touches(0, range(3))}, changes={"member": "1"})
    return folder


def test_the_old_vault_is_opened_once(folder, tmp_path, monkeypatch):
    opened, openings = [], Search.openings
    monkeypatch.setattr(Search, "openings", lambda search: (opened.append(one) or one for one in openings(search)))
    files = [str(tmp_path / f"{number}.png") for number in range(4)]
    for file, touch in zip(files, [*touches(0, [5]), *touches(22, range(3))], strict=True):
        Image.fromarray(touch.pixels).save(file)
    words = ["--state", str(folder.root), "enrol", "p01", "--keep", "--proof", files[0], "--finger2", *files[1:]]
    assert CliRunner().invoke(doorvault, words, catch_exceptions=False).stdout == "enrolled p01: finger, finger2\n"
    with connect(folder, write=False) as door:
        assert [one.record.person for one in opened].count(id_of(door, "p01")) == 1
        assert [event.granted for event in door.log.read({"kinds": ["terminal"]})] == [True]


def test_a_proof_needs_the_right_finger_and_pin_and_the_pin_stays_until_it_is_removed(folder):
    proof = {"proof": touches(0, [5])}
    with connect(folder, write=True) as door:
        with pytest.raises(Unusable, match="does not open"):
            enrol(door, "p01", {"proof": touches(2, [5]), "finger2": touches(22, range(3))})
        with pytest.raises(DoorvaultError, match="only a finger can open"):
            enrol(door, "p01", {"proof": [], "finger": touches(0, range(5, 8))})
        assert enrol(door, "p01", proof, new_pin="481516").pin
        for pin, cause in [(None, "has a PIN"), ("000000", "the right PIN")]:
            with pytest.raises(DoorvaultError, match=cause):
                enrol(door, "p01", proof, pin=pin)
        assert enrol(door, "p01", proof, pin="481516").pin
        assert not enrol(door, "p01", proof, pin="481516", new_pin="").pin
