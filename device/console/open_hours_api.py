"""The API's operations that start and end a day's open hours."""

from typing import Annotated

from pydantic import Field

from device.console.context import door
from device.console.operation import Seen, operation
from device.schema.message import Message


class Keyholders(Message):
    """The groups whose members start the open hours. Null if the clock starts them."""

    keyholders: list[str] | None


@operation("PUT /door/keyholders", "owner", "The keyholders are saved.")
def set_keyholders(keyholders: Annotated[list[str], Field(max_length=200)], seen: Seen = None) -> Keyholders:
    """Set the groups whose first member to come in starts the open hours. With none, the clock starts them."""
    return Keyholders(keyholders=door().rules.set_keyholders(keyholders, seen))


@operation("POST /door/lock-now", "enroller", "Locked for the rest of today. People still come in as usual.")
def lock_now() -> None:
    """End any hold, and the open hours for the rest of today."""
    door().lock.lock_now()
