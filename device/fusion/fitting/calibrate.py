"""Fits a policy to a table of scores from any matchers. Its false accepts are counted, never extrapolated."""

import math

import numpy as np
from scipy import stats

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.fitting.marginal import FEWEST, Estimator, fit_marginal
from device.fusion.fitting.mixtures import kernels, mixture
from device.fusion.fitting.operating_points import fit_operating_points
from device.fusion.fitting.training import SECONDS, Choices, Training
from device.fusion.names import IDENTIFICATION
from device.fusion.policy import Policy
from device.fusion.ranking import fit_ranking
from device.fusion.rows import Rows
from device.fusion.rules import MOST_MATCHERS
from device.fusion.thresholds import Strangers

CONFIDENCE = 0.95
SAMPLE = 50_000  # the most impostor rows that a rule is fitted on


def calibrate(table: Comparisons, rule: str, far: float, choices: Choices) -> Policy:
    owners, strangers = int(table.genuine.sum()), int((~table.genuine).sum())
    if owners < FEWEST:
        raise DoorvaultError(
            f"at least {FEWEST} genuine rows are needed, with probe equal to reference; there are {owners}"
        )
    if rule == "quality-lr" and not table.qualities:
        raise DoorvaultError(f"quality-lr needs a column of quality, named like {table.matchers[0]}_quality")
    budget = math.inf if choices.closed_set else allowance(strangers, far)
    training = prepare(table, choices, kernels if rule == "copula-lr" else mixture)
    operating_points = fit_operating_points(
        "product-lr" if rule in IDENTIFICATION else rule, training, {far: budget}, extrapolated=False
    )
    ranking = None
    if rule in IDENTIFICATION:
        rows = Rows.of(training.matchers, table.columns)
        ranking = fit_ranking(rule, rows, table.searches(), table.genuine)
    fitted_on = f"{owners:,} genuine and {strangers:,} impostor comparisons"
    return Policy(
        format=2,
        rule=rule,
        fitted_on=fitted_on,
        matchers=dict(training.matchers),
        operating_points=operating_points,
        ranking=ranking,
    )


def allowance(strangers: int, far: float) -> float:
    """The share of these strangers that may be accepted, if the rate's upper bound is to stay under `far`."""
    most = stats.binom.ppf(1 - CONFIDENCE, strangers, far) - 1 if strangers else -1
    if most < 0:
        needed = math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-far))
        # raised by 5%, so that rounding never understates it
        supported = 1.05 * (1 - (1 - CONFIDENCE) ** (1 / max(strangers, 1)))
        least = f", which support {supported:.2g}" if strangers > 9 else ""
        raise DoorvaultError(
            f"a false-accept rate of {far:g} needs at least {needed:,} impostor rows, as from "
            f"{math.ceil(0.5 + (needed + 0.25) ** 0.5):,} people each compared with all; there are {strangers:,}{least}"
        )
    return float(most + 0.5) / strangers


def prepare(table: Comparisons, choices: Choices, estimate: Estimator = mixture) -> Training:
    """Fits each matcher's densities, leaving out any whose scores are too few or all equal."""
    if len(table.matchers) > MOST_MATCHERS:
        raise DoorvaultError(
            f"there are {len(table.matchers)} matchers; choose at most {MOST_MATCHERS} with --matchers"
        )
    ours, theirs = table[table.genuine], table[~table.genuine]
    matchers = {}
    for name in table.matchers:
        seconds = choices.seconds.get(name, SECONDS)
        if matcher := fit_marginal(ours.columns[name], theirs.columns[name], seconds, choices.failures, estimate):
            matchers[name] = matcher
    if not matchers:
        raise DoorvaultError(f"no column has {FEWEST} genuine and {FEWEST} impostor scores that are not all alike")
    sample = theirs[np.random.default_rng(0).permutation(len(theirs))[:SAMPLE]]
    strangers = Strangers(Rows.of(matchers, theirs.columns), np.full(len(theirs), 1 / len(theirs)))
    return Training(
        Rows.of(matchers, ours.columns), Rows.of(matchers, sample.columns), strangers, choices, table.qualities
    )
