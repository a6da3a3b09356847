"""`bench vault`: what each attack costs someone who has the device and its key.

Bits are -log2 of the chance that one interpolation succeeds. Where an attack has a setting, the attacker gets the best
one for each vault. A face's points always count as known: its helper data gives them up in a few tries.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device.recognition.enrolment import choose_k
from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_recogniser
from device.traits.base import Enrolment, Unusable
from device.traits.face.commitment import POINTS
from device.traits.finger import chaff, pose, texture
from device.traits.finger.extract import Print
from device.traits.finger.index import FlowSearch
from device.traits.finger.mosaic import mosaic
from device.traits.finger.trait import Touch
from device.vault.lock import EFFORT, lock, unlock
from sim.bench.common import sets
from sim.bench.common.people import attend
from sim.bench.common.rates import bits_for_run, equal_error_rate, share, table
from sim.bench.fusion.shipped_policy import FINGER, enrol, usable
from sim.bench.vault import pin, sorting
from sim.bench.vault.sorting import Floats

SHARPNESSES = (0, 0.5, 1, 2, 3, 5, 8, 13)
STRANGERS = 30
TAKEN = 20  # of a stranger's best points
THESIS_SET = "fvc2002-db2"
THESIS = {  # Nandakumar (2008), Table 5.3: GAR and FAR in per cent, at degrees 7, 8 and 10
    "1 template, 1 query": ((0,), (1,), ((91, 0.13), (91, 0.01), (86, 0))),
    "Mosaic, 1 query": ((0, 6), (1,), ((95, 0.12), (94, 0.02), (88, 0))),
    "Mosaic, 2 queries": ((0, 6), (1, 7), ((97, 0.24), (96, 0.04), (90, 0))),
}


@dataclass(frozen=True, repr=False)
class Target:
    """One finger's points, as the attacks see them."""

    enrolled: Enrolment
    suspicion: Floats
    groups: np.ndarray
    """Points with one texture, of which the attacker knows exactly one to be real."""


def report(data: Path | None, dpi: float | None) -> Iterator[str]:
    fingers = sets.with_windows(data, dpi)
    targets, seconds = _sort(fingers), _seconds_a_try()
    rows = []
    for name, found in targets.items():
        alone = [([target], choose_k([target.enrolled.strength], strict=False)) for target in found.values()]
        hits = _stranger_hits(name, found, fingers[name])
        rows += [_row(name, "finger", alone, hits, seconds)]
        rows += [_row(name, "finger, face", [(one, k - POINTS) for one, k in alone], hits, seconds)]
        both = list(zip(list(found.values())[::2], list(found.values())[1::2], strict=False))
        strict = [(list(two), choose_k([t.enrolled.strength for t in two], strict=True)) for two in both]
        rows += [_row(name, "strict", strict, hits, seconds)]
    header = ["Set", "Record", "Points to find", "Brute force", "Classifier", "Strangers' fingers", "Cheapest"]
    yield table([*header, "Weakest vault", "Cheapest, in time"], rows)
    yield f"Bits are of the median vault. One try took {seconds * 1e9:.0f} ns here, on one core."
    yield table(["Set", "Linking two vaults, EER", "Strict: granted"], [_costs(*item) for item in fingers.items()])
    yield _with_pin(targets, fingers)
    if THESIS_SET in fingers:
        yield _thesis(fingers[THESIS_SET])


def sampling_bits(targets: Sequence[Target], k: int, sharpness: float) -> float:
    """The attacker draws k points, no two of a group, each in proportion to exp(sharpness × suspicion)."""
    weights = [np.exp(sharpness * target.suspicion) for target in targets]
    real = np.concatenate([w[target.enrolled.real] for w, target in zip(weights, targets, strict=True)])
    grouped = np.concatenate([np.bincount(target.groups, w) for w, target in zip(weights, targets, strict=True)])
    # The sum of all products of k values is a coefficient of ∏(x + value).
    return math.log2(np.poly(-grouped)[k] / np.poly(-real)[k]) if len(grouped) >= k else math.inf


def stranger_bits(hits: Floats, k: int) -> float:
    """That k points are all real."""
    return bits_for_run(hits, TAKEN, k, least_share=1e-3)


def _sort(fingers: dict[str, sets.Subjects]) -> dict[str, dict[int, Target]]:
    enrolled = {}
    for name, subjects in fingers.items():
        for number, touches in enumerate(sets.progress(subjects, name)):
            with suppress(Unusable):
                enrolled[name, number] = enrol(touches)
    vaults = [sorting.Vault(chaff.unpack(e.helper), e.real, number) for (_, number), e in enrolled.items()]
    targets: dict[str, dict[int, Target]] = {name: {} for name in fingers}
    for (name, number), vault, suspicion in zip(enrolled, vaults, sorting.suspicion(vaults), strict=True):
        groups = np.unique(vault.points[texture.PHASES], axis=0, return_inverse=True)[1].ravel()
        targets[name][number] = Target(enrolled[name, number], suspicion, groups)
    return {name: found for name, found in targets.items() if len(found) > 1}


def _stranger_hits(name: str, targets: dict[int, Target], subjects: sets.Subjects) -> Floats:
    touches = [(number, touch) for number, samples in enumerate(subjects) for touch in usable(samples[:4])]
    random, hits = np.random.default_rng(0), []
    for owner, target in sets.progress(list(targets.items()), f"{name}, strangers"):
        others = [touch for number, touch in touches if number != owner]
        for n in random.permutation(len(others))[:STRANGERS]:
            taken = FINGER.select(others[n], target.enrolled.helper).points[:TAKEN]
            hits += [int(target.enrolled.real[taken].sum())] * (len(taken) == TAKEN)
    return np.array(hits or [0], np.float64)


def _row(name: str, record: str, vaults: Sequence[tuple[list[Target], int]], hits: Floats, seconds: float) -> list[str]:
    attacks = np.array(
        [
            (
                sampling_bits(targets, k, 0),
                min(sampling_bits(targets, k, s) for s in SHARPNESSES),
                stranger_bits(hits, k),
            )
            for targets, k in vaults
        ]
    )
    cheapest, ks = attacks.min(axis=1), [k for _, k in vaults]
    bits = [f"{value:.0f}" for value in (*np.median(attacks, axis=0), np.median(cheapest), cheapest.min())]
    return [name, record, f"{min(ks)} to {max(ks)}", *bits, _duration(2 ** np.median(cheapest) * seconds)]


def _duration(seconds: float) -> str:
    unit, size = next(
        u
        for u in (("years", 3.156e7), ("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 0))
        if seconds >= u[1]
    )
    return f"{seconds / (size or 1e-3):,.0f} {unit}"


def _seconds_a_try() -> float:
    vault, xs = lock(np.ones(40, bool), np.zeros(40, np.uint16), 11), np.arange(40, dtype=np.uint16)
    wrong = np.random.default_rng(0).integers(0, 2**16, 40).astype(np.uint16)
    unlock(vault.lock, xs, wrong, 1)
    started = time.process_time()
    unlock(vault.lock, xs, wrong, 50 * EFFORT)
    return (time.process_time() - started) / (50 * EFFORT)


def _with_pin(targets: dict[str, dict[int, Target]], fingers: dict[str, sets.Subjects]) -> str:
    name = max(targets, key=lambda name: len(targets[name]))
    probes = {number: usable([fingers[name][number][sets.PROBES[-1]]]) for number in list(targets[name])[: pin.VAULTS]}
    return pin.report([(targets[name][number].enrolled, found[0]) for number, found in probes.items() if found])


def _costs(name: str, subjects: sets.Subjects) -> list[str]:
    return [name, f"{_linking(subjects):.1%}", _strict_grants(load_recogniser(None, profile="strict"), subjects)]


def _linking(subjects: sets.Subjects) -> float:
    """By ridge flow alone, between vaults made from different touches."""
    halves = [[_points(touches[half::2][:3]) for touches in subjects] for half in (0, 1)]
    maps = [pose.flow_map(pose.flow_of(chaff.unpack(helper))) for helper, _ in halves[0]]
    scores = []
    for helper, _ in halves[1]:
        flow = pose.flow_of(chaff.unpack(helper)).repeat(2, axis=0).repeat(2, axis=1)
        inside = (flow != 0).astype(np.float32)
        search = FlowSearch(Print(np.zeros((0, 4)), inside, inside, inside), flow)
        scores.append([search.closely(other) for other in maps])
    same = np.eye(len(scores), dtype=bool)
    return equal_error_rate(np.array(scores)[same], np.array(scores)[~same])


def _strict_grants(recogniser: Recogniser, subjects: sets.Subjects) -> str:
    people = {str(n): (subjects[n], subjects[n + 1]) for n in range(0, len(subjects) - 1, 2)}
    for person, two in list(people.items()):
        samples = {slot: [f[n] for n in sets.ENROLLED] for slot, f in zip(("finger", "finger2"), two, strict=True)}
        try:
            recogniser.add(person, recogniser.enrol(person, samples))
        except Unusable:
            del people[person]
    granted = [
        attend(recogniser, [first[n], second[n]], None).person == person
        for person, (first, second) in people.items()
        for n in sets.PROBES
    ]
    return f"{share(sum(granted), len(granted))} of {len(granted)}"


def _points(samples: Sequence) -> tuple[bytes, np.ndarray]:
    return chaff.hide(mosaic([touch.prepared for touch in usable(samples)]).whole)


def _thesis(subjects: sets.Subjects) -> str:
    touches = [[FINGER.extract(sample) for sample in samples] for samples in subjects]
    rows = []
    for scenario, (templates, queries, published) in THESIS.items():
        vaults = [_points([samples[n] for n in templates]) for samples in subjects]
        for degree, (gar, far) in zip((7, 8, 10), published, strict=True):
            opens = np.array(
                [[_opens(*vault, degree + 1, [t[n] for n in queries]) for t in touches] for vault in vaults]
            )
            owners, strangers = int(np.trace(opens)), int(opens.sum() - np.trace(opens))
            ours = [f"{owners} of {len(opens)}", f"{strangers} of {opens.size - len(opens)}"]
            rows.append([scenario, str(degree), *ours, f"{gar}%", f"{far}%"])
    return table([f"{THESIS_SET}, vault alone", "Degree", "Owners", "Strangers", "Thesis GAR", "Thesis FAR"], rows)


def _opens(helper: bytes, real: np.ndarray, k: int, queries: Sequence[Touch]) -> bool:
    vault = lock(real, np.zeros(len(real), np.uint16), k)
    chosen = (FINGER.select(query, helper).points.astype(np.uint16) for query in queries)
    return any(unlock(vault.lock, xs, vault.ordinates[xs]) is not None for xs in chosen)
