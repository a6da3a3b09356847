import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from device.access.buzzer import RHYTHMS, Buzzer, Sound
from device.access.door import CAUSES, Alarm, Contacts, Door, Grant, Mode, Note, Strike, Tick
from device.access.lockout import Lockout
from firmware_bridge.base import Cue

OPEN, SHUT, EXIT, FIRE = Contacts(door_open=True), Contacts(), Contacts(exit_pressed=True), Contacts(fire=True)


def make(fire_action="unlock", forced_open_alarm=True, start=SHUT):
    door = Door(pulse=5, held_open=30, forced_open_alarm=forced_open_alarm, fire_action=fire_action)
    assert door.step(start, 0) == []
    return door


def raised(name):
    return Alarm(name, CAUSES[name])


def test_a_grant_is_one_pulse():
    door = make()
    assert door.step(Grant(), 10) == [Strike(True)]
    assert door.deadline == 15
    assert door.step(Tick(), 14.9) == []
    assert door.step(Tick(), 15) == [Strike(False)]
    assert door.deadline == math.inf


def test_exit_releases_before_it_logs_and_a_stuck_button_does_not_hold_the_door():
    door = make()
    assert door.step(EXIT, 1) == [Strike(True), Note("exit")]
    assert door.step(EXIT, 6) == [Strike(False)]


def test_the_state_at_start_up_neither_unlocks_nor_counts_as_forced():
    door = make(start=Contacts(exit_pressed=True, door_open=True))
    assert door.step(Tick(), 30) == [raised("held-open")]


def test_forced_open():
    door = make()
    assert door.step(OPEN, 1) == [raised("forced-open")]
    assert door.step(SHUT, 2) == [Alarm("forced-open", None)]
    assert make(forced_open_alarm=False).step(OPEN, 1) == []


@pytest.mark.parametrize("opened", [11, 15.5])
def test_a_door_opened_on_a_grant_is_not_forced_but_can_be_held(opened):
    door = make()
    door.step(Grant(), 10)
    door.step(Tick(), min(opened, 15))
    assert door.step(OPEN, opened) == []
    door.step(Tick(), 20)
    assert door.deadline == opened + 30
    assert door.step(Tick(), opened + 30) == [raised("held-open")]
    assert door.step(SHUT, 99) == [Alarm("held-open", None)]


def test_tamper_alarms_and_does_not_unlock():
    assert make().step(Contacts(tamper=True), 1) == [raised("tamper")]


def test_fire_unlock_holds_until_the_fire_is_over():
    door = make("unlock")
    assert door.step(FIRE, 1) == [Strike(True), raised("fire")]
    assert door.step(Tick(), 9999) == []
    assert door.step(SHUT, 10_000) == [Strike(False), Alarm("fire", None)]


def test_fire_lock_ends_a_pulse_and_bars_entry_but_not_exit():
    door = make("lock")
    door.step(Grant(), 0)
    assert door.step(FIRE, 1) == [Strike(False), raised("fire")]
    assert door.step(Grant(), 2) == []
    assert door.step(Contacts(fire=True, exit_pressed=True), 3) == [Strike(True), Note("exit")]


def test_fire_alarm_leaves_the_lock_as_it_is():
    door = make("alarm")
    assert door.step(FIRE, 1) == [raised("fire")]
    assert door.step(Grant(), 2) == [Strike(True)]


CONTACTS = st.builds(Contacts, st.booleans(), st.booleans(), st.booleans(), st.booleans())


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.just(Grant()) | st.just(Tick()) | CONTACTS, st.floats(0, 8))))
def test_the_strike_is_released_only_for_a_pulse_after_a_grant_or_an_exit(history):
    door, now, cause = make("lock"), 0.0, -math.inf
    for event, pause in history:
        now += pause
        if Note("exit") in door.step(event, now) or event == Grant():
            cause = now
        assert not door.released or now < door.deadline <= cause + 5


def test_lockout_delays_each_try_until_a_success():
    lockout = Lockout(after=5, delay=30, failures=0, now=0)
    for now in range(5):
        assert lockout.wait(now) == 0
        lockout.failed(now)
    assert [lockout.wait(now) for now in (4, 24, 34)] == [30, 10, 0]
    for now in range(100, 100_000, 100):
        lockout.failed(now)
        assert lockout.wait(now) == 30
    lockout.succeeded()
    assert lockout.wait(now) == 0


@pytest.mark.parametrize("seconds_a_touch", [0.1, 1, 5, 29])
def test_touches_during_the_delay_gain_a_guesser_nothing(seconds_a_touch):
    lockout, chances = Lockout(after=5, delay=30, failures=5, now=0), 0.0
    for now in (n * seconds_a_touch for n in range(int(3600 / seconds_a_touch))):
        chances += 1 / lockout.strictness if lockout.wait(now) else 1
        lockout.failed_during_delay() if lockout.wait(now) else lockout.failed(now)
    assert chances <= 3600 / 30 + 1e-6


def test_a_restart_starts_the_delay_afresh():
    assert Lockout(after=5, delay=30, failures=5, now=1000).wait(1010) == 20


@pytest.mark.parametrize("cue", Cue)
def test_each_cue_has_its_own_rhythm_which_ends_in_silence(cue):
    buzzer, now, heard = Buzzer(), 0.0, []
    buzzer.play(Sound(cue), now)
    while now < math.inf:
        heard.append(buzzer.sounding(now))
        now = buzzer.deadline(now)
    assert heard == ([True, False] * ((len(RHYTHMS[cue]) + 1) // 2) or [False])
    assert list(RHYTHMS.values()).count(RHYTHMS[cue]) == 1


def test_a_hold_that_is_not_renewed_ends_and_a_door_propped_meanwhile_has_time_to_shut():
    door = make()
    assert door.step(Mode(hold=100), 0) == [Strike(True)]
    assert door.step(OPEN, 1) == door.step(Tick(), 99) == []
    assert door.step(Tick(), door.deadline) == [Strike(False)]
    assert door.deadline == 130 and door.step(Tick(), 130) == [raised("held-open")]


def test_a_fire_door_is_not_held_open():
    door = make("lock")
    door.step(Mode(hold=100), 0)
    assert door.step(FIRE, 1) == [Strike(False), raised("fire")]


def test_lockdown_ends_an_entry_and_stops_neither_leaving_nor_a_fire_nor_the_administrator():
    door = make()
    door.step(Grant(), 0)
    assert door.step(Mode(hold=100, lockdown=True), 1) == [Strike(False)]
    assert door.step(Grant(), 2) == []
    for now, event in ((10, EXIT), (20, Grant(despite_lockdown=True)), (30, FIRE)):
        assert Strike(True) in door.step(event, now)
        assert door.step(Mode(lockdown=True), now + 1) == []
        door.step(SHUT, now + 9)


def test_a_request_is_sounded_each_second_until_the_next_cue():
    buzzer = Buzzer()
    buzzer.play(Sound(Cue.LOOK, 10), 0)
    assert [buzzer.sounding(now) for now in (0.1, 0.5, 7.1, 7.5, 11.1)] == [True, False, True, False, False]
    buzzer.play(Sound(Cue.GRANTED), 3)
    assert not buzzer.sounding(7.1)
