"""The lock's timings can change while the door runs."""

from device.access.door import Contacts, Door, Grant, Tick, Timings


def test_new_timings_apply_to_the_next_pulse_and_release_nothing():
    door = Door(pulse=5, held_open=30, forced_open_alarm=True, fire_action="alarm")
    door.step(Contacts(), 0)
    assert door.step(Timings(pulse=20, held_open=30), 1) == [] and not door.released
    door.step(Grant(), 2)
    door.step(Tick(), 21)
    assert door.released
    door.step(Tick(), 23)
    assert not door.released
