"""`bench cancelable`: what the keyed transforms cost, what a new key revokes, and what fusing the two traits gains.

Errors are measured with one key for everybody, as if it had been stolen. People are virtual: a finger and an eye.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Floats
from device.fusion.fitting.calibrate import prepare
from device.fusion.fitting.parallel import fit_belief
from device.fusion.fitting.training import Choices
from device.fusion.rows import Rows
from device.traits.common.cancelable import KEY_BYTES, MATCHERS, Protected, Transform, Vectors
from device.traits.finger import cancelable as fingers
from device.traits.finger import matcher
from device.traits.iris import cancelable as irises
from device.traits.iris import code
from sim.bench.common import sets
from sim.bench.common.rates import equal_error_rate, false_rejects_at, table
from sim.bench.common.sets import extract_all
from sim.bench.fusion.shipped_policy import FINGER
from sim.bench.traits.iris.sets import PICTURES, all_pairs, classes, eye_set, finger_set, halves
from sim.bench.traits.iris.vault import IRIS

KEYS = bytes([1] * KEY_BYTES), bytes([2] * KEY_BYTES)
FMR = 1e-3


@dataclass(frozen=True)
class Kind:
    """One trait's cancelable scheme, and the plain matchers that it is compared with."""

    scheme: type[irises.CancelableIris | fingers.CancelableFinger]
    plain: Callable[[Any, Any], float]
    """The door's own matcher."""
    probe: Callable[[Any], Vectors]
    template: Callable[[Any], Vectors]


EYE = Kind(
    irises.CancelableIris,
    lambda a, b: code.compare(a.turned, b.bits[..., ::2])[0],
    lambda iris: irises.vectors(iris, code.TURNS.tolist()),
    irises.vectors,
)
PRINT = Kind(
    fingers.CancelableFinger,
    lambda a, b: matcher.match(a.prepared, b.prepared).score,
    fingers.vectors,
    fingers.vectors,
)


def report(data: Path | None) -> Iterator[str]:
    eye_name, eyes = eye_set(data)
    finger_name, whole = finger_set(data, len(eyes))
    whole = [touches[:PICTURES] for touches in whole[: len(eyes)]]
    small = sets.through_window(whole, sets.WINDOWS["192×192"])
    measured = {
        f"iris, {eye_name}": measure(EYE, extract_all(eyes[: len(whole)], IRIS.extract)),
        f"finger, {finger_name}": measure(PRINT, extract_all(whole, FINGER.extract)),
        f"finger, {finger_name} 192×192": measure(PRINT, extract_all(small, FINGER.extract)),
    }
    header = ["EER, false rejects at FMR 0.1%", "Door's matcher", "Untransformed", "Signs", "Winners"]
    columns = ("plain", "untransformed", *MATCHERS)
    yield table(header, [[name, *(_errors([classes(s[c])]) for c in columns)] for name, s in measured.items()])
    header = ["Under two keys", "Linking, EER", "Old template accepted", "Keys known: linking", "Forgery accepted"]
    yield table(header, [[name, *_revocation(scores)] for name, scores in measured.items()])
    (_, iris), *by_finger = measured.items()
    header = ["Fitted on the other half", "Iris", "Finger", "Both", "Gain in EER over iris, finger"]
    yield table(header, [[name, *fusion(iris, finger)] for name, finger in by_finger])


def measure(kind: Kind, subjects: Sequence[Sequence[Any]]) -> dict[str, Floats]:
    old, new = (kind.scheme(key) for key in KEYS)

    def against(probe: Callable[[Any], Protected], template: Callable[[Any], Protected], n: int) -> Floats:
        both = extract_all(subjects, lambda one: (probe(one), template(one)))
        return all_pairs(both, lambda a, b: float(old.scores(a[0], b[1])[n]))

    def stored(features: Any) -> Protected:
        return old.transform.read(old.template(features))

    def forged(features: Any) -> Protected:
        guess = _inverted(old.transform, stored(features), kind.template(features).shape[1])
        return new.transform.read(new.transform.protect(guess))

    return {
        "plain": all_pairs(subjects, kind.plain),
        "untransformed": against(lambda one: _bare(kind.probe(one)), lambda one: _bare(kind.template(one)), 0),
        **{name: against(old.probe, stored, n) for n, name in enumerate(MATCHERS)},
        "revoked": against(new.probe, stored, 0),
        "forged": against(new.probe, forged, 0),
    }


def fusion(iris: dict[str, Floats], finger: dict[str, Floats]) -> list[str]:
    """Mean-closure weighting within each trait, and then Dempster's rule across the two."""
    eye, touch = ({f"{trait}_{n}": s[n] for n in MATCHERS} for trait, s in (("iris", iris), ("finger", finger)))
    fused = [_cross_validated(columns) for columns in (eye, touch, eye | touch)]
    *alone, both = (np.mean([equal_error_rate(*half) for half in folds]) for folds in fused)
    return [*map(_errors, fused), ", ".join(f"{1 - both / rate:.0%}" if rate else "no errors" for rate in alone)]


def _cross_validated(columns: dict[str, Floats]) -> list[tuple[Floats, Floats]]:
    first, second = (_comparisons(columns, half) for half in halves(len(next(iter(columns.values())))))
    folds = []
    for fitted, tested in ((first, second), (second, first)):
        training = prepare(fitted, Choices())
        if unfitted := columns.keys() - training.matchers.keys():
            raise DoorvaultError(f"there are too few different {min(unfitted)} scores to fit a fusion on")
        fused = fit_belief(training).fuse(Rows.of(training.matchers, tested.columns))
        folds.append((fused[tested.genuine], fused[~tested.genuine]))
    return folds


def _comparisons(columns: dict[str, Floats], among: slice) -> Comparisons:
    """The scores from `all_pairs` as a table, for some of the subjects."""
    chosen = {name: scores[among, :, among] for name, scores in columns.items()}
    compared = ~np.isnan(next(iter(chosen.values())))
    probes, _, references, _ = np.nonzero(compared)
    return Comparisons(probes, references, {name: scores[compared] for name, scores in chosen.items()})


def _revocation(scores: dict[str, Floats]) -> list[str]:
    """Measures linking and forgery under a new key, with the signs matcher at the threshold for FMR."""
    threshold = np.quantile(classes(scores["signs"])[1], 1 - FMR)
    tried = [classes(scores[name]) for name in ("revoked", "forged")]
    return [f"{rate:.1%}" for both in tried for rate in (equal_error_rate(*both), np.mean(both[0] > threshold))]


def _inverted(transform: Transform, template: Protected, features: int) -> Vectors:
    """Each feature is guessed from the signs of the sums that it went into."""
    picks, weights = transform.picks[:, : transform.bits].ravel(), transform.weights[:, : transform.bits]
    return np.array([np.bincount(picks, (weights * signs).ravel(), features) for signs in template.signs], np.float32)


def _bare(vectors: Vectors) -> Protected:
    """The untransformed vectors in the form of a template, scaled so that their agreement is their cosine."""
    scaled = (vectors / np.sqrt((vectors**2).mean(axis=1, keepdims=True))).astype(np.float32)
    return Protected(scaled, scaled[:, :1])


def _errors(folds: Sequence[tuple[Floats, Floats]]) -> str:
    rates = np.mean([(equal_error_rate(*fold), false_rejects_at(*fold, FMR)) for fold in folds], axis=0)
    return f"{rates[0]:.2%}, {rates[1]:.1%}"
