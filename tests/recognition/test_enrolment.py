import cv2
import pytest

from device.errors import DoorvaultError
from device.recognition.driver import RecordedSamples, drive
from device.recognition.enroller import AlreadyEnrolled
from device.recognition.opening import Probe, Search
from device.recognition.record import Record, traits_of
from device.recognition.setup import load_recogniser
from device.recognition.sketch_opening import SketchOpener
from device.traits.base import Sample, Unusable
from sim.bench.common.people import attend
from tests.recognition.helpers import amend, begin


def test_a_record_shows_no_template_or_secret_and_the_face_has_no_part_in_the_lock(cast):
    packed = cast.records["p0"]
    touches = [Probe(cast.traits.key.extract(cast.touch(0)))]
    (opened,) = Search(cast.door().gallery, touches, {}, SketchOpener(cast.traits.key)).openings()
    record = opened.record
    for plain in [opened.secrets.secret, *(record.template(slot, opened.key) for slot in record.parts)]:
        assert not any(plain[at : at + 16] in packed for at in range(0, len(plain) - 16, 16))
    assert record.parts["face"].helper and not record.parts["face"].ordinates
    assert list(record.lock.sketches) == ["finger"] and record.bits >= 40


def test_a_finger_that_someone_else_has_enrolled_is_refused_in_either_slot(cast):
    for samples, owner in [
        ({"finger": cast.touches(3, (5, 6, 7))}, "p1"),
        ({"finger": cast.touches(22), "finger2": cast.touches(0, (5, 6, 7))}, "p0"),
    ]:
        with pytest.raises(AlreadyEnrolled) as refusal:
            cast.door().enrol("new", samples)
        assert refusal.value.person == owner
    assert traits_of(cast.door().enrol("p0", {"finger": cast.touches(0, (5, 6, 7))})) == ["finger"]


@pytest.mark.parametrize(
    ("samples", "advice"),
    [
        (lambda c: {"finger": c.touches(22, (0, 1))}, "3 to 12 touches"),
        (lambda c: {"finger": c.touches(22, (0, 1, 0))}, "touches 1 and 3 are the same image"),
        (lambda c: {"finger": [*c.touches(22, (0, 1)), c.touch(51)]}, "touch 3 does not match"),
        (lambda c: {"finger": c.touches(22), "finger2": c.touches(22, (4, 5, 6))}, "the same finger"),
        (lambda c: {"finger": [Sample(t.pixels[180:300, 140:260]) for t in c.touches(50)]}, "finger image 1: too"),
        (lambda c: {"finger": [Sample(cv2.blur(t.pixels, (31, 31))) for t in c.touches(50)]}, "finger image 1"),
        (lambda c: {"face": [c.face(0)]}, "a finger.* is needed"),
    ],
)
def test_a_poor_enrolment_is_refused_with_advice(cast, samples, advice):
    with pytest.raises(Unusable, match=advice):
        cast.door().enrol("new", samples(cast))


def test_a_face_without_models_names_the_command(cast):
    with pytest.raises(DoorvaultError, match="models fetch"):
        load_recogniser(None).enrol("new", {"finger": cast.touches(22), "face": [cast.face(0)]})


def test_a_finger_is_added_under_a_new_key_with_the_same_secret_face_and_chaff(cast):
    door, before = cast.door(), cast.records["p0"]
    secret = attend(door, [cast.touch(0)], None).secret
    for proof in ([], [cast.touch(2)]):
        attempt = begin(door, only="p0")
        assert drive(attempt, RecordedSamples({"finger": proof})).refusal and attempt.opened is None
    after = amend(door, "p0", [cast.touch(0)], {"finger2": cast.touches(22)})
    door.add("p0", after)
    assert [attend(door, [cast.touch(seed)], None).secret for seed in (0, 22)] == [secret, secret]
    visit = begin(door, demand_face=True)
    visit.offer("finger", cast.touch(22))
    assert visit.offer("face", cast.face(0)).person == "p0"
    old, new = map(Record.unpack, (before, after))
    assert old.parts["finger"].helper == new.parts["finger"].helper and old.lock.salt != new.lock.salt
    assert old.lock.sketches["finger"].salt == new.lock.sketches["finger"].salt and new.bits >= 40
    assert old.parts["face"].helper == new.parts["face"].helper


def test_the_strict_profile_keeps_no_face_helper_and_needs_all_three(cast):
    door = cast.door(strict=True)
    with pytest.raises(Unusable, match="two fingers"):
        door.enrol("s", {"finger": cast.touches(22)})
    packed = door.enrol("s", {"finger": cast.touches(22), "finger2": cast.touches(51), "face": [cast.face(1, 0)]})
    door.add("s", packed)
    record, both = Record.unpack(packed), [cast.touch(51), cast.touch(22)]
    assert record.strict and record.bits >= 64 and record.parts["face"].helper == record.parts["face"].ordinates == b""
    assert attend(door, both, cast.face(1)).traits == ("finger", "finger2", "face")
    assert attend(door, both, cast.face(1)).person == "s"
    for touches, face in [
        (both, None),
        (both, cast.face(0)),
        (cast.touches(22, (5, 6)), cast.face(1)),
        (both[:1], None),
    ]:
        assert attend(door, touches, face).person is None
    with pytest.raises(AlreadyEnrolled):
        door.enrol("t", {"finger": cast.touches(52), "finger2": cast.touches(51, (5, 6, 7))})
