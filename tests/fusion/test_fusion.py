import json
import subprocess
import sys

import numpy as np
import pytest

from device.errors import DoorvaultError
from device.fusion.fitting.tail import fit_tail
from device.fusion.learn import learn
from device.fusion.policy import Policy
from device.fusion.tree import Absent, Node, walk
from device.recognition.setup import load_policy
from sim.bench.common.densities import fit_matcher

SEPARATION = {"a": 4.0, "b": 3.0, "c": 3.0}
SECONDS = {"a": 1.0, "b": 0.5, "c": 5.0}


@pytest.fixture(scope="module")
def matchers():
    normal = np.random.default_rng(0).normal
    return {n: fit_matcher(normal(d, 1, 2000), normal(0, 1, 5000), SECONDS[n]) for n, d in SEPARATION.items()}


def ends(tree, matchers, genuine, count, withheld=()):
    scores = np.random.default_rng(1).normal(size=(count, 3)) + genuine * np.array(list(SEPARATION.values()))
    absent = dict.fromkeys(withheld, Absent.UNAVAILABLE)
    return [walk(tree, matchers, dict(zip(SEPARATION, row, strict=True)) | absent) for row in scores]


def depth(node):
    return 1 + max(map(depth, [*node.branches, node.unopened])) if isinstance(node, Node) else 0


def test_the_ratio_of_two_gaussians_is_recovered(matchers):
    for score in (1.0, 2.0):
        assert matchers["a"].log_ratio(score) == pytest.approx(4 * score - 8, abs=0.5)


def test_a_higher_score_never_counts_for_less():
    normal = np.random.default_rng(0).normal
    for genuine_sigma in (0.3, 4):  # the true ratio turns back at one end
        matcher = fit_matcher(normal(5, genuine_sigma, 2000), normal(0, 1, 2000), 1)
        ratios = [matcher.log_ratio(score) for score in np.linspace(-50, 50, 500)]
        assert np.all(np.diff(ratios) >= 0) and ratios[0] < 0 < ratios[-1]


def test_a_failure_mark_is_a_discrete_component():
    normal = np.random.default_rng(0).normal
    genuine, impostor = np.append(normal(5, 1, 900), [-1.0] * 100), np.append(normal(0, 1, 1600), [-1.0] * 400)
    matcher = fit_matcher(genuine, impostor, 1)
    assert matcher.log_ratio(-1.0) == pytest.approx(np.log(0.1 / 0.2), abs=0.02)
    assert matcher.log_ratio(-1.001) < -5


def test_the_tail_errs_on_the_safe_side_even_when_it_is_exponential():
    tail = fit_tail(np.random.default_rng(0).exponential(size=20_000))
    assert tail.start + tail.scale * np.log(tail.mass / 1e-9) > -np.log(1e-9)


@pytest.mark.parametrize("withheld", [(), ("b",), ("b", "c")])
def test_the_tree_meets_its_rate_on_new_strangers_whatever_they_withhold(matchers, withheld):
    tree = learn(matchers, "a", 5e-3, 3, {})
    assert sum(w.end == "accept" for w in ends(tree, matchers, False, 10_000, withheld)) <= 50


def test_the_tree_accepts_more_owners_than_one_matcher_could(matchers):
    walks = ends(learn(matchers, "a", 1e-3, 3, {}), matchers, True, 1000)
    alone = ends(learn(matchers, "a", 1e-3, 1, {}), matchers, True, 1000)
    assert np.mean([w.end == "accept" for w in walks]) > 0.93 > np.mean([w.end == "accept" for w in alone])


def test_strong_evidence_accepts_at_once_and_middling_evidence_asks_for_the_face():
    policy = load_policy()
    walks = [walk(policy.operating_point(1e-8).tree, policy.matchers, {"finger": score}) for score in (60.0, 22.0)]
    assert [(w.end, w.wanted) for w in walks] == [("accept", None), ("ask", "face")]


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_depth_is_controlled(matchers, limit):
    assert depth(learn(matchers, "a", 1e-4, limit, {"b": 0.5, "c": 0.5})) == limit


def test_an_unopened_vault_asks_for_the_cheapest_help_and_can_only_ask_or_reject(matchers):
    tree = learn(matchers, "a", 1e-3, 3, {"b": 0.5, "c": 0.6})
    seen = [walk(tree, matchers, dict.fromkeys("abc"[:n], Absent.UNOPENED)) for n in (1, 2, 3)]
    assert [(w.end, w.wanted) for w in seen] == [("ask", "b"), ("ask", "c"), ("reject", None)]


def test_the_shipped_ladder_grows_stricter_and_ends():
    policy = load_policy()
    early = [policy.operating_point(far).tree.cuts[-1] for far in (1e-5, 1e-7, 1e-9, 1e-11)]
    assert early == sorted(set(early)) and policy.operating_point(1e-20) is None
    assert "crossmatch" not in policy.fitted_on


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p.update(format=3), "format"),
        (lambda p: p["ladder"][0]["tree"].update(ask="iris"), "iris"),
        (lambda p: p["ladder"][0]["tree"].update(unopened="accept"), "unopened"),
        (lambda p: p["ladder"][0]["tree"]["cuts"].append(99), "one more branch"),
        (lambda p: p["matchers"]["face"].update(seconds=float("nan")), "seconds"),
    ],
)
def test_a_bad_policy_names_its_fault(change, cause):
    policy = json.loads(load_policy().model_dump_json(by_alias=True))
    change(policy)
    with pytest.raises(DoorvaultError, match=cause):
        Policy.parse(json.dumps(policy))


def test_deep_nesting_is_refused():
    with pytest.raises(DoorvaultError, match="not valid"):
        Policy.parse("[" * 100_000)


def test_a_policy_is_walked_without_the_fitting_libraries():
    code = "import sys, device.fusion.policy; print({'scipy', 'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_many_matchers_of_nearly_equal_worth_still_make_a_tree(matchers):
    many = matchers | {f"d{n}": matchers["b"].model_copy(update={"seconds": 0.5 + n * 1e-12}) for n in range(5)}
    assert depth(learn(many, "a", 1e-9, 4, {})) == 4
