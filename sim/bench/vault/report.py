"""`bench vault`: enrols every finger, trains a thief on other people's vaults, and reports what each attack costs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device.recognition.enrolment import make_record
from device.recognition.setup import load_traits
from device.recognition.sizing import size
from device.schema.samples import FINGERS, Sample
from device.schema.strength import attack_time
from device.traits.face.network import DIMENSIONS
from device.traits.face.trait import MEAN, FaceFeatures
from device.traits.finger.trait import Touch
from sim.bench.common import sets
from sim.bench.common.rates import table
from sim.bench.vault import linking, owners, small, sorting, targets, thesis
from sim.bench.vault.attacks import STRANGERS, Costs, Exposure, Speeds, attack
from sim.bench.vault.targets import FINGER, Target
from sim.synthetic.portraits import models_dir
from sim.synthetic.prints import Finger

GENERATED_STRANGERS = 6
ATTACKS = {"Brute force": "brute_force", "Classifier": "classifier", "Strangers' fingers": "strangers"}

Attacked = tuple[Target, Exposure]


@dataclass(frozen=True)
class Row:
    """The attacks on every record of one kind, on one sensor."""

    set: str
    record: str
    costs: list[Costs]
    claimed: list[int]
    """The strength that enrolment estimated for each."""

    @property
    def cheapest(self) -> np.ndarray:
        return np.array([cost.cheapest for cost in self.costs])

    def cells(self, try_seconds: float) -> list[str]:
        hidden, median = [cost.hidden for cost in self.costs], float(np.median(self.cheapest))
        medians = [np.median([getattr(cost, name) for cost in self.costs]) for name in ("decoding", *ATTACKS.values())]
        bits = [f"{value:.0f}" for value in (*medians, median, self.cheapest.min())]
        sizes = [str(len(self.costs)), f"{min(hidden)} to {max(hidden)}"]
        return [self.set, self.record, *sizes, *bits, attack_time(median, try_seconds)]


class VaultBench:
    """The attacks on the fingers in a folder, or on generated ones. Making it does the slow work."""

    def __init__(self, data: Path | None, dpi: float | None) -> None:
        self._samples, self._traits = sets.with_windows(data, dpi), load_traits(models_dir())
        self._random, self.speeds = np.random.default_rng(0), Speeds.measure()
        enrolled, lessons = dict[str, list[Target]](), []
        for name, subjects in self._samples.items():
            enrolled[name] = []
            for subject, samples in enumerate(sets.progress(subjects, name)):
                touches = [sets.extracted(FINGER.extract, sample) for sample in samples]
                enrolled[name] += filter(None, [targets.enrol(self._traits, subject, touches)])
                lessons += [sorting.Lesson.of(v, self._random) for v in targets.practice_vaults(subject, touches)]
        self._practised, judge = len(lessons), sorting.by_fold(lessons)
        generated = [FINGER.extract(Sample(Finger(n).impression(0))) for n in range(GENERATED_STRANGERS)]
        self.fingers = {
            name: [
                (target, Exposure.of(target, judge(target.vault), [*self._strangers(target, found), *generated]))
                for target in sets.progress(found, f"{name}, attacking")
            ]
            for name, found in enrolled.items()
            if len(found) > 1
        }
        self.rows = [row for name in self.fingers for row in self._rows(name) if row.costs]

    def json_lines(self) -> Iterator[str]:
        for row in self.rows:
            bits = {"median_bits": np.median(row.cheapest), "weakest_bits": row.cheapest.min()}
            rounded = {name: round(float(value), 1) for name, value in bits.items()}
            yield json.dumps({"set": row.set, "record": row.record, **rounded}, ensure_ascii=False)

    def tables(self) -> Iterator[str]:
        header = ["Set", "Record", "Vaults", "Hidden symbols", "Decoding alone", *ATTACKS, "Cheapest", "Weakest vault"]
        yield table([*header, "Cheapest, in time"], [row.cells(self.speeds.try_seconds) for row in self.rows])
        errors = np.concatenate([row.cheapest - row.claimed for row in self.rows if row.record == "finger"])
        yield (
            f"Bits are of the median vault. On one core here, a cheap try took {self.speeds.try_seconds * 1e9:.0f} ns "
            f"and a slow hash {self.speeds.hash_seconds * 1e3:.0f} ms ({self.speeds.hash_bits:.1f} bits). "
            f"The classifiers learnt from {self._practised:,} vaults.\n"
            f"The cheapest attack, less the estimate made at enrolment: median {np.median(errors):+.1f} bits, "
            f"from {errors.min():+.1f} to {errors.max():+.1f}."
        )
        largest = max(self.fingers.values(), key=len)
        yield small.report([(target.vault.word, exposure.opinion) for target, exposure in largest])
        header = ["Set", "Fingers enrolled", "Linking two vaults, EER", "Strict: false duplicates", "Strict: granted"]
        yield table(header, [self._set_cells(name) for name in self.fingers])
        if thesis.SET in self._samples:
            yield thesis.report(self._samples[thesis.SET])

    def plot(self, path: Path) -> None:
        """The trade-off on the largest set, whole and through each window."""
        most = max(map(len, self._samples.values()))
        shown = [name for name in self.fingers if len(self._samples[name]) == most]
        owners.plot({name: owners.TradeOff.of(self.fingers[name], self.speeds.hash_bits) for name in shown}, path)

    def _set_cells(self, name: str) -> list[str]:
        subjects = self._samples[name]
        enrolled = f"{len(self.fingers[name])} of {len(subjects)}"
        return [name, enrolled, f"{linking.error_rate(subjects):.1%}", *owners.strict_costs(subjects)]

    def _strangers(self, target: Target, everyone: Sequence[Target]) -> list[Touch]:
        others = [touch for other in everyone if other is not target for touch in other.probes]
        return [others[n] for n in self._random.permutation(len(others))[:STRANGERS]]

    def _rows(self, name: str) -> list[Row]:
        found = self.fingers[name]
        hits = np.array([hit for _, exposure in found for hit in exposure.hits], np.float64)
        alone, pairs = [[one] for one in found], [list(two) for two in zip(found[::2], found[1::2], strict=False)]
        kinds = [
            ("finger", alone, False, False),
            ("finger, face", alone, True, False),
            ("finger, finger2, face", pairs, True, False),
            ("strict", pairs, True, True),
        ]
        return [self._row(name, kind, people, face, strict, hits) for kind, people, face, strict in kinds]

    def _row(
        self, name: str, kind: str, people: Sequence[list[Attacked]], face: bool, strict: bool, hits: np.ndarray
    ) -> Row:
        """The face is a made-up one. The thief is taken to know it, so it matters only for what it does to the lock."""
        costs, claimed = [], []
        for person in people:
            fingers = dict(zip(FINGERS, person, strict=False))
            enrolled = {slot: target.enrolled for slot, (target, _) in fingers.items()}
            sizing = person[0][0].sizing if len(person) == 1 else size(FINGER, enrolled, strict, pin=False)
            if sizing.weak:
                continue
            if face:
                embedding = (MEAN + self._random.normal(0, 0.04, DIMENSIONS)).astype(np.float32)
                enrolled["face"] = self._traits["face"].enrol([FaceFeatures(embedding, 1.0)])
            record = make_record("target", enrolled, self._traits, strict, sizing=sizing)
            costs.append(attack(record, fingers, hits, self.speeds.hash_bits))
            claimed.append(sizing.bits)
        return Row(name, kind, costs, claimed)
