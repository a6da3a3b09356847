"""Chooses the decision rule: the policy's own, or a learned tree for someone with traits that the policy lacks."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

from device.fusion.density import Matcher
from device.fusion.learn import learn
from device.fusion.operating_point import DecisionRule, OperatingPoint
from device.fusion.policy import Policy
from device.schema.samples import FINGERS
from device.traits.registry import shipped_densities

DEPTH = 4


class RuleSelector:
    """Gives the decision rule for a false-accept rate and a set of traits."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._learned: dict[tuple[float, tuple[str, ...]], DecisionRule] = {}

    def knows(self, trait: str) -> bool:
        """A policy that leaves out a second finger or the face has chosen to."""
        return trait in (*FINGERS, "face") or trait in self._policy.matchers

    def matchers(self, names: Iterable[str]) -> dict[str, Matcher]:
        """Those of them that have densities."""
        own = self._policy.matchers
        return {name: own.get(name) or _shipped(name) for name in names if name in own or not self.knows(name)}

    def select(self, rate: float, keys: Sequence[str], auxiliary: Sequence[str]) -> DecisionRule | None:
        names = (*keys, *auxiliary)
        if keys[0] in FINGERS and all(map(self.knows, names)):
            return self._policy.decision_rule(rate)
        far = 10 ** (math.floor(2 * math.log10(rate)) / 2)
        if (far, names) not in self._learned:
            matchers = self.matchers(names)
            tree = learn(matchers, keys[0], far, DEPTH, {})
            self._learned[far, names] = DecisionRule(OperatingPoint(far=far, tree=tree), matchers)
        return self._learned[far, names]


@cache
def _shipped(trait: str) -> Matcher:
    return Matcher.model_validate_json(shipped_densities(trait))
