"""What a form shows: the present values, and after a refusal the user's own edits on top of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flask import g, url_for

from device.console.notices import Refusal
from device.service.conflicts import merge_list


@dataclass(frozen=True)
class Filling:
    """The values for a form's fields, and the values that its next sending is to be compared with."""

    values: dict[str, Any]
    seen: dict[str, Any]


def refill(present: Mapping[str, Any], refusal: Refusal) -> Filling:
    """`refusal` is that of this form's last sending, and is empty if there was none."""
    typed, earlier = refusal.typed, refusal.seen
    values, seen = {**present, **typed}, dict(present)
    for name in present.keys() & typed.keys() & earlier.keys():
        if isinstance(earlier[name], list):
            values[name] = merge_list(typed[name], earlier[name], present[name])
        elif typed[name] == field_text(earlier[name]):
            values[name] = present[name]
        elif not refusal.conflict:  # The user has not been told of any change to this field, so it can still clash.
            seen[name] = earlier[name]
    return Filling(values, seen)


def refusal_of(operation: str, **place: Any) -> Refusal | None:
    """Why this operation's form was refused, if it just was."""
    refusal: Refusal = g.notice.refusal
    return refusal if refusal.form == url_for(f"do.{operation}", **place) else None


def begin_form(present: Mapping[str, Any], refusal: Refusal | None) -> Filling:
    """Notes the form that is being drawn, so that its fields can show its refusal."""
    g.form_refusal = refusal or Refusal()
    return refill(present, g.form_refusal)


def end_form() -> str:
    g.pop("form_refusal")
    return ""


def field_error(name: str) -> str | None:
    refusal: Refusal = g.get("form_refusal", Refusal())
    return refusal.error if refusal.at_field == name else None


def field_text(value: object) -> str:
    """A value as a form's field holds it. A number loses no digit, so an untouched field comes back equal."""
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
