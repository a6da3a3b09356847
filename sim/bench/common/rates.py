"""Error rates, their bounds, timings, and the tables that they are printed in."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln
from scipy.stats import beta
from sklearn.metrics import roc_curve

Result = TypeVar("Result")


def det_curve(genuine: ArrayLike, impostor: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """False matches and false rejects, as the threshold falls."""
    ours, theirs = np.asarray(genuine), np.asarray(impostor)
    truth = np.arange(len(ours) + len(theirs)) < len(ours)
    false_matches, accepts, _ = roc_curve(truth, np.concatenate([ours, theirs]))
    return false_matches, 1 - accepts


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    false_matches, false_rejects = det_curve(genuine, impostor)
    return float(np.interp(0, false_matches - false_rejects, false_matches))


def false_rejects_at(genuine: ArrayLike, impostor: ArrayLike, false_match_rate: float) -> float:
    false_matches, false_rejects = det_curve(genuine, impostor)
    return float(false_rejects[false_matches <= false_match_rate].min())


def upper_bound(count: int, trials: int) -> float:
    """Clopper and Pearson's one-sided 95% bound on a rate."""
    return float(beta.ppf(0.95, count + 1, trials - count)) if count < trials else 1.0


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """Milliseconds of this process's own time, which other work on the machine disturbs least, and the result."""
    started = time.process_time()
    result = work()
    return (time.process_time() - started) * 1000, result


def share(count: int, trials: int) -> str:
    return f"{count / trials:.1%}" if trials else "none"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """In Markdown, padded so that it reads in a terminal too."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def bits_for_run(hits: ArrayLike, drawn: int, run: int, least_share: float = 0) -> float:
    """Extrapolated: -log2 E[p^run], for a beta distribution of the share p, fitted by moments to hits among `drawn`."""
    counts = np.asarray(hits, np.float64)
    mean = max(counts.mean() / drawn, least_share)
    clustering = max((counts.var() / (drawn * mean * (1 - mean)) - 1) / (drawn - 1), 1e-4)
    a, b = mean * (1 / clustering - 1), (1 - mean) * (1 / clustering - 1)
    return float(betaln(a, b) - betaln(a + run, b)) / math.log(2)
