"""The Wiegand driver on the stand-in for gpiod, with the simulator sending the pulses."""

from contextlib import closing

import pytest

from firmware_bridge import wiegand_reader
from firmware_bridge.base import HardwareError, KeyEntry
from firmware_bridge.wiegand_reader import WiegandDecoder, WiegandReader

FACILITY_101_NUMBER_4711 = "1" + "01100101" + "0001001001100111" + "1"


@pytest.fixture
def reader(rig):
    with closing(WiegandReader(20, 21, keys=True)) as reader:
        reader.open()
        yield reader


def decode(*frames, keys=True):
    decoder = WiegandDecoder(keys)
    pulses = [(int(bit), 9 + n + place / 500) for n, frame in enumerate(frames) for place, bit in enumerate(frame)]
    return [entry for entry in (*(decoder.pulse(*pulse) for pulse in pulses), decoder.silence(99)) if entry]


def test_a_card_is_read_only_if_every_bit_is_right():
    good = FACILITY_101_NUMBER_4711
    assert [entry.card for entry in decode(good)] == [101 * 65536 + 4711]
    for place in range(26):
        assert decode(good[:place] + str(1 - int(good[place])) + good[place + 1 :]) == []
        assert decode(good[:place] + good[place + 1 :]) == []
    assert decode(good * 2) == decode("1" * 5000) == []
    assert len(decode("1", "0010", good, good)) == 2, "noise and a stray key do not hide the next card"


def test_a_key_needs_its_complement_and_a_reader_that_is_said_to_have_keys():
    one, enter = "11100001", "01001011"
    assert decode(one, "11110001", enter) == [KeyEntry("1", at_machine_speed=False)]
    assert decode(one, enter, keys=False) == []


@pytest.mark.parametrize(
    ("card", "interval", "number"),
    [("26:145:46937", 0.0002, 9549657), ("34:1186:23321", 0.02, 0x04A25B19), ("37:101:4711", 0.002, 101 << 19 | 4711)],
)
def test_a_card_arrives_whole(rig, reader, card, interval, number):
    rig.wiegand.present(card, interval)
    assert [entry.card for entry in rig.wait_until(reader.entries)] == [number]


@pytest.mark.parametrize("bits", [4, 8])
def test_star_clears_and_hash_enters(rig, reader, bits):
    rig.wiegand.type("99*0123456789#", bits)
    assert rig.wait_until(reader.entries) == [KeyEntry("0123456789", at_machine_speed=False)]


def test_a_line_that_is_stuck_or_taken_is_a_fault(rig, reader, monkeypatch):
    monkeypatch.setattr(wiegand_reader, "STUCK_SECONDS", 0)
    rig.chip.switch(21, closed=True)
    with pytest.raises(HardwareError, match="GPIO 21 never idles"):
        reader.entries()
    rig.chip.switch(21, closed=False)
    assert reader.entries() == []
    with pytest.raises(HardwareError, match="holds a line"):
        WiegandReader(20, 21, keys=False).entries()
