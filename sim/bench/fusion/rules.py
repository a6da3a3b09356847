"""Measures every fusion rule on random halves of a table of scores."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Floats
from device.fusion.fitting.calibrate import allowance, prepare
from device.fusion.fitting.marginal import FEWEST
from device.fusion.fitting.mixtures import kernels
from device.fusion.fitting.operating_points import SEQUENTIAL, fit_operating_points, fit_rules
from device.fusion.fitting.training import Choices, Training
from device.fusion.names import IDENTIFICATION, VERIFICATION
from device.fusion.operating_point import OperatingPoint, fuse
from device.fusion.ranking import fit_ranking, own_ranks
from device.fusion.rows import Flags, Rows
from sim.bench.common.sets import progress

RATES = np.logspace(-5, -1, 33)
RANKS = np.arange(1, 26)
GENERATED_PEOPLE = 360


@dataclass
class Results:
    """The measurements of each rule, with a value from every split.

    A single matcher is listed by its name in brackets.
    """

    far: float
    measures: dict[str, dict[str, list]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def add(self, name: str, **values: object) -> None:
        for measure, value in values.items():
            self.measures[measure][name].append(value)


def measure(table: Comparisons, far: float, splits: int) -> Results:
    results = Results(far)
    people = max(table.probes.max(), table.references.max()) + 1
    for seed in progress(range(splits), "splits"):
        random = np.random.default_rng(seed)
        half = random.permutation(people) < people // 2
        try:
            _by_people(results, table, half)
        except DoorvaultError as error:
            raise DoorvaultError(f"with half of the people, {error}") from None
        rows = np.zeros(len(table), bool)
        for chosen in map(np.flatnonzero, (table.genuine, ~table.genuine)):
            rows[random.permutation(chosen)[: len(chosen) // 2]] = True
        _by_rows(results, table[rows], table[~rows])
    return results


def supported_rate(table: Comparisons) -> float:
    """0.01%, or the first power of ten above it that a quarter of the impostor rows can support."""
    return min(max(1e-4, 10.0 ** math.ceil(math.log10(12.5 / max(int((~table.genuine).sum()), 1)))), 0.1)


def _trainings(table: Comparisons) -> dict[str, Training]:
    """The training data, prepared once so that all rules share the fitted densities."""
    shared = prepare(table, Choices())
    rules = (rule for rule in VERIFICATION if rule != "quality-lr" or table.qualities)
    return {rule: prepare(table, Choices(), kernels) if rule == "copula-lr" else shared for rule in rules}


def _by_rows(results: Results, train: Comparisons, test: Comparisons) -> None:
    """The thesis's protocol: half of the rows of each class train, and the rate is read off the other half's curve."""

    def add(name: str, statistic: Floats) -> None:
        curve = _accepted_at(np.where(np.isnan(statistic), -np.inf, statistic), test.genuine, [results.far, *RATES])
        results.add(name, thesis=curve[0], det=curve[1:])

    for name, training in _trainings(train).items():
        if name not in SEQUENTIAL:
            rows = Rows.of(training.matchers, test.columns)
            add(name, fuse(fit_rules(name, training, [results.far])[0], rows).statistic)
    for name, matcher in rows.matchers.items():
        add(f"[{name}]", matcher.warped(rows.scores[name]))


def _accepted_at(statistic: Floats, genuine: Flags, rates: list[float]) -> Floats:
    falling = np.sort(statistic[~genuine])[::-1]
    thresholds = falling[(np.array(rates) * len(falling)).astype(int)]
    return (statistic[genuine] > thresholds[:, None]).mean(axis=1)


def _by_people(results: Results, table: Comparisons, half: Flags) -> None:
    """Measures the rules as `calibrate` and `decide` would be used, with thresholds set on other people than the
    test's.
    """
    train, test = (table[side[table.probes] & side[table.references]] for side in (half, ~half))
    if min(train.genuine.sum(), test.genuine.sum()) < FEWEST or test.genuine.all():
        raise DoorvaultError(f"there are under {FEWEST} genuine rows, or no impostor rows")
    budgets, genuine = {results.far: allowance(int((~train.genuine).sum()), results.far)}, test.genuine
    for name, training in _trainings(train).items():
        (point,) = fit_operating_points(name, training, budgets, extrapolated=False)
        accepted, fused = point.decide(Rows.of(training.matchers, test.columns))
        asked = fused.asked[genuine]
        results.add(name, gar=accepted[genuine].mean(), far=accepted[~genuine].mean())
        results.add(name, one=(asked == 1).mean(), asked=asked.mean())
        if name == "product-lr":
            _identify(results, training, point, train, table[~half[table.probes]])


def _identify(
    results: Results, training: Training, gate: OperatingPoint, train: Comparisons, test: Comparisons
) -> None:
    """The test's probes search every reference. For the open set they search again with their own left out."""
    strangers = test[~test.genuine]
    fitted = fit_ranking("hybrid", Rows.of(training.matchers, train.columns), train.searches(), train.genuine)
    for table in (test, strangers):
        rows, searches = Rows.of(training.matchers, table.columns), table.searches()
        own, passed = own_ranks(rows, searches), gate.decide(rows)[0]
        for method in IDENTIFICATION:
            ranks = fitted.model_copy(update={"method": method}).rank(rows, searches, own)
            named = (ranks == 1) & passed
            if table is test:
                results.add(method, cmc=_matched(ranks[test.genuine]), named=named[test.genuine].mean())
            else:
                results.add(method, misnamed=named.sum() / (searches.max() + 1))
        for name, ranks in own.items() if table is test else ():
            results.add(f"[{name}]", cmc=_matched(ranks[test.genuine]))


def _matched(ranks: Floats) -> Floats:
    return (ranks <= RANKS[:, None]).mean(axis=1)


def interval(values: list[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval."""
    return float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def paired(ours: list[float], theirs: list[float]) -> tuple[float, float]:
    """The mean difference, and the two-sided p of the paired t-test."""
    differences = np.subtract(ours, theirs)
    if np.ptp(differences) < 1e-12:
        return float(differences.mean()), float(not differences.any())
    return float(differences.mean()), float(stats.ttest_1samp(differences, 0).pvalue)


def generated(people: int = GENERATED_PEOPLE) -> Comparisons:
    """Four invented matchers: whole numbers with a quality, a distance that sometimes fails, and a correlated pair."""
    random = np.random.default_rng(0)
    probes, references = np.divmod(np.arange(people**2), people)
    genuine = probes == references
    quality = random.beta(4, 2, people)[probes]
    finger, iris, face, other = random.standard_normal((4, people**2))
    columns = {
        "finger": np.round(np.exp(2 + 0.4 * (finger + genuine * 7.5 * quality))),
        "finger_quality": quality.round(2),
        "iris": np.where((random.random(people) < 0.03)[probes], -1, 0.46 - 0.02 * (iris + genuine * 4.2)),
        "face_a": 0.3 + 0.08 * (face + genuine * 3.4),
        "face_b": 60 + 3 * (0.8 * face + 0.6 * other + genuine * 2.6),
    }
    return Comparisons(probes, references, columns)
