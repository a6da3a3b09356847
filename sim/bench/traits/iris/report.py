"""`bench iris`: the iris and periocular matchers, their shipped densities, and the iris's vaults."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from device.fusion.density import Floats
from device.fusion.fitting.tail import fit_tail
from device.traits.base import Trait, Unusable
from device.traits.common.eye import find_eye
from device.traits.iris.sheet import unroll
from device.traits.iris.trait import IrisTrait
from device.traits.periocular import folds
from device.traits.periocular.trait import POPULATION, STEPS, PeriocularTrait
from sim.bench.common import sets, trials
from sim.bench.common.densities import fit_matcher
from sim.bench.common.pairs import with_template
from sim.bench.common.rates import equal_error_rate, false_rejects_at, share, table, timed
from sim.bench.common.sets import extract_all
from sim.bench.papers.lbp import lbp_histograms, region
from sim.bench.traits.iris import vault as iris_vault
from sim.bench.traits.iris.pairwise_quality import detail, pairwise_quality
from sim.bench.traits.iris.sets import ENROLLED, PICTURES, all_pairs, classes, eye_set, halves, present

SECONDS = 3.0  # to bring an eye to the camera
MOST_EVIDENCE = {"iris": 7.0, "periocular": 4.5}
"""The cap on each trait's evidence, in nats.

Some fifty irises support a false-match rate of one in a thousand. Both sides of a face are alike, so the periocular
trait has half as many subjects, each photographed at one sitting.
"""
AT_FLOOR = 5e-6


@dataclass(frozen=True, repr=False)
class Measured:
    """One matcher's features, extraction time and scores on a set of eyes."""

    features: list[list[Any]]
    milliseconds: float
    pairs: Floats
    enrolled: Floats
    """Scores indexed by the probe's eye, the probe, the enrolled eye and the choice of pictures enrolled."""


def report(data: Path | None, fit_into: Path | None = None) -> Iterator[str]:
    """`fit_into` receives the files that the two traits ship, laid out as in device/traits."""
    name, subjects = eye_set(data)
    eyes = extract_all(subjects, find_eye)
    population = _fit_population(eyes, fit_into) if fit_into else POPULATION
    traits: dict[str, Trait[Any]] = {"iris": IrisTrait(), "periocular": PeriocularTrait(population)}
    measured = {trait: _measure(reader, subjects) for trait, reader in traits.items()}
    if fit_into:
        for trait, found in measured.items():
            matcher = fit_matcher(*classes(found.enrolled), SECONDS, MOST_EVIDENCE[trait])
            trials.write(matcher, fit_into, trait)

    patterns = extract_all(eyes, lambda eye: np.sqrt(lbp_histograms(region(eye))))
    scores = {f"{trait}, every pair": found.pairs for trait, found in measured.items()}
    scores["periocular by LBP, every pair"] = all_pairs(patterns, lambda a, b: float(a @ b))
    scores |= {f"{trait}, three enrolled": found.enrolled for trait, found in measured.items()}
    header = [name, "Genuine, impostor", "EER", "False rejects at FMR 0.1%", "Second half: EER", "False rejects"]
    yield table(header, [[label, *_errors(found)] for label, found in scores.items()])
    yield table(["Trait", "Refused pictures", "Refused enrolments", "CPU ms"], [_costs(*m) for m in measured.items()])
    yield _tails(measured)

    details = extract_all(eyes, lambda eye: detail(eye, unroll(eye)))
    yield _by_quality(all_pairs(details, pairwise_quality), measured["iris"].pairs)
    yield from iris_vault.report(data, measured["iris"].features, extract_all(eyes, unroll))


def _measure(trait: Trait[Any], subjects: sets.Subjects) -> Measured:
    milliseconds, read = timed(lambda: extract_all(subjects, lambda sample: with_template(trait, sample)))
    features = extract_all(read, lambda one: one[0])
    pairs = all_pairs(read, lambda a, b: trait.score(a[0], b[1]))
    return Measured(features, milliseconds / (len(subjects) * PICTURES), pairs, _against_enrolled(trait, features))


def _against_enrolled(trait: Trait[Any], features: Sequence[Sequence[Any]]) -> Floats:
    """Each eye is enrolled from each run of three pictures, and each stranger's picture meets one of the five."""
    scores = np.full((len(features), PICTURES) * 2, np.nan)
    for owner, own in enumerate(sets.progress(features, "enrolling")):
        for first in range(PICTURES):
            order = np.roll(range(PICTURES), -first)
            with suppress(Unusable):
                template = trait.enrol(present([own[n] for n in order[:ENROLLED]]), 0).template
                for eye, row in enumerate(features):
                    for n in order[ENROLLED:] if eye == owner else order[:1]:
                        scores[eye, n, owner, first] = trait.score(row[n], template) if row[n] else np.nan
    return scores


def _errors(scores: Floats) -> list[str]:
    whole, unseen = classes(scores), classes(scores, halves(len(scores))[1])
    rates = [rate for part in (whole, unseen) for rate in (equal_error_rate(*part), false_rejects_at(*part, 1e-3))]
    return [f"{len(whole[0]):,}, {len(whole[1]):,}", *(f"{rate:.2%}" for rate in rates)]


def _costs(trait: str, found: Measured) -> list[str]:
    total = len(found.features) * PICTURES
    refused = total - sum(len(present(row)) for row in found.features), np.isnan(found.enrolled).all(axis=(0, 1)).sum()
    return [trait, *(f"{count} of {total}" for count in refused), f"{found.milliseconds:.0f}"]


def _tails(measured: dict[str, Measured]) -> str:
    rows = []
    for trait, found in measured.items():
        strangers = [classes(found.enrolled, half)[1] for half in halves(len(found.enrolled))]
        rows += trials.crossed_tail_rows(trait, strangers, (1e-3, 1e-4))
    genuine, impostor = classes(measured["iris"].enrolled)
    floor = fit_tail(impostor).score_at(AT_FLOOR)
    both = np.corrcoef(classes(measured["iris"].pairs)[1], classes(measured["periocular"].pairs)[1])[0, 1]
    return (
        f"{table(['Left out of the fit', 'Pairs', 'Highest', 'Over 10⁻³: expected, seen', '10⁻⁴'], rows)}\n\n"
        f"Extrapolated, a stranger's iris reaches {floor:.1f} at a rate of {AT_FLOOR:g}; "
        f"{np.mean(genuine >= floor):.1%} of owners' do.\nStrangers' iris and periocular scores correlate {both:.2f}."
    )


def _by_quality(quality: Floats, scores: Floats) -> str:
    (ours, theirs), (genuine, impostor) = classes(quality), classes(scores)
    threshold, rows = np.quantile(impostor, 0.999), []
    for third in np.array_split(np.argsort(ours), 3):
        rejected = share(int((genuine[third] <= threshold).sum()), len(third))
        rows.append([f"{ours[third[0]]:.2f} to {ours[third[-1]]:.2f}", f"{np.median(genuine[third]):.1f}", rejected])
    header = ["Pairwise quality of genuine pairs, in thirds", "Median score", "False rejects at FMR 0.1%"]
    return f"{table(header, rows)}\n\nThe median for impostor pairs is {np.median(theirs):.2f}."


def _fit_population(eyes: Sequence[Sequence[Any]], folder: Path) -> Path:
    """The average of the first half of the eyes and their mirror images, so that it serves either side."""
    fitted = eyes[halves(len(eyes))[0]]
    maps = np.array([folds.fold_map(eye) for row in fitted for eye in present(row)])
    left = folds.mean_map(np.concatenate([maps, folds.mirrored(maps)]))[..., : folds.COLUMNS // 2]
    content = {"eyes": len(fitted), "left_half": np.rint(left * STEPS).astype(int).tolist()}
    path = folder / "periocular" / POPULATION.name
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, separators=(",", ":")) + "\n")
    return path
