"""Fits a matcher's densities to its scores, for the shipped policy and the benchmarks."""

import numpy as np
from sklearn.mixture import GaussianMixture

from device.fusion.density import Density, Floats, Gaussian, Matcher, Tail
from device.fusion.fitting.tail import fit_tail

MOST_COMPONENTS = 4
MOST_SCORES = 20_000  # the mixture is fitted on this many quantiles; the tail on every score
DISCRETE_SHARE, DISCRETE_COUNT = 0.005, 5


def fit_matcher(genuine: Floats, impostor: Floats, seconds: float, most_evidence: float | None = None) -> Matcher:
    """Fits a matcher's two densities. `most_evidence` caps its log likelihood ratio, in nats."""
    values = sorted({*_recurring(genuine), *_recurring(impostor)})
    ours, theirs = genuine[~np.isin(genuine, values)], impostor[~np.isin(impostor, values)]
    matcher = Matcher(
        genuine=_density(genuine, values, None),
        impostor=_density(impostor, values, fit_tail(theirs)),
        span=(round(float(np.median(theirs)), 4), round(float(np.quantile(ours, 0.9)), 4)),
        seconds=seconds,
    )
    if most_evidence is None:
        return matcher
    top = matcher.grid[matcher.curve <= most_evidence][-1]
    return Matcher.model_validate(matcher.model_dump() | {"span": (matcher.span[0], round(float(top), 4))})


def _recurring(scores: Floats) -> list[float]:
    values, counts = np.unique(scores, return_counts=True)
    return values[counts >= max(DISCRETE_COUNT, DISCRETE_SHARE * len(scores))].tolist()


def _density(scores: Floats, values: list[float], tail: Tail | None) -> Density:
    smooth = scores[~np.isin(scores, values)]
    sample = np.quantile(smooth, np.linspace(0, 1, min(len(smooth), MOST_SCORES)))[:, None]
    floor = (0.15 * sample.std()) ** 2  # so that no component settles on a few outliers
    fits = [GaussianMixture(n, reg_covar=floor, random_state=0).fit(sample) for n in range(1, MOST_COMPONENTS + 1)]
    best = min(fits, key=lambda fit: fit.bic(sample))
    parts = zip(best.weights_ * len(smooth) / len(scores), best.means_.ravel(), best.covariances_.ravel(), strict=True)
    return Density(
        masses=[(value, float(((scores == value).sum() + 0.5) / (len(scores) + 1))) for value in values],
        mixture=[Gaussian(weight=round(w, 6), mean=round(m, 5), sigma=round(v**0.5, 5)) for w, m, v in parts],
        tail=tail,
    )
