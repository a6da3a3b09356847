"""`bench matcher` and `bench det`: every pair of a set's images, on plain templates."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.inputs.table import read_table
from device.traits.base import Sample, Trait, Unusable
from device.traits.finger import matcher
from device.traits.finger.extract import extract
from device.traits.registry import catalogue, load_trait
from sim.bench.common import rates, sets
from sim.synthetic.portraits import models_dir

LOWEST = -1000.0
"""Below any trait's scores."""


@dataclass(frozen=True)
class Comparer:
    """A matcher under test: how it extracts features, and how it scores a pair."""

    extract: Callable[[Sample], Any]
    compare: Callable[[Any, Any], float]
    lowest: float
    takes_clips: bool = False


def comparer(trait: str, peer: bool) -> Comparer:
    if trait not in ("finger", "finger2"):
        if peer:
            raise DoorvaultError("the peer, NBIS, matches only fingers")
        reader = load_trait(trait, models_dir())
        moving = catalogue()[trait].source in ("clip", "joints")
        return Comparer(lambda s: with_template(reader, s), lambda a, b: reader.score(a[0], b[1]), LOWEST, moving)
    if peer:
        from sim.bench.common.peer import Nbis

        nbis = Nbis()
        return Comparer(lambda sample: nbis.extract(nbis.encode(sample)), nbis.compare, -1.0)
    return Comparer(lambda s: matcher.prepare(extract(s)), lambda a, b: matcher.match(a, b).score, matcher.LOWEST)


def with_template(reader: Trait[Any], sample: Sample) -> tuple[Any, bytes]:
    features = reader.extract(sample)
    return features, reader.template(features)


def score_pairs(folder: Path, using: Comparer, dpi: float | None, output: Path, warn: Callable[[str], None]) -> str:
    features = {}
    for path in sets.progress([path for paths in sets.image_paths(folder) for path in paths], "extracting"):
        try:
            sample = read_sample(path, dpi)
            if sample.fps and not using.takes_clips:
                raise Unusable("this is a clip, and one picture is needed")
            features[path.relative_to(folder)] = using.extract(sample)
        except DoorvaultError as failure:
            features[path.relative_to(folder)] = None
            warn(f"{path.relative_to(folder)} scores lowest: {failure}")
    scores: dict[bool, list[float]] = {True: [], False: []}
    with output.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["probe", "reference", "score"])
        for a, b in sets.progress(combinations(features, 2), "comparing", len(features) * (len(features) - 1) // 2):
            failed = features[a] is None or features[b] is None
            score = round(using.lowest if failed else using.compare(features[a], features[b]), 4)
            rows.writerow([a.as_posix(), b.as_posix(), score])
            scores[a.parent == b.parent].append(score)
    if not scores[True]:
        raise DoorvaultError(f"{folder}: no subject has two images, so there are no error rates; {output} is written")
    return _summary(folder.resolve().name, scores[True], scores[False])


def _summary(name: str, genuine: list[float], impostor: list[float]) -> str:
    errors = [rates.equal_error_rate(genuine, impostor)]
    errors += [rates.false_rejects_at(genuine, impostor, rate) for rate in (1e-3, 0)]
    header = ["Set", "Genuine", "Impostor", "EER", "False rejects at FMR 0.1%", "At no false match"]
    return rates.table(header, [[name, f"{len(genuine):,}", f"{len(impostor):,}", *(f"{e:.2%}" for e in errors)]])


def plot_det(files: Sequence[Path], output: Path) -> None:
    """Files named SET.csv and SET.PEER.csv share a colour, and the peer's line is dashed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    colours: dict[str, str] = {}
    for file in files:
        genuine, impostor = _read_scores(file)
        false_matches, false_rejects = rates.det_curve(genuine, impostor)
        name, _, peer = file.stem.partition(".")
        colour = colours.setdefault(name, f"C{len(colours)}")
        # A rate of nothing is drawn at half a case, as a logarithmic axis has no zero.
        points = np.maximum(false_matches, 0.5 / len(impostor)), np.maximum(false_rejects, 0.5 / len(genuine))
        axes.loglog(*(line[1:] for line in points), "--" if peer else "-", color=colour, label=f"{name} {peer}".strip())
    axes.set(xlabel="False match rate", ylabel="False non-match rate")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize="small")
    figure.savefig(output, dpi=110)


def _read_scores(file: Path) -> tuple[list[float], list[float]]:
    scores: dict[bool, list[float]] = {True: [], False: []}
    for row in read_table(file, ("probe", "reference", "score")):
        try:
            score = float(row["score"])
        except ValueError:
            raise DoorvaultError(f"{file}: {row['score']!r} is not a score") from None
        scores[PurePosixPath(row["probe"]).parent == PurePosixPath(row["reference"]).parent].append(score)
    if not all(scores.values()):
        raise DoorvaultError(f"{file}: a DET curve needs genuine pairs and impostor pairs")
    return scores[True], scores[False]
