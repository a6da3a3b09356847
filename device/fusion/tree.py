"""The decision tree over marginal log likelihood ratios, and the walk through it.

A node asks for one matcher, adds its log likelihood ratio to the evidence so far, and branches on the sum.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from pydantic import Field, model_validator

from device.fusion.density import Matcher, Model
from device.schema.decisions import TreeStep

Leaf = Literal["accept", "reject"]


class Absent(Enum):
    """The answers of a matcher that has no score."""

    UNOPENED = "unopened"
    UNAVAILABLE = "unavailable"


Score = float | Absent


class Node(Model):
    """A node of the tree: the matcher that it asks for, and where each amount of evidence leads."""

    ask: str
    cuts: list[float] = Field(max_length=16)
    branches: list[Node | Leaf] = Field(max_length=17)
    """Branch i is taken when i of the cuts are at or below the evidence."""
    unopened: Node | Literal["reject"] = "reject"

    @model_validator(mode="after")
    def _check(self) -> Node:
        if len(self.branches) != len(self.cuts) + 1 or self.cuts != sorted(self.cuts):
            raise ValueError("a node needs rising cuts, and one more branch than cuts")
        return self

    def matchers(self) -> set[str]:
        return {self.ask}.union(*(child.matchers() for child in self._below()))

    def depth(self) -> int:
        return 1 + max((child.depth() for child in self._below()), default=0)

    def _below(self) -> list[Node]:
        return [child for child in [*self.branches, self.unopened] if isinstance(child, Node)]


@dataclass(frozen=True)
class Walk:
    """Where the tree led with the scores so far, and the steps on the way."""

    end: Literal["accept", "reject", "ask"]
    wanted: str | None
    evidence: float
    steps: tuple[TreeStep, ...]


def walk(root: Node, matchers: Mapping[str, Matcher], scores: Mapping[str, Score]) -> Walk:
    """Goes from the root to a leaf, or to the first matcher that is not in `scores`."""
    node: Node | Leaf = root
    steps: list[TreeStep] = []
    evidence, counted = 0.0, set()
    while isinstance(node, Node):
        if (trait := node.ask) not in scores:
            return Walk("ask", trait, evidence, (*steps, TreeStep(kind="ask", trait=trait)))
        score = scores[trait]
        is_new = trait not in counted
        if is_new and not isinstance(score, Absent):
            evidence += matchers[trait].log_ratio(score)
            counted.add(trait)
        branch = int(sum(evidence >= cut for cut in node.cuts))
        if isinstance(score, Absent):
            steps.append(TreeStep(kind=score.value, trait=trait, branch=branch))
        elif is_new:
            rounded = float(f"{score:.3g}"), round(float(evidence), 1)
            steps.append(TreeStep(kind="scored", trait=trait, score=rounded[0], evidence=rounded[1], branch=branch))
        node = node.unopened if score is Absent.UNOPENED else node.branches[branch]
    return Walk(node, None, evidence, (*steps, TreeStep(kind=node)))
