"""Draws genuine and impostor scores from the densities, to estimate rates too small to count. Needs only numpy."""

import math
from collections.abc import Mapping

import numpy as np

from device.fusion.density import Density, Floats, Matcher
from device.fusion.rows import Rows
from device.fusion.thresholds import Strangers

PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)
SPREAD, AT_EACH = 120_000, 8000  # the number of draws from the Halton sequence, and at each point of DIAGONAL
DIAGONAL, BLUR = np.arange(1.5, 5.6, 0.5), 0.4
RAREST = 8.5  # standard deviations, or one in 10^17
NORMAL = np.linspace(-RAREST, RAREST, 1701)
LOG_RARITY = np.log([math.erfc(z / math.sqrt(2)) / 2 for z in NORMAL])


def owners(matchers: Mapping[str, Matcher], count: int = 4000, correlation: Floats | None = None) -> dict[str, Floats]:
    normal = _normal(count, len(matchers), correlation)
    return {name: _scores(m, m.genuine, z) for (name, m), z in zip(matchers.items(), normal, strict=True)}


def usual(matchers: Mapping[str, Matcher], correlation: Floats | None, count: int = 20_000) -> dict[str, Floats]:
    """Impostor scores drawn plainly, without extra weight on the tails."""
    normal = _normal(count, len(matchers), correlation)
    return {name: _scores(m, m.impostor, z) for (name, m), z in zip(matchers.items(), normal, strict=True)}


def strangers(
    matchers: Mapping[str, Matcher], kept: str, correlation: Floats | None = None, seed: int = 0
) -> Strangers:
    """Impostor scores that reach far into the tails, drawn by importance sampling under a Gaussian copula."""
    width = len(matchers)
    normal, drawn = _rare(width, seed)
    precision = np.linalg.inv(np.eye(width) if correlation is None else correlation)
    wanted = np.exp(-((normal @ precision) * normal).sum(axis=1) / 2) * np.linalg.det(precision / (2 * math.pi)) ** 0.5
    columns = {name: _scores(m, m.impostor, z) for (name, m), z in zip(matchers.items(), normal.T, strict=True)}
    return Strangers(Rows.of(matchers, columns), wanted / drawn, [kept])


def _rare(width: int, seed: int) -> tuple[Floats, Floats]:
    """Normal quantiles that reach far into the upper tails, and the density of draws at each.

    Most follow a Halton sequence, in which each matcher is half the time as usual and half evenly over its tail. The
    rest lie along the diagonal, in the corner where a rule that needs every matcher makes its mistakes.
    """
    random = np.random.default_rng(seed)
    even = (random.random(width) + np.transpose([_mirrored(SPREAD, p) for p in PRIMES[:width]])) % 1
    spread = np.interp(even, (np.exp(LOG_RARITY[::-1]) + np.maximum(NORMAL, 0) / RAREST) / 2, NORMAL)
    normal = np.vstack([spread, *(random.normal(centre, BLUR, (AT_EACH, width)) for centre in DIAGONAL)])
    drawn = SPREAD * ((_bell(normal) + (normal > 0) / RAREST) / 2).prod(axis=1)
    return normal, drawn + sum(AT_EACH * (_bell((normal - centre) / BLUR) / BLUR).prod(axis=1) for centre in DIAGONAL)


def _bell(normal: Floats) -> Floats:
    return np.exp(-(normal**2) / 2) / math.sqrt(2 * math.pi)


def _mirrored(count: int, base: int) -> Floats:
    """The van der Corput sequence: 0, 1, 2... in this base, with their digits mirrored about the radix point."""
    fractions = np.zeros(1)
    while len(fractions) < count:
        fractions = (fractions[:, None] + np.arange(base)).ravel() / base
    return fractions[:count]


def _normal(count: int, width: int, correlation: Floats | None) -> Floats:
    independent = np.random.default_rng(0).standard_normal((width, count))
    return independent if correlation is None else np.linalg.cholesky(correlation) @ independent


def _scores(matcher: Matcher, density: Density, normal: Floats) -> Floats:
    """The scores at these normal quantiles. Mass is summed from the top, so a tail counts in full."""
    reach = [part.mean + side * 9 * part.sigma for part in density.mixture for side in (-1, 1)]
    reach += [density.tail.start + 40 * density.tail.scale] if density.tail else []
    grid, step = np.linspace(min(reach), max(reach), 20_000, retstep=True)
    values = np.append(grid, [value for value, _ in density.masses])
    masses = np.append(np.exp(density.log_pdf(grid)) * step, [mass for _, mass in density.masses])
    falling = np.argsort(-values)
    place = np.searchsorted(np.cumsum(masses[falling]), np.exp(np.interp(normal, NORMAL, LOG_RARITY)))
    scores = values[falling].take(place, mode="clip")
    return matcher.warp.centre + matcher.warp.scale * np.sinh(scores) if matcher.warp else scores
