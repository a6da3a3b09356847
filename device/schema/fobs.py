"""Fobs as they are shown, and a site's choice of how fob numbers are read."""

from typing import Literal

from pydantic import Field

from device.schema.message import Message

Digits = Literal["decimal", "hex", "facility"]
"""What a fob number of digits alone means. "facility" is three digits of facility code, then five of card number."""


class FobFormat(Message):
    """How this site reads the fob numbers that could be read in more than one way."""

    written: Digits = Field(default="decimal", description="Digits alone, in a roster or from an administrator.")
    reader: Digits = Field(default="decimal", description="Digits alone, from a USB reader at a door.")
    card_bits: Literal[26, 34, 37] = Field(default=26, description="The Wiegand format of FACILITY:NUMBER.")
    chosen: bool = Field(default=False, description="Whether an administrator has chosen, or these are the defaults.")


class FobInfo(Message):
    """One of a person's fobs. Its number is stored only as a keyed hash, so it cannot be shown."""

    id: str
    ending: str | None
    """The last two characters of the number as it was given. Version 0.1.0 did not record this, or the time."""
    issued: float | None


class PresentedFob(Message):
    """An unknown fob that was held to the door's reader in the last two minutes."""

    id: str
    ending: str
    seconds_ago: int
    door: str | None = None
    """On a hub, the other door at which it was held."""
