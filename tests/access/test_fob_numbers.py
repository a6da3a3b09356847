"""One fob is one number, however it is written."""

import pytest

from device.access.fob_numbers import parse_fob, presented_fob
from device.errors import DoorvaultError
from device.schema.fobs import FobFormat

USUAL = FobFormat()


@pytest.mark.parametrize(
    "text",
    [
        *("9549657", "0009549657", " 9549657\r", "'0009549657", '="0009549657"', "\uff19549657"),
        *("9549657.0", "9,549,657", "9 549 657", "0009-549657"),
        *("91B759", "0091b759", "0x91B759", "00:91:B7:59", "00-91-b7-59", "00 91 B7 59"),
        *("145:46937", "145,46937", "145, 46937", "145/46937", "145-46937", "145.46937", "26:145:46937"),
        *(";0009549657?", "%0009549657?", "\x020009549657\x03", "#9549657#", "0009549657 145,46937"),
    ],
)
def test_every_writing_of_a_fob_gives_its_number(text):
    assert parse_fob(text, USUAL).value == presented_fob(text, USUAL).value == 9549657


@pytest.mark.parametrize(
    ("text", "site", "value"),
    [
        ("03426034", {}, 3426034),
        ("03426034", {"written": "hex"}, 0x03426034),
        ("03426034", {"written": "facility"}, 2254258),
        ("3426034", {"written": "facility"}, 2254258),
        ("03426034", {"reader": "hex"}, 3426034),
        ("034,26034", {"written": "hex"}, 2254258),
        ("101:4711", {}, 101 << 16 | 4711),
        ("101:4711", {"card_bits": 37}, 101 << 19 | 4711),
        ("37:101:4711", {}, 101 << 19 | 4711),
        ("ZK12345678", {}, None),
    ],
)
def test_the_site_chooses_between_two_readings(text, site, value):
    assert parse_fob(text, FobFormat(**site)).value == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "8 to 64") for text in ("", "1234", "0000000000", "n/a", "returned", "1" * 65, "1" * 10**6)),
        *((text, "8 to 64") for text in ("9549657; 9549658", "9549657,9549658", "95496.57")),
        *((text, "rounded") for text in ("9.55E+06", "9,55E+06", "1E+15")),
        *((text, "two ways") for text in ("954,657", "26:10:47")),
        ("101:70000", "37 bits"),
        ("0009549657 034,26034", "two different fobs"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_number_or_could_be_two_is_refused(text, cause):
    with pytest.raises(DoorvaultError, match=cause):
        parse_fob(text, USUAL)
