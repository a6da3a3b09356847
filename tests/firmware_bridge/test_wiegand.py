import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.wiegand import Card

PARITY_SPANS = {26: (13, 13), 34: (17, 17), 37: (19, 19)}  # each counts its own parity bit


def bit_string(card):
    return "".join(f"{byte:08b}" for byte in card.frame())


def test_a_26_bit_card_worked_by_hand():
    assert bit_string(Card.parse("26:1:3")) == "1" + "00000001" + "0000000000000011" + "1" + "000000"
    assert Card.parse(" 26 / 1 / 3 ") == Card.parse("26:65539") == Card(26, 65539)
    assert bit_string(Card.parse("37:1:1"))[1:36] == f"{1:016b}{1:019b}"


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from([26, 34, 37]), st.integers(0, 2**35 - 1))
def test_the_first_half_is_even_and_the_second_odd(bits, data):
    data %= 2 ** (bits - 2)
    sent, (first, last) = bit_string(Card(bits, data))[:bits], PARITY_SPANS[bits]
    assert (sent[:first].count("1") % 2, sent[-last:].count("1") % 2, int(sent[1:-1], 2)) == (0, 1, data)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4711", "is written"),
        ("26:x:1", "is written"),
        ("32:1", "26, 34 or 37"),
        ("26:256:1", "at most 255"),
        ("26:1:65536", "at most 65535"),
        ("37:1:524288", "at most 524287"),
        ("26:16777216", "at most 16777215"),
    ],
)
def test_a_number_that_does_not_fit_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        Card.parse(text)
