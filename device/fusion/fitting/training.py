"""What a rule is fitted from, and the installer's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from device.fusion.density import Matcher
from device.fusion.rows import Rows
from device.fusion.thresholds import Strangers

SECONDS = 5.0


@dataclass(frozen=True)
class Choices:
    """The options that the user gives for fitting a rule."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    """How many seconds it takes to ask each matcher."""
    depth: int | None = None
    """The most matchers that the tree may ask."""
    failures: Sequence[float] = ()
    traits: Sequence[Sequence[str]] = ()
    """Groups of matchers that belong to one trait. Other matchers are grouped by the first word of their names."""
    false_accept_cost: float | None = None
    closed_set: bool = False


@dataclass(frozen=True)
class Training:
    """The genuine and impostor rows that a rule is fitted on, with the user's options."""

    owners: Rows
    usual: Rows
    """A sample of the impostor rows, on which the rule is fitted."""
    strangers: Strangers
    """All the impostor rows, on which thresholds are set."""
    choices: Choices
    qualities: Mapping[str, str] = field(default_factory=dict)
    """Each matcher's quality column."""

    @property
    def matchers(self) -> Mapping[str, Matcher]:
        return self.owners.matchers

    @property
    def names(self) -> list[str]:
        return list(self.matchers)
