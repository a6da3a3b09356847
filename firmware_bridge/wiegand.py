"""Card numbers as access panels know them: an even parity bit, the data, and an odd parity bit."""

import re
from typing import NamedTuple

NUMBER_BITS = {26: 16, 34: 16, 37: 19}
"""The bits of the card number in H10301, H10306 and H10304. The other data bits are the facility code."""


class Card(NamedTuple):
    """A card number in a Wiegand format."""

    bits: int
    data: int

    @classmethod
    def parse(cls, text: str) -> "Card":
        """BITS:FACILITY:NUMBER, or BITS:NUMBER for a format without a facility code. Raises ValueError."""
        fields = re.split(r"[\s:,/-]+", text.strip())
        if len(fields) not in (2, 3) or not all(re.fullmatch(r"[0-9]{1,12}", field) for field in fields):
            raise ValueError("a card is written BITS:FACILITY:NUMBER, such as 26:101:4711, or BITS:NUMBER")
        bits, *facility, number = map(int, fields)
        if bits not in NUMBER_BITS:
            raise ValueError("a card has 26, 34 or 37 bits")
        width = NUMBER_BITS[bits] if facility else bits - 2
        if number >> width:
            raise ValueError(f"the number of a {bits}-bit card is at most {2**width - 1}")
        if sum(facility) >> (bits - 2 - width):
            raise ValueError(f"the facility code of a {bits}-bit card is at most {2 ** (bits - 2 - width) - 1}")
        return cls(bits, sum(facility) << width | number)

    @classmethod
    def from_frame(cls, bits: int, frame: int) -> "Card | None":
        """The card that a reader sent, or None if the length or a parity bit is wrong."""
        if bits not in NUMBER_BITS:
            return None
        card = cls(bits, (frame >> 1) % 2 ** (bits - 2))
        return card if int.from_bytes(card.frame(), "big") >> (-bits % 8) == frame else None

    def frame(self) -> bytes:
        """The bits to send, padded to whole bytes.

        Each parity bit covers half of the data; of 35 data bits, both cover the middle one.
        """
        length = self.bits - 2
        half = (length + 1) // 2
        even = (self.data >> (length - half)).bit_count() % 2
        odd = 1 - (self.data % 2**half).bit_count() % 2
        framed = even << (length + 1) | self.data << 1 | odd
        return (framed << (-self.bits % 8)).to_bytes((self.bits + 7) // 8, "big")
