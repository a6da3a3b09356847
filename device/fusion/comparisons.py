"""A table of scores, a row for each comparison of a probe with a reference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from device.fusion.density import Floats
from device.fusion.rows import Counts, Flags


@dataclass(frozen=True)
class Comparisons:
    """A table of match scores, with a row for each comparison and a column for each matcher."""

    probes: Counts
    references: Counts
    """Probes and references share one numbering of people, so a row is genuine when the two are equal."""
    columns: dict[str, Floats]
    """NaN where a score is missing."""

    def __len__(self) -> int:
        return len(self.probes)

    def __getitem__(self, chosen: Flags | Counts) -> Comparisons:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Comparisons(self.probes[chosen], self.references[chosen], columns)

    @property
    def genuine(self) -> Flags:
        return self.probes == self.references

    @property
    def qualities(self) -> dict[str, str]:
        """The name of each matcher's quality column, for the matchers that have one."""
        spelt = ((name, column) for name in self.columns for column in (f"{name}_quality", f"quality_{name}"))
        return {name: column for name, column in spelt if column in self.columns}

    @property
    def matchers(self) -> list[str]:
        return [name for name in self.columns if name not in self.qualities.values()]

    def searches(self) -> Counts:
        """A search number for each row.

        A search is one probe compared with each reference, so a probe's second comparison with the same reference
        belongs to its second search.
        """
        people = max(self.probes.max(), self.references.max()) + 1
        pairs = self.probes * people + self.references
        order = np.argsort(pairs, kind="stable")
        repeat = np.empty(len(self), np.intp)
        repeat[order] = np.arange(len(self)) - np.searchsorted(pairs[order], pairs[order])
        return np.unique(repeat * people + self.probes, return_inverse=True)[1]
