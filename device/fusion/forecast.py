"""What a policy would do at a door, and the checks that it must pass before it runs one. Needs numpy alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from device.errors import DoorvaultError
from device.fusion.density import Matcher
from device.fusion.operating_point import Rung
from device.fusion.policy import Policy
from device.fusion.rows import Rows
from device.fusion.simulate import owners, strangers
from device.fusion.thresholds import Strangers, withholdings

FIRST = "finger"
USABLE = 0.5
"""The least share of owners that a rung must accept, whatever they lack but the first matcher."""
HEADROOM = 10  # times as many fingers as are enrolled now
SAMPLING_ERROR = 1.15


@dataclass(frozen=True)
class Forecast:
    """Shares of owners, drawn from densities."""

    accepted: float
    at_once: float
    """Accepted on the first matcher alone."""
    seconds: float
    worst: float
    """Accepted, of those who lack the most costly set of other matchers."""
    lacking: tuple[str, ...]


def forecast(policy: Policy, rung: Rung, truth: Mapping[str, Matcher]) -> Forecast:
    rows = Rows.of(policy.matchers, owners(truth))
    accepted, fused = rung.decide(rows)
    worst, lacking = min(
        (float(rung.decide(rows.without(names))[0].mean()), names) for names in withholdings(rung.columns, [FIRST])
    )
    at_once = accepted & (fused.asked == 1)
    return Forecast(float(accepted.mean()), float(at_once.mean()), float(fused.seconds.mean()), worst, lacking)


def strangers_before(policy: Policy, truth: Mapping[str, Matcher]) -> Strangers:
    """Strangers as `truth` describes them, with the evidence that `policy` sees in their scores."""
    drawn = strangers(truth, FIRST, seed=1)
    return Strangers(Rows.of(policy.matchers, drawn.rows.scores), drawn.weights, drawn.kept)


def false_accepts(rung: Rung, drawn: Strangers) -> float:
    """The worst over what they may withhold."""
    shown = (drawn.rows.without(names) for names in withholdings(rung.columns, drawn.kept))
    return max(drawn.rate(rung.decide(rows)[0]) for rows in shown)


def vet(policy: Policy, shipped: Policy, rate: float) -> None:
    """Raises DoorvaultError unless the policy can run a door that allows each comparison this rate."""
    if policy.ranking:
        raise DoorvaultError(f"{policy.rule} is a rule for identification, and the door verifies")
    if unknown := {*policy.matchers, *(name for rung in policy.ladder for name in rung.columns)} - set(
        shipped.matchers
    ):
        raise DoorvaultError(f"the policy has {min(unknown)[:40]}; a door's has only {', '.join(shipped.matchers)}")
    if next(iter(policy.matchers)) != FIRST or any(FIRST not in rung.names for rung in policy.ladder):
        raise DoorvaultError(f"a door's policy must begin with {FIRST}")
    if policy.reach > rate / HEADROOM:
        raise DoorvaultError(
            f"{policy.rule} reaches {policy.reach:.2g} a comparison, and this door needs {rate / HEADROOM:.2g}, to "
            f"allow for {HEADROOM} times its fingers; try `doorvault policy fit` with another rule"
        )
    drawn = strangers_before(policy, shipped.matchers)
    for rung in policy.ladder:
        if not (found := false_accepts(rung, drawn)) <= rung.far * SAMPLING_ERROR:
            raise DoorvaultError(
                f"the policy states {rung.far:.2g}, but would accept {found:.2g} of the strangers that the shipped one "
                "was fitted on"
            )
        require_usable(policy, rung)


def require_usable(policy: Policy, rung: Rung) -> None:
    if (seen := forecast(policy, rung, policy.matchers)).worst < USABLE:
        whom = f" who lack {' and '.join(seen.lacking)}" if seen.lacking else ""
        raise DoorvaultError(f"at {rung.far:.2g}, {policy.rule} would refuse {1 - seen.worst:.0%} of owners{whom}")
