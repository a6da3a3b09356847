"""Predicts how a policy would perform at a door, and checks that it is safe to use. Needs only numpy."""

from collections.abc import Mapping
from dataclasses import dataclass

from device.errors import DoorvaultError
from device.fusion.density import Matcher
from device.fusion.operating_point import OperatingPoint
from device.fusion.policy import Policy
from device.fusion.rows import Rows
from device.fusion.simulate import owners, strangers
from device.fusion.thresholds import Strangers, withholdings

FIRST = "finger"
USABLE = 0.5
"""The least share of owners that an operating point must accept, even if they have only the first matcher."""
HEADROOM = 10  # a policy must still meet the door's rate with this many times the fingers now enrolled
SAMPLING_ERROR = 1.15


@dataclass(frozen=True)
class Forecast:
    """How an operating point would treat genuine visits, simulated from the score densities."""

    accepted: float
    at_once: float
    """The share accepted on the first matcher alone."""
    seconds: float
    worst: float
    """The share accepted in the worst case, which is that people lack the matchers in `lacking`."""
    lacking: tuple[str, ...]


def forecast(policy: Policy, point: OperatingPoint, truth: Mapping[str, Matcher]) -> Forecast:
    rows = Rows.of(policy.matchers, owners(truth))
    accepted, fused = point.decide(rows)
    cases = withholdings(point.columns, [FIRST])
    worst, lacking = min((float(point.decide(rows.without(names))[0].mean()), names) for names in cases)
    at_once = accepted & (fused.asked == 1)
    return Forecast(float(accepted.mean()), float(at_once.mean()), float(fused.seconds.mean()), worst, lacking)


def strangers_before(policy: Policy, truth: Mapping[str, Matcher]) -> Strangers:
    """Simulated impostors, whose scores are drawn from `truth` and turned into evidence by `policy`."""
    drawn = strangers(truth, FIRST, seed=1)
    return Strangers(Rows.of(policy.matchers, drawn.rows.scores), drawn.weights, drawn.kept)


def false_accepts(point: OperatingPoint, drawn: Strangers) -> float:
    """The operating point's false-accept rate, for the worst choice of scores that an impostor could withhold."""
    shown = (drawn.rows.without(names) for names in withholdings(point.columns, drawn.kept))
    return max(drawn.rate(point.decide(rows)[0]) for rows in shown)


def vet(policy: Policy, shipped: Policy, rate: float) -> None:
    """Raises DoorvaultError unless the policy can run a door that allows each comparison this rate."""
    if policy.ranking:
        raise DoorvaultError(f"{policy.rule} is a rule for identification, and the door verifies")
    used = {*policy.matchers, *(name for point in policy.operating_points for name in point.columns)}
    if unknown := used - set(shipped.matchers):
        raise DoorvaultError(f"the policy has {min(unknown)[:40]}; a door's has only {', '.join(shipped.matchers)}")
    if next(iter(policy.matchers)) != FIRST or any(FIRST not in point.names for point in policy.operating_points):
        raise DoorvaultError(f"a door's policy must begin with {FIRST}")
    if policy.reach > rate / HEADROOM:
        raise DoorvaultError(
            f"{policy.rule} reaches {policy.reach:.2g} a comparison, and this door needs {rate / HEADROOM:.2g}, to "
            f"allow for {HEADROOM} times its fingers; try `doorvault policy fit` with another rule"
        )
    drawn = strangers_before(policy, shipped.matchers)
    for point in policy.operating_points:
        if not (found := false_accepts(point, drawn)) <= point.far * SAMPLING_ERROR:
            raise DoorvaultError(
                f"the policy states {point.far:.2g}, but would accept {found:.2g} of the strangers that the shipped "
                "one was fitted on"
            )
        require_usable(policy, point)


def require_usable(policy: Policy, point: OperatingPoint) -> None:
    if (seen := forecast(policy, point, policy.matchers)).worst < USABLE:
        whom = f" who lack {' and '.join(seen.lacking)}" if seen.lacking else ""
        raise DoorvaultError(f"at {point.far:.2g}, {policy.rule} would refuse {1 - seen.worst:.0%} of owners{whom}")
