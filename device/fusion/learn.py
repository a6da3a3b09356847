"""Learns the tree that keeps people waiting least at a given false-accept rate.

With independent matchers, all that matters at a node is which have been asked and the sum L of their log likelihood
ratios. Backward induction over a grid of L gives the best action in each such state, at a cost of

    seconds asked + REFUSAL × P(refusing the owner) + exp(price) × P(accepting a stranger).

A stranger is exp(-L) times as likely as the owner to be in a state. The price is then raised until the rate is met.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from device.fusion.density import Density, Floats, Matcher
from device.fusion.tree import Node

STEP = 0.1  # nats
REACH = 700  # steps either side of no evidence
EVIDENCE = np.arange(-REACH, REACH + 1) * STEP
REFUSAL = 600.0  # a wrong refusal is taken to cost as much as this many seconds of waiting
MOST_BRANCHES = 6


@dataclass(frozen=True)
class EvidenceDistribution:
    """The distribution of a matcher's log likelihood ratio over the grid EVIDENCE, for owners and for strangers."""

    genuine: Floats
    impostor: Floats


def learn(matchers: Mapping[str, Matcher], first: str, far: float, depth: int, rescues: Mapping[str, float]) -> Node:
    """A tree that starts with `first` and asks at most `depth` matchers.

    `rescues` gives, for each other matcher, the share of unopened vaults that open with its help.
    """
    spreads = {name: spread(matcher) for name, matcher in matchers.items()}
    low, high = 0.0, 75.0
    for _ in range(11):
        price = (low + high) / 2
        if false_accept_rate(solve(matchers, spreads, first, depth, price), spreads) > far:
            low = price
        else:
            high = price
    unopened = _rescue({name: share for name, share in rescues.items() if name != first}, matchers, depth - 1)
    return solve(matchers, spreads, first, depth, high).model_copy(update={"unopened": unopened})


def false_accept_rate(tree: Node, spreads: Mapping[str, EvidenceDistribution]) -> float:
    """The tree's false-accept rate, for the worst choice of matchers that a stranger could withhold."""
    axes = {name: axis for axis, name in enumerate(sorted(tree.matchers()))}

    def branch(node: Node, evidence: Floats) -> Floats:
        """The share accepted, with an axis for each matcher: shown, withheld."""
        accepted = np.zeros((1,) * len(axes))
        edges = [0, *np.searchsorted(EVIDENCE, node.cuts), len(EVIDENCE)]
        for child, low, high in zip(node.branches, edges, edges[1:], strict=False):
            if child == "accept":
                accepted = accepted + evidence[low:high].sum()
            elif isinstance(child, Node) and evidence[low:high].any():
                withheld = np.zeros(len(EVIDENCE))
                withheld[low:high] = evidence[low:high]
                ways = branch(child, _add(evidence[low:high], low, spreads[child.ask])), branch(child, withheld)
                accepted = accepted + np.concatenate(np.broadcast_arrays(*ways), axes[child.ask])
        return accepted

    return float(branch(tree, _add(np.ones(1), REACH, spreads[tree.ask])).max())


def _add(arriving: Floats, start: int, matcher: EvidenceDistribution) -> Floats:
    """The distribution of strangers' evidence after one more matcher. `arriving` begins at step `start` of the grid."""
    summed = np.convolve(arriving, matcher.impostor)
    steps = np.clip(np.arange(len(summed)) + start - REACH, 0, 2 * REACH)
    return np.bincount(steps, summed, len(EVIDENCE)).astype(float)


def spread(matcher: Matcher) -> EvidenceDistribution:
    low, high = matcher.span
    scores = np.linspace(low - 2 * (high - low), high + 2 * (high - low), 40_000)
    ratios = np.append(np.interp(scores, matcher.grid, matcher.curve), list(matcher.discrete.values()))
    # Rounding up overstates strangers' evidence, which is the safe side.
    bins = np.clip(np.ceil(ratios / STEP), -REACH, REACH).astype(np.intp) + REACH

    def of(density: Density) -> np.ndarray:
        smooth = np.exp(density.log_pdf(scores)) * (scores[1] - scores[0])
        return np.bincount(bins, np.append(smooth, [density.mass(v) for v in matcher.discrete]), len(EVIDENCE))

    genuine = of(matcher.genuine)
    return EvidenceDistribution(genuine / genuine.sum(), of(matcher.impostor))


def solve(
    matchers: Mapping[str, Matcher],
    spreads: Mapping[str, EvidenceDistribution],
    first: str | None,
    depth: int,
    price: float,
) -> Node:
    """The best tree at this price. With no `first`, it begins with whichever matcher makes it cheapest."""
    ends = {"reject": np.full(len(EVIDENCE), REFUSAL), "accept": np.exp(price - EVIDENCE)}

    @cache
    def costs(asked: frozenset[str]) -> dict[str, Floats]:
        names = sorted(set(matchers) - asked) if len(asked) < depth else []
        return ends | {name: asking(name, asked | {name} if len(asked) + 1 < depth else None) for name in names}

    @cache
    def asking(name: str, asked: frozenset[str] | None) -> Floats:
        """The expected cost of asking `name`.

        `asked` is None for the last question, where the history does not matter.
        """
        later = np.pad(np.min(list((costs(asked) if asked else ends).values()), axis=0), REACH, "edge")
        low, high = np.flatnonzero(spreads[name].genuine)[[0, -1]]
        expected = np.correlate(later[low : high + len(EVIDENCE)], spreads[name].genuine[low : high + 1], "valid")
        return matchers[name].seconds + expected

    def node(name: str, asked: frozenset[str], least: float) -> Node:
        """Builds a node. `least` is the lowest evidence that can arrive here, so lower values get no branch."""
        least += min(0.0, matchers[name].curve[0], *matchers[name].discrete.values())
        options = dict(costs(asked))
        while True:
            actions = [list(options)[i] for i in np.argmin(list(options.values()), axis=0)]
            if len(runs := list(_runs(actions, least))) <= MOST_BRANCHES:
                break
            # Matchers of nearly equal value alternate, making too many branches. Drop the one that is best least often.
            del options[min(sorted(options.keys() - ends), key=actions.count)]
        branches = [act if act in ends else node(act, asked | {act}, cut) for cut, act in runs]
        return Node.model_validate({"ask": name, "cuts": [cut for cut, _ in runs[1:]], "branches": branches})

    first = first or min(matchers, key=lambda name: costs(frozenset())[name][REACH])
    return node(first, frozenset([first]), 0.0)


def _runs(actions: list[str], least: float) -> Iterator[tuple[float, str]]:
    """Where each run of one action starts."""
    start = max(int(np.searchsorted(EVIDENCE, least)) - 1, 0)
    for i in range(start, len(actions)):
        if i == start or actions[i] != actions[i - 1]:
            yield round(float(EVIDENCE[i]), 1), actions[i]


def _rescue(shares: Mapping[str, float], matchers: Mapping[str, Matcher], depth: int) -> Node | str:
    """The branch for when no vault has opened.

    It asks first for the matcher that opens most vaults per second, for as long as that is worth the wait.
    """
    worthwhile = [name for name, share in shares.items() if share * REFUSAL > matchers[name].seconds]
    if not worthwhile or depth == 0:
        return "reject"
    name = max(worthwhile, key=lambda name: shares[name] / matchers[name].seconds)
    rest = _rescue({other: share for other, share in shares.items() if other != name}, matchers, depth - 1)
    return Node.model_validate({"ask": name, "cuts": [], "branches": ["reject"], "unopened": rest})
