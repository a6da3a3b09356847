"""Reads a fob's number from the ways in which readers, labels and spreadsheets write it.

9549657, 0009549657, 00:91:B7:59, 145,46937 and ;0009549657? are all one fob. Digits alone could also be hexadecimal,
or a facility code and a card number run together. The site's FobFormat says which, because trying each reading in turn
would let in a different fob.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from device.errors import DoorvaultError
from device.schema.fobs import Digits, FobFormat
from firmware_bridge.wiegand import NUMBER_BITS, Card

LONGEST_TEXT = 200
FEWEST_DIGITS = 5
WHOLE = re.compile(r"[0-9A-Z]{8,64}")
"""A number with all of its leading zeros, as a reader types it. Version 0.1.0 took nothing else."""
HEX_BYTES = r"[0-9A-F]{2}([: -][0-9A-F]{2}){2,31}"
PADDED_WIDTHS = range(8, 21)
FORMS = (
    f"a fob's number has 8 to 64 digits and letters, or at least {FEWEST_DIGITS} digits without its leading zeros; "
    "write it like 0009549657, 04:A2:5B:19 or 101:4711"
)


@dataclass(frozen=True, repr=False)
class FobNumber:
    """A fob's number, as it was written or as a reader sent it."""

    value: int | None
    """None if the text is no number, such as one with letters beyond F. It then matches only the same characters."""
    characters: str = ""
    """The digits and letters as they were written, unless they would be another fob without their punctuation."""
    us_keys: str = ""
    """A reader's keys as version 0.1.0 read them: on a US keyboard, and ignoring Shift."""
    written_ending: str = ""

    @property
    def by_value(self) -> str | None:
        """The text to hash for the number. No reader's characters and no code can equal it."""
        return None if self.value is None else f"#{self.value}"

    @property
    def by_characters(self) -> str | None:
        """The text to hash for the characters, by which the fob is also known whatever the site's format is."""
        return self.characters if WHOLE.fullmatch(self.characters) else None

    @property
    def ending(self) -> str:
        return self.written_ending or str(self.value)[-2:]

    def padded_forms(self, reader: Digits) -> list[str]:
        """The texts that the site's readers could type for this number. Version 0.1.0 stored a hash of one of them."""
        if (value := self.value) is None:
            return []
        forms = [f"{value:0{width}{base}}" for base in "dX" for width in PADDED_WIDTHS]
        forms.append(f"{value >> 16:03}{value & 0xFFFF:05}")
        return [form for form in dict.fromkeys(forms) if _unbroken(form, reader) == value]


def parse_fob(text: str, site: FobFormat) -> FobNumber:
    """A number from an administrator or a roster. Raises DoorvaultError unless it has exactly one reading."""
    if len(text) > LONGEST_TEXT:
        raise DoorvaultError(FORMS)
    text = _trimmed(text)
    number = _fob_number(text, _value(text, site.written, site.card_bits))
    if number.value == 0 or (number.value is None and not (number.by_characters and re.search("[0-9]", text))):
        raise DoorvaultError(FORMS)
    return number


def presented_fob(text: str, site: FobFormat | None, us_keys: str = "") -> FobNumber:
    """What a reader typed. If it is no number, or the site's format is damaged, only its characters can match."""
    text, value = _trimmed(text), None
    with suppress(DoorvaultError):
        value = _value(text, site.reader, site.card_bits) if site else None
    return _fob_number(text, value, us_keys)


def could_be_hex(text: str) -> bool:
    """Whether these digits are as many as a 4-byte or a 7-byte serial number has in hexadecimal."""
    return bool(re.fullmatch(r"[0-9]{8}|[0-9]{14}", _trimmed(text)))


def _trimmed(text: str) -> str:
    """Without the punctuation and the control characters that readers and spreadsheets put around a number."""
    text = " ".join(re.sub(r"^[\W_]+|[\W_]+$", "", unicodedata.normalize("NFKC", text)).upper().split())
    return re.sub(r"^([0-9]{4,})[.,]0{1,2}$", r"\1", text)


def _fob_number(text: str, value: int | None, us_keys: str = "") -> FobNumber:
    """145:46937 is not the fob 14546937, so it is known by its value alone."""
    only_grouped = value is None or re.fullmatch(rf"[0-9A-Z -]+|{HEX_BYTES}", text)
    return FobNumber(value, _characters(text) if only_grouped else "", us_keys, _characters(text)[-2:])


def _characters(text: str) -> str:
    return re.sub(r"[^0-9A-Z]", "", text)


def _value(text: str, digits: Digits, card_bits: int) -> int | None:
    if re.fullmatch(r"[0-9][.,][0-9]+E[+-]?[0-9]+|[0-9]E\+[0-9]+", text):
        raise DoorvaultError("a spreadsheet has rounded this fob's number; format its column as text and type it again")
    if re.fullmatch(r"[0-9]{1,3}[,. ][0-9]{3}|(26|34|37):[0-9]{2}:[0-9]{2}", text):
        raise DoorvaultError(
            "this fob's number can be read in two ways; write digits alone, FACILITY:NUMBER, or 0x and hexadecimal"
        )
    if match := re.fullmatch(r"0X([0-9A-F]{4,64})", text):
        return int(match[1], 16)
    if re.fullmatch(HEX_BYTES, text):
        return int(_characters(text), 16)
    if match := re.fullmatch(r"(26|34|37):([0-9]{1,5}):([0-9]{1,6})", text):
        return _card(int(match[1]), match[2], match[3])
    if match := (
        re.fullmatch(r"([0-9]{1,5}) ?[:,/] ?([0-9]{1,6})", text)
        or re.fullmatch(r"([0-9]{1,3})(?: ?- ?| )([0-9]{1,5})", text)
        or re.fullmatch(r"([0-9]{3})\.([0-9]{5})", text)
    ):
        return _card(37 if card_bits == 37 else 34, match[1], match[2])  # 26 and 34 bits give the same number.
    if match := re.fullmatch(r"([0-9]{10}) ([0-9]{3}), ?([0-9]{5})", text):  # Many fobs are printed with both.
        if int(match[1]) & 0xFFFFFF != _card(26, match[2], match[3]):
            raise DoorvaultError("these are the numbers of two different fobs")
        return int(match[1])
    if not re.fullmatch(r"[0-9A-Z :-]+|[0-9]{1,3}([,.'][0-9]{3}){2,}", text):  # The latter has thousands separators.
        raise DoorvaultError(FORMS)
    return _unbroken(_characters(text), digits)


def _unbroken(characters: str, digits: Digits) -> int | None:
    """The value of digits and letters that have no punctuation to say what they are."""
    if not re.fullmatch(rf"[0-9]{{{FEWEST_DIGITS},64}}|[0-9A-F]{{6,64}}", characters):
        return None
    if digits == "hex" or not characters.isdigit():
        return int(characters, 16)
    if digits == "facility" and len(characters) <= 8:
        facility, number = divmod(int(characters), 10**5)
        return facility << 16 | number if facility < 2**8 and number < 2**16 else None
    return int(characters)


def _card(bits: int, facility: str, number: str) -> int:
    try:
        return Card.parse(f"{bits}:{facility}:{number}").data
    except ValueError as error:
        if bits != 37 and int(number) >> NUMBER_BITS[bits]:
            raise DoorvaultError(
                "a card number above 65535 needs 37 bits; write 37:FACILITY:NUMBER, or see `doorvault fob-format`"
            ) from None
        raise DoorvaultError(str(error)) from None
