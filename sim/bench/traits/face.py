"""The figures in docs/internals/face.md, and the fit behind the population mean."""

import gc
import json
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import dlib
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from device.errors import DoorvaultError
from device.traits.base import Sample
from device.traits.face import commitment, models
from device.traits.face.commitment import CHUNK, CODEBOOK, POINTS
from device.traits.face.finder import FaceFinder
from device.traits.face.network import Network, Tensor
from device.traits.face.trait import FaceTrait
from sim.bench.common.faces import ENROLLED, Subject, read_subjects
from sim.bench.common.rates import equal_error_rate
from sim.bench.common.sets import progress
from sim.synthetic.portraits import models_dir, portrait


@dataclass
class Trials:
    """The results of many trials, with an entry for each probe against a record."""

    right: list[NDArray[np.bool_]] = field(default_factory=list)
    odds: list[NDArray[np.float64]] = field(default_factory=list)
    links: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)


def population_mean(subjects: list[Subject]) -> Tensor:
    return np.mean([subject.embeddings.mean(axis=0) for subject in subjects], axis=0)


def fit_population(directory: Path, output: Path) -> None:
    """Rebuilds device/traits/face/population.json. Other numbers make a version that cannot read old records."""
    subjects, _, _ = read_subjects(directory, FaceTrait(models_dir()))
    mean = [round(float(value), 3) for value in population_mean(subjects)]
    output.write_text(json.dumps({"subjects": len(subjects), "mean": mean}) + "\n")


def cross_validate(subjects: list[Subject], trait: FaceTrait) -> tuple[Trials, Trials]:
    """Owners' and strangers' trials in each half of the subjects, with the mean fitted on the other half.

    Strangers come from the owner's own set, where they share a camera and lighting.
    """
    owners, strangers = Trials(), Trials()
    for fitted, tested in ((subjects[::2], subjects[1::2]), (subjects[1::2], subjects[::2])):
        mean = population_mean(fitted)
        for owner in tested:
            template = trait.enrol(owner.pictures[:ENROLLED]).template
            helper, masks = commitment.commit(_enrolled(owner, mean))
            probes = [(owners, picture) for picture in owner.pictures[ENROLLED:]]
            others = [other for other in tested if other is not owner and other.collection == owner.collection]
            probes += [(strangers, picture) for other in others for picture in other.pictures]
            for trials, picture in probes:
                probe = commitment.coordinates(picture.embedding, mean)
                guesses, odds = commitment.recover(probe, helper)
                trials.right.append(guesses == masks)
                trials.odds.append(odds)
                trials.links.append(float(commitment.correlations(probe, helper).max(axis=1).sum()))
                trials.scores.append(trait.score(picture, template))
    if not strangers.scores:
        raise DoorvaultError("no set has enough subjects to compare strangers")
    return owners, strangers


def guesses_without_a_face(subjects: list[Subject]) -> list[int]:
    """For each subject, the tries that find all three symbols from the helper data and other people's faces.

    Faces fill few of the embedding's dimensions, so the signs are correlated. Each triple of symbols implies a pattern
    of signs s; triples are tried in order of s' C⁻¹ s, where C is the signs' correlation by the arcsine law.
    """
    tries = []
    for owner in progress(subjects, "records"):
        others = [subject for subject in subjects if subject is not owner]
        mean = population_mean(others)
        known = [commitment.coordinates(e, mean).ravel() for other in others for e in other.embeddings]
        correlation = 2 / np.pi * np.arcsin(np.corrcoef(known, rowvar=False).clip(-1, 1))
        precision = np.linalg.pinv(correlation).reshape(POINTS, CHUNK, POINTS, CHUNK)
        # The code is linear, so these are the patterns that the helper allows, with the true one first.
        signs = np.sign(_enrolled(owner, mean))[:, None] * CODEBOOK
        cost = [[signs[a] @ precision[a, :, b] @ signs[b].T for b in range(POINTS)] for a in range(POINTS)]
        last_two = (cost[1][1].diagonal()[:, None] + cost[2][2].diagonal() + 2 * cost[1][2]).astype(np.float32)
        with_second = (cost[0][0].diagonal()[:, None] + 2 * cost[0][1]).astype(np.float32)
        with_third = (2 * cost[0][2]).astype(np.float32)
        truth = last_two[0, 0] + with_second[0, 0] + with_third[0, 0]
        by_first = zip(with_second, with_third, strict=True)
        tries.append(sum(int(np.count_nonzero(last_two + b[:, None] + c <= truth)) for b, c in by_first))
    return tries


def speed(trait: FaceTrait) -> dict[str, float]:
    """Median milliseconds on one thread, and the largest difference between the two embeddings."""
    frame = Sample(portrait(0, 0))
    chip = FaceFinder(models_dir()).nearest(frame.pixels).chip
    network = Network(models.read(models_dir(), models.RESNET))
    peer = dlib.face_recognition_model_v1(str(models_dir() / models.RESNET.name))
    features = trait.extract(frame)
    helper = trait.enrol([features]).helper
    with threadpool_limits(1):
        return {
            "embed": _milliseconds(lambda: network.embed(chip)),
            "dlib": _milliseconds(lambda: peer.compute_face_descriptor(chip)),
            "extract": _milliseconds(lambda: trait.extract(frame)),
            "select": _milliseconds(lambda: trait.select(features, helper)),
            "difference": float(np.abs(network.embed(chip) - np.array(peer.compute_face_descriptor(chip))).max()),
        }


def report(directory: Path, other_models: Path | None = None) -> str:
    trait = FaceTrait(other_models or models_dir())
    subjects, usable, pictures = read_subjects(directory, trait)
    owners, strangers = cross_validate(subjects, trait)
    ms = speed(trait)
    right, odds, lucky = np.array(owners.right), np.array(owners.odds), np.array(strangers.right)
    doubtful = odds < 0.9
    rows = {
        "Usable pictures": f"{usable} of {pictures}, {len(subjects)} subjects",
        "Trials": f"{len(right)} by owners, {len(lucky)} by strangers",
        "Embedding": f"{ms['embed']:.1f} ms; dlib {ms['dlib']:.0f} ms ({ms['dlib'] / ms['embed']:.1f}×)",
        "Largest difference from dlib": f"{ms['difference']:.0e}",
        "640×480 frame to features": f"{ms['extract']:.0f} ms",
        "Symbols for one record": f"{ms['select']:.3f} ms",
        "Score, EER": f"{equal_error_rate(owners.scores, strangers.scores):.2%}",
        "Owners above every stranger": f"{np.mean(np.array(owners.scores) > max(strangers.scores)):.1%}",
        "Owner gets 0, 1, 2, 3 symbols": _shares(right),
        "Stranger gets 0, 1, 2, 3 symbols": _shares(lucky),
        "Stranger gets a given symbol": f"{lucky.mean():.2%} ({-np.log2(lucky.mean()):.1f} bits)",
        "Owner's symbols with odds under 0.9": _calibration(odds[doubtful], right[doubtful]),
        "Owner's other symbols": _calibration(odds[~doubtful], right[~doubtful]),
        "Linking a photo to helper data, EER": f"{equal_error_rate(owners.links, strangers.links):.1%}",
        "Tries for all symbols with no photo": f"median {np.median(guesses_without_a_face(subjects)):.0f}",
    }
    return "\n".join(f"{name:<38}{value}" for name, value in rows.items())


def _enrolled(owner: Subject, mean: Tensor) -> Tensor:
    return commitment.coordinates(owner.embeddings[:ENROLLED].mean(axis=0), mean)


def _shares(right: NDArray[np.bool_]) -> str:
    return ", ".join(f"{count / len(right):.2%}" for count in np.bincount(right.sum(axis=1), minlength=POINTS + 1))


def _calibration(odds: NDArray[np.float64], right: NDArray[np.bool_]) -> str:
    return f"{odds.sum():.0f} of {len(odds)} predicted right, {right.sum()} right"


def _milliseconds(call: Callable[[], object]) -> float:
    """Processor time, so that other work on the machine counts for little."""
    return 1000 * float(np.median(timeit.repeat(call, setup=gc.enable, timer=time.thread_time, repeat=21, number=1)))
