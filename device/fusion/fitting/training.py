"""What a rule is fitted from, and the installer's choices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from device.fusion.density import Floats, Matcher
from device.fusion.rows import Rows
from device.fusion.thresholds import Strangers

SECONDS = 5.0


@dataclass(frozen=True)
class Choices:
    seconds: Mapping[str, float] = field(default_factory=dict)
    """What it costs to ask each matcher."""
    depth: int | None = None
    """The most matchers that the tree may ask."""
    failures: Sequence[float] = ()
    traits: Sequence[Sequence[str]] = ()
    """Matchers of one trait. Others are grouped by the first word of their names."""
    false_accept_cost: float | None = None
    closed_set: bool = False


@dataclass(frozen=True)
class Training:
    owners: Rows
    usual: Rows
    """A sample of strangers, to fit on."""
    strangers: Strangers
    """All of them, to set thresholds on."""
    choices: Choices
    qualities: Mapping[str, str] = field(default_factory=dict)
    """Each matcher's quality column."""

    @property
    def matchers(self) -> Mapping[str, Matcher]:
        return self.owners.matchers

    @property
    def names(self) -> list[str]:
        return list(self.matchers)

    def both(self, name: str) -> tuple[Floats, Floats]:
        """The owners' and the strangers' scores that are there."""
        ours, theirs = self.owners.scores[name], self.usual.scores[name]
        return ours[~np.isnan(ours)], theirs[~np.isnan(theirs)]
