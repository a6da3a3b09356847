"""Finds the words that fit a sketch and agree best with what is believed of each symbol."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.vault.sketch import SYMBOLS, TIMES, Floats, Sketch, Word

Numbers = NDArray[np.intp]
Costs = NDArray[np.float32]

LISTED = 8  # times the square root of the effort: how many choices are listed for each half of the pivots


def likeliest(sketch: Sketch, beliefs: Floats, most: int, effort: int) -> Word:
    """The likeliest words that fit the sketch, best first, by ordered statistics decoding (Fossorier and Lin, 1995).

    `beliefs[i, s]` is the log likelihood, up to a constant for each i, that symbol i is s. The k surest symbols are
    the pivots, which determine the rest. The likeliest choices are listed for each half of the pivots, and about
    `effort` words that result from a choice in each list are weighed.
    """
    costs = beliefs.max(axis=1, keepdims=True) - beliefs
    doubt = np.log(np.exp(-costs).sum(axis=1))
    rows = sketch.generator()
    pivots = _reduce(rows, np.argsort(doubt, kind="stable"), TIMES)
    offset, values = np.frombuffer(sketch.offset, np.uint8), np.arange(SYMBOLS, dtype=np.uint8)
    terms = TIMES[(values ^ offset[pivots, None])[:, :, None], rows[: len(pivots), None, :]]
    listed = LISTED * math.isqrt(effort)
    (first, first_costs), (second, second_costs) = (
        _choices(terms[half::2], costs[pivots[half::2]], listed) for half in (0, 1)
    )
    first ^= offset
    others, partners = np.setdiff1d(np.arange(len(offset)), pivots), _partners(first_costs, second_costs, effort)
    tables = _in_twos(costs[others])
    totals = _weigh(_packed(first[:, others]), _packed(second[:, others]), first_costs, second_costs, partners, tables)
    best, ends = _cheapest(totals, most), np.cumsum(partners)
    in_first = np.searchsorted(ends, best, "right")
    return first[in_first] ^ second[best - (ends - partners)[in_first]]


def _choices(terms: Word, costs: Floats, most: int) -> tuple[Word, Costs]:
    """The cheapest choices of values for some pivots, cheapest first: what each adds to the word, and its cost."""
    sums, totals = np.zeros((1, terms.shape[2]), np.uint8), np.zeros(1, np.float32)
    for term, cost in zip(terms, costs.astype(np.float32), strict=True):
        extended = (totals[:, None] + cost).ravel()
        kept = _cheapest(extended, most)
        sums, totals = sums[kept // SYMBOLS] ^ term[kept % SYMBOLS], extended[kept]
    return sums, totals


def _partners(first: Costs, second: Costs, effort: int) -> Numbers:
    """For each choice of the first list, how many of the second go with it, so that the cheapest pairs are taken."""
    low, high = 0.0, float(first[-1] + second[-1]) + 1
    for _ in range(14):
        limit = (low + high) / 2
        low, high = (limit, high) if np.searchsorted(second, limit - first).sum() < effort else (low, limit)
    partners = np.searchsorted(second, high - first)
    return np.where(np.cumsum(partners) - partners < 2 * effort, partners, 0)  # Equal costs could make far too many.


def _cheapest(costs: Costs, most: int) -> Numbers:
    """Cheapest first."""
    most = min(most, len(costs))
    within = np.flatnonzero(costs <= np.partition(costs, most - 1)[most - 1])
    return within[np.argsort(costs[within])[:most]]


def _packed(words: Word) -> Word:
    """Two symbols to a byte."""
    even = np.pad(words, ((0, 0), (0, words.shape[1] % 2)))
    return np.ascontiguousarray(even[:, ::2] << 4 | even[:, 1::2])


def _in_twos(costs: Floats) -> Costs:
    """The cost of each value of each byte of a packed word."""
    even = np.pad(costs, ((0, len(costs) % 2), (0, 0)))
    return (even[::2, :, None] + even[1::2, None]).reshape(-1, SYMBOLS**2).astype(np.float32)


@njit(cache=True)
def _reduce(rows: Word, order: Numbers, times: Word) -> Numbers:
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
def _weigh(
    first: Word, second: Word, first_costs: Costs, second_costs: Costs, partners: Numbers, tables: Costs
) -> Costs:
    """The whole cost of each word that a choice of the first list makes with each of its partners."""
    totals, count = np.empty(partners.sum(), np.float32), 0
    for a in range(len(first)):
        for b in range(partners[a]):
            total = first_costs[a] + second_costs[b]
            for byte in range(len(tables)):
                total += tables[byte, first[a, byte] ^ second[b, byte]]
            totals[count] = total
            count += 1
    return totals
