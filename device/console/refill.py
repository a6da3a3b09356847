"""What a form shows: the present values, and after a refusal the user's own edits on top of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from device.service.conflicts import merge_list


@dataclass(frozen=True)
class Filling:
    """The values for a form's fields, and the values that its next sending is to be compared with."""

    values: dict[str, Any]
    seen: dict[str, Any]


def refill(present: Mapping[str, Any], refusal: Mapping[str, Any]) -> Filling:
    """`refusal` is the notice of this form's last sending, and is empty if that was not refused."""
    typed, earlier = refusal.get("typed", {}), refusal.get("seen", {})
    values, seen = {**present, **typed}, dict(present)
    for name in present.keys() & typed.keys() & earlier.keys():
        if isinstance(earlier[name], list):
            values[name] = merge_list(typed[name], earlier[name], present[name])
        elif typed[name] == field_text(earlier[name]):
            values[name] = present[name]
        elif not refusal["conflict"]:  # The user has not been told of any change to this field, so it can still clash.
            seen[name] = earlier[name]
    return Filling(values, seen)


def field_text(value: object) -> str:
    """A value as a form's field holds it. A number loses no digit, so an untouched field comes back equal."""
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
