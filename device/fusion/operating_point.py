"""One operating point of any verification rule. It decides many rows at once, or one visit step by step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from device.fusion.density import Matcher, Model, Positive
from device.fusion.joint import Joint
from device.fusion.rows import Counts, Flags, Fused, Rows
from device.fusion.rules import MOST_MATCHERS, Belief, ChairVarshney, Linear, Names, Product, Vote
from device.fusion.tree import Absent, Node, Score, Walk, walk
from device.schema.decisions import TreeStep

Fusion = Product | Joint | Linear | Vote | ChairVarshney | Belief


class OperatingPoint(Model):
    """A verification rule with its thresholds set for one false-accept rate."""

    far: Positive
    """The highest false-accept rate for one comparison, whichever scores the stranger withholds."""
    extrapolated: bool = True
    """True if the rate comes from the densities' tails, and False if false accepts were counted."""
    tree: Node | None = None
    fusion: Annotated[Fusion, Field(discriminator="kind")] | None = None
    thresholds: list[float] = Field(default=[], max_length=2 * MOST_MATCHERS)
    """What the statistic must pass with 0, 1, 2... scores missing. A tree's statistic is its evidence at "accept"."""
    lacking: list[tuple[Names, float]] = Field(default=[], max_length=8)
    """For a parallel rule, thresholds that take their place when exactly these scores are missing."""

    @model_validator(mode="after")
    def _check(self) -> OperatingPoint:
        if (self.tree is None) == (self.fusion is None) or (self.fusion and not self.thresholds):
            raise ValueError("an operating point needs either a tree, or a fusion and its thresholds")
        if self.thresholds != sorted(self.thresholds):
            raise ValueError("no threshold may fall as more scores are missing")
        if self.tree and self.tree.depth() > MOST_MATCHERS:
            raise ValueError(f"a tree may be at most {MOST_MATCHERS} deep")
        if any(self.tree or not set(names) <= set(self.columns) for names, _ in self.lacking):
            raise ValueError("only a fusion's own matchers can be lacking")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("a fusion may count each matcher only once")
        return self

    @property
    def rule(self) -> Node | Fusion:
        return self.tree or self.fusion  # type: ignore[return-value]

    @property
    def names(self) -> list[str]:
        return sorted(self.rule.matchers()) if isinstance(self.rule, Node) else self.rule.names

    @property
    def columns(self) -> list[str]:
        return columns_of(self.rule)

    def decide(self, rows: Rows) -> tuple[Flags, Fused]:
        """Which rows are accepted, and the combined scores behind those decisions."""
        fused = fuse(self.rule, rows)
        accepted = fused.accepted(self.thresholds)
        for names, threshold in self.lacking:
            exactly = (fused.missing == len(names)) & (rows.missing(names) == len(names))
            accepted = np.where(exactly, fused.statistic > threshold, accepted)
        return accepted, fused


def columns_of(rule: Node | Fusion) -> list[str]:
    if isinstance(rule, Node):
        return sorted(rule.matchers())
    return [*rule.names, *rule.qualities] if isinstance(rule, Joint) else rule.names


def fuse(rule: Node | Fusion, rows: Rows) -> Fused:
    if isinstance(rule, Node):
        return _descend(rule, rows)
    statistic = rule.fuse(rows)
    refused = (rows.missing(rule.names) == len(rule.names)) | np.isnan(statistic)
    asked = np.full(len(rows), len(rule.names))
    seconds = np.full(len(rows), sum(rows.matchers[name].seconds for name in rule.names))
    return Fused(np.where(refused, -np.inf, statistic), asked, rows.missing(columns_of(rule)), seconds)


def _descend(root: Node, rows: Rows) -> Fused:
    """Follows the tree for all rows at once, as `walk` does for one."""
    asked, missing = np.zeros((2, len(rows)), np.intp)
    fused = Fused(np.full(len(rows), -np.inf), asked, missing, np.zeros(len(rows)))

    def visit(node: Node, here: Counts, evidence: np.ndarray, counted: frozenset[str]) -> None:
        if node.ask not in counted:
            ratios = rows.evidence[node.ask][here]
            absent = np.isnan(ratios)
            evidence = evidence + np.where(absent, 0.0, ratios)
            fused.asked[here] += 1
            fused.seconds[here] += rows.matchers[node.ask].seconds
            fused.missing[here[absent]] += 1
        taken = np.searchsorted(node.cuts, evidence, "right")
        for index, child in enumerate(node.branches):
            if child != "reject" and len(chosen := np.flatnonzero(taken == index)):
                if isinstance(child, Node):
                    visit(child, here[chosen], evidence[chosen], counted | {node.ask})
                else:
                    fused.statistic[here[chosen]] = evidence[chosen]

    visit(root, np.arange(len(rows)), np.zeros(len(rows)), frozenset())
    fused.statistic[fused.missing == fused.asked] = -np.inf
    return fused


@dataclass(frozen=True)
class DecisionRule:
    """An operating point together with its matchers' densities, which is all that is needed to decide a visit."""

    point: OperatingPoint
    matchers: Mapping[str, Matcher]

    @property
    def tree(self) -> Node | None:
        return self.point.tree

    def walk(self, scores: Mapping[str, Score]) -> Walk:
        walked = walk(self.tree or self._queue(scores), self.matchers, scores)
        if walked.end != "accept" or not self.point.thresholds:
            return walked
        given = {name: scores.get(name, Absent.UNAVAILABLE) for name in self.point.columns}
        row = {name: np.array([np.nan if isinstance(score, Absent) else score]) for name, score in given.items()}
        if self.point.decide(Rows.of(self.matchers, row))[0].all():
            return walked
        return Walk("reject", None, walked.evidence, (*walked.steps[:-1], TreeStep(kind="reject")))

    def _queue(self, scores: Mapping[str, Score]) -> Node:
        """A parallel rule as a chain of nodes, in the policy's order.

        While no vault is open, every matcher is asked.
        """
        unopened = Absent.UNOPENED in scores.values()
        rest: Any = "reject" if unopened else "accept"
        for name in reversed([name for name in self.matchers if unopened or name in self.point.names]):
            rest = Node(ask=name, cuts=[], branches=[rest], unopened=rest if unopened else "reject")
        return rest
