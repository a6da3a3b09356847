"""What a visit makes of a face that is judged to be a picture. The network is replaced, so no model is needed."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from device.errors import NotLive
from device.recognition.attempt import MOST_PICTURES
from device.rpc import codec
from device.schema.decisions import Reason
from tests.recognition.helpers import begin


@pytest.fixture
def judgements(cast, monkeypatch):
    """What the liveness check will say of the next frames."""
    said = []
    monkeypatch.setattr(cast.traits["face"], "liveness", SimpleNamespace(passes=lambda picture, box: said.pop(0)))
    return said


def asked_for_the_face(cast):
    attempt = begin(cast.door(), demand_face=True)
    assert attempt.offer("finger", cast.touch(0)).wanted == "face"
    return attempt, replace(cast.face(0), live=True)


def test_a_photograph_of_the_owner_is_no_face_and_cannot_wait_for_a_slip(cast, judgements):
    attempt, frame = asked_for_the_face(cast)
    judgements += [False] * MOST_PICTURES + [True]
    for _ in range(MOST_PICTURES - 1):
        with pytest.raises(NotLive):
            attempt.offer("face", frame)
    for _ in range(2):
        verdict = attempt.offer("face", frame)
        assert (verdict.person, verdict.reason, verdict.traits) == (None, Reason.FACE_NOT_LIVE, ("finger",))


def test_one_misjudged_frame_does_not_keep_the_owner_out(cast, judgements):
    attempt, frame = asked_for_the_face(cast)
    judgements += [False, True]
    with pytest.raises(NotLive):
        attempt.offer("face", frame)
    assert attempt.offer("face", frame).person == "p0"


@pytest.mark.parametrize("live", [True, False])
def test_the_worker_learns_where_a_frame_came_from_and_the_door_why_it_was_refused(cast, judgements, live):
    judgements.append(False)
    door, worker = socket.socketpair()
    with worker, ThreadPoolExecutor(1) as pool, door:
        pool.submit(codec.serve, worker, lambda name, arguments, keywords: cast.door().check(*arguments))
        try:
            answer = codec.call(door, "check", ("face", replace(cast.face(0), live=live)), {})
        except NotLive:
            answer = None
    assert (answer is None) == live
