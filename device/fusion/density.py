"""Densities of genuine and impostor scores, and the log likelihood ratio between them. Needs only numpy."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

Floats = NDArray[np.float64]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]

STEPS = 2000
LEAST_MASS = 1e-6  # the probability assumed for a recurring score that a class was never seen to give
STRONGEST = 45.0  # the most evidence, in nats, that one score can give either way


class Model(BaseModel):
    """The base of every part of a policy: it is immutable, and refuses unknown keys, infinities and NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Gaussian(Model):
    """One component of a Gaussian mixture."""

    weight: Share
    mean: float
    sigma: Positive


class Tail(Model):
    """An exponential upper tail: above `start`, the density is mass / scale × exp((start - score) / scale)."""

    start: float
    mass: Share
    scale: Positive

    def rate_above(self, score: float) -> float:
        return self.mass * float(np.exp((self.start - score) / self.scale))

    def score_at(self, rate: float) -> float:
        return self.start + self.scale * math.log(self.mass / rate)


class Density(Model):
    """The distribution of one class's scores: point masses on values that recur, and a mixture for all the others."""

    masses: list[tuple[float, Share]] = Field(default=[], max_length=16)
    mixture: list[Gaussian] = Field(min_length=1, max_length=256)
    tail: Tail | None = None
    """Gaussians fall off faster than real impostors' scores do, so the greater of the two densities is taken."""

    def log_pdf(self, scores: Floats) -> Floats:
        terms = [
            math.log(part.weight / part.sigma / math.sqrt(2 * math.pi) + 1e-300)
            - 0.5 * ((scores - part.mean) / part.sigma) ** 2
            for part in self.mixture
        ]
        log_pdf = np.logaddexp.reduce(terms, axis=0)
        if self.tail is None:
            return log_pdf
        beyond = (scores - self.tail.start) / self.tail.scale
        heavy = math.log(self.tail.mass / self.tail.scale + 1e-300) - beyond
        return np.where(beyond > 0, np.maximum(log_pdf, heavy), log_pdf)

    def mass(self, score: float) -> float:
        return dict(self.masses).get(score, LEAST_MASS)


class Warp(Model):
    """A change of scale, asinh((score - centre) / scale), that is linear among usual impostor scores and logarithmic
    beyond them.
    """

    centre: float
    scale: float
    """Negative if the scores are distances, so that a higher warped score always means more alike."""

    def __call__(self, scores: Floats) -> Floats:
        return np.arcsinh((scores - self.centre) / self.scale)


class Matcher(Model):
    """The model of one matcher's scores, which turns a score into evidence: its log likelihood ratio."""

    genuine: Density
    impostor: Density
    span: tuple[float, float]
    """A score outside this range counts as the nearer end of the range."""
    seconds: Positive
    """How long it takes a person to give a sample for this matcher."""
    warp: Warp | None = None
    """If there is one, the densities and the span are of warped scores."""
    failures: list[float] = Field(default=[], max_length=16)
    """Values that the matcher gives when it fails, which count as missing scores."""

    @model_validator(mode="after")
    def _check(self) -> Matcher:
        with np.errstate(all="ignore"):
            if self.span[0] > self.span[1] or (self.warp and not self.warp.scale) or np.isnan(self._curve()).any():
                raise ValueError("these densities give no likelihood ratio")
        return self

    def warped(self, scores: Floats) -> Floats:
        return self.warp(scores) if self.warp else scores

    @cached_property
    def grid(self) -> Floats:
        return np.linspace(*self.span, STEPS)

    @cached_property
    def curve(self) -> Floats:
        return self._curve()

    def _curve(self) -> Floats:
        """The log likelihood ratio on the grid, lowered where needed so that a higher score never counts for less."""
        grid = np.linspace(*self.span, STEPS)
        genuine, impostor = self.genuine.log_pdf(grid), self.impostor.log_pdf(grid)
        ratio, typical = np.clip(genuine - impostor, -STRONGEST, STRONGEST), int(np.argmax(genuine))
        ratio[typical:] = np.maximum.accumulate(ratio[typical:])
        return np.minimum.accumulate(ratio[::-1])[::-1]

    @cached_property
    def discrete(self) -> dict[float, float]:
        values = {value for value, _ in self.genuine.masses + self.impostor.masses}
        return {v: math.log(max(self.genuine.mass(v), 1e-300) / max(self.impostor.mass(v), 1e-300)) for v in values}

    def log_ratios(self, scores: Floats) -> Floats:
        ratios = np.interp(self.warped(scores), self.grid, self.curve)
        for value, ratio in (self.discrete | dict.fromkeys(self.failures, 0.0)).items():
            ratios[scores == value] = ratio
        return ratios

    def log_ratio(self, score: float) -> float:
        return float(self.log_ratios(np.array([score], float))[0])
