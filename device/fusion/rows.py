"""The input and output of a fusion rule, for many comparisons at once."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from device.fusion.density import Floats, Matcher

Counts = NDArray[np.intp]
Flags = NDArray[np.bool_]


def present(scores: Floats, excluded: Sequence[float] = ()) -> Floats:
    """The scores that are not missing, and are none of the values `excluded`."""
    return scores[~np.isnan(scores) & ~np.isin(scores, excluded)]


@dataclass(frozen=True)
class Rows:
    """The scores and evidence of many comparisons. NaN stands for a score that is missing, withheld or failed."""

    matchers: Mapping[str, Matcher]
    scores: Mapping[str, Floats]
    evidence: Mapping[str, Floats]
    """Each matcher's log likelihood ratio."""

    @classmethod
    def of(cls, matchers: Mapping[str, Matcher], columns: Mapping[str, Floats]) -> Rows:
        scores = {
            name: np.where(np.isin(column, matchers[name].failures), np.nan, column) if name in matchers else column
            for name, column in columns.items()
        }
        return cls(matchers, scores, {n: matchers[n].log_ratios(scores[n]) for n in scores if n in matchers})

    def __len__(self) -> int:
        return len(next(iter(self.scores.values())))

    def without(self, withheld: Collection[str]) -> Rows:
        nothing = dict.fromkeys(withheld, np.full(len(self), np.nan))
        return replace(self, scores={**self.scores, **nothing}, evidence={**self.evidence, **nothing})

    def missing(self, names: Collection[str]) -> Counts:
        return sum((np.isnan(self.scores[name]) for name in names), np.zeros(len(self), np.intp))


@dataclass(frozen=True)
class Fused:
    """What a rule made of each row: its combined score, and the matchers and seconds that it used."""

    statistic: Floats
    """Higher is more like the owner. Minus infinity is refused at any threshold."""
    asked: Counts
    missing: Counts
    """How many of those asked gave no score."""
    seconds: Floats

    def accepted(self, thresholds: list[float]) -> Flags:
        return self.statistic > np.take(thresholds or [-np.inf], self.missing, mode="clip")
