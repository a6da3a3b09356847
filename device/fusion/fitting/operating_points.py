"""Fits any verification rule, given its name, at a list of false-accept rates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from device.fusion.fitting import parallel
from device.fusion.fitting.sequential import fit_sprt, fit_tree
from device.fusion.fitting.training import Training
from device.fusion.operating_point import Fusion, OperatingPoint
from device.fusion.rules import ChairVarshney, Product, Vote, bayes_threshold
from device.fusion.thresholds import LOWEST, set_thresholds, withholdings
from device.fusion.tree import Node

SEQUENTIAL = {"tree": fit_tree, "sprt": fit_sprt}
PARALLEL: dict[str, Callable[[Training], Fusion]] = {
    "product-lr": lambda training: Product(kind="product", names=training.names),
    "complete-lr": parallel.fit_complete,
    "copula-lr": partial(parallel.fit_complete, copula=True),
    "quality-lr": parallel.fit_with_quality,
    "mcw-ds": parallel.fit_belief,
    "and": lambda training: Vote(kind="and", names=training.names),
    "or": lambda training: Vote(kind="or", names=training.names),
    "majority": lambda training: Vote(kind="majority", names=training.names),
    "sum-minmax": partial(parallel.fit_sum, normalisation="minmax"),
    "sum-zscore": partial(parallel.fit_sum, normalisation="zscore"),
    "sum-mad": partial(parallel.fit_sum, normalisation="mad"),
    "svm": parallel.fit_svm,
}


def fit_rules(name: str, training: Training, budgets: Sequence[float]) -> Sequence[Node | Fusion]:
    """A fitted rule for each budget. A budget is the share of the training impostors that may be accepted."""
    if name in SEQUENTIAL:
        return [SEQUENTIAL[name](training, budget) for budget in budgets]
    if name == "chair-varshney":
        return parallel.fit_chair_varshney(training, budgets)
    return [PARALLEL[name](training)] * len(budgets)


def fit_operating_points(
    name: str, training: Training, budgets: dict[float, float], extrapolated: bool
) -> list[OperatingPoint]:
    """An operating point for each rate in `budgets`, which maps it to the share of training impostors to accept."""
    points: list[OperatingPoint] = []
    fitted = zip(budgets, fit_rules(name, training, list(budgets.values())), strict=True)
    for _, alike in groupby(fitted, key=lambda pair: id(pair[1])):
        rates, (rule, *_) = zip(*alike, strict=True)
        points += _set_points(rule, training, {far: budgets[far] for far in rates}, extrapolated)
    return points


def _set_points(
    rule: Node | Fusion, training: Training, budgets: dict[float, float], extrapolated: bool
) -> Iterator[OperatingPoint]:
    strangers, cost, shares = training.strangers, training.choices.false_accept_cost, list(budgets.values())
    least = bayes_threshold(cost) if cost and isinstance(rule, ChairVarshney) else LOWEST
    lacking = {}
    if strangers.kept and not isinstance(rule, Node):
        # At a door many people have no face or second finger, so each such case gets a threshold of its own.
        for names in filter(None, withholdings(rule.names, strangers.kept)):
            shown = replace(strangers, rows=strangers.rows.without(names)).as_they_are()
            lacking[names] = [max(limit, least) for (limit,) in set_thresholds(rule, shown, shares)]
    for n, (far, limits) in enumerate(zip(budgets, set_thresholds(rule, strangers, shares), strict=True)):
        point = partial(OperatingPoint, far=far, extrapolated=extrapolated)
        if isinstance(rule, Node):
            yield point(tree=rule, thresholds=limits if limits[-1] > LOWEST else [])
        else:
            own = [(list(names), by_budget[n]) for names, by_budget in lacking.items()]
            yield point(fusion=rule, thresholds=[max(limit, least) for limit in limits], lacking=own)
