"""The eyes that the benchmarks run on, and the protocol that they share."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from device.errors import DoorvaultError
from device.fusion.density import Floats
from sim.bench.common import sets
from sim.bench.common.sets import Item
from sim.synthetic.bodies.iris import sample

PICTURES, ENROLLED = 5, 3
FEWEST_EYES, GENERATED = 8, 12


def eye_set(data: Path | None) -> tuple[str, sets.Subjects]:
    """The largest set in <data>/iris/<set>/<eye>/, or else a generated one, with five pictures of each eye."""
    if data is None:
        return "generated", [[sample(eye, take) for take in range(PICTURES)] for eye in range(GENERATED)]
    found = {folder.name: sets.read_set(folder) for folder in sorted(data.glob("iris/*/"))}
    full = {name: [eye[:PICTURES] for eye in eyes if len(eye) >= PICTURES] for name, eyes in found.items()}
    if max(map(len, full.values()), default=0) < FEWEST_EYES:
        raise DoorvaultError(f"{data}: expected iris/<set>/<eye>/, with {PICTURES} pictures of {FEWEST_EYES} eyes")
    return max(full.items(), key=lambda item: len(item[1]))


def finger_set(data: Path | None, count: int) -> tuple[str, sets.Subjects]:
    """The largest set of fingers, or else so many generated ones, to pair with the eyes."""
    found = sets.finger_sets(data) if data else {"generated": sets.generated(count)}
    return max(found.items(), key=lambda item: len(item[1]))


def present(features: Sequence[Item | None]) -> list[Item]:
    return [one for one in features if one is not None]


def halves(count: int) -> tuple[slice, slice]:
    """Splits the eyes into a half for tuning and a half for testing, keeping each person's two eyes together."""
    return slice(0, count // 4 * 2), slice(count // 4 * 2, count)


def all_pairs(subjects: Sequence[Sequence[Item | None]], score: Callable[[Item, Item], float]) -> Floats:
    """Every pair once, by subject, picture, subject and picture. NaN elsewhere; a refused picture scores lowest."""
    flat = [one for subject in subjects for one in subject]
    scores = np.full((len(flat), len(flat)), np.nan)
    for i, probe in enumerate(sets.progress(flat, "comparing")):
        scores[i, i + 1 :] = [np.nan if probe is None or ref is None else score(probe, ref) for ref in flat[i + 1 :]]
    scores[np.triu(np.isnan(scores), 1)] = np.nanmin(scores)
    return scores.reshape(len(subjects), len(subjects[0]), len(subjects), -1)


def classes(scores: Floats, among: slice = slice(None)) -> tuple[Floats, Floats]:
    """The genuine and the impostor scores, of an array whose first and third axes are subjects."""
    chosen = scores[among, :, among]
    same = np.eye(len(chosen), dtype=bool)[:, None, :, None]
    return chosen[same & ~np.isnan(chosen)], chosen[~same & ~np.isnan(chosen)]
