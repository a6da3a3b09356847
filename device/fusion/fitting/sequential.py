"""Fits the sequential rules. Each gives a family of trees, and the most lenient within the budget is chosen."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from device.fusion.fitting.training import Training
from device.fusion.learn import EVIDENCE, REFUSAL, learn, solve, spread
from device.fusion.operating_point import fuse
from device.fusion.rows import Rows
from device.fusion.rules import Product
from device.fusion.simulate import owners
from device.fusion.thresholds import set_thresholds
from device.fusion.tree import Node

MOST_MATCHERS = 6  # in one tree: the work doubles with each
DEPTH = 5
FIRST_SHARES = (0.1, 0.3)
GIVING_UP = math.log(1e-3)
"""Wald's lower threshold, which loses at most one owner in a thousand."""


def fit_tree(training: Training, budget: float) -> Node:
    matchers = {name: training.matchers[name] for name in _by_worth(training)[:MOST_MATCHERS]}
    depth = training.choices.depth or DEPTH
    if training.strangers.kept:
        return learn(matchers, training.strangers.kept[0], budget, depth, {})
    spreads = {name: spread(matcher) for name, matcher in matchers.items()}
    solved = cache(partial(solve, matchers, spreads, None, depth))
    trees = [_most_lenient(solved, training, budget)]
    # The induction takes matchers to be independent. Where they are not, the price that the later questions need is too
    # high for the first, so that one is also tried with a share of the budget to itself.
    first = trees[0].ask
    solved = cache(partial(solve, matchers, spreads, first, depth))
    alone = Product(kind="product", names=[first])
    for (cut,) in set_thresholds(alone, training.strangers, [share * budget for share in FIRST_SHARES]):
        trees.append(_most_lenient(partial(_hastened, solved, cut), training, budget))
    if not training.choices.depth and len(training.matchers) > DEPTH:
        trees.append(fit_sprt(training, budget))  # Many weak matchers can need more questions than that.
    simulated = Rows.of(training.matchers, owners(training.matchers, 20_000))
    return min(trees, key=lambda tree: _cost(tree, simulated))


def _hastened(solved: Callable[[float], Node], cut: float, price: float) -> Node:
    """The best tree at this price, changed to accept at once when the first matcher's evidence reaches `cut`."""
    tree = solved(price)
    if tree.cuts and tree.branches[-1] == "accept" and tree.cuts[-1] <= cut:
        return tree
    below = [lower for lower in tree.cuts if lower < cut]
    return Node(ask=tree.ask, cuts=[*below, cut], branches=[*tree.branches[: len(below) + 1], "accept"])


def _cost(tree: Node, rows: Rows) -> float:
    fused = fuse(tree, rows)
    return float(fused.seconds.mean() + REFUSAL * (1 - fused.accepted([]).mean()))


def fit_sprt(training: Training, budget: float) -> Node:
    """Fits Wald's sequential test, with the matchers in a fixed order and a forced decision after the last."""
    order = _by_worth(training)

    def test(accepting: float) -> Node:
        last = accepting - math.log(max(REFUSAL / training.matchers[order[-1]].seconds, 1))
        rest: Any = Node(ask=order[-1], cuts=[last], branches=["reject", "accept"])
        for name in reversed(order[:-1]):
            rest = Node(ask=name, cuts=[GIVING_UP, accepting], branches=["reject", rest, "accept"])
        return rest

    return _most_lenient(test, training, budget)


def _by_worth(training: Training) -> list[str]:
    """The matchers, in falling order of the mean evidence per second that they give a genuine person."""
    worth = {name: spread(matcher).genuine @ EVIDENCE / matcher.seconds for name, matcher in training.matchers.items()}
    return sorted(worth, key=lambda name: (name not in training.strangers.kept, -worth[name]))


def _most_lenient(family: Callable[[float], Node], training: Training, budget: float) -> Node:
    strangers, low, high = training.strangers, 0.0, 64.0
    for _ in range(10):
        middle = (low + high) / 2
        if strangers.rate(fuse(family(middle), strangers.rows).accepted([])) > budget:
            low = middle
        else:
            high = middle
    return family(high)
