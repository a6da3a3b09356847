"""The parallel rules. Each turns all of a comparison's scores into one statistic, which rises with every score."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from device.fusion.density import Floats, Model, Positive
from device.fusion.rows import Rows

MOST_MATCHERS = 16
Names = Annotated[list[str], Field(min_length=1, max_length=MOST_MATCHERS)]
Rate = Annotated[float, Field(gt=0, lt=1)]


class Product(Model):
    """The product rule: the sum of each matcher's log likelihood ratio."""

    kind: Literal["product"]
    names: Names

    def fuse(self, rows: Rows) -> Floats:
        return np.nansum([rows.evidence[name] for name in self.names], axis=0)


class Term(Model):
    """How one matcher's score is centred, capped and weighted in a linear rule."""

    centre: float
    """A stranger's median score, which is also what a missing one counts as."""
    weight: float
    cap: float | None = None


class Linear(Model):
    """A rule that sums weighted scores: either normalised scores, or a linear SVM's margin."""

    kind: Literal["linear"]
    terms: dict[str, Term] = Field(min_length=1, max_length=MOST_MATCHERS)
    warped: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.terms)

    def fuse(self, rows: Rows) -> Floats:
        total = np.zeros(len(rows))
        for name, term in self.terms.items():
            scores = rows.matchers[name].warped(rows.scores[name]) if self.warped else rows.scores[name]
            total += np.nan_to_num(term.weight * (np.clip(scores, -np.inf, term.cap) - term.centre))
        return total


class Vote(Model):
    """A rule in which each matcher votes yes if its evidence passes the threshold.

    The combined score is the evidence of the matcher whose vote decides.
    """

    kind: Literal["and", "or", "majority"]
    names: Names

    def fuse(self, rows: Rows) -> Floats:
        rising = np.sort([rows.evidence[name] for name in self.names], axis=0)  # NaN sorts last.
        last = len(self.names) - 1 - rows.missing(self.names)
        casting = {"and": np.zeros_like(last), "or": last, "majority": last // 2}[self.kind]
        return rising[casting, np.arange(len(rows))]


class LocalDecision(Model):
    """One matcher's yes-or-no decision in the Chair-Varshney rule, with its error rates."""

    cut: float
    """The evidence above which it says yes."""
    far: Rate
    frr: Rate


class ChairVarshney(Model):
    """The Chair-Varshney rule: the log likelihood ratio of the matchers' independent yes-or-no decisions."""

    kind: Literal["chair-varshney"]
    sensors: dict[str, LocalDecision] = Field(min_length=1, max_length=MOST_MATCHERS)

    @property
    def names(self) -> list[str]:
        return list(self.sensors)

    def fuse(self, rows: Rows) -> Floats:
        total = np.zeros(len(rows))
        for name, sensor in self.sensors.items():
            total += (rows.evidence[name] > sensor.cut) * math.log((1 - sensor.frr) / sensor.far)
            total += (rows.evidence[name] <= sensor.cut) * math.log(sensor.frr / (1 - sensor.far))
        return total


def bayes_threshold(false_accept_cost: float) -> float:
    """The threshold with the least expected cost, for equal priors and two error costs that add up to 2."""
    return math.log(false_accept_cost / (2 - false_accept_cost))


class TraitWeights(Model):
    """One trait in Dempster's rule: the weights of its matchers, and how reliable it is."""

    weights: dict[str, Positive] = Field(min_length=1, max_length=MOST_MATCHERS)
    reliability: Rate


class Belief(Model):
    """A weighted mean within each trait, then Dempster's rule across traits. The statistic is the belief in the owner.

    A trait with mean s and reliability r puts the masses rs on the owner, r(1 - s) on a stranger and 1 - r on either.
    Dempster's rule multiplies commonalities: Q(owner) = m(owner) + m(either), likewise Q(stranger), and Q(either).
    """

    kind: Literal["belief"]
    traits: list[TraitWeights] = Field(min_length=1, max_length=MOST_MATCHERS)

    @property
    def names(self) -> list[str]:
        return [name for trait in self.traits for name in trait.weights]

    def fuse(self, rows: Rows) -> Floats:
        owner, stranger, either = np.ones((3, len(rows)))
        for trait in self.traits:
            weighted = np.nansum([weight * unit(rows, name) for name, weight in trait.weights.items()], axis=0)
            shown = np.sum([weight * ~np.isnan(rows.scores[name]) for name, weight in trait.weights.items()], axis=0)
            mean, reliability = weighted / np.maximum(shown, 1e-300), trait.reliability * (shown > 0)
            owner *= 1 - reliability * (1 - mean)
            stranger *= 1 - reliability * mean
            either *= 1 - reliability
        return (owner - either) / (owner + stranger - either)


def unit(rows: Rows, name: str) -> Floats:
    """The scores, from 0 to 1 over the matcher's span."""
    matcher = rows.matchers[name]
    return np.interp(matcher.warped(rows.scores[name]), matcher.span, (0, 1))
