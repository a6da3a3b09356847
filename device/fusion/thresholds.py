"""Sets the thresholds at which a rule meets a false-accept rate, whichever scores a stranger withholds."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from device.fusion.density import Floats
from device.fusion.operating_point import Fusion, columns_of, fuse
from device.fusion.rows import Flags, Rows
from device.fusion.tree import Node

LOWEST = -1e300
MOST_SETS = 20  # withheld sets of one size, which is all of them for up to six columns


@dataclass(frozen=True)
class Strangers:
    """Impostor rows on which a false-accept rate is measured, each with a weight."""

    rows: Rows
    weights: Floats
    """The share of all strangers that each row stands for."""
    kept: Sequence[str] = ()
    """The matchers that cannot be withheld. At a door, that is the first matcher."""

    def rate(self, accepted: Flags) -> float:
        return float(self.weights[accepted].sum())

    def as_they_are(self) -> Strangers:
        return replace(self, kept=list(self.rows.scores))


def withholdings(columns: Sequence[str], kept: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The sets of columns that can be withheld, smallest first."""
    names = [name for name in columns if name not in kept]
    for size in range(len(columns)):
        sets = list(combinations(names, size))
        yield from sets if len(sets) <= MOST_SETS else random.Random(0).sample(sets, MOST_SETS)


def set_thresholds(rule: Node | Fusion, strangers: Strangers, budgets: Sequence[float]) -> list[list[float]]:
    """For each budget, the lowest thresholds that keep within it, by the number of scores missing.

    A tree may never ask for what is withheld, so it has just two: for nothing missing, and for anything missing.
    """
    by_budget: list[list[float]] = [[] for _ in budgets]
    for withheld in withholdings(columns_of(rule), strangers.kept):
        level = min(len(withheld), 1) if isinstance(rule, Node) else len(withheld)
        fused = fuse(rule, strangers.rows.without(withheld))
        settled = fused.missing < level
        open_ = np.flatnonzero(~settled & (fused.statistic > LOWEST))
        falling = open_[np.argsort(-fused.statistic[open_])]
        passing = np.cumsum(strangers.weights[falling])
        for thresholds, budget in zip(by_budget, budgets, strict=True):
            if len(thresholds) == level:
                thresholds.append(thresholds[-1] if thresholds else LOWEST)
            left = budget - strangers.rate(settled & fused.accepted(thresholds)) if level else budget
            if (first_out := np.searchsorted(passing, left, "right")) < len(falling):
                thresholds[level] = max(thresholds[level], _just_above(float(fused.statistic[falling[first_out]])))
    return by_budget


def _just_above(statistic: float) -> float:
    """A threshold that excludes this value, even on a machine that rounds the sum differently."""
    return statistic + 1e3 * math.ulp(statistic)
