"""Estimates of a density: Gaussian mixtures sized by message length, kernels, and the Gaussian copula."""

import warnings

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from device.fusion.density import Floats, Gaussian
from device.fusion.joint import Component

MOST_COMPONENTS = 6
MOST_POINTS = 4000
MOST_KERNELS = 100
NARROWEST = 0.12  # of the whole sample's deviation, so that no component settles on a few outliers


def mixture(scores: Floats) -> list[Gaussian]:
    points = np.quantile(scores, (np.arange(MOST_POINTS) + 0.5) / MOST_POINTS) if len(scores) > MOST_POINTS else scores
    parts = joint_mixture(points[:, None])
    return [
        Gaussian(weight=min(weight, 1), mean=mean[0], sigma=variance[0, 0] ** 0.5) for weight, mean, variance in parts
    ]


def components(points: Floats) -> list[Component]:
    chosen = np.random.default_rng(0).permutation(len(points))[:MOST_POINTS]
    parts = joint_mixture(points[chosen])
    return [Component(weight=weight, mean=mean.tolist(), covariance=spread.tolist()) for weight, mean, spread in parts]


def joint_mixture(points: Floats) -> list[tuple[float, Floats, Floats]]:
    """Weights, means and covariances. Components are added for as long as the message gets shorter."""
    scale = np.maximum(points.std(axis=0), 0.01)
    fits: list[GaussianMixture] = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for count in range(1, min(MOST_COMPONENTS, 1 + len(points) // (15 * points.shape[1])) + 1):
            fits.append(GaussianMixture(count, reg_covar=NARROWEST**2, random_state=0).fit(points / scale))
            best = min(fits, key=lambda fit: message_length(fit, points / scale))
            if best is not fits[-1]:
                break
    return list(zip(best.weights_, best.means_ * scale, best.covariances_ * np.outer(scale, scale), strict=True))


def message_length(fit: GaussianMixture, points: Floats) -> float:
    """Figueiredo and Jain: (N/2) Σ log(nα/12) + (k/2) log(n/12) + k(N + 1)/2 - log p, for N parameters a component."""
    (count, width), parts = points.shape, fit.n_components
    each = width + width * (width + 1) / 2
    stated = each / 2 * np.log(np.maximum(count * fit.weights_ / 12, 1)).sum() + parts / 2 * np.log(count / 12)
    return float(stated + parts * (each + 1) / 2 - count * fit.score(points))


def kernels(scores: Floats) -> list[Gaussian]:
    """A Gaussian kernel estimate at Silverman's bandwidth, binned so that a policy holds no score."""
    low, high = np.quantile(scores, (0.0005, 0.9995))
    silverman = 0.9 * min(scores.std(), stats.iqr(scores) / 1.34) * len(scores) ** -0.2
    width = max(silverman, (high - low) / MOST_KERNELS, 0.005)
    counts = np.bincount(np.rint((np.clip(scores, low, high) - low) / width).astype(np.intp))
    return [Gaussian(weight=counts[n] / len(scores), mean=low + n * width, sigma=width) for n in np.flatnonzero(counts)]


def copula_correlation(points: Floats) -> Floats:
    """Pearson's correlation of the normal quantiles, shrunk a little so that two equal columns leave it invertible."""
    count, width = points.shape
    if count <= width:
        return np.eye(width)
    normal = stats.norm.ppf(stats.rankdata(points, axis=0) / (count + 1))
    normal /= np.maximum(np.linalg.norm(normal, axis=0), 1e-9)
    return np.where(np.eye(width), 1.0, (1 - max(0.01, 1 / count)) * normal.T @ normal)
