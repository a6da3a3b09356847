from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Density, Gaussian, Matcher
from device.fusion.fitting.calibrate import allowance, calibrate, prepare
from device.fusion.fitting.marginal import fit_marginal
from device.fusion.fitting.mixtures import kernels, mixture
from device.fusion.fitting.operating_points import PARALLEL, fit_operating_points
from device.fusion.fitting.sequential import fit_tree
from device.fusion.fitting.training import Choices
from device.fusion.names import IDENTIFICATION, VERIFICATION
from device.fusion.policy import Policy
from device.fusion.ranking import Ranking
from device.fusion.rows import Rows
from device.fusion.rules import Belief, ChairVarshney, LocalDecision, TraitWeights, Vote, bayes_threshold
from device.fusion.tree import Absent
from sim.bench.common.rates import upper_bound

FAR = 5e-3
NAMES = ("print", "eye", "voice")


@pytest.fixture(scope="module")
def fitted(awkward):
    table = awkward(300, 4000, 0)
    trainings = {estimate: prepare(table, Choices(), estimate) for estimate in (mixture, kernels)}

    @cache
    def fit(rule):
        training = trainings[kernels if rule == "copula-lr" else mixture]
        operating_points = fit_operating_points(rule, training, {FAR: allowance(4000, FAR)}, extrapolated=False)
        return Policy.parse(
            Policy(format=2, fitted_on="", matchers=training.matchers, operating_points=operating_points).dump()
        )

    return fit


@pytest.fixture(scope="module")
def unseen(awkward):
    return awkward(1000, 12_000, 1)


def decide(policy, table, withheld=()):
    return policy.operating_points[0].decide(Rows.of(policy.matchers, table.columns).without(withheld))


def gaussians(impostor, genuine):
    densities = [Density(mixture=[Gaussian(weight=1, mean=mean, sigma=sigma)]) for mean, sigma in (genuine, impostor)]
    return Matcher(genuine=densities[0], impostor=densities[1], span=(impostor[0], genuine[0]), seconds=1)


@pytest.mark.parametrize("rule", VERIFICATION)
def test_a_rule_keeps_its_rate_on_new_strangers_whatever_they_withhold(fitted, unseen, rule):
    for withheld in (names for size in range(4) for names in combinations(NAMES, size)):
        assert decide(fitted(rule), unseen, withheld)[0][~unseen.genuine].mean() < 1.3 * FAR
    assert decide(fitted(rule), unseen)[0][unseen.genuine].mean() > 0.55
    assert not decide(fitted(rule), unseen, NAMES)[0].any()


@pytest.mark.parametrize("rule", [*PARALLEL, "chair-varshney"])
def test_a_better_score_never_counts_for_less_even_far_out(fitted, rule):
    policy, random = fitted(rule), np.random.default_rng(0)
    warps = {name: matcher.warp for name, matcher in policy.matchers.items()}
    start = {name: random.uniform(-3, 6, 2000) for name in NAMES}

    def statistic(warped):
        columns = {name: warps[name].centre + warps[name].scale * np.sinh(warped[name]) for name in NAMES}
        return policy.operating_points[0].fusion.fuse(
            Rows.of(policy.matchers, columns | {"print_quality": np.linspace(0, 1, 2000)})
        )

    for name in NAMES:
        rise = statistic(start | {name: start[name] + random.exponential(0.5, 2000)}) - statistic(start)
        assert rise.min() > -1e-9 and rise.max() > 0


@pytest.mark.parametrize("rule", VERIFICATION)
def test_a_visit_is_judged_as_its_row_is_decided(fitted, unseen, rule):
    table, judge = unseen[np.arange(970, 1010)], fitted(rule).decision_rule(FAR)
    accepted, fused = decide(fitted(rule), table)
    for n in range(len(table)):
        row = {name: Absent.UNAVAILABLE if np.isnan(c[n]) else c[n] for name, c in table.columns.items()}
        given = {"print_quality": row["print_quality"]}
        while wanted := (walked := judge.walk(given)).wanted:
            given[wanted] = row[wanted]
        assert (walked.end == "accept", len(given) - 1) == (accepted[n], fused.asked[n])


def test_while_no_vault_is_open_a_parallel_rule_can_only_ask_or_reject(fitted):
    judge = fitted("or").decision_rule(FAR)
    walks = [judge.walk(dict.fromkeys(NAMES[:n], Absent.UNOPENED)) for n in (1, 2, 3)]
    assert [(w.end, w.wanted) for w in walks] == [("ask", "eye"), ("ask", "voice"), ("reject", None)]
    assert judge.walk({"print": 500.0, "eye": Absent.UNOPENED, "voice": 1.0}).end == "reject"


def test_quality_and_dependence_each_add_to_the_product(fitted, unseen):
    def missed(rule):
        statistic = decide(fitted(rule), unseen)[1].statistic
        return (statistic[unseen.genuine] <= np.quantile(statistic[~unseen.genuine], 1 - FAR)).mean()

    assert max(missed("quality-lr"), missed("complete-lr"), missed("copula-lr")) < missed("product-lr")


def test_the_tree_puts_off_a_slow_matcher(awkward):
    table = awkward(300, 2000, 0)
    trees = [fit_tree(prepare(table, Choices({slow: 60.0})), FAR) for slow in ("print", "eye")]
    assert [tree.ask for tree in trees] == ["eye", "print"]


def test_direction_and_failure_marks_are_found(fitted):
    matchers = fitted("tree").matchers
    assert [matchers[name].warp.scale > 0 for name in NAMES] == [True, False, True]
    assert [matchers[name].failures for name in NAMES] == [[], [-1], []]
    assert matchers["eye"].log_ratio(-1) == 0 < matchers["eye"].log_ratio(0)


def test_a_floor_that_mostly_strangers_get_is_a_score_and_not_a_failure():
    normal = np.random.default_rng(0).normal
    genuine, impostor = (np.where(s > 20, s, 0) for s in (normal(40, 10, 500), normal(10, 8, 3000)))
    matcher = fit_marginal(genuine, impostor, 1)
    assert not matcher.failures and matcher.log_ratio(0) == pytest.approx(np.log(0.023 / 0.89), abs=0.7)


def test_message_length_finds_the_number_of_components():
    normal = np.random.default_rng(0).normal
    assert [len(mixture(normal(8 * (np.arange(900) % n), 1))) for n in (1, 2, 3)] == [1, 2, 3]


def test_too_few_strangers_are_told_how_many_are_needed():
    with pytest.raises(DoorvaultError, match="at least 29,956 impostor rows, as from 174 people"):
        allowance(29_955, 1e-4)
    for count in (29_956, 66_306, 266_772):
        most = int(allowance(count, 1e-4) * count)
        assert upper_bound(most, count) <= 1e-4 < upper_bound(most + 1, count)


def test_votes_are_those_of_the_matchers_that_answered():
    evidence = np.array([[1, 2, 3], [3, np.nan, 1], [np.nan, 2, np.nan]]).T
    rows = Rows({}, dict(zip("abc", evidence, strict=True)), dict(zip("abc", evidence, strict=True)))
    found = {kind: Vote(kind=kind, names=list("abc")).fuse(rows).tolist() for kind in ("and", "or", "majority")}
    assert found == {"and": [1, 1, 2], "or": [3, 3, 2], "majority": [2, 1, 2]}


def test_chair_varshney_on_the_encyclopedias_two_sensors():
    """Encyclopedia of Biometrics (2009), "Fusion, Decision-Level": the Gaussians of Table 2, the rates of Table 3."""
    classes = {"1": ((47.375, 43.864), (144.514, 12.843)), "2": ((67.755, 52.633), (251.209, 23.008))}
    table = {"1": (95.945029, 0.13409061, 0.00007790554), "2": (185.799499, 0.01245662, 0.00223574)}
    matchers, sensors = {name: gaussians(*pair) for name, pair in classes.items()}, {}
    for name, (threshold, far, frr) in table.items():
        rates = stats.norm.sf(threshold, *classes[name][0]), stats.norm.cdf(threshold, *classes[name][1])
        assert rates == pytest.approx((far, frr), rel=2e-3)
        sensors[name] = LocalDecision(cut=matchers[name].log_ratio(threshold), far=far, frr=frr)
    votes = np.array(list(product((0, 1), repeat=2)))
    rows = Rows.of(matchers, {name: table[name][0] + 2 * votes[:, n] - 1 for n, name in enumerate(table)})
    statistic = ChairVarshney(kind="chair-varshney", sensors=sensors).fuse(rows)
    far, frr = np.array([row[1:] for row in table.values()]).T
    stranger, owner = np.where(votes, far, 1 - far).prod(axis=1), np.where(votes, 1 - frr, frr).prod(axis=1)
    chosen = []
    for cost in (0.005, 0.02, 1.0):
        every = (np.array(rule) for rule in product((False, True), repeat=4))
        best = min(every, key=lambda rule: cost * stranger[rule].sum() + (2 - cost) * owner[~rule].sum())
        assert ((statistic > bayes_threshold(cost)) == best).all()
        chosen.append(best.astype(int).tolist())
    assert chosen == [[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]  # OR, the first alone, AND


def test_a_dear_false_accept_raises_chair_varshneys_threshold(awkward):
    policy = calibrate(awkward(100, 500, 0), "chair-varshney", 0.2, Choices(false_accept_cost=1.99))
    assert policy.operating_points[0].thresholds[0] == pytest.approx(np.log(199))


def test_dempsters_rule_by_hand():
    rows = Rows.of(dict.fromkeys("ab", gaussians((0, 1), (1, 1))), {"a": np.array([0.75]), "b": np.array([0.4])})
    rule = Belief(
        kind="belief",
        traits=[TraitWeights(weights={"a": 1}, reliability=0.8), TraitWeights(weights={"b": 1}, reliability=0.5)],
    )
    # Masses on owner, stranger and either: (0.6, 0.2, 0.2) and (0.2, 0.3, 0.5).
    agreeing, conflict = 0.6 * 0.2 + 0.6 * 0.5 + 0.2 * 0.2, 0.6 * 0.3 + 0.2 * 0.2
    assert rule.fuse(rows) == pytest.approx([agreeing / (1 - conflict)])


def test_each_way_of_ranking_by_hand():
    scores = {"a": np.array([0.9, 0.5, 0.4, 0.3]), "b": np.array([0.1, 0.6, 0.2, 0.7])}
    rows, posteriors = (
        Rows.of(dict.fromkeys("ab", gaussians((0, 1), (1, 1))), scores),
        {"a": [0.9, 0.06, 0.02], "b": [0.4, 0.3, 0.15]},
    )
    first = [Ranking(method=m, posteriors=posteriors).rank(rows, np.zeros(4, int)).tolist() for m in IDENTIFICATION]
    assert [ranks[1] for ranks in first] == [1, 3, 1, 2, 2]
    assert first[3] == [1, 2, 4, 3]


def test_a_closed_set_always_names_one_and_an_open_set_seldom_names_a_stranger():
    probes, references = np.divmod(np.arange(3600), 60)
    scores = np.random.default_rng(0).normal(5 * (probes == references), 1, (2, 3600))
    table = Comparisons(probes, references, {"a": scores[0], "b": scores[1]})
    closed, open_ = calibrate(table, "hybrid", 1, Choices(closed_set=True)), calibrate(table, "hybrid", 1e-3, Choices())
    twice = table[np.tile(np.arange(3600), 2)]
    for policy, named in ((closed, 60), (open_, 0)):
        assert (policy.decide(policy.operating_points[0], twice)[0] == twice.genuine).all()
        assert policy.decide(policy.operating_points[0], table[~table.genuine])[0].sum() == named
