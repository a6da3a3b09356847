"""The floor for a vault's strength, the cost of a visit in slow hashes, and the upgrade of records of format 1."""

import numpy as np
import pytest

from device.errors import Unusable
from device.recognition import sizing, sketch_opening
from device.recognition.driver import RecordedSamples, drive
from device.recognition.record import Record
from device.recognition.setup import load_recogniser
from device.schema.decisions import PARTIAL_LOOKS
from device.schema.enrolment import RecordOptions
from device.traits.finger import chaff
from device.vault.sketch_lock import SketchLock
from tests.fixtures.make_records import CARD, PIN, touches
from tests.recognition.helpers import OLD_RECORDS, amend, attend, begin


@pytest.fixture
def hashes(monkeypatch):
    counted, unlock = [], SketchLock.unlock
    monkeypatch.setattr(SketchLock, "unlock", lambda *arguments: counted.append(1) or unlock(*arguments))
    return counted


@pytest.fixture
def bare_fingers(monkeypatch):
    """Each finger gives away so much that its vault falls five bits short of the least estimate that is accepted."""

    def leak(opinion, word):
        return 4 * int(sizing.MOST_HIDDEN * len(word)) - sizing.ALLOWANCE - 24

    monkeypatch.setattr(sizing.Opinion, "leak", leak)
    monkeypatch.setattr(sizing, "PAIR_BITS", 0)


def test_a_finger_under_the_floor_is_refused_unless_a_pin_makes_up_for_it(cast, bare_fingers):
    door, finger = cast.door(), cast.touches(22)
    with pytest.raises(Unusable, match=r"add touches .* another finger, add a PIN, or issue a fob"):
        door.enrol("new", {"finger": finger})
    assert door.enroller.needs_more(finger, pin=False) and not door.enroller.needs_more(finger, pin=True)
    door.add("new", door.enrol("new", {"finger": finger}, RecordOptions(pin=PIN)))
    with pytest.raises(Unusable, match="too little detail"):
        amend(door, "new", [cast.touch(22, 6), cast.touch(22, 7)], {}, present_pin=PIN)
    with pytest.raises(Unusable, match="finger2: this finger has too little detail"):
        amend(door, "p2", [cast.touch(2)], {"finger2": cast.touches(51)})


def test_more_touches_are_not_asked_for_when_they_would_not_help(cast):
    door = cast.door()
    assert not door.enroller.needs_more(cast.touches(22), pin=False)
    assert not door.enroller.needs_more(cast.touches(22, (0, 1, 0)), pin=False)
    assert door.enroller.needs_more([*cast.touches(22, (0, 1)), cast.touch(51)], pin=False)


def test_an_owner_pays_for_one_hash_even_when_the_face_is_asked_for(cast, hashes):
    given = {"finger": [cast.touch(0)], "face": [cast.face(0)]}
    assert attend(begin(cast.door(), demand_face=True), given).traits == ("finger", "face") and len(hashes) == 1


def test_a_visit_has_a_limit_of_hashes_which_a_stranger_cannot_use_up_for_the_owner(cast, hashes, monkeypatch):
    monkeypatch.setattr("device.recognition.words.Guess.plausible", True)
    monkeypatch.setattr(sketch_opening, "MOST_HASHES", 2)
    source = RecordedSamples({"finger": [cast.touch(100), cast.touch(2)]})
    assert drive(cast.door().attempt(), source, looks=PARTIAL_LOOKS).verdict.person == "p2" and len(hashes) == 3


def old_door(person, profile="standard"):
    door = load_recogniser(None, profile=profile)
    door.add(person, packed := (OLD_RECORDS / person).read_bytes())
    return door, Record.unpack(packed)


def enter(door, seed, take, pin=PIN):
    attend(attempt := begin(door, only="fingers", pin=pin), {"finger": touches(seed, [take])})
    return attempt


def test_a_strong_entry_locks_an_old_record_again_with_all_that_it_held():
    door, old = old_door("fingers")
    before = enter(door, 1, 6)
    door.add("fingers", before.verdict.record)
    new = Record.unpack(before.verdict.record)
    assert old.bits is None and new.bits >= 40 and new.pin and not new.strict
    assert not any(part.ordinates for part in new.parts.values()) and not new.parts["iris"].helper
    for seed, duress in [(1, False), (11, True)]:
        after = enter(door, seed, 7)
        assert (after.verdict.secret, after.verdict.card) == (before.verdict.secret, tuple(CARD))
        assert after.verdict.duress == duress
    for slot in old.parts:
        assert new.template(slot, after.opened.key) == old.template(slot, before.opened.key)
    assert new.open_part("finger", after.opened.key).recent
    assert enter(door, 1, 7, "000000").opened is enter(door, 1, 7, None).opened is None
    assert enter(door, 1, 6).verdict.reason.value == "replayed"


def test_an_upgrade_keeps_the_old_decoys_and_is_the_same_after_a_restore():
    door, old = old_door("fingers")
    first, second = (Record.unpack(enter(door, 1, take).verdict.record) for take in (6, 7))
    assert first.parts["finger"].helper == second.parts["finger"].helper
    assert first.lock.sketches["finger"].salt == second.lock.sketches["finger"].salt
    before, after = (chaff.unpack(record.parts["finger"].helper)[:, :3] @ [1e6, 1e3, 1] for record in (old, first))
    shared = np.isin(after, before)[chaff.groups(first.parts["finger"].helper)].sum(axis=1)
    assert np.median(shared) == 10


def test_an_old_record_stays_as_it_is_after_a_weak_entry_or_a_touch_that_would_not_open_the_new_lock(monkeypatch):
    door, old = old_door("fingers")
    for name, value in [("updating.MARGIN", 1000.0), ("words.Guess.plausible", False)]:
        with monkeypatch.context() as patch:
            patch.setattr(f"device.recognition.{name}", value)
            assert Record.unpack(enter(door, 1, 6).verdict.record).lock == old.lock


def test_an_old_strict_record_stays_strict_at_a_strict_door():
    both = {"finger": [*touches(21, [5]), *touches(22, [5])]}
    assert not Record.unpack(attend(old_door("strict")[0].attempt(), both).record).strict
    packed = attend(old_door("strict", "strict")[0].attempt(), both).record
    assert Record.unpack(packed).strict and Record.unpack(packed).bits >= 64
    (door := load_recogniser(None)).add("strict", packed)
    assert attend(door.attempt(), {"finger": touches(21, (6, 7))}).person is None
    assert attend(door.attempt(), {"finger": [*touches(22, [6]), *touches(21, [6])]}).person == "strict"


def test_changing_an_old_record_upgrades_it():
    door, _ = old_door("fingers")
    door.add("fingers", packed := amend(door, "fingers", touches(1, [6]), {}, present_pin=PIN))
    assert Record.unpack(packed).bits >= 40 and enter(door, 11, 7, None).verdict.duress
