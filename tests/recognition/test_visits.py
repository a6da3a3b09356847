from dataclasses import replace

import msgpack
import numpy as np
import pytest

from device.errors import DoorvaultError
from device.fusion.policy import OperatingPoint
from device.fusion.tree import Node
from device.recognition.attempt import LOOKS, comparison_rate
from device.recognition.gallery import Gallery
from device.recognition.opening import Probe, Search
from device.recognition.record import Record, without
from device.recognition.setup import load_policy, load_recogniser
from device.recognition.sketch_opening import SketchOpener
from device.schema.decisions import Outcome
from device.traits.base import Sample, Unusable
from sim.bench.common.people import attend
from tests.recognition.helpers import begin


def reckless(first="finger"):
    """A policy that accepts whatever it is shown."""
    tree = Node(ask=first, cuts=[], branches=["accept"], unopened=Node(ask="face", cuts=[], branches=["accept"]))
    return load_policy().model_copy(update={"operating_points": [OperatingPoint(far=1e-30, tree=tree)]})


def opened(door, cast, touch, face=None):
    supporting = {"face": Probe(cast.traits["face"].extract(face))} if face else {}
    probes = [Probe(cast.traits.key.extract(touch))]
    return list(Search(door.gallery, probes, supporting, SketchOpener(cast.traits.key)).openings())


def test_a_good_touch_is_enough_and_releases_a_stable_secret(cast):
    first, second = (attend(cast.door(), [cast.touch(0, take)], cast.face(0)) for take in (5, 6))
    assert (first.person, first.traits, first.walk[-1].kind) == ("p0", ("finger",), "accept")
    assert len(first.secret) == 32 and first.secret == second.secret
    assert first.secret != attend(cast.door(), [cast.touch(2)], None).secret


def test_either_enrolled_finger_lets_its_owner_in(cast):
    assert [attend(cast.door(), [cast.touch(seed)], None).person for seed in (1, 3)] == ["p1", "p1"]


def test_the_face_rescues_a_touch_whose_score_is_too_weak_alone(cast, monkeypatch):
    door = cast.door()
    monkeypatch.setattr(door.traits.key, "score", lambda *_: door.traits.key.floor + 0.5)
    assert attend(door, [cast.touch(0)], None).person is None
    rescued = attend(door, [cast.touch(0)], cast.face(0))
    assert (rescued.person, rescued.traits) == ("p0", ("finger", "face"))


def test_the_face_names_a_vault_that_the_index_has_missed(cast, monkeypatch):
    door = cast.door()
    monkeypatch.setattr(door.gallery.index, "rank", lambda *_: [])
    assert [attend(door, [cast.touch(0)], face).person for face in (None, cast.face(0))] == [None, "p0"]


def test_a_second_touch_rescues_a_wrong_first_one(cast):
    verdict = attend(cast.door(), [cast.touch(100), cast.touch(2)], None)
    assert (verdict.person, verdict.traits) == ("p2", ("finger", "finger2"))


def test_a_stranger_with_a_photo_is_refused_and_learns_nothing(cast):
    verdict = attend(cast.door(), cast.touches(100, (0, 1)), cast.face(0))
    assert verdict.outcome is Outcome.REJECT and verdict.traits == ("finger", "face", "finger2")
    assert (verdict.person, verdict.secret, verdict.record) == (None, None, None)


def test_a_wrong_finger_unseals_nothing_with_the_record_in_hand_and_no_tree(cast):
    door = cast.door()
    assert [one.record.person for one in opened(door, cast, cast.touch(0))] == ["p0"]
    assert not any(opened(door, cast, cast.touch(seed), cast.face(0)) for seed in range(100, 112))


@pytest.mark.parametrize("first", ["finger", "face"])
def test_no_policy_lets_in_a_face_alone_or_an_unopened_vault(cast, first):
    door = cast.door(reckless(first))
    visit = door.attempt()
    visit.offer("face", cast.face(0))
    assert visit.offer("finger", None).outcome is Outcome.REJECT
    assert attend(door, [cast.touch(100)], cast.face(0)).outcome is Outcome.REJECT
    assert attend(door, [cast.touch(0)], cast.face(0)).person == "p0"


def test_no_policy_waives_the_floor_when_a_strangers_finger_opens_the_vault(cast, monkeypatch):
    door = cast.door(reckless())
    luck = opened(door, cast, cast.touch(0))
    monkeypatch.setattr(Search, "openings", lambda _: iter(luck))
    verdict = attend(door, [cast.touch(100)], cast.face(0))
    assert "floor" in verdict.reason.text and verdict.secret is None


def test_the_floor_keeps_a_photo_under_one_visit_in_ten_thousand_by_the_fitted_tail(cast):
    tail = load_policy().matchers["finger"].impostor.tail
    assert 2 * LOOKS * tail.mass * np.exp((tail.start - cast.traits.key.floor) / tail.scale) < 1e-4


def test_an_opened_vault_releases_nothing_if_the_tree_rejects(cast):
    never = load_policy().model_copy(
        update={"operating_points": [OperatingPoint(far=1e-30, tree=Node(ask="finger", cuts=[], branches=["reject"]))]}
    )
    verdict = attend(cast.door(never), [cast.touch(0)], None)
    assert "score" in str(verdict.walk[0]) and (verdict.person, verdict.secret, verdict.record) == (None, None, None)


def test_more_people_mean_a_stricter_tree_and_too_many_a_refusal(cast):
    policy = load_policy()
    large, small = (policy.operating_point(comparison_rate(1e-5, fingers)).tree for fingers in (1000, 10))
    assert large.cuts[-1] > small.cuts[-1]
    assert "no tree strict enough" in attend(cast.door(far=1e-20), [cast.touch(0)], None).reason.text


def test_part_of_a_touch_can_accept_but_never_rejects(cast):
    def top(seed, rows):
        return Sample(cast.touch(seed).pixels[:rows])

    visit = cast.door().attempt()
    assert visit.offer("finger", top(0, 30), partial=True).wanted == "finger"
    assert visit.offer("finger", top(0, 380), partial=True).person == "p0"

    visit = cast.door().attempt()
    assert visit.offer("finger", top(100, 300), partial=True).wanted == "face"
    assert visit.offer("face", cast.face(0)).wanted == "finger"
    assert visit.offer("finger", cast.touch(100)).wanted == "finger2"


def test_looks_beyond_the_budget_are_not_taken(cast):
    visit = cast.door().attempt()
    for _ in range(LOOKS):
        visit.offer("finger", cast.touch(100), partial=True)
    assert visit.offer("finger", cast.touch(0), partial=True).outcome is Outcome.ASK


def test_an_unusable_touch_costs_no_look(cast):
    visit = cast.door().attempt()
    for _ in range(3):
        with pytest.raises(Unusable, match="blank"):
            visit.offer("finger", Sample(np.zeros((200, 200), np.uint8)))
    assert visit.offer("finger", cast.touch(0)).person == "p0"


def test_a_copy_of_an_accepted_touch_is_refused_once_the_record_is_stored(cast):
    door = cast.door()
    door.add("p0", attend(door, [cast.touch(0)], None).record)
    noisy = cast.touch(0).pixels + np.random.default_rng(0).normal(0, 2, (480, 400))
    assert "copy" in attend(door, [Sample(noisy.clip(0, 255).astype(np.uint8))], None).reason.text
    assert attend(door, [cast.touch(0, 6)], None).person == "p0"


def test_a_visit_for_one_person_ignores_the_rest(cast):
    assert begin(cast.door(), only="p2").offer("finger", cast.touch(2)).person == "p2"
    assert begin(cast.door(), only="p2").offer("finger", cast.touch(0)).person is None


def test_someone_removed_in_the_middle_of_a_visit_is_not_accepted(cast):
    door = cast.door()
    visit = begin(door, demand_face=True)
    assert visit.offer("finger", cast.touch(0)).wanted == "face"
    door.remove("p0")
    assert visit.offer("face", cast.face(0)).person is None


def test_the_finger_carries_on_when_the_face_is_withdrawn_unreadable_or_has_no_models(cast):
    record = Record.unpack(cast.records["p0"])
    foreign = replace(record, parts=record.parts | {"face": replace(record.parts["face"], version="other")})
    for door, packed in [
        (cast.door(), without(cast.records["p0"], "face")),
        (cast.door(), foreign.pack()),
        (load_recogniser(None), cast.records["p0"]),
    ]:
        door.add("p0", packed)
        assert attend(door, [cast.touch(100), cast.touch(0)], cast.face(0)).person == "p0"


def test_a_record_that_cannot_be_read_is_named_and_harms_nobody_else(cast):
    gallery, record = Gallery(cast.traits), Record.unpack(cast.records["p2"])
    gallery.add("p0", Record.unpack(cast.records["p0"]))

    def with_finger(**changes):
        return replace(record, parts={"finger": replace(record.parts["finger"], **changes)}).pack()

    for packed, cause in [
        (cast.records["p2"][:500], "damaged"),
        (with_finger(helper=b"odd"), "damaged"),
        (with_finger(version="minutiae-9"), "newer doorvault"),
        (msgpack.packb({"format": 3}), "newer doorvault"),
        (cast.records["p1"], "another person's"),
    ]:
        with pytest.raises(DoorvaultError, match=cause):
            gallery.add("p2", Record.unpack(packed))
    assert (list(gallery.records), gallery.fingers) == (["p0"], 1)


def test_a_template_moved_from_another_record_lets_nobody_in(cast):
    door, (ours, theirs) = cast.door(), (Record.unpack(cast.records[person]) for person in ("p2", "p0"))
    moved = replace(ours.parts["finger"], sealed=theirs.parts["finger"].sealed)
    door.add("p2", replace(ours, parts={"finger": moved}).pack())
    assert attend(door, [cast.touch(2)], None).outcome is Outcome.REJECT


def test_the_shortlist_grows_with_the_door_but_not_for_a_partial_image(cast, monkeypatch):
    door, asked = cast.door(), []
    monkeypatch.setattr(door.gallery, "fingers", 10_000)
    monkeypatch.setattr(door.gallery.index, "rank", lambda touch, most: asked.append(most) or [])
    attempt = door.attempt()
    attempt.offer("finger", cast.touch(2), partial=True)
    attempt.offer("finger", cast.touch(2))
    assert asked == [16, 80]
