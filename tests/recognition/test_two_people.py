"""One visit may have two people's touches in it, and records may come from other releases."""

from dataclasses import replace

import msgpack
import pytest

from device.recognition.record import Record
from device.recognition.setup import load_policy
from device.schema.decisions import Outcome
from tests.recognition.helpers import amend, attend, begin


def needing(cast, second):
    """A door whose tree accepts once a vault is open and `second` has been asked for."""
    policy = load_policy().model_dump(mode="json", by_alias=True)
    last = {"ask": second, "cuts": [], "branches": ["accept"]}
    unopened = {"ask": "face", "cuts": [], "branches": ["reject"], "unopened": last}
    policy["ladder"] = [{"far": 1e-15, "tree": {"ask": "finger", "cuts": [], "branches": [last], "unopened": unopened}}]
    return cast.door(load_policy().model_validate(policy))


@pytest.mark.parametrize("partial", [False, True])
def test_a_strangers_touch_cannot_finish_a_residents_visit(cast, partial):
    visit = needing(cast, "finger2").attempt()
    assert visit.offer("finger", cast.touch(2)).wanted == "finger2"
    assert visit.offer("finger2", cast.touch(100), partial).outcome is not Outcome.ACCEPT


def test_a_resident_who_follows_another_is_let_in_as_themself(cast):
    visit = needing(cast, "finger2").attempt()
    visit.offer("finger", cast.touch(2))
    assert visit.offer("finger2", cast.touch(1)).person == "p1"


@pytest.mark.parametrize(("faces", "person"), [((1, 0), "p0"), ((0, 1), None)])
def test_each_touch_has_its_own_face(cast, faces, person):
    given = {"finger": [cast.touch(100), cast.touch(0)], "face": [cast.face(who) for who in faces]}
    assert attend(begin(cast.door(), demand_face=True), given).person == person


def test_a_lockout_refuses_a_marginal_score_and_not_a_good_one(cast, monkeypatch):
    def accepts(score, strictness):
        monkeypatch.setattr(type(cast.traits.key), "score", lambda *_: score)
        return attend(begin(cast.door(), strictness=strictness), {"finger": [touch]}).person == "p2"

    touch, scores = cast.touch(2), range(15, 60, 2)
    usual, strict = ({score for score in scores if accepts(score, strictness)} for strictness in (1, 300))
    assert strict and strict < usual


def test_a_face_of_another_version_is_not_demanded_and_survives_a_change_of_finger(cast):
    record = Record.unpack(cast.records["p0"])
    older = replace(record, parts=record.parts | {"face": replace(record.parts["face"], version="older")}).pack()
    door = cast.door()
    door.add("p0", older)
    assert attend(begin(door, demand_face=True), {"finger": [cast.touch(0)]}).person == "p0"
    changed = amend(door, "p0", [cast.touch(0)], {"finger2": cast.touches(12)})
    assert Record.unpack(changed).parts["face"].version == "older"


def test_unknown_fields_inside_a_seal_are_kept(cast):
    def enter(packed, take):
        door = cast.door()
        door.add("p2", packed)
        verdict = (visit := door.attempt()).offer("finger", cast.touch(2, take))
        return Record.unpack(verdict.record), visit.opened.key

    record, key = enter(cast.records["p2"], 5)
    fields = record.open_secrets(key).model_dump() | {"later": 1}
    record = replace(record, core=key.seal(msgpack.packb(fields), "p2/core"))
    record = record.with_part("finger", record.open_part("finger", key).changed(later=2), key)
    record, key = enter(record.pack(), 6)
    assert (record.open_secrets(key).model_extra, record.open_part("finger", key).model_extra) == (
        {"later": 1},
        {"later": 2},
    )
