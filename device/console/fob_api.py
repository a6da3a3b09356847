"""The API's operations on fobs, beyond issuing one by its number and withdrawing them all."""

from typing import Any

from device.console.context import door
from device.console.operation import Seen, operation
from device.console.people_api import IssuedFob, with_warnings
from device.schema.fobs import Digits, FobFormat, PresentedFob
from device.schema.message import Secret
from device.schema.people import PersonInfo


class NewFobPin(Secret):
    """The PIN that goes with a person's fobs. This is the only time that it can be read."""

    new_code: str


@operation("GET /fobs/presented", "enroller")
def presented_fobs() -> list[PresentedFob]:
    """The unknown fobs that were held to the door's reader in the last two minutes, the newest first."""
    return door().fobs.presented()


@operation("POST /people/<person_id>/presented-fob", "enroller", "The fob is issued.")
def issue_presented_fob(person_id: str, fob_id: str, add: bool = False, seen: Seen = None) -> IssuedFob:
    """Issue one of the presented fobs in place of all earlier ones, or with `add` beside them."""
    return with_warnings(door().fobs.issue_presented(person_id, fob_id, seen, add))


@operation("DELETE /people/<person_id>/fobs/<fob_id>", "enroller", "That fob no longer opens the door.")
def withdraw_fob(person_id: str, fob_id: str) -> PersonInfo:
    """Withdraw one of a person's `fobs`."""
    return door().fobs.withdraw_one(person_id, fob_id)


@operation("POST /people/<person_id>/fob-pin", "enroller", "This is the PIN for their fob. It cannot be shown again.")
def set_fob_pin(person_id: str, pin: str = "", seen: Seen = None) -> NewFobPin:
    """Set the PIN that some doors ask for after a fob. If none is given, it is random."""
    return NewFobPin(new_code=door().fobs.set_pin(person_id, pin or None, seen))


@operation("GET /fobs/format", "viewer")
def fob_format() -> FobFormat:
    """How this site reads fob numbers that have more than one reading."""
    return door().fobs.format()


@operation("PATCH /fobs/format", "owner", "Saved. Fobs that are already issued keep their numbers.")
def set_fob_format(
    written: Digits | None = None, reader: Digits | None = None, card_bits: int | None = None, seen: Seen = None
) -> FobFormat:
    """Choose how they are read. `card_bits` is 26, 34 or 37. What is left out stays."""
    changes = {"written": written, "reader": reader, "card_bits": card_bits}
    given: Any = {name: value for name, value in changes.items() if value is not None}
    return door().fobs.set_format(given, seen)
