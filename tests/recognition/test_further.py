"""The auxiliary traits, each through the one interface."""

import subprocess
import sys
from importlib import import_module

import pytest

from device.recognition.enroller import AlreadyEnrolled
from device.recognition.record import Record
from device.traits.base import Unusable
from device.traits.registry import catalogue
from tests.recognition.helpers import amend, attend, begin

FURTHER = sorted(catalogue().keys() - {"finger", "face"})


def samples(trait, subject, takes):
    return [import_module(f"sim.synthetic.bodies.{trait}").sample(subject, take) for take in takes]


def evidence(verdict):
    return [step.evidence for step in verdict.walk if step.kind == "scored"][-1]


def weak_finger(door, monkeypatch, score):
    """The vault opens as usual, but the finger's exact score is this."""
    monkeypatch.setattr(door.traits.key, "score", lambda *_: score)


@pytest.mark.parametrize("trait", FURTHER)
def test_a_further_trait_is_asked_for_when_the_finger_is_weak_and_never_opens_for_a_stranger(cast, trait, monkeypatch):
    door, more = cast.door(), {trait: samples(trait, 1, range(3))}
    door.add("p2", packed := amend(door, "p2", [cast.touch(2)], more))
    record, own, other = Record.unpack(packed), samples(trait, 1, [4]), samples(trait, 2, [4])
    assert record.parts[trait].helper == record.parts[trait].ordinates == b"" and record.bits >= 40
    assert attend(door.attempt(), {"finger": [cast.touch(2)], trait: own}).traits == ("finger",)
    assert attend(door.attempt(), {"finger": [cast.touch(100)], trait: own}).person is None

    def decide(score, given):
        weak_finger(door, monkeypatch, score)
        return attend(door.attempt(), {"finger": [cast.touch(2)], trait: given})

    short = next(score / 2 for score in range(80, 30, -1) if decide(score / 2, []).person is None)
    helped, hindered = decide(short, own), decide(short, other)
    assert (helped.person, hindered.person) == ("p2", None) and trait in helped.traits
    assert evidence(helped) > evidence(hindered)
    assert decide(door.traits.key.floor - 0.1, own).person is None


@pytest.mark.parametrize("trait", [trait for trait in FURTHER if not catalogue()[trait].opens])
def test_a_trait_that_is_not_as_safe_as_a_finger_cannot_be_the_key(cast, trait):
    with pytest.raises(Unusable, match="nothing else opens"):
        cast.door().enrol("new", {trait: samples(trait, 1, range(3))})


def test_a_palm_takes_the_fingers_place_under_its_own_floor(cast, monkeypatch):
    door = cast.door()
    door.add("hand", door.enrol("hand", {"palm": samples("palm", 1, range(3)), "face": [cast.face(1, 0)]}))

    def decide(subject, takes=(4, 5)):
        return attend(begin(door, primary="palm"), {"palm": samples("palm", subject, takes), "face": [cast.face(1)]})

    accepted = decide(1)
    assert (accepted.person, decide(2).person, decide(1, ()).person) == ("hand", None, None)
    with pytest.raises(AlreadyEnrolled):
        door.enrol("twin", {"palm": samples("palm", 1, (5, 6, 7))})
    with monkeypatch.context() as patch:
        patch.setattr(door.traits["palm"], "floor", 2.0)
        assert "below the floor" in decide(1).reason.text
    door.add("hand", amend(door, "hand", samples("palm", 1, (6, 7)), {"finger": cast.touches(22)}))
    assert attend(door.attempt(), {"finger": [cast.touch(22)]}).secret == accepted.secret
    assert decide(1).person is None


def test_a_sample_of_the_wrong_kind_is_named(cast):
    for trait, sample, cause in [
        ("gait", cast.touch(0), "a video is"),
        ("finger", *samples("activity", 1, [0]), "joints"),
    ]:
        with pytest.raises(Unusable, match=cause):
            cast.door().check(trait, sample)


def test_a_trait_that_nobody_has_is_never_imported():
    script = (
        "import sys, device.daemon.main, device.recognition.setup as s; s.warm_up();"
        "print(*(m for m in sys.modules if m.startswith('device.traits.') and m.endswith('.trait') or m == 'osdp'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["device.traits.finger.trait"]
