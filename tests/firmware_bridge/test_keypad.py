import select
from contextlib import closing

import pytest

from firmware_bridge.base import HardwareError, KeyEntry
from firmware_bridge.keypad import AZERTY, MAX_ENTRY, US, KeyDecoder, UsbKeypad

# From linux/input-event-codes.h
ESC, ONE, TWO, ZERO, BACKSPACE, ENTER, A, SHIFT, KP7, KP5, KP0, KP_ENTER = 1, 2, 3, 11, 14, 28, 30, 42, 71, 76, 82, 96


def press(typing, keys, at=100.0):
    """Each key goes down, repeats and comes up."""
    return [entry.text for key in keys for value in (1, 2, 0) if (entry := typing.feed(1, key, value, at))]


@pytest.mark.parametrize(
    ("keys", "entries"),
    [
        ([ONE, ZERO, ENTER, ENTER, TWO], ["10"]),
        ([KP7, KP5, KP0, KP_ENTER], ["750"]),
        ([SHIFT, A, ONE, ENTER], ["A1"]),
        ([ONE, ESC, TWO, ONE, BACKSPACE, ENTER], ["2"]),
        ([ONE] * MAX_ENTRY + [ENTER], ["1" * MAX_ENTRY]),
        ([ONE] * (MAX_ENTRY + 5) + [ENTER, TWO, ENTER], ["2"]),
    ],
)
def test_typing(keys, entries):
    assert press(KeyDecoder(), keys) == entries


def test_an_abandoned_code_cannot_be_finished_by_the_next_person():
    typing = KeyDecoder()
    press(typing, [ONE, TWO])
    assert press(typing, [ENTER], at=110.0) == []


def test_an_entry_with_dropped_events_is_discarded():
    typing = KeyDecoder()
    typing.feed(0, 3, 0, 100.0)
    assert press(typing, [ONE, ENTER, TWO, ENTER]) == ["2"]


@pytest.mark.parametrize(
    ("keys", "seconds_a_key", "machine"), [(10, 0.008, True), (10, 0.04, True), (10, 0.09, False), (3, 0.0, False)]
)
def test_only_a_reader_types_at_a_machines_speed(keys, seconds_a_key, machine):
    typing = KeyDecoder()
    entries = [typing.feed(1, key, 1, 100 + n * seconds_a_key) for n, key in enumerate([ONE] * keys + [ENTER])]
    assert entries[-1].at_machine_speed is machine


@pytest.fixture
def keypad(rig):
    with closing(UsbKeypad(rig.keypad_path)) as keypad:
        keypad.open()
        yield keypad


def test_a_fob_arrives_whole(rig, keypad):
    assert keypad.entries() == []
    rig.present("04a1b2c3d4e5f6071829")
    assert select.select([keypad], [], [], 30)[0]
    assert rig.wait_until(keypad.entries) == [KeyEntry("04A1B2C3D4E5F6071829", at_machine_speed=True)]


def test_the_keypad_is_grabbed(rig, keypad):
    with pytest.raises(HardwareError, match="in use"):
        UsbKeypad(rig.keypad_path).open()


def test_an_unplugged_keypad_comes_back_without_its_half_entry(rig, keypad, recovered):
    rig.keyboard.type("99")
    assert keypad.entries() == []
    rig.keyboard.unplug()
    with pytest.raises(HardwareError, match="plug it in"):
        keypad.entries()
    assert keypad.fileno() is None
    rig.keyboard.plug()
    recovered(lambda: keypad.entries() == [])
    rig.type("12")
    assert (keypad.entries(), rig.keyboard.grabbed) == ([KeyEntry("12", at_machine_speed=False)], True)


@pytest.mark.parametrize("layout", [US, AZERTY], ids=["US", "AZERTY"])
@pytest.mark.parametrize("written", ["04A25B19", "%0009549657?", "034,26034", "04:A2:5B:19"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_fob_is_read_in_either_layout_with_or_without_enter(rig, keypad, layout, written, ending):
    rig.keyboard.type(written + ending, 0.01, layout)
    [entry] = rig.wait_until(keypad.entries)
    assert (entry.written, entry.at_machine_speed) == (written, True)


@pytest.mark.parametrize("stray", [2, MAX_ENTRY - 1, MAX_ENTRY + 5])
def test_keys_that_a_passer_by_left_do_not_spoil_a_fob(stray):
    typing = KeyDecoder()
    for n in range(stray):
        press(typing, [TWO], at=100 + n)
    assert press(typing, [ONE] * 8 + [ENTER], at=100 + stray) == ["1" * 8]


def test_a_pause_ends_a_fob_but_not_a_code():
    typing = KeyDecoder()
    assert press(typing, [ONE] * 8) + press(typing, [TWO] * 8, at=101.0) == ["1" * 8]
    assert typing.pause().text == "2" * 8
    for n in range(9):
        assert press(typing, [ONE], at=102.0 + n) == [] and typing.pause() is None
    assert press(typing, [ENTER], at=111.0) == ["1" * 9]
