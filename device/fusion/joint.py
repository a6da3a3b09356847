"""Likelihood ratios of joint densities, adjusted so that a higher score never gives less evidence.

A ratio of two mixtures can fall again where one Gaussian has the wider tail. So the ratio is tabulated on a lattice,
and each point is lowered to the least of those above it. Multilinear interpolation keeps that order exactly.
"""

from __future__ import annotations

import math
from functools import cached_property, reduce
from itertools import product
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from device.fusion.density import Density, Floats, Matcher, Model, Positive
from device.fusion.rows import Rows
from device.fusion.rules import MOST_MATCHERS

WIDEST = 4
KNOTS = {2: 96, 3: 40, 4: 20}
"""The number of lattice points along each axis, for each number of axes."""
INDEPENDENT = 0.5
"""The share of each joint density that is the product of its marginals, whose tails are heavy and better known."""

Vector = Annotated[list[float], Field(min_length=2, max_length=WIDEST)]


class Component(Model):
    """One multivariate Gaussian in a joint density."""

    weight: Positive
    mean: Vector
    covariance: list[Vector] = Field(max_length=WIDEST)

    @model_validator(mode="after")
    def _check(self) -> Component:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.mean)}:
            raise ValueError("a covariance must be square, and as wide as the mean")
        if not np.linalg.eigvalsh(self.covariance).min() > 1e-12:
            raise ValueError("a covariance must be positive definite")
        return self

    def log_pdf(self, axes: list[Floats], kept: list[int]) -> Floats:
        """The log density of the marginal over the `kept` dimensions, on an open mesh."""
        root = np.linalg.cholesky(np.array(self.covariance))[kept]
        precision = np.linalg.inv(root @ root.T)
        offsets = [axis - self.mean[k] for axis, k in zip(axes, kept, strict=True)]
        distance = sum(
            a * sum(p * b for p, b in zip(row, offsets, strict=True)) for a, row in zip(offsets, precision, strict=True)
        )
        return math.log(self.weight) + (np.linalg.slogdet(precision / (2 * math.pi))[1] - distance) / 2


class Block(Model):
    """The joint densities of matchers that depend on each other, or of one matcher and its quality."""

    names: list[str] = Field(min_length=1, max_length=WIDEST)
    quality: tuple[str, Matcher] | None = None
    """The quality column's name and model. It is the last dimension, and gives no evidence by itself."""
    copula: bool = False
    """If true, the components describe the scores' normal quantiles, and the marginals are the matchers' own."""
    genuine: list[Component] = Field(default=[], max_length=8)
    impostor: list[Component] = Field(default=[], max_length=8)

    @model_validator(mode="after")
    def _check(self) -> Block:
        widths = {len(part.mean) for part in self.genuine + self.impostor}
        if len(self.columns) > 1 and not (self.genuine and self.impostor and widths == {len(self.columns)}):
            raise ValueError("a block needs components of its own width, for both classes")
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.names, self.quality[0]] if self.quality else self.names

    @cached_property
    def _lattices(self) -> dict[tuple[int, ...], Floats]:
        return {}

    def fuse(self, rows: Rows) -> Floats:
        """Each row's log likelihood ratio. Missing scores are integrated out."""
        matchers = [rows.matchers[name] for name in self.names] + ([self.quality[1]] if self.quality else [])
        patterns = sum(~np.isnan(rows.scores[name]) << k for k, name in enumerate(self.columns))
        ratios = np.zeros(len(rows))
        for pattern in np.flatnonzero(np.bincount(patterns)):
            chosen, kept = patterns == pattern, [k for k in range(len(matchers)) if pattern >> k & 1]
            if len(kept) > 1:
                if tuple(kept) not in self._lattices:
                    self._lattices[tuple(kept)] = self._tabulate([matchers[k] for k in kept], kept)
                places = [(matchers[k].warped(rows.scores[self.columns[k]][chosen]), matchers[k].span) for k in kept]
                ratios[chosen] = _interpolate(self._lattices[tuple(kept)], places)
            elif kept and kept[0] < len(self.names):
                ratios[chosen] = rows.evidence[self.names[kept[0]]][chosen]
        return ratios

    def _tabulate(self, matchers: list[Matcher], kept: list[int]) -> Floats:
        axes = list(np.ix_(*(np.linspace(*matcher.span, KNOTS[len(kept)]) for matcher in matchers)))
        apart = sum(m.impostor.log_pdf(axis) for m, axis in zip(matchers, axes, strict=True))
        evidence = sum(np.interp(axis, m.grid, m.curve) for m, axis in zip(matchers, axes, strict=True))
        odds = math.log(INDEPENDENT / (1 - INDEPENDENT))
        genuine = self._log_pdf(self.genuine, [m.genuine for m in matchers], axes, kept)
        impostor = self._log_pdf(self.impostor, [m.impostor for m in matchers], axes, kept)
        if self.quality and kept[-1] == len(self.names):
            # Both classes are given the same density of quality, so that only p(score | quality) tells them apart.
            common = matchers[-1].impostor.log_pdf(axes[-1])
            genuine = genuine + common - _mixture(self.genuine, axes[-1:], kept[-1:])
            impostor = impostor + common - _mixture(self.impostor, axes[-1:], kept[-1:])
        ratio = np.logaddexp(genuine, odds + apart + evidence) - np.logaddexp(impostor, odds + apart)
        for axis in (axis for axis, k in enumerate(kept) if k < len(self.names)):
            ratio = np.flip(np.minimum.accumulate(np.flip(ratio, axis), axis), axis)
        return np.ascontiguousarray(ratio)

    def _log_pdf(self, parts: list[Component], marginals: list[Density], axes: list[Floats], kept: list[int]) -> Floats:
        if not self.copula:
            return _mixture(parts, axes, kept)
        normal = [normal_quantiles(density, axis) for density, axis in zip(marginals, axes, strict=True)]
        own = (
            d.log_pdf(x) + (z**2 + math.log(2 * math.pi)) / 2 for d, x, z in zip(marginals, axes, normal, strict=True)
        )
        return sum(own, _mixture(parts, normal, kept))


class Joint(Model):
    """A rule that sums the log likelihood ratios of blocks, which are taken to be independent of each other."""

    kind: Literal["joint"]
    blocks: list[Block] = Field(min_length=1, max_length=MOST_MATCHERS)

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @property
    def qualities(self) -> list[str]:
        return [block.quality[0] for block in self.blocks if block.quality]

    def fuse(self, rows: Rows) -> Floats:
        return np.sum([block.fuse(rows) for block in self.blocks], axis=0)


def normal_quantiles(density: Density, scores: Floats) -> Floats:
    """Φ⁻¹(F(score)), limited to ±4, because the correlation of typical scores says nothing about those further out."""
    reach = [part.mean + side * 6 * part.sigma for part in density.mixture for side in (-1, 1)]
    grid = np.linspace(min(reach), max(reach), 8000)
    below = np.cumsum(np.exp(density.log_pdf(grid)))
    normal = np.linspace(-4, 4, 401)
    return np.interp(np.interp(scores, grid, below / below[-1]), [NormalDist().cdf(z) for z in normal], normal)


def _mixture(parts: list[Component], axes: list[Floats], kept: list[int]) -> Floats:
    return reduce(np.logaddexp, (part.log_pdf(axes, kept) for part in parts))


def _interpolate(lattice: Floats, places: list[tuple[Floats, tuple[float, float]]]) -> Floats:
    knots = len(lattice)
    corner, shares = np.zeros(len(places[0][0]), np.intp), []
    for scores, span in places:
        place = np.interp(scores, span, (0, knots - 1))
        below = np.minimum(place.astype(np.intp), knots - 2)
        corner = corner * knots + below
        shares.append(place - below)
    values: list[Floats] = [
        lattice.take(corner + np.ravel_multi_index(step, lattice.shape)) for step in product((0, 1), repeat=len(places))
    ]
    for share in reversed(shares):
        values = [low + share * (high - low) for low, high in zip(values[::2], values[1::2], strict=True)]
    return values[0]
