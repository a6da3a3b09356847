"""Fits the parallel rules, which consult every matcher before they decide."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from scipy import stats
from sklearn.svm import LinearSVC

from device.fusion.density import Floats, Matcher
from device.fusion.fitting.marginal import fit_quality, untie
from device.fusion.fitting.mixtures import components, copula_correlation
from device.fusion.fitting.training import Training
from device.fusion.joint import WIDEST, Block, Component, Joint
from device.fusion.operating_point import fuse
from device.fusion.rows import Rows, present
from device.fusion.rules import Belief, ChairVarshney, Linear, LocalDecision, Term, TraitWeights, unit
from device.fusion.thresholds import set_thresholds, withholdings

ROWS_A_DIMENSION = 10
SLIGHT = 0.1  # a weaker correlation is ignored, as estimating it would add more error than it removes
SENSOR_CUTS = np.append(np.arange(-2, 10, 0.5), np.arange(10.0, 36, 2))  # nats
SPREADS: dict[str, Callable[[Floats], float]] = {
    "minmax": np.ptp,
    "zscore": np.std,
    "mad": lambda scores: float(stats.median_abs_deviation(scores) or np.std(scores)),
}


def fit_complete(training: Training, copula: bool = False) -> Joint:
    return Joint(kind="joint", blocks=[_block(training, names, None, copula) for names in _dependent(training)])


def fit_with_quality(training: Training) -> Joint:
    blocks = []
    for name in training.names:
        column = training.qualities.get(name)
        scale = column and fit_quality(training.usual.scores[column])
        blocks.append(_block(training, [name], (column, scale) if column and scale else None, copula=False))
    return Joint(kind="joint", blocks=blocks)


def _dependent(training: Training) -> list[list[str]]:
    """Groups correlated matchers into blocks, strongest first, while a block has enough complete rows to be fitted."""
    strength = {}
    for pair in combinations(training.names, 2):
        classes = _points(training, list(pair), [training.matchers[name] for name in pair])
        strength[pair] = max(_dependence(points[:5000]) for points in classes)
    blocks = [[name] for name in training.names]
    for pair in sorted((pair for pair in strength if strength[pair] > SLIGHT), key=lambda pair: -strength[pair]):
        joined = [name for block in blocks if set(block) & set(pair) for name in block]
        complete = min((rows.missing(joined) == 0).sum() for rows in (training.owners, training.usual))
        if len(joined) <= min(WIDEST, complete // ROWS_A_DIMENSION):
            blocks = [joined, *(block for block in blocks if not set(block) & set(pair))]
    return blocks


def _dependence(points: Floats) -> float:
    """The correlation, less two standard errors."""
    return abs(copula_correlation(points)[0, 1]) - 2 / max(len(points), 1) ** 0.5


def _block(training: Training, names: list[str], quality: tuple[str, Matcher] | None, copula: bool) -> Block:
    columns = {name: training.matchers[name] for name in names} | dict([quality] if quality else [])
    classes = _points(training, list(columns), list(columns.values()))
    if len(columns) == 1 or min(map(len, classes)) < ROWS_A_DIMENSION * len(columns):
        return Block(names=names[:1])
    genuine, impostor = (_copula(points) if copula else components(points) for points in classes)
    return Block(names=names, quality=quality, copula=copula, genuine=genuine, impostor=impostor)


def _copula(points: Floats) -> list[Component]:
    return [Component(weight=1, mean=[0] * points.shape[1], covariance=copula_correlation(points).tolist())]


def _points(training: Training, columns: list[str], scales: list[Matcher]) -> list[Floats]:
    """The owners' and the strangers' complete rows, warped."""

    def of(rows: Rows) -> Floats:
        complete = [rows.scores[name][rows.missing(columns) == 0] for name in columns]
        return np.transpose([m.warped(untie(s, s, n)) for n, (m, s) in enumerate(zip(scales, complete, strict=True))])

    return [of(training.owners), of(training.usual)]


def fit_sum(training: Training, normalisation: str) -> Linear:
    """Fits a sum of normalised scores.

    Only each normalisation's scale is kept, as its shift merely moves the threshold.
    """
    terms = {}
    for name, matcher in training.matchers.items():
        ours, theirs = present(training.owners.scores[name]), present(training.usual.scores[name])
        sign = np.sign(matcher.warp.scale) if matcher.warp else 1
        weight = sign / SPREADS[normalisation](np.append(ours, theirs))
        terms[name] = Term(centre=float(np.median(theirs)), weight=weight, cap=_cap(matcher))
    return Linear(kind="linear", terms=terms)


def fit_svm(training: Training) -> Linear:
    """A linear SVM. A matcher that is given a negative weight is left out, and the rest are fitted again."""
    centres, scales, features = {}, {}, {}
    for name, matcher in training.matchers.items():
        scores = matcher.warped(np.append(training.owners.scores[name], training.usual.scores[name]))
        centres[name], scales[name] = float(np.nanmedian(scores[len(training.owners) :])), float(np.nanstd(scores))
        features[name] = np.nan_to_num((np.clip(scores, -np.inf, _cap(matcher)) - centres[name]) / scales[name])
    is_owner = np.arange(len(training.owners) + len(training.usual)) < len(training.owners)
    while True:
        svm = LinearSVC(dual=False).fit(np.transpose(list(features.values())), is_owner)
        weights = dict(zip(features, svm.coef_[0], strict=True))
        if min(weights.values()) > 0 or len(weights) == 1:
            break
        del features[min(weights, key=lambda name: weights[name])]
    terms = {
        name: Term(centre=centres[name], weight=abs(weight) / scales[name], cap=_cap(training.matchers[name]))
        for name, weight in weights.items()
    }
    return Linear(kind="linear", terms=terms, warped=True)


def _cap(matcher: Matcher) -> float | None:
    """The highest score that counts, for a door's own matcher (one with no warp).

    Its impostor data supports no more.
    """
    return None if matcher.warp else matcher.span[1]


def fit_belief(training: Training) -> Belief:
    """Fits the weights for Mean-Closure Weighting, and each trait's reliability.

    A matcher's weight is its scores' distance from the other class's mean, divided by their distance from their own.

    A trait's reliability is how far apart its two classes' means are, on the scale from 0 to 1.
    """
    closures, gaps = {}, {}
    for name in training.names:
        ours, theirs = present(unit(training.owners, name)), present(unit(training.usual, name))
        other = np.abs(ours - theirs.mean()).mean() + np.abs(theirs - ours.mean()).mean()
        own = np.abs(ours - ours.mean()).mean() + np.abs(theirs - theirs.mean()).mean()
        closures[name], gaps[name] = (other + 1e-3) / (own + 1e-3), ours.mean() - theirs.mean()
    traits = []
    for names in _traits(training.names, training.choices.traits):
        weights = {name: float(closures[name] / sum(closures[other] for other in names)) for name in names}
        reliability = np.clip(sum(weights[name] * gaps[name] for name in names), 0.01, 0.99)
        traits.append(TraitWeights(weights=weights, reliability=reliability))
    return Belief(kind="belief", traits=traits)


def _traits(names: list[str], stated: Sequence[Sequence[str]]) -> list[list[str]]:
    traits: dict[object, list[str]] = {}
    for name in names:
        trait = next((n for n, group in enumerate(stated) if name in group), re.split(r"[\W_]", name)[0])
        traits.setdefault(trait, []).append(name)
    return list(traits.values())


def fit_chair_varshney(training: Training, budgets: Sequence[float]) -> list[ChairVarshney]:
    """Fits a Chair-Varshney rule for each budget.

    Every matcher votes yes above the same evidence, chosen to accept the most genuine rows.

    At a door, that is averaged over what people may lack.
    """
    strangers = training.strangers if training.strangers.kept else training.strangers.as_they_are()
    rules = [_sensors(training, cut) for cut in SENSOR_CUTS]
    accepted = np.zeros((len(rules), len(budgets)))
    for n, rule in enumerate(rules):
        by_budget = set_thresholds(rule, strangers, budgets)
        for names in withholdings(rule.names, strangers.kept):
            fused = fuse(rule, training.owners.without(names))
            accepted[n] += [fused.accepted(thresholds).mean() for thresholds in by_budget]
    return [rules[n] for n in accepted.argmax(axis=0)]


def _sensors(training: Training, cut: float) -> ChairVarshney:
    sensors = {}
    for name in training.names:
        ours, theirs = training.owners.evidence[name], training.strangers.rows.evidence[name]
        frr = ((ours <= cut).sum() + 0.5) / ((~np.isnan(ours)).sum() + 1)
        # If no impostor was seen to pass, Markov's bound is used. A yes never counts for less than a no.
        far = training.strangers.rate(theirs > cut) or (1 - frr) * np.exp(-max(cut, 0))
        sensors[name] = LocalDecision(cut=cut, far=min(far, 1 - frr), frr=frr)
    return ChairVarshney(kind="chair-varshney", sensors=sensors)
