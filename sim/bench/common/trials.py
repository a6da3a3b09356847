"""What `bench hand` and `bench motion` share: probes against enrolled templates, and the fit to their scores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

from device.fusion.density import Floats, Matcher
from device.fusion.fitting.tail import fit_tail
from device.traits.base import Sample, Trait, Unusable
from sim.bench.common import sets
from sim.bench.common.densities import fit_matcher
from sim.bench.common.rates import equal_error_rate, false_rejects_at, table

Split = tuple[Sequence[Sample], Sequence[Sample]]
"""One subject's samples: to enrol from, and to probe with."""
HALVES = {"all": (0, 1), "tuned on": (0,), "left out": (1,)}
"""Constants were chosen on the first subject, the third and so on."""


@dataclass(frozen=True, repr=False)
class Subject:
    """One subject's enrolment samples, template and probes."""

    number: int
    enrolled: list[Any]
    template: bytes
    probes: list[Any]


@dataclass(frozen=True, repr=False)
class Trials:
    """The scores of every probe against every subject's template."""

    name: str
    subjects: list[Subject]
    rows: Floats
    """The owner's number, the probe's subject's, and the score."""
    refused: str
    extract_ms: float
    score_ms: float

    def scores(self, parities: Sequence[int] = (0, 1)) -> tuple[Floats, Floats]:
        """Genuine and impostor, among the subjects of even number, or odd, or both."""
        owner, other, score = self.rows[np.isin(self.rows[:, :2] % 2, parities).all(axis=1)].T
        return score[owner == other], score[owner != other]

    def fit(self, seconds: float, most_evidence: float | None) -> Matcher:
        return fit_matcher(*self.scores(), seconds, most_evidence)


def run(name: str, trait: Trait[Any], splits: Sequence[Split], sided: bool = False) -> Trials:
    """A `sided` set lists left and right hands in turn. Strangers then show the owner's side, which is more alike."""
    subjects, given, read, extracting = [], 0, 0, 0.0
    for number, split in enumerate(sets.progress(splits, name)):
        started = process_time()
        enrolled, probes = (sets.usable(trait.extract, samples) for samples in split)
        extracting += process_time() - started
        given, read = given + sum(map(len, split)), read + len(enrolled) + len(probes)
        with suppress(Unusable):
            subjects.append(Subject(number, enrolled, trait.enrol(enrolled, 0).template, probes))
    if len(subjects) < 4:
        raise Unusable(f"{name}: only {len(subjects)} subjects could be enrolled, and 4 are needed")
    trait.score(subjects[0].enrolled[0], subjects[0].template)  # compiling is not timed
    started = process_time()
    rows = [
        (owner.number, other.number, trait.score(probe, owner.template))
        for owner in sets.progress(subjects, name)
        for other in subjects
        if not (sided and (owner.number - other.number) % 2)
        for probe in other.probes
    ]
    refused = f"{given - read} of {given:,}; {len(splits) - len(subjects)} of {len(splits)}"
    return Trials(
        name, subjects, np.array(rows), refused, extracting / given * 1e3, (process_time() - started) / len(rows) * 1e3
    )


def accuracy(runs: Sequence[Trials]) -> str:
    rows = []
    for trials in runs:
        for half, parities in HALVES.items():
            genuine, impostor = trials.scores(parities)
            errors = equal_error_rate(genuine, impostor), false_rejects_at(genuine, impostor, 1e-3)
            rows.append([trials.name, half, f"{len(genuine):,}, {len(impostor):,}", *(f"{e:.2%}" for e in errors)])
    return table(["Set", "Subjects", "Genuine, impostor", "EER", "False rejects at FMR 0.1%"], rows)


def costs(runs: Sequence[Trials]) -> str:
    rows = [[t.name, t.refused, f"{t.extract_ms:.1f}", f"{t.score_ms:.1f}"] for t in runs]
    return table(["Set", "Samples refused; enrolments", "Extract, CPU ms", "Score, CPU ms"], rows)


def tails(runs: Sequence[Trials], rates: Sequence[float]) -> str:
    """Fits the strangers' tail on each half of the subjects, and counts the other half's above it."""
    rows = [row for t in runs for row in crossed_tail_rows(t.name, [t.scores([0])[1], t.scores([1])[1]], rates)]
    return table(["Left out of the fit", "Pairs", "Highest", *(f"Over {r:g}: expected, seen" for r in rates)], rows)


def crossed_tail_rows(name: str, halves: Sequence[Floats], rates: Sequence[float]) -> list[list[str]]:
    """A `tail_row` for each half of the strangers' scores, with the tail fitted on the other half."""
    return [tail_row(f"{name}, half {n + 1}", halves[1 - n], halves[n], rates) for n in (0, 1)]


def tail_row(name: str, fitted: Floats, tested: Floats, rates: Sequence[float]) -> list[str]:
    """Fits a tail to some strangers' scores. For each rate, gives how many others are expected above it, and seen."""
    tail = fit_tail(fitted)
    counts = [f"{rate * len(tested):.1f}, {(tested > tail.score_at(rate)).sum()}" for rate in rates]
    return [name, f"{len(tested):,}", f"{tested.max():.3g}", *counts]


def write(matcher: Matcher, folder: Path, trait: str) -> None:
    (folder / trait).mkdir(parents=True, exist_ok=True)
    (folder / trait / "matcher.json").write_text(matcher.model_dump_json(exclude_defaults=True) + "\n")
