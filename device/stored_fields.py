"""Reads and writes the fields of a stored value, keeping those that only a later release knows.

A release that adds a field which must be understood raises the format's version instead.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, Self


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class StoredFields:
    """The base of a dataclass that is stored as a map of its fields."""

    unknown: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    """The stored fields that this release does not know. They are written back as they were."""

    @classmethod
    def from_fields(cls, stored: Mapping[str, Any]) -> Self:
        known = {field.name for field in dataclasses.fields(cls)} - {"unknown"}
        unknown = {name: value for name, value in stored.items() if name not in known}
        return cls(**{name: stored[name] for name in known & stored.keys()}, unknown=unknown)

    def to_fields(self) -> dict[str, Any]:
        return {**self.unknown, **{name: value for name, value in vars(self).items() if name != "unknown"}}
