"""Fits the policy that ships with doorvault, and checks its tails on subjects that the fit did not see."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

import numpy as np

from device.fusion.density import Floats, Matcher
from device.fusion.fitting.site import DEPTH, RATES
from device.fusion.learn import learn
from device.fusion.operating_point import OperatingPoint
from device.fusion.policy import Policy
from device.recognition.attempt import LOOKS
from device.recognition.enrolment import make_record
from device.recognition.setup import load_traits
from device.recognition.sizing import size
from device.recognition.sketch_opening import HASHES, SketchOpener
from device.traits.base import Enrolment, Sample, Unusable
from device.traits.face.trait import FaceTrait
from device.traits.finger import matcher, template
from device.traits.finger.trait import FingerTrait, Touch
from sim.bench.common import sets
from sim.bench.common.densities import fit_matcher
from sim.bench.common.faces import ENROLLED, Subject, read_subjects
from sim.bench.common.rates import table
from sim.bench.common.trials import crossed_tail_rows, tail_row
from sim.synthetic.portraits import models_dir

TOUCH_SECONDS, FACE_SECONDS = 5.0, 0.5
FACE_EVIDENCE = 7.0  # nats: some fifty subjects vouch for a false match in a thousand, and no more
STRANGERS_FIT = 12.0  # nats: about the best fit of a touch with a few other people's vaults
MARGIN = 7.0
"""Strangers' fingers are fitted as if they scored this much more, as a door needs rarer errors than data can show."""
GENERATED = 16
CHECKED_RATES = (1e-3, 1e-4, 1e-5)
FINGER = FingerTrait()


@dataclass
class Scores:
    """Of one set, from every touch against the mosaics."""

    genuine: list[float] = field(default_factory=list)
    """Of touches that open the vault, with the face's help if need be: the tree sees no others."""
    impostor: list[float] = field(default_factory=list)
    """As if every vault had opened, so that the vault's own refusals count for nothing."""
    unopened: int = 0
    rescued: dict[str, int] = field(default_factory=lambda: {"face": 0, "finger2": 0})


def calibrate(data: Path) -> tuple[Policy, str]:
    """The policy, and the check of its tails."""
    found = sets.finger_sets(data) | {"generated": sets.generated(GENERATED)}
    scores = {name: score_set(name, subjects) for name, subjects in found.items()}
    fitted = [scored for name, scored in scores.items() if name != sets.HELD_OUT]
    finger = fit_matcher(_all(s.genuine for s in fitted), _all(s.impostor for s in fitted) + MARGIN, TOUCH_SECONDS)
    faces, _, _ = read_subjects(data / "face", FaceTrait(models_dir()))
    matchers = {"finger": finger, "finger2": finger, "face": fit_face(faces)}
    unopened = max(sum(s.unopened for s in fitted), 1)
    rescues = {name: sum(s.rescued[name] for s in fitted) / unopened for name in ("face", "finger2")}
    operating_points = [
        OperatingPoint(far=far, tree=learn(matchers, "finger", far, DEPTH, rescues))
        for far in sets.progress(RATES, "trees")
    ]
    sources = [*(name for name in scores if name != sets.HELD_OUT), *sorted({face.collection for face in faces})]
    policy = Policy(format=1, fitted_on=", ".join(sources), matchers=matchers, operating_points=operating_points)
    return policy, _check(scores, faces, finger, rescues)


def score_set(name: str, subjects: sets.Subjects) -> Scores:
    """On the set's own sensor and on each small window. A stranger's touch is tried whole, and as its top 60%."""
    scores = Scores()
    for seen in [subjects, *(sets.through_window(subjects, shape) for shape in sets.WINDOWS.values())]:
        touches = [usable(samples) for samples in seen]
        tops = [usable([sets.top(sample, 0.6) for sample in samples[2:4]]) for samples in seen]
        for owner, enrolled in enrolments(seen, name):
            mosaic = matcher.prepare(template.unpack(enrolled.template))
            _try_owner(scores, enrolled, usable([seen[owner][n] for n in sets.PROBES]))
            for other in (n % len(seen) for n in range(owner + 1, owner + min(len(seen), 21))):
                scores.impostor += [matcher.match(t.prepared, mosaic).score for t in touches[other] + tops[other]]
    return scores


def fit_face(subjects: Sequence[Subject]) -> Matcher:
    return fit_matcher(*face_scores(subjects), FACE_SECONDS, FACE_EVIDENCE)


def face_scores(subjects: Sequence[Subject]) -> tuple[Floats, Floats]:
    """Strangers come from the owner's own set, where they share a camera and lighting."""

    def scores(owner: Subject, probes: np.ndarray) -> Floats:
        return 1 - np.linalg.norm(probes - owner.embeddings[:ENROLLED].mean(axis=0), axis=1)

    strangers = (scores(a, b.embeddings) for a, b in permutations(subjects, 2) if a.collection == b.collection)
    return _all(scores(s, s.embeddings[ENROLLED:]) for s in subjects), _all(strangers)


def _try_owner(scores: Scores, enrolled: Enrolment, touches: list[Touch]) -> None:
    """Guesses each touch's word as the door does, alone and then with the touch before it.

    The face has no part in a sketch lock. It only picks out a vault that the touch fits no better than strangers' do.
    """
    sizing = size(FINGER, {"finger": enrolled}, strict=False, pin=False)
    record = make_record("owner", {"finger": enrolled}, load_traits(None), strict=False, sizing=sizing)
    opener, word = SketchOpener(FINGER), sizing.fingers["finger"].word

    def decodes(*given: Touch) -> bool:
        guesses = (g for thorough in (False, True) for g in opener.guesses(record, "finger", given, thorough)[:HASHES])
        return any(guess.plausible and np.array_equal(guess.word, word) for guess in guesses)

    stands_out = [FINGER.select(touch, enrolled.helper).evidence > STRANGERS_FIT for touch in touches]
    for n, touch in enumerate(touches):
        if with_face := decodes(touch):
            scores.genuine.append(FINGER.score(touch, enrolled.template))
        if not (with_face and stands_out[n]):
            scores.unopened += 1
            scores.rescued["face"] += with_face
            scores.rescued["finger2"] += (stands_out[n] or stands_out[n - 1]) and decodes(touch, touches[n - 1])


def _check(scores: dict[str, Scores], faces: list[Subject], finger: Matcher, rescues: dict[str, float]) -> str:
    rows = []
    for name, tested in scores.items():
        others = _all(s.impostor for other, s in scores.items() if other not in (name, sets.HELD_OUT))
        rows.append(tail_row(name, others, np.array(tested.impostor), CHECKED_RATES))
    halves = face_scores(faces[::2])[1], face_scores(faces[1::2])[1]
    rows += crossed_tail_rows("faces", halves, CHECKED_RATES)
    tail = finger.impostor.tail
    assert tail is not None
    at_floor = tail.rate_above(FINGER.floor)
    header = ["Left out of the fit", "Pairs", "Highest", "Over 10⁻³: expected, seen", "10⁻⁴", "10⁻⁵"]
    return (
        f"{table(header, rows)}\n\n"
        f"Fitted tail, with the margin of {MARGIN:g}: "
        f"1% of strangers score over {tail.start:.2f}, falling by e every {tail.scale:.2f}.\n"
        f"Extrapolated to the floor of {FINGER.floor:g}: {at_floor:.1e} a comparison, "
        f"{at_floor * LOOKS * 2:.1e} for every look at two fingers.\n"
        f"Of unopened vaults, the face opens {rescues['face']:.0%} and another touch {rescues['finger2']:.0%}."
    )


def enrolments(subjects: sets.Subjects, doing: str) -> Iterator[tuple[int, Enrolment]]:
    """Each subject that can be enrolled, after their number."""
    for number, samples in enumerate(sets.progress(subjects, doing)):
        with suppress(Unusable):
            yield number, FINGER.enrol([FINGER.extract(samples[n]) for n in sets.ENROLLED])


def usable(samples: Sequence[Sample]) -> list[Touch]:
    return sets.usable(FINGER.extract, samples)


def _all(groups: Iterator) -> Floats:
    return np.concatenate([np.asarray(group, np.float64) for group in groups])
