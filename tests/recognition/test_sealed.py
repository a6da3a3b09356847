"""What a record holds besides the enrolled templates: a PIN's pad, a card, a duress finger, and recent templates."""

from dataclasses import replace

import numpy as np
import pytest

from device.recognition.enroller import AlreadyEnrolled
from device.recognition.record import Record, without
from device.traits.base import Unusable
from device.vault import field
from device.vault.pin import Pin
from tests.fixtures.make_records import PIN
from tests.recognition.helpers import OLD_RECORDS, amend, attend, begin


def visit(door, touch, face=None, **options):
    begun = begin(door, **options)
    attend(begun, {"finger": [touch], "face": [face] if face else []})
    return begun


def test_a_pin_and_the_finger_are_both_needed_and_the_secret_outlasts_the_pin(cast):
    door, proof = cast.door(), [cast.touch(0)]
    secret = visit(door, cast.touch(0)).verdict.secret
    door.add("p0", amend(door, "p0", proof, {}, pin="481516"))
    assert visit(door, cast.touch(0), only="p0", pin="481516").verdict.secret == secret
    for finger, options in [(0, {}), (0, {"only": "p0", "pin": "481517"}), (100, {"only": "p0", "pin": "481516"})]:
        assert visit(door, cast.touch(finger), cast.face(0), **options).verdict.reason.text == "no vault opened"
    assert visit(door, cast.touch(2), only="", pin="481516").verdict.person is None
    with pytest.raises(AlreadyEnrolled):
        door.enrol("other", {"finger": cast.touches(0, (5, 6, 7))})
    assert all(visit(door, cast.touch(0), only="p0", pin=pin).opened is None for pin in (None, "000000"))
    assert Record.unpack(amend(door, "p0", proof, {}, "481516", pin="481516")).pin
    door.add("p0", amend(door, "p0", proof, {}, "481516"))
    assert visit(door, cast.touch(0)).verdict.secret == secret


def test_the_real_points_of_an_old_record_lie_on_a_polynomial_only_under_the_right_pin(cast):
    door = cast.door()
    door.add("fingers", (OLD_RECORDS / "fingers").read_bytes())
    opened = visit(door, cast.touch(1, 6), only="fingers", pin=PIN).opened
    record, k = opened.record, opened.record.lock.k
    xs = np.array(record.open_part("finger", opened.key).real, np.uint16)
    stored = np.frombuffer(record.parts["finger"].ordinates, "<u2")

    def fits(ordinates):
        ys = ordinates[xs]
        return bool((field.evaluate(field.interpolate(xs[:k], ys[:k]), xs) == ys).all())

    padded = [stored ^ Pin(digits).pad(record.lock.salt, record.points)[: len(stored)] for digits in (PIN, "481517")]
    assert [fits(ordinates) for ordinates in (*padded, stored)] == [True, False, False]


def test_only_the_duress_finger_says_so_and_only_an_accept_gives_the_card(cast):
    door, card = cast.door(), [26, 0xA1B2C3]
    more = {"duress": cast.touches(22)}
    door.add("p2", packed := amend(door, "p2", [cast.touch(2)], more, card=card))
    verdicts = [visit(door, cast.touch(seed)).verdict for seed in (2, 22, 3, 100)]
    assert [(v.person, v.duress, v.card) for v in verdicts] == [
        ("p2", False, (26, 0xA1B2C3)),
        ("p2", True, (26, 0xA1B2C3)),
        ("p1", False, None),
        (None, False, None),
    ]
    assert bytes.fromhex("00a1b2c3") not in packed and b"duress" not in packed
    door.add("p2", amend(door, "p2", [cast.touch(2)], {"finger2": cast.touches(51)}))
    replaced = visit(door, cast.touch(51)).verdict
    assert (replaced.person, replaced.duress, replaced.card) == ("p2", False, (26, 0xA1B2C3))


def enter(door, cast, take, face=None):
    """The finger's SealedTemplate, as stored after a visit by p0."""
    begun = visit(door, cast.touch(0, take), face, demand_face=face is not None)
    door.add("p0", begun.verdict.record)
    return Record.unpack(begun.verdict.record), begun.opened.key


def test_templates_follow_after_two_strong_accepts_and_the_vault_and_original_stay(cast):
    door, before = cast.door(), Record.unpack(cast.records["p0"])
    first, key = enter(door, cast, 5, cast.face(0, 5))
    second, _ = enter(door, cast, 6, cast.face(0, 6))
    for slot in ("finger", "face"):
        original, once, twice = (record.open_part(slot, key) for record in (before, first, second))
        assert once.pending and not once.recent and twice.recent == once.pending != twice.pending
        assert twice.changed(recent=b"", pending=b"") == original
        assert replace(second.parts[slot], sealed=b"") == replace(before.parts[slot], sealed=b"")
    assert len(without(second.pack(), "face")) <= len(second.pack()) - len(second.parts["face"].sealed)


def planted(door, cast, **templates):
    """p0's record with a stranger's finger in these places, as if it had been falsely accepted."""
    opened = visit(door, cast.touch(0, 4)).opened
    made = {place: cast.traits.key.template(cast.traits.key.extract(touch)) for place, touch in templates.items()}
    hidden = opened.record.open_part("finger", opened.key).changed(**made)
    door.add("p0", opened.record.with_part("finger", hidden, opened.key).pack())
    return hidden


def test_one_false_accept_is_never_used_and_the_owner_wipes_it(cast):
    door = cast.door()
    theirs = planted(door, cast, pending=cast.touch(100)).pending
    record, key = enter(door, cast, 5)
    after = record.open_part("finger", key)
    assert after.recent == b"" and after.pending not in (theirs, b"")


def test_a_recent_template_cannot_stand_in_for_the_floor(cast, monkeypatch):
    door = cast.door()
    planted(door, cast, recent=cast.touch(100, 4))
    opened = visit(door, cast.touch(0)).opened
    monkeypatch.setattr("device.recognition.attempt.Search.openings", lambda search: iter([opened]))
    verdict = visit(door, cast.touch(100), cast.face(0)).verdict
    assert verdict.person is None and "below the floor" in verdict.reason.text


def test_a_recent_template_raises_the_evidence_and_a_weak_accept_teaches_nothing(cast, monkeypatch):
    door, touch = cast.door(), cast.touch(0, 7)
    monkeypatch.setattr("device.recognition.updating.MARGIN", 100.0)
    plain = visit(door, touch)
    assert Record.unpack(plain.verdict.record).parts == Record.unpack(cast.records["p0"]).parts
    planted(door, cast, recent=touch)
    helped = visit(door, touch).verdict
    assert helped.scores == plain.verdict.scores
    assert round(helped.walk[0].score, 3) > helped.scores["finger"]


def test_duress_is_told_by_a_refused_visit_too_but_not_where_both_fingers_are_asked_for(cast):
    door = cast.door()
    packed = amend(door, "p0", [cast.touch(0)], {"duress": cast.touches(22)})
    door.add("p0", packed)
    faceless = visit(door, cast.touch(22), demand_face=True).verdict
    assert (faceless.person, faceless.duress) == (None, True)
    (strict := cast.door(strict=True)).add("p0", packed)
    both = attend(strict.attempt(), {"finger": [cast.touch(0), cast.touch(22)], "face": [cast.face(0)]})
    assert (both.person, both.duress) == ("p0", False)
    with pytest.raises(Unusable, match="needs a first finger"):
        door.enrol("new", {"duress": cast.touches(51)})
