"""What it costs to guess the message of a palm's commitment, for someone who has the device and its key.

Bits are -log2 of the chance that one guess is right. Any MESSAGE signs, all right, give the message away.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from device.fusion.density import Floats
from device.traits.common.elastic import Plane
from device.traits.palm.commitment import LENGTH, MESSAGE, PILOT, PILOT_LEVELS, PRIVATE, PUBLIC, Helper
from device.traits.palm.grain import CELLS, GRID, PITCH, flatten
from device.traits.palm.trait import Palm
from sim.bench.common.rates import bits_for_run

ROTATION = np.vstack([PUBLIC, PRIVATE]).astype(np.float64)
NUDGES = 8  # readings of each picture, a few pixels apart, that the attacker learns from
RANGE = 4 * PITCH  # pixels over which the attacker believes a correlation
SHARPNESSES = (0.25, 0.5, 0.75, 1, 1.5, 2)


@dataclass(frozen=True, repr=False)
class Target:
    """An enrolled palm that is under attack."""

    helper: Helper
    reading: Plane

    @property
    def chosen(self) -> Floats:
        return (PRIVATE @ self.reading)[self.helper.chosen].astype(np.float64)


@dataclass(frozen=True, repr=False)
class Population:
    """A Gaussian model of a reading's coordinates, learnt from other people's palms."""

    mean: Floats
    covariance: Floats

    @classmethod
    def learn(cls, readings: Plane) -> Population:
        taper = np.exp(-0.5 * (np.abs(GRID[:, None] - GRID) / RANGE) ** 2)
        return cls(
            ROTATION @ readings.mean(axis=0), ROTATION @ (np.cov(readings.T, dtype=np.float32) * taper) @ ROTATION.T
        )

    def given(self, helper: Helper) -> tuple[Floats, Floats]:
        """The mean and covariance of the chosen coordinates, given the pilot and that all the others are small."""
        hidden = PILOT + helper.chosen
        known = np.setdiff1d(np.arange(len(self.mean)), hidden)
        values = np.append(helper.pilot / PILOT_LEVELS, np.zeros(len(known) - PILOT))
        # The pilot is rounded. A unit Gaussian that is known to be small varies as if read as 0 through noise of 0.4.
        noise = np.where(known < PILOT, 1 / (12 * PILOT_LEVELS**2), 0.4)
        between = self.covariance[np.ix_(known, hidden)]
        gain = np.linalg.solve(self.covariance[np.ix_(known, known)] + np.diag(noise), between).T
        mean = self.mean[hidden] + gain @ (values - self.mean[known])
        return mean, self.covariance[np.ix_(hidden, hidden)] - gain @ between


def study(palms: Sequence[Palm]) -> Plane:
    nudges = np.random.default_rng(0).normal(0, 3, (NUDGES, 2)) @ [1, 1j]
    return np.array([flatten(palm.grain.read(GRID + nudge)) for palm in palms for nudge in nudges])


def mirrored(readings: Plane) -> Plane:
    return readings.reshape(-1, CELLS, CELLS)[..., ::-1].reshape(readings.shape)


def correlation_bits(target: Target, population: Population) -> tuple[float, float]:
    """The attacker guesses whichever sign is surest given those before it, at the sharpness best for this vault.

    First, the cost of an information set. Second, what is left unknown of all the signs once the offset has given away
    LENGTH - MESSAGE bits of them: no decoder, however clever, needs fewer guesses with this model.
    """
    (mean, covariance), truth = population.given(target.helper), target.chosen
    least, typical, spread = np.abs(truth).min(), np.abs(truth).mean(), np.abs(truth).var()
    left, odds = np.ones(LENGTH, bool), []
    for _ in range(LENGTH):
        sigma = np.sqrt(covariance.diagonal())
        positive = log_ndtr((mean - least) / sigma) - log_ndtr((-mean - least) / sigma)
        n = int(np.where(left, np.abs(positive), -1).argmax())
        odds.append(positive[n] * np.sign(truth[n]))
        gain = covariance[n] / (covariance[n, n] + spread)
        mean = mean + gain * (typical * np.sign(truth[n]) - mean[n])
        covariance = covariance - np.outer(gain, covariance[n])
        left[n] = False
    costs = np.logaddexp(0, -np.outer(SHARPNESSES, odds)) / math.log(2)
    return float(costs[:, :MESSAGE].sum(axis=1).min()), float(costs.sum(axis=1).min()) - (LENGTH - MESSAGE)


def stranger_hits(target: Target, stranger: Palm) -> int:
    """How many of a stranger's MESSAGE surest signs are right, once their palm is aligned with the pilot."""
    places, _ = stranger.grain.align(PUBLIC, target.helper.pilot)
    guess = (PRIVATE @ stranger.grain.expect(places))[target.helper.chosen]
    return int((guess * target.chosen > 0)[np.abs(guess).argsort()[-MESSAGE:]].sum())


def stranger_bits(hits: Floats) -> float:
    """The cost, in bits, of finding a stranger whose MESSAGE surest signs are all right."""
    return bits_for_run(hits, MESSAGE, MESSAGE)
