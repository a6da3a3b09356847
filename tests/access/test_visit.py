import pytest

from device.access.events import (
    CaptureFailed,
    Ending,
    Fault,
    Finish,
    Frame,
    Grab,
    Recognise,
    Recognised,
    Rows,
    SampleRejected,
    Show,
    Touched,
)
from device.access.visit import LONGEST_VISIT, Visit
from device.schema.decisions import Outcome, Reason, Verdict
from firmware_bridge.base import Cue

ACCEPT = Recognised(Verdict(outcome=Outcome.ACCEPT, person="id"))
REJECT = Recognised(Verdict(outcome=Outcome.REJECT, traits=("finger",), reason=Reason.NO_VAULT))


def ask(trait):
    return Recognised(Verdict(outcome=Outcome.ASK, traits=("finger",), wanted=trait))


def jobs(commands):
    return [command for command in commands if isinstance(command, Recognise | Finish)]


@pytest.fixture
def visit():
    visit = Visit(0, face_seconds=4, touch_seconds=8)
    assert visit.step([Touched()], 0) == [Show(Cue.WAIT), Grab()]
    return visit


@pytest.fixture
def judging(visit):
    assert visit.step([Rows("whole", True)], 1) == [Recognise("finger", "whole")]
    return visit


def test_an_accept_on_part_of_a_touch_does_not_wait_for_the_rest(visit):
    assert visit.step([Rows("half", False)], 1) == [Recognise("finger", "half", partial=True)]
    assert visit.step([ACCEPT], 1.25) == [Finish(Ending.ACCEPTED, None)]
    assert [step.as_json() for step in visit.steps] == [
        {"step": "finger, partial", "result": "accept", "at_ms": 1000, "ms": 250}
    ]


def test_rows_that_went_stale_while_the_worker_was_busy_are_skipped(visit):
    visit.step([Rows("half", False)], 1)
    assert visit.step([Rows("more", False)], 2) == []
    assert visit.step([ask("finger"), Rows("whole", True)], 3) == [Recognise("finger", "whole")]


def test_a_face_that_is_judged_a_picture_is_logged_as_such_and_another_frame_is_taken(judging):
    assert jobs(judging.step([ask("face"), Frame("photograph")], 2)) == [Recognise("face", "photograph")]
    assert Grab() in judging.step([SampleRejected("advice", not_live=True)], 2.1)
    assert judging.steps[-1].result == "not-live"


def test_the_face_is_judged_while_the_upload_goes_on(visit):
    assert jobs(visit.step([Frame("face"), Rows("half", False)], 1)) == [Recognise("finger", "half", partial=True)]
    assert visit.step([ask("face")], 2) == [Recognise("face", "face")]
    assert visit.step([Rows("whole", True)], 3) == []
    assert visit.step([ask("finger")], 3) == [Recognise("finger", "whole")]


def test_someone_who_is_not_looking_gets_the_rest_of_their_touch_judged(visit):
    visit.step([Frame("wall"), Rows("half", False)], 1)
    assert visit.step([ask("face")], 2) == [Recognise("face", "wall")]
    assert visit.step([Rows("more", False), SampleRejected("no face")], 2) == [
        Recognise("finger", "more", partial=True)
    ]
    assert jobs(visit.step([Frame("wall"), Rows("whole", True), ask("face")], 3)) == [Recognise("finger", "whole")]


def test_empty_frames_are_retried_until_the_deadline(judging):
    assert judging.step([Frame("wall"), ask("face")], 2) == [Recognise("face", "wall")]
    assert judging.step([SampleRejected("no face")], 3) == [Show(Cue.LOOK), Grab()]
    assert judging.deadline == 6
    assert judging.step([Frame("wall")], 5) == [Recognise("face", "wall")]
    assert judging.step([SampleRejected("no face")], 6) == [Recognise("face", None)]


def test_a_dead_camera_is_not_waited_for(judging):
    assert judging.step([Frame(None), ask("face")], 2) == [Recognise("face", None)]


def test_a_further_touch_is_asked_for_and_rain_does_not_extend_the_wait(judging):
    assert judging.step([ask("finger2")], 2) == [Show(Cue.TOUCH_AGAIN)]
    assert jobs(judging.step([Touched(), Rows("rain", True)], 5)) == [Recognise("finger2", "rain")]
    assert judging.step([SampleRejected("blank")], 5) == [Show(Cue.TOUCH_AGAIN)]
    assert judging.step([], judging.deadline) == [Recognise("finger2", None)]
    assert judging.step([REJECT], 10) == [Finish(Ending.REJECTED, Reason.NO_VAULT)]
    assert judging.tried


def test_a_touch_begun_in_time_may_finish_its_upload(judging):
    judging.step([ask("finger2")], 2)
    judging.step([Touched()], 9)
    assert judging.deadline == LONGEST_VISIT
    assert judging.step([Rows("second", True)], 13) == [Recognise("finger2", "second")]


def test_one_touch_is_never_judged_as_two(visit):
    visit.step([Rows("half", False)], 1)
    assert jobs(visit.step([ask("finger2"), Rows("whole", True)], 2)) == []


def test_an_unusable_touch_is_no_try(visit):
    visit.step([Rows("half", False)], 1)
    visit.step([Recognised(visit.verdict), Rows("rain", True)], 2)
    assert visit.step([SampleRejected("blank")], 3) == [Finish(Ending.UNUSABLE, "blank")]
    assert not visit.tried


@pytest.mark.parametrize("cut", [CaptureFailed("noise"), Fault("unplugged")])
def test_an_upload_cut_short_after_a_look_is_a_try(visit, cut):
    visit.step([Rows("half", False)], 1)
    (finish,) = visit.step([ask("finger"), cut], 2)
    assert finish.ending is not Ending.ACCEPTED and visit.tried


def test_silence_ends_in_a_fault(judging):
    assert judging.step([], judging.deadline) == [Finish(Ending.FAULT, "the visit took too long")]


def test_a_frame_from_before_a_touch_is_not_used_with_it(judging):
    judging.step([Frame("the first person"), ask("finger2")], 2)
    assert jobs(judging.step([Touched(), Rows("second", True)], 3))[0].new_touch
    assert jobs(judging.step([ask("face")], 4)) == []
    assert judging.step([Frame("the second person")], 4) == [Recognise("face", "the second person")]


def test_a_new_touch_ends_the_wait_for_a_face_and_outlives_a_refusal(judging):
    judging.step([ask("face")], 2)
    assert jobs(judging.step([Touched(), Frame("the next person")], 3)) == [Recognise("face", None)]
    assert judging.step([REJECT, Rows("next", True)], 3) == [Finish(Ending.REJECTED, Reason.NO_VAULT)]
    assert judging.waiting_touch() == [Touched(), Rows("next", True)]
