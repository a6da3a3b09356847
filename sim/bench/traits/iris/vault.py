"""Vaults that an iris opens, alone and with a finger, and what they cost someone who has the device and its key.

An eye is enrolled from its first three pictures, or the first alone, and probed with the last two.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from device.errors import DoorvaultError
from device.recognition.enrolment import choose_k
from device.traits.base import Enrolment, Selection, Unusable
from device.traits.iris import code, salting
from device.traits.iris.sheet import Sheet
from device.traits.iris.trait import BLOCKS, STRENGTH, Iris, IrisTrait
from device.vault.lock import lock, unlock
from sim.bench.common import sets
from sim.bench.common.rates import equal_error_rate, share, table
from sim.bench.fusion.shipped_policy import FINGER, enrolments, usable
from sim.bench.papers import bch as iris_bch
from sim.bench.papers import iris_cryptosystem as iris_thesis
from sim.bench.traits.iris.guessing import Blocks, guessing_bits
from sim.bench.traits.iris.sets import ENROLLED, finger_set

IRIS = IrisTrait()
COLUMNS = (1 << np.arange(5)) @ (salting.WORDS[1:6] < 0)
THESIS_K = 14  # of its finger and iris vault
GUESSED = 12  # vaults of each 48-block scheme that are attacked, which is slow
STRANGERS = 5  # for each finger and iris vault


@dataclass(frozen=True, repr=False)
class Person:
    """The pictures of one eye, as the door reads them and as the thesis's scheme does."""

    irises: Sequence[Iris]
    fine: Sequence[iris_thesis.Fine]


def report(
    data: Path | None, irises: Sequence[Sequence[Iris | None]], sheets: Sequence[Sequence[Sheet | None]]
) -> Iterator[str]:
    people = []
    for own, unrolled in zip(irises, sheets, strict=True):
        with suppress(Unusable):
            if len(read := [iris for iris in own if iris]) == len(own):
                IRIS.enrol(read[:ENROLLED], 0)
                people.append(Person(read, [iris_thesis.fine_code(sheet) for sheet in unrolled if sheet]))
    if len(people) < 2:
        raise DoorvaultError("fewer than two eyes can be enrolled, so no vault can be measured")
    rows = [
        ["The thesis's", *_salted_whole(people, iris_thesis.THESIS, 1)],
        ["+ interleaving", *_salted_whole(people, iris_thesis.SPREAD, 1)],
        ["+ masked bits, wider turns", *_salted_whole(people, iris_thesis.MASKED, 1)],
        ["+ three pictures", *_salted_whole(people, iris_thesis.MASKED, ENROLLED)],
        ["doorvault's", *_alone(people)],
    ]
    header = [
        f"Iris alone, {len(people)} of {len(irises)} eyes",
        "k",
        "Owners",
        "Strangers",
        "Strangers, block by block",
    ]
    yield table([*header, "Guessing, bits", "Weakest vault"], rows)
    header = ["Points", "Owner's right", "Stranger's", "Evidence: owner, stranger", "Guessing, bits", "Weakest"]
    yield table([*header, "Linking, EER", "Rebuilt code's score"], [_helper(people, n) for n in (3, 5, BLOCKS)])

    name, fingers = finger_set(data, len(people))
    small = sets.through_window(fingers, sets.WINDOWS["192×192"])
    header = ["Finger and iris", "k", "Iris points", "Finger alone", "Both", "Strangers", "With the owner's iris"]
    yield table(header, [*_with_finger(name, fingers, people), *_with_finger(f"{name} 192×192", small, people)])


def opens(parts: Sequence[Enrolment], k: int, chosen: Sequence[Selection]) -> bool:
    """Locks the parts into one vault, and tries the union of what was chosen from the first few, likeliest first."""
    vault = lock(np.concatenate([part.real for part in parts]), np.concatenate([part.masks for part in parts]), k)
    firsts = np.cumsum([0, *(len(part.real) for part in parts)])
    xs = np.concatenate([first + one.points for first, one in zip(firsts, chosen, strict=False)]).astype(np.uint16)
    ys = vault.ordinates[xs] ^ np.concatenate([one.masks for one in chosen])
    order = np.argsort(-np.concatenate([one.odds for one in chosen]), kind="stable")
    return unlock(vault.lock, xs[order], ys[order]) is not None


def _salted_whole(people: Sequence[Person], scheme: iris_thesis.Scheme, pictures: int) -> list[str]:
    random, k, bits = np.random.default_rng(0), iris_thesis.K, iris_thesis.BITS
    queries = [[scheme.query(fine) for fine in person.fine[ENROLLED:]] for person in people]
    owners, strangers, pooled, blocks = [], [], [], []
    for owner, person in enumerate(sets.progress(people, "salting")):
        turns = [code.compare(iris.turned, person.irises[0].bits[..., ::2])[1] for iris in person.irises[:pictures]]
        salted = scheme.salt(person.fine[:pictures], turns, random)
        owners += [iris_thesis.opens(salted, scheme.recover(query, salted)) for query in queries[owner]]
        tries = [scheme.recover(theirs[0], salted) for other, theirs in enumerate(queries) if other != owner]
        strangers += [iris_thesis.opens(salted, found) for found in tries]
        pooled.append(len({block for found in tries for at_shift in found for block in at_shift}) >= k)
        plain = np.zeros(iris_thesis.SHAPE, np.float32)
        plain.flat[scheme.places] = (salted.offsets * salted.words)[:, :bits]
        blocks.append(Blocks(scheme.places[:k], plain))
    attacked = blocks[:: max(len(blocks) // GUESSED, 1)]
    guessed = guessing_bits(iris_bch.COLUMNS[:bits], attacked)
    return [str(k), _rate(owners), _count(strangers), _count(pooled), *_spread(guessed)]


def _alone(people: Sequence[Person]) -> list[str]:
    enrolled = [IRIS.enrol(person.irises[:ENROLLED]) for person in people]
    owners, strangers, pooled = [], [], []
    for person, part in zip(people, enrolled, strict=True):
        owners += [opens([part], STRENGTH, [IRIS.select(iris, part.helper)]) for iris in person.irises[ENROLLED:]]
        tries = [IRIS.select(other.irises[ENROLLED], part.helper) for other in people if other is not person]
        strangers += [opens([part], STRENGTH, [one]) for one in tries]
        # Six bits decode to something for anyone, so the attacker takes each block from the stranger who is surest.
        odds, masks = np.array([one.odds for one in tries]), np.array([one.masks for one in tries])
        surest = Selection(np.arange(BLOCKS), masks[odds.argmax(axis=0), range(BLOCKS)], odds.max(axis=0), 0)
        pooled.append(opens([part], STRENGTH, [surest]))
    return [str(STRENGTH), _rate(owners), _count(strangers), _count(pooled), *_spread(_guess(people, BLOCKS))]


def _helper(people: Sequence[Person], points: int) -> list[str]:
    enrolled = [IRIS.enrol(person.irises[:ENROLLED], points) for person in people]
    right, evidence = np.zeros((2, len(people), len(people), 2))
    for i, j, n in np.ndindex(right.shape):
        chosen = IRIS.select(people[j].irises[ENROLLED + n], enrolled[i].helper)
        right[i, j, n], evidence[i, j, n] = np.mean(chosen.masks == enrolled[i].masks), chosen.evidence
    same = np.eye(len(people), dtype=bool)
    again = [salting.commit(code.merge([person.irises[-1].responses], [0]), points)[0] for person in people]
    linked = _likeness([part.helper for part in enrolled], again)
    rebuilt = [IRIS.score(person.irises[-1], _rebuilt(part)) for person, part in zip(people, enrolled, strict=True)]
    return [
        str(points),
        *(f"{right[among].mean():.1%}" for among in (same, ~same)),
        f"{np.median(evidence[same]):.0f}, {np.median(evidence[~same]):.0f}",
        *_spread(_guess(people, points)),
        f"{equal_error_rate(linked[same], linked[~same]):.1%}",
        f"{np.median(rebuilt):.0f}",
    ]


def _guess(people: Sequence[Person], points: int) -> list[float]:
    """Each eye gives three vaults, from different pictures, for the attacker to learn from more."""
    vaults = []
    for person in people:
        for first in range(3):
            with suppress(Unusable):
                vaults.append(_salted_bits(IRIS.enrol(person.irises[first : first + ENROLLED], points)))
    return guessing_bits(COLUMNS, vaults)


def _salted_bits(part: Enrolment) -> Blocks:
    return Blocks(salting.read_helper(part.helper)[0], code.unpack(part.template))


def _smeared(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    spikes = np.bincount(places.ravel(), values.ravel(), np.prod(code.SHAPE)).reshape(code.SHAPE)
    return np.array([cv2.GaussianBlur(plane, (5, 5), 0.9) for plane in spikes], np.float32)


def _likeness(first: Sequence[bytes], second: Sequence[bytes]) -> np.ndarray:
    """How alike two records' helper data are, by the positions of their bits at the best rotation."""

    def spots(helper: bytes) -> np.ndarray:
        places = salting.read_helper(helper)[0]
        smeared = _smeared(places, np.ones(places.shape))
        detail = smeared - np.array([cv2.GaussianBlur(plane, (0, 0), 3) for plane in smeared])
        return detail / np.linalg.norm(detail)

    ours, theirs = np.array([spots(helper) for helper in first]), np.array([spots(helper) for helper in second])
    return np.max([np.tensordot(ours, np.roll(theirs, n, -1), ((1, 2, 3), (1, 2, 3))) for n in range(-6, 7)], axis=0)


def _rebuilt(part: Enrolment) -> bytes:
    """The template that an attacker rebuilds after guessing the words, by copying each salted bit to its neighbours."""
    blocks = _salted_bits(part)
    return code.pack(code.quantise(_smeared(blocks.places, blocks.bits)))


def _with_finger(name: str, fingers: sets.Subjects, people: Sequence[Person]) -> Iterator[list[str]]:
    """Virtual people. The first row is the door's rule; the second is the thesis's, with every point of both."""
    touches = [usable([subject[n] for n in sets.PROBES]) for subject in fingers[: len(people)]]
    enrolled = list(enrolments(fingers[: len(people)], name))
    for union in (False, True):
        ks, points, alone, both, strangers, helped = [], [], [], [], [], []
        for owner, finger in sets.progress(enrolled, name):
            k = THESIS_K if union else choose_k(finger.strength)
            iris = IRIS.enrol(people[owner].irises[:ENROLLED], None if union else k // 3)
            looks = [IRIS.select(look, iris.helper) for look in people[owner].irises[ENROLLED:]]
            ks.append(k)
            points.append(len(iris.real))
            for touch in (FINGER.select(touch, finger.helper) for touch in touches[owner]):
                alone.append(opens([finger, iris], k, [touch]))
                both += [opens([finger, iris], k, [touch, look]) for look in looks]
            for other in [n for n in np.roll(range(len(touches)), -owner)[1:] if touches[n]][:STRANGERS]:
                touch = FINGER.select(touches[other][0], finger.helper)
                strangers.append(opens([finger, iris], k, [touch, IRIS.select(people[other].irises[-1], iris.helper)]))
                helped.append(opens([finger, iris], k, [touch, looks[0]]))
        yield [name, _range(ks), _range(points), _rate(alone), _rate(both), _count(strangers), _count(helped)]


def _rate(outcomes: Sequence[bool]) -> str:
    return f"{share(sum(outcomes), len(outcomes))} of {len(outcomes)}"


def _count(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes):,}"


def _range(numbers: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(numbers), max(numbers)}))) if numbers else "none"


def _spread(bits: Sequence[float]) -> list[str]:
    return [f"{np.median(bits):.0f}", f"{min(bits):.0f}"]
