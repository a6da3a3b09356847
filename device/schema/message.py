"""What all messages have in common."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, JsonValue

VERSION = 2
"""The version of the messages in this package. Each request between processes states it, and no other is answered."""

Seen = dict[str, JsonValue]
"""Fields as a caller last read them. A change that would undo what someone else did since then is refused."""


class Message(BaseModel):
    """An immutable, validated value."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def as_json(self) -> dict[str, Any]:
        """The fields that were given, as the command line and the API show them."""
        return self.model_dump(mode="json", exclude_unset=True)


class Secret(Message):
    """A message that must never be printed, as it holds personal data or a key."""

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []


class Stored(Secret):
    """A value that is sealed on the disk.

    Fields that only a later release knows are kept, and written back as they were. A release that adds a field which
    must be understood raises the version of the database or of the record instead.
    """

    model_config = ConfigDict(extra="allow")
