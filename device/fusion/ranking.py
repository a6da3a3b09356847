"""Identification: orders the references that one probe was compared with."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from device.fusion.density import Floats, Model, Positive
from device.fusion.names import Method
from device.fusion.rows import Counts, Rows
from device.fusion.rules import MOST_MATCHERS

OCTAVES = 24


class Ranking(Model):
    """An identification rule, which ranks the candidates in each search."""

    method: Method
    posteriors: dict[str, Annotated[list[Positive], Field(min_length=1, max_length=OCTAVES)]] = Field(
        min_length=1, max_length=MOST_MATCHERS
    )
    """For each matcher, the chance that its rank r is the right person, for r = 1, 2, 3 to 4, 5 to 8 and so on."""

    def rank(self, rows: Rows, searches: Counts, own: Mapping[str, Floats] | None = None) -> Floats:
        """Each row's rank in its search, with ties broken by likelihood ratio.

        `own` is `own_ranks`, if already known.
        """
        own = own or own_ranks(rows, searches)
        evidence = np.nansum([rows.evidence[name] for name in self.posteriors], axis=0)
        size = np.bincount(searches)[searches]
        # A matcher without a score gives the middle rank, and the same chance to every candidate.
        ranks = np.array([np.where(np.isnan(own[name]), (size + 1) / 2, own[name]) for name in self.posteriors])
        posterior = sum(
            np.log(np.where(np.isnan(own[name]), 1 / size, np.take(chances, octave(rank), mode="clip")))
            for (name, chances), rank in zip(self.posteriors.items(), ranks, strict=True)
        )
        statistic = {
            "identify-lr": evidence,
            "highest-rank": -ranks.min(axis=0),
            "borda": -ranks.sum(axis=0),
            "rank-posterior": posterior,
            "hybrid": evidence + posterior,
        }[self.method]
        return places(searches, np.asarray(statistic), evidence)


def own_ranks(rows: Rows, searches: Counts) -> dict[str, Floats]:
    """Each row's rank in its search by each matcher alone, or NaN where the matcher has no score."""
    ranks = {}
    for name in rows.evidence:
        scores = rows.matchers[name].warped(rows.scores[name])
        ranks[name] = np.where(np.isnan(scores), np.nan, places(searches, np.where(np.isnan(scores), -np.inf, scores)))
    return ranks


def places(searches: Counts, *keys: Floats) -> Floats:
    """1 for the highest in each search. Rows that tie on every key share the worst of their places."""
    order = np.lexsort([*(-key for key in reversed(keys)), searches])
    differs = np.any([key[order][1:] != key[order][:-1] for key in (searches, *keys)], axis=0)
    last_of_tie = np.flatnonzero(np.append(differs, True))[np.append(0, np.cumsum(differs))]
    ranks = np.empty(len(order))
    ranks[order] = last_of_tie + 1 - np.searchsorted(searches[order], searches[order])
    return ranks


def octave(ranks: Floats) -> Counts:
    return np.ceil(np.log2(ranks)).astype(np.intp)


def fit_ranking(method: Method, rows: Rows, searches: Counts, genuine: np.ndarray) -> Ranking:
    octaves = min(int(octave(np.bincount(searches).max(keepdims=True).astype(float))[0]) + 1, OCTAVES)
    widths = np.maximum(2.0 ** np.arange(-1, octaves - 1), 1)
    posteriors = {}
    for name, ranks in own_ranks(rows, searches).items():
        counts = np.bincount(octave(ranks[genuine & ~np.isnan(ranks)]), minlength=octaves)[:octaves] + 0.5
        posteriors[name] = np.minimum.accumulate(counts / counts.sum() / widths).tolist()
    return Ranking(method=method, posteriors=posteriors)
