import numpy as np
import pytest
from scipy import stats

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Density, Gaussian, Matcher
from device.fusion.fitting import site
from device.fusion.fitting.training import Choices
from device.fusion.forecast import forecast, vet
from device.fusion.policy import Policy
from device.fusion.simulate import strangers
from device.fusion.tree import Node
from device.service.policy import shipped_policy

SHIPPED = shipped_policy()


def door_scores(impostor_sigma):
    genuine = np.arange(3200) < 200
    normal = np.random.default_rng(0).normal
    finger = np.where(genuine, normal(70, 20, 3200), normal(0, impostor_sigma, 3200))
    face = np.where(genuine, normal(0.8, 0.03, 3200), normal(0.1, 0.02, 3200))
    return Comparisons(np.arange(3200), np.where(genuine, np.arange(3200), -1), {"finger": finger, "face": face})


def test_sampled_strangers_give_rates_known_in_closed_form():
    normal = Density(mixture=[Gaussian(weight=1, mean=0, sigma=1)])
    matchers = dict.fromkeys("abc", Matcher(genuine=normal, impostor=normal, span=(0, 1), seconds=1))
    apart, together = strangers(matchers, "a"), strangers(matchers, "a", 0.5 + 0.5 * np.eye(3))
    a, b, c = apart.rows.scores.values()
    for drawn, accepted, exact in (
        (apart, a > 7, stats.norm.sf(7)),
        (apart, np.minimum(a, b) > 4.5, stats.norm.sf(4.5) ** 2),
        (apart, np.min([a, b, c], axis=0) > 3.5, stats.norm.sf(3.5) ** 3),
        (apart, a + b + c > 11, stats.norm.sf(11 / 3**0.5)),
        (together, a + b + c > 15, stats.norm.sf(15 / 6**0.5)),
    ):
        assert drawn.rate(accepted) / exact == pytest.approx(1, abs=0.15)


def test_tame_strangers_loosen_nothing_and_wild_ones_tighten():
    tame, wild = (site.from_scores(door_scores(sigma), SHIPPED) for sigma in (0.5, 6))
    scores = np.linspace(5, 60, 50)
    shipped, *fitted = (matchers["finger"].impostor.log_pdf(scores) for matchers in (SHIPPED.matchers, tame, wild))
    assert (fitted[0] >= shipped - 1e-9).all() and (fitted[1][10:] > shipped[10:] + 1).all()
    assert wild["finger2"].impostor == wild["finger"].impostor
    assert 4 < tame["face"].log_ratio(1.0) <= SHIPPED.matchers["face"].log_ratio(1.0)


def test_the_low_scores_that_the_log_never_saw_are_put_back():
    def below_20(weak):
        gathered = {"finger": np.random.default_rng(0).uniform(30, 90, 500).tolist()}
        parts = site.from_use(gathered, weak, SHIPPED, SHIPPED.decision_rule(1e-9), SHIPPED)["finger"].genuine.mixture
        return sum(part.weight * stats.norm.cdf(20, part.mean, part.sigma) for part in parts)

    assert below_20(0) < 0.05 < 0.12 < below_20(100)
    with pytest.raises(DoorvaultError, match=r"at least 50 .* there are 3"):
        site.from_use({"finger": [50.0] * 3}, 0, SHIPPED, SHIPPED.decision_rule(1e-9), SHIPPED)


def test_a_sum_can_run_a_door_for_those_without_a_face_too():
    policy = site.fit_door("sum-minmax", SHIPPED.matchers, ["finger", "face"], Choices(), SHIPPED, "")
    vet(Policy.parse(policy.dump()), SHIPPED, 1e-8)
    assert all(point.extrapolated for point in policy.operating_points)
    assert forecast(policy, policy.operating_point(1e-8), policy.matchers).worst > 0.85


def test_a_rule_that_cannot_reach_the_doors_rate_is_refused():
    policy = site.fit_door("and", SHIPPED.matchers, ["finger", "face"], Choices(), SHIPPED, "")
    with pytest.raises(DoorvaultError, match=r"and reaches .* this door needs 1e-12"):
        vet(policy, SHIPPED, 1e-11)
    assert policy.decision_rule(1e-6).tree is None and policy.decision_rule(1e-12).tree.ask == "finger"


@pytest.mark.parametrize(("cut", "cause"), [(5, "states 1e-13, but would accept"), (99, "would refuse 100% of owners")])
def test_a_policy_that_is_looser_than_it_states_or_refuses_everyone_is_refused(cut, cause):
    point = SHIPPED.operating_points[-1].model_copy(
        update={"tree": Node(ask="finger", cuts=[cut], branches=["reject", "accept"])}
    )
    with pytest.raises(DoorvaultError, match=cause):
        vet(SHIPPED.model_copy(update={"operating_points": [point]}), SHIPPED, 1e-8)
