"""What the page after a form says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, repr=False)
class Refusal:
    """Why a form was refused, and what it held, so that it can be shown again as it was sent."""

    form: str = ""
    """The form's address. It is empty if nothing was refused."""
    error: str = ""
    at_field: str | None = None
    conflict: bool = False
    typed: Mapping[str, Any] = field(default_factory=dict)
    dropped: bool = False
    """A secret was typed, which is not shown again."""
    seen: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Notice:
    """The outcome of a form. It is shown once."""

    done: str = ""
    secret: str | None = None
    answers: Mapping[str, object] = field(default_factory=dict)
    """The operation's answer, under the operation's name."""
    meanwhile: tuple[str, ...] = ()
    """The fields that someone else had changed."""
    refusal: Refusal = Refusal()
