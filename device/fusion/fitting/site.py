"""Fits a door's policy to its own sensor and people.

The site's data can widen the impostor tails, but never narrow them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Density, Floats, Matcher, Tail
from device.fusion.fitting.marginal import scaled, untie
from device.fusion.fitting.mixtures import copula_correlation, mixture
from device.fusion.fitting.operating_points import fit_operating_points
from device.fusion.fitting.tail import fit_tail
from device.fusion.fitting.training import Choices, Training
from device.fusion.forecast import FIRST, USABLE, forecast, require_usable
from device.fusion.operating_point import DecisionRule, OperatingPoint
from device.fusion.policy import Policy
from device.fusion.rows import Rows, present
from device.fusion.simulate import owners, strangers, usual

RATES = [float(f"{10**-exponent:.2g}") for exponent in np.arange(4, 13.1, 0.5)]
MARGIN = 0.7  # thresholds aim at this share of each rate, leaving the rest for sampling error
DEPTH = 3
FEWEST_FIRST, FEWEST_OTHER, FEWEST_STRANGERS = 50, 10, 1000
PRIOR_SCORES, LEAST_PRIOR = 30, 0.1
"""The shipped genuine density weighs as much as this many site scores, and never less than this share."""
TWIN = {"finger2": "finger"}
"""A matcher that has no scores of its own is fitted on those of the matcher named here."""


def from_scores(table: Comparisons, shipped: Policy) -> dict[str, Matcher]:
    """Refits the matchers to a table.

    Each impostor density is widened to cover the table's and the shipped policy's.
    """
    genuine = {name: present(column[table.genuine]) for name, column in table.columns.items()}
    impostor = {name: present(column[~table.genuine]) for name, column in table.columns.items()}
    widened = {}
    for name, matcher in shipped.matchers.items():
        theirs = impostor.get(name, np.empty(0))
        theirs = theirs if len(theirs) else impostor.get(TWIN.get(name, name), theirs)
        if 0 < len(theirs) < FEWEST_STRANGERS:
            raise DoorvaultError(
                f"{name} has {len(theirs)} impostor scores; give at least {FEWEST_STRANGERS:,}, or none"
            )
        widened[name] = _widened(matcher.impostor, untie(theirs, theirs)) if len(theirs) else matcher.impostor
    return _refit(genuine, widened, shipped)


def from_use(
    gathered: Mapping[str, Sequence[float]], weak: int, in_force: Policy, judge: DecisionRule, shipped: Policy
) -> dict[str, Matcher]:
    """Refits the matchers to the scores in a door's log.

    The log has scores only of accepted visits, so the missing low scores are added back. They are drawn from the visits
    that the rule in force would refuse. There are as many as that rule predicts, or as were logged as too `weak` if
    that is more.
    """
    known = shipped.matchers | {name: matcher for name, matcher in in_force.matchers.items() if not matcher.warp}
    drawn = owners(known, 2000)
    visits = [_visit(judge, dict(zip(drawn, row, strict=True))) for row in zip(*drawn.values(), strict=True)]
    refused = [asked for accepted, asked in visits if not accepted]
    granted = len(gathered.get(FIRST, ()))
    _require_enough(granted)
    lost = max(weak, granted * len(refused) / max(len(visits) - len(refused), 1))
    genuine = {}
    for name in shipped.matchers:
        low = [asked[name] for asked in refused if name in asked]
        count = round(lost * len(low) / max(len(refused), 1))
        if len(gathered.get(name, ())) >= FEWEST_OTHER:
            shares = (np.arange(count) + 0.5) / count
            genuine[name] = np.append(gathered[name], np.quantile(low, shares) if count else [])
    return _refit(genuine, {name: matcher.impostor for name, matcher in known.items()}, shipped)


def dependence(table: Comparisons, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The matchers' correlation matrices for genuine and for impostor rows. A negative correlation counts as zero."""

    def of(rows: Comparisons) -> Floats:
        found = np.eye(len(names))
        for (i, a), (j, b) in combinations(enumerate(names), 2):
            if a in rows.columns and b in rows.columns:
                pairs = np.transpose([rows.columns[a], rows.columns[b]])
                found[i, j] = found[j, i] = max(copula_correlation(pairs[~np.isnan(pairs).any(axis=1)])[0, 1], 0)
        shrink = max(0.05 - np.linalg.eigvalsh(found).min(), 0)  # Pairs from different rows need not be consistent.
        return (found + shrink * np.eye(len(names))) / (1 + shrink)

    return of(table[table.genuine]), of(table[~table.genuine])


def fit_door(
    rule: str,
    matchers: Mapping[str, Matcher],
    asked: Sequence[str],
    choices: Choices,
    shipped: Policy,
    fitted_on: str,
    table: Comparisons | None = None,
) -> Policy:
    """Fits a door's policy on the matchers `asked`, leaving out operating points that would refuse most owners."""
    costed = {
        name: matcher.model_copy(update={"seconds": choices.seconds.get(name, matcher.seconds)})
        for name, matcher in matchers.items()
    }
    ordered = dict(sorted(costed.items(), key=lambda pair: (pair[0] != FIRST, pair[1].seconds)))
    used = {name: matcher for name, matcher in ordered.items() if name in asked}
    ours, theirs = dependence(table, list(used)) if table else (None, None)
    training = Training(
        Rows.of(used, owners(used, correlation=ours)),
        Rows.of(used, usual(used, theirs)),
        strangers(used, FIRST, theirs),
        replace(choices, depth=DEPTH),
    )
    policy = Policy(
        format=2,
        rule=rule,
        fitted_on=fitted_on,
        matchers=ordered,
        operating_points=_fit_points(rule, training, RATES, shipped),
    )
    if not (operating_points := _usable(policy, policy.operating_points)):
        require_usable(policy, policy.operating_points[0])
    if operating_points[-1].fusion:  # A door that outgrows its rule must not refuse everyone, so the tree takes over.
        stricter = [far for far in RATES if far < operating_points[-1].far]
        operating_points += _usable(policy, _fit_points("tree", training, stricter, shipped))
    return policy.model_copy(update={"operating_points": operating_points})


def _fit_points(rule: str, training: Training, rates: list[float], shipped: Policy) -> list[OperatingPoint]:
    """Fits the operating points.

    Scores say nothing about unopened vaults, so that branch comes from the shipped tree.
    """
    rescue = {"unopened": shipped.operating_points[0].tree and shipped.operating_points[0].tree.unopened}
    operating_points = fit_operating_points(rule, training, {far: MARGIN * far for far in rates}, extrapolated=True)
    return [
        point.model_copy(update={"tree": point.tree and point.tree.model_copy(update=rescue)})
        for point in operating_points
    ]


def _usable(policy: Policy, operating_points: list[OperatingPoint]) -> list[OperatingPoint]:
    return [point for point in operating_points if forecast(policy, point, policy.matchers).worst >= USABLE]


def _visit(judge: DecisionRule, scores: Mapping[str, float]) -> tuple[bool, dict[str, float]]:
    asked: dict[str, float] = {}
    while wanted := (walked := judge.walk(asked)).wanted:
        asked[wanted] = scores[wanted]
    return walked.end == "accept", asked


def _refit(genuine: Mapping[str, Floats], impostor: Mapping[str, Density], shipped: Policy) -> dict[str, Matcher]:
    _require_enough(len(genuine.get(FIRST, ())))
    matchers = {}
    for name, base in shipped.matchers.items():
        ours = next((genuine[n] for n in (name, TWIN.get(name, name)) if len(genuine.get(n, ())) >= FEWEST_OTHER), None)
        density = base.genuine
        if ours is not None:
            if np.median(ours) <= base.span[0]:
                raise DoorvaultError(
                    f"owners score no higher than strangers in {name}; the scores must be the door's own"
                )
            prior = max(PRIOR_SCORES / (PRIOR_SCORES + len(ours)), LEAST_PRIOR)
            density = Density(mixture=[*scaled(mixture(ours), 1 - prior), *scaled(base.genuine.mixture, prior)])
        matcher = Matcher(genuine=density, impostor=impostor[name], span=base.span, seconds=base.seconds)
        # Cap the evidence at the shipped policy's, which is as much as its test subjects support.
        top = matcher.grid[matcher.curve <= base.curve[-1]].max(initial=base.span[0])
        matchers[name] = Matcher(
            genuine=density, impostor=impostor[name], span=(base.span[0], top), seconds=base.seconds
        )
    return matchers


def _widened(base: Density, scores: Floats) -> Density:
    """The sum of both mixtures, under one tail that lies above both of theirs."""
    if np.ptp(scores) == 0:
        return base
    tails = [tail for tail in (base.tail, fit_tail(scores)) if tail]
    start, scale = max(tail.start for tail in tails), max(tail.scale for tail in tails)
    height = max(tail.mass / tail.scale * math.exp((tail.start - start) / tail.scale) for tail in tails if tail.scale)
    tail = Tail(start=start, mass=min(height * scale, 1), scale=scale)
    return Density(mixture=[*base.mixture, *mixture(scores)], tail=tail)


def _require_enough(count: int) -> None:
    if count < FEWEST_FIRST:
        raise DoorvaultError(f"at least {FEWEST_FIRST} genuine {FIRST} scores are needed, and there are {count}")
