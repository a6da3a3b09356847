"""Fits any verification rule, given its name, at a list of false-accept rates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from device.fusion.fitting.parallel import (
    fit_belief,
    fit_chair_varshney,
    fit_complete,
    fit_sum,
    fit_svm,
    fit_with_quality,
)
from device.fusion.fitting.sequential import fit_sprt, fit_tree
from device.fusion.fitting.training import Training
from device.fusion.operating_point import Fusion, OperatingPoint
from device.fusion.rules import ChairVarshney, Product, Vote, bayes_threshold
from device.fusion.thresholds import LOWEST, set_thresholds, withholdings
from device.fusion.tree import Node

SEQUENTIAL = {"tree": fit_tree, "sprt": fit_sprt}
PARALLEL: dict[str, Callable[[Training], Fusion]] = {
    "product-lr": lambda training: Product(kind="product", names=training.names),
    "complete-lr": fit_complete,
    "copula-lr": partial(fit_complete, copula=True),
    "quality-lr": fit_with_quality,
    "mcw-ds": fit_belief,
    "and": lambda training: Vote(kind="and", names=training.names),
    "or": lambda training: Vote(kind="or", names=training.names),
    "majority": lambda training: Vote(kind="majority", names=training.names),
    "sum-minmax": partial(fit_sum, normalisation="minmax"),
    "sum-zscore": partial(fit_sum, normalisation="zscore"),
    "sum-mad": partial(fit_sum, normalisation="mad"),
    "svm": fit_svm,
}


def fit_rules(name: str, training: Training, budgets: Sequence[float]) -> Sequence[Node | Fusion]:
    """A fitted rule for each budget. A budget is the share of the training impostors that may be accepted."""
    if name in SEQUENTIAL:
        return [SEQUENTIAL[name](training, budget) for budget in budgets]
    if name == "chair-varshney":
        return fit_chair_varshney(training, budgets)
    return [PARALLEL[name](training)] * len(budgets)


def fit_operating_points(
    name: str, training: Training, budgets: dict[float, float], extrapolated: bool
) -> list[OperatingPoint]:
    """An operating point for each rate in `budgets`, which maps it to the share of training impostors to accept."""
    operating_points = []
    fitted = zip(budgets, fit_rules(name, training, list(budgets.values())), strict=True)
    for _, alike in groupby(fitted, key=lambda pair: id(pair[1])):
        rates, (rule, *_) = zip(*alike, strict=True)
        points = _operating_points(rule, training, [budgets[far] for far in rates])
        operating_points += [
            OperatingPoint(far=far, extrapolated=extrapolated, **fields)
            for far, fields in zip(rates, points, strict=True)
        ]
    return operating_points


def _operating_points(rule: Node | Fusion, training: Training, budgets: list[float]) -> list[dict[str, Any]]:
    strangers, cost = training.strangers, training.choices.false_accept_cost
    operating_points = set_thresholds(rule, strangers, budgets)
    if isinstance(rule, Node):
        return [{"tree": rule, "thresholds": limits if limits[-1] > LOWEST else []} for limits in operating_points]
    least = bayes_threshold(cost) if cost and isinstance(rule, ChairVarshney) else LOWEST
    points: list[dict[str, Any]] = [
        {"fusion": rule, "thresholds": [max(limit, least) for limit in limits], "lacking": []}
        for limits in operating_points
    ]
    # At a door many people have no face or second finger, so each such case gets a threshold of its own.
    for names in filter(None, withholdings(rule.names, strangers.kept)) if strangers.kept else ():
        shown = replace(strangers, rows=strangers.rows.without(names)).as_they_are()
        for point, (limit,) in zip(points, set_thresholds(rule, shown, budgets), strict=True):
            point["lacking"].append((names, max(limit, least)))
    return points
