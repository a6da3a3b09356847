"""Short ways to take a visit through a Recogniser, and to change a record."""

from pathlib import Path

from device.recognition.driver import RecordedSamples, drive
from device.schema.decisions import AttemptOptions
from device.schema.enrolment import RecordOptions

OLD_RECORDS = Path(__file__).parents[1] / "fixtures/records-1"
"""Records that version 0.1.0 made."""


def begin(door, **options):
    return door.attempt(AttemptOptions(**options))


def attend(attempt, given):
    primary = attempt.traits.primary
    return drive(attempt, RecordedSamples(given, primary), primary).verdict


def amend(door, person, proof, samples, present_pin=None, **options):
    """A new record that keeps the present one, which the samples in `proof` must open."""
    attempt = begin(door, only=person, pin=present_pin)
    assert attend(attempt, {attempt.traits.primary: proof}).person == person
    return door.enrol(person, samples, RecordOptions(**options), attempt.opened)
