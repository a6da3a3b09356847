"""What strength costs the owner: refusals in the strict profile, and the trade-off between strength and opening."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from device.recognition.enroller import AlreadyEnrolled
from device.recognition.setup import load_recogniser
from device.recognition.words import thorough_guesses
from device.traits.base import Unusable
from device.vault.guessing import Opinion, guess_bits
from device.vault.sketch import Sketch
from sim.bench.common import sets
from sim.bench.common.people import attend
from sim.bench.common.rates import share
from sim.bench.vault.attacks import HINT_BITS, Exposure
from sim.bench.vault.targets import FINGER, Target

CHANGES = (-3, -2, -1, 0, 1, 2)  # in the symbols that each sketch hides


@dataclass(frozen=True)
class TradeOff:
    """For each of CHANGES: the median vault's bits, and the share of single touches that open their own vault."""

    bits: list[float]
    opened: list[float]

    @classmethod
    def of(cls, fingers: Sequence[tuple[Target, Exposure]], hash_bits: float) -> TradeOff:
        bits, opened = [], []
        for target, exposure in sets.progress(fingers, "trade-off"):
            sized, helper = target.sizing.fingers["finger"], target.enrolled.helper
            ks = np.clip(sized.sketch.k + np.array(CHANGES), 1, len(sized.word)).tolist()
            leak = max(exposure.classifier_leak, exposure.strangers_leak)
            bits.append([hash_bits - HINT_BITS + guess_bits(k, leak) for k in ks])
            opinion = Opinion(*FINGER.plausibility(helper))
            for touch in target.probes:
                reading, opens = FINGER.read_closely(touch, helper), [True] * len(ks)
                # A touch that opens a sketch opens those that hide less, since their codes are part of its code.
                for n in reversed(range(len(ks))):
                    sketch = Sketch.of(sized.word, ks[n], sized.sketch.salt)
                    guesses = thorough_guesses(opinion, sketch, reading)
                    opens[n] = any(g.plausible and np.array_equal(g.word, sized.word) for g in guesses)
                    if opens[n]:
                        break
                opened.append(opens)
        return cls(np.median(bits, axis=0).tolist(), np.mean(opened, axis=0).tolist())


def plot(curves: Mapping[str, TradeOff], path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, built = figure.subplots(), CHANGES.index(0)
    for name, curve in curves.items():
        (line,) = axes.plot(curve.bits, 100 * np.array(curve.opened), ".-", label=name)
        axes.plot(curve.bits[built], 100 * curve.opened[built], "o", markersize=10, color=line.get_color())
    axes.set(xlabel="Cheapest attack on the median vault, bits", ylabel="Owners' single touches that open it, %")
    axes.set_title("Large dots are the vaults as built; each step hides one more symbol", fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def strict_costs(subjects: sets.Subjects) -> list[str]:
    """With two subjects' fingers as each person's: the false duplicates, and the visits that are granted."""
    recogniser = load_recogniser(None, profile="strict")
    people = {str(n): (subjects[n], subjects[n + 1]) for n in range(0, len(subjects) - 1, 2)}
    duplicates, granted = 0, list[bool]()
    for person, two in people.items():
        samples = {slot: [f[n] for n in sets.ENROLLED] for slot, f in zip(("finger", "finger2"), two, strict=True)}
        try:
            recogniser.add(person, recogniser.enrol(person, samples))
        except Unusable as refusal:
            duplicates += isinstance(refusal, AlreadyEnrolled)
    for person in sets.progress(recogniser.gallery.records, "strict"):
        first, second = people[person]
        granted += [attend(recogniser, [first[n], second[n]], None).person == person for n in sets.PROBES]
    return [f"{duplicates} of {len(people)}", f"{share(sum(granted), len(granted))} of {len(granted)}"]
