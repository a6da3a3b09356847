"""Finds the words that fit a sketch and agree best with what is believed of each symbol."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.vault.sketch import SYMBOLS, TIMES, Floats, Sketch, Word

STEP = 1.0  # nats by which the decoder widens its search each round
HOPELESS = 12.0  # nats behind the best word found, at which the decoder stops


def likeliest(sketch: Sketch, beliefs: Floats, most: int, effort: int) -> Word:
    """The likeliest words that fit the sketch, best first, by ordered statistics decoding (Fossorier and Lin, 1995).

    `beliefs[i, s]` is the log likelihood, up to a constant for each i, that symbol i is s. The k surest symbols
    are given their likeliest values, then less likely ones, and up to `effort` words that result are weighed.
    """
    costs = beliefs.max(axis=1, keepdims=True) - beliefs
    doubt = np.log(np.exp(-costs).sum(axis=1))
    rows = sketch.generator()
    pivots = _reduce(rows, np.argsort(doubt, kind="stable"), TIMES)
    offset, values = np.frombuffer(sketch.offset, np.uint8), np.argsort(costs[pivots], axis=1).astype(np.uint8)
    terms = TIMES[(values ^ offset[pivots, None])[:, :, None], rows[: len(pivots), None, :]]
    words, totals = _search(offset, terms, np.sort(costs[pivots], axis=1), costs, effort)
    best = np.argpartition(totals, min(most, len(totals)) - 1)[:most]
    return words[best[np.argsort(totals[best])]]


@njit(cache=True)
def _reduce(rows: Word, order: NDArray[np.intp], times: Word) -> NDArray[np.intp]:
    """Gauss-Jordan elimination, in place. Returns each row's pivot: the first independent columns in `order`."""
    pivots, found = np.empty(len(rows), np.intp), 0
    for column in order:
        usable = np.flatnonzero(rows[found:, column])
        if len(usable):
            row = rows[found + usable[0]].copy()
            rows[found + usable[0]] = rows[found]
            row = times[np.argmax(times[row[column]] == 1)][row]
            for other in range(len(rows)):
                rows[other] ^= times[rows[other, column]][row]
            rows[found], pivots[found] = row, column
            found += 1
    return pivots[:found]


@njit(cache=True, fastmath=True)
def _search(offset: Word, terms: Word, steps: Floats, costs: Floats, effort: int) -> tuple[Word, Floats]:
    """Up to `effort` words that fit the sketch, and their costs.

    Giving pivot d its vth likeliest value adds `terms[d, v]` to the word, and `steps[d, v]` to its cost. Each round
    walks, depth first, the choices whose steps sum to less than a limit. A word costs at least its steps, so the
    search ends early once the limit is far past the cheapest word.
    """
    k, n = len(terms), len(offset)
    words, totals, count = np.empty((effort, n), np.uint8), np.empty(effort), 0
    partial, spent, choice = np.empty((k + 1, n), np.uint8), np.zeros(k + 1), np.zeros(k + 1, np.intp)
    partial[0], limit, last = offset, 0.0, float(steps[:, -1].sum())
    while count < effort and limit <= last:
        done, limit, depth, choice[0] = limit, limit + STEP, 0, 0
        while depth >= 0 and count < effort:
            value = choice[depth]
            if value == SYMBOLS or spent[depth] + steps[depth, value] >= limit:
                depth -= 1
                continue
            choice[depth] += 1
            spent[depth + 1] = spent[depth] + steps[depth, value]
            if depth < k - 1:
                for i in range(n):
                    partial[depth + 1, i] = partial[depth, i] ^ terms[depth, value, i]
                depth += 1
                choice[depth] = 0
            elif spent[k] >= done:
                total = 0.0
                for i in range(n):
                    words[count, i] = symbol = partial[depth, i] ^ terms[depth, value, i]
                    total += costs[i, symbol]
                totals[count], last = total, min(last, total + HOPELESS)
                count += 1
    return words[:count], totals[:count]
