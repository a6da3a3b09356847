"""Fits an unknown matcher, working out its direction, scale, rounding and failure values from its scores."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage, stats

from device.fusion.density import Density, Floats, Gaussian, Matcher, Tail, Warp
from device.fusion.fitting.mixtures import mixture
from device.fusion.rows import present

Estimator = Callable[[Floats], list[Gaussian]]

FEWEST = 5  # scores of each class
LINEAR = 3.0  # deviations of strangers' scores, past which the warp is logarithmic
SPIKE_SHARE, SPIKE_COUNT, MOST_SPIKES = 0.001, 3, 8
SPIKE_WIDTH = 0.01
TAIL_SHARE, TAIL_COUNT = 0.01, 30


def fit_marginal(
    genuine: Floats, impostor: Floats, seconds: float, failures: Sequence[float] = (), estimate: Estimator = mixture
) -> Matcher | None:
    """The fitted matcher, or None if its scores are too few or all equal."""
    genuine, impostor = present(genuine, failures), present(impostor, failures)
    if min(len(genuine), len(impostor)) < FEWEST:
        return None
    spikes = _spikes(np.append(genuine, impostor))
    sign = _direction(genuine, impostor, spikes)
    signed = {sign * value: apart for value, apart in spikes.items()}
    marks = [sign * mark for mark in _marks(sign * genuine, sign * impostor, signed)]
    genuine, impostor = present(genuine, marks), present(impostor, marks)
    everything = np.append(genuine, impostor)
    if min(len(genuine), len(impostor)) < FEWEST or np.ptp(everything) == 0:
        return None
    if sign < 0 <= everything.min():
        # -1 usually means failure. If it first appeared in use, it would otherwise count as the best possible distance.
        marks.append(-1.0)
    warp = Warp(centre=float(np.median(impostor)), scale=sign * LINEAR * _deviation(impostor, everything))
    masses = [value for value in spikes if value not in marks]
    ours, theirs = (warp(np.where(np.isin(s, masses), s, untie(s, everything))) for s in (genuine, impostor))
    strangers = _density(theirs, warp(np.array(masses)), estimate).model_copy(update={"tail": _tail(theirs)})
    low = min(np.quantile(theirs, 0.02), np.quantile(ours, 0.02))
    return Matcher(
        genuine=_doubted(_density(ours, warp(np.array(masses)), estimate), strangers, len(ours)),
        impostor=strangers,
        span=(low, max(np.quantile(ours, 0.98), np.quantile(theirs, 0.9999), low + SPIKE_WIDTH)),
        seconds=seconds,
        warp=warp,
        failures=sorted({*failures, *marks}),
    )


def fit_quality(qualities: Floats) -> Matcher | None:
    """Models a quality column. Both classes get the same density, so that quality alone gives no evidence."""
    qualities = present(qualities)
    if len(qualities) < FEWEST or np.ptp(qualities) == 0:
        return None
    warp = Warp(centre=float(np.median(qualities)), scale=LINEAR * _deviation(qualities, qualities))
    warped = warp(untie(qualities, qualities))
    density, (low, high) = Density(mixture=mixture(warped)), np.quantile(warped, (0.005, 0.995))
    return Matcher(genuine=density, impostor=density, span=(low, high), seconds=1, warp=warp)


def untie(scores: Floats, among: Floats, seed: int = 0) -> Floats:
    """Undoes rounding, by spreading each score at random over the gap to its nearest neighbour."""
    values = np.unique(among)
    if len(values) < 2:
        return scores
    gaps = np.diff(values)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    width = np.minimum(nearest, np.median(gaps)).take(np.searchsorted(values, scores), mode="clip")
    return scores + width * np.random.default_rng(seed).uniform(-0.5, 0.5, len(scores))


def _deviation(scores: Floats, everything: Floats) -> float:
    """A robust standard deviation. If most scores are one value, it is taken from the other scores."""
    offsets = np.abs(scores - np.median(scores))
    if not np.median(offsets):
        offsets = offsets if offsets.any() else np.abs(everything - np.median(scores))
        offsets = offsets[offsets > 0]
    return 1.4826 * float(np.median(offsets))


def _spikes(scores: Floats) -> dict[float, bool]:
    """The discrete components, commonest first, each with whether it lies apart from all other scores."""
    values, counts = np.unique(scores, return_counts=True)
    if len(values) < 5:
        return {}
    around = ndimage.maximum_filter(counts, footprint=[1, 1, 0, 1, 1], mode="constant")
    towering = (counts >= max(SPIKE_COUNT, SPIKE_SHARE * len(scores))) & (counts > 5 * (around + 2))
    apart = np.zeros(len(values), bool)
    for end, next_, inner in ((0, 1, len(values) // 2), (-1, -2, (len(values) - 1) // 2)):
        apart[end] = counts[end] > 1 and abs(values[end] - values[next_]) > abs(values[next_] - values[inner]) / 2
    found = sorted(np.flatnonzero(towering | apart), key=lambda n: -counts[n])[:MOST_SPIKES]
    return {float(values[n]): bool(apart[n]) for n in found}


def _direction(genuine: Floats, impostor: Floats, spikes: dict[float, bool]) -> int:
    """1 for a similarity, -1 for a distance.

    Outlying values may mean failure, so they are ignored if enough others remain.
    """
    apart = [value for value in spikes if spikes[value]]
    ours, theirs = present(genuine, apart), np.sort(present(impostor, apart))
    if len(ours) < len(genuine) / 2 or len(theirs) < len(impostor) / 2:
        ours, theirs = genuine, np.sort(impostor)
    beaten = np.searchsorted(theirs, ours, "left") + np.searchsorted(theirs, ours, "right")
    return 1 if beaten.mean() >= len(theirs) else -1


def _marks(genuine: Floats, impostor: Floats, spikes: dict[float, bool]) -> Iterator[float]:
    """The recurring values that mean failure, because they do not separate the classes as a score of that size would.

    Higher scores must mean more alike.
    """
    lowest, highest = min(genuine.min(), impostor.min()), max(genuine.max(), impostor.max())
    for value, apart in spikes.items():
        owners, share = int((genuine == value).sum()), float((impostor == value).mean())
        expected = share * len(genuine)
        rarer = stats.binom.cdf(owners, len(genuine), share) < 0.01 and owners < expected / 2
        commoner = owners > 3 * expected
        if value == lowest:
            mark = not rarer if apart else owners >= max(SPIKE_COUNT, expected / 2)
        elif value == highest:
            mark = not commoner
        else:
            mark = not rarer and not commoner and owners >= SPIKE_COUNT
        if mark and share < 0.5:
            yield value


def _density(scores: Floats, masses: Floats, estimate: Estimator) -> Density:
    """Fits one class's density.

    Each recurring value becomes a very narrow Gaussian, so that it is ordered with the other scores.
    """
    smooth = scores[~np.isin(scores, masses)]
    smooth = smooth if len(smooth) >= FEWEST else scores
    spikes = [Gaussian(weight=(scores == value).mean(), mean=value, sigma=SPIKE_WIDTH) for value in masses]
    rest = max(1 - sum(spike.weight for spike in spikes), 1 / len(scores))
    return Density(mixture=[*scaled(estimate(smooth), rest), *(spike for spike in spikes if spike.weight)])


def _tail(scores: Floats) -> Tail:
    """An exponential in the warped score, which far out is a power law in the score itself."""
    share = min(max(TAIL_SHARE, TAIL_COUNT / len(scores)), 0.25)
    start = float(np.quantile(scores, 1 - share))
    excess = scores[scores >= start] - start
    return Tail(start=start, mass=share, scale=max(float(excess.mean()), SPIKE_WIDTH / 10))


def _doubted(genuine: Density, impostor: Density, count: int) -> Density:
    """Mixes in the impostor density with weight 1 / (count + 1), which limits the evidence against a genuine person."""
    share = 1 / (count + 1)
    return Density(mixture=[*scaled(genuine.mixture, 1 - share), *scaled(impostor.mixture, share)])


def scaled(parts: list[Gaussian], share: float) -> list[Gaussian]:
    return [Gaussian(weight=part.weight * share, mean=part.mean, sigma=part.sigma) for part in parts]
