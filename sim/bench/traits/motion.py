"""`bench motion`: gait and activity as evidence, and what storing them as syndromes under a key costs and hides."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.traits.activity.trait import ActivityTrait, like_build, like_paths
from device.traits.base import Sample
from device.traits.common import syndrome
from device.traits.common.syndrome import UNREAD, Floats, Motion, MotionTrait, pooled
from device.traits.gait.trait import GaitTrait
from sim.bench.common import sets, trials
from sim.bench.common.rates import equal_error_rate, table
from sim.bench.common.trials import Trials
from sim.synthetic.bodies import activity, gait

GAIT, ACTIVITY = GaitTrait(), ActivityTrait()
GENERATED, TAKES, ENROLLED = 60, 6, 3
SECONDS, EVIDENCE = 0.1, 2.0
"""Neither trait delays anyone. Rendered walkers and ten real people support no more than two nats of evidence."""
REACHES = ("throw", "push", "pull")  # of UTKinect's actions, those most like reaching for a door
AROUND = 15  # frames that a clip has before and after its action

Compare = Callable[[Floats, Floats], float]


def report(data: Path | None, fit: Path | None = None, subjects: int = GENERATED) -> Iterator[str]:
    walks = trials.run("rendered walkers", GAIT, _halved(sets.drawn(gait.sample, subjects, TAKES)))
    if data:
        name, splits = _reaches(data)
        # There are only two takes of each person, so each is enrolled in turn.
        reaches = [trials.run(name, ACTIVITY, each) for each in (splits, [(b, a) for a, b in splits])]
    else:
        reaches = [trials.run("generated reaches", ACTIVITY, _halved(sets.drawn(activity.sample, subjects, TAKES)))]
    reached = replace(reaches[0], rows=np.concatenate([run.rows for run in reaches]))
    yield trials.accuracy([walks, reached])
    yield trials.costs([walks, *reaches])
    yield trials.tails([walks, reached], (1e-2, 1e-3))
    if fit:
        trials.write(walks.fit(SECONDS, EVIDENCE), fit, "gait")
        trials.write(reached.fit(SECONDS, EVIDENCE), fit, "activity")
    parts: dict[str, Compare] = {
        "Warping's cost × area, as published": partial(like_paths, area_power=1.0),
        "Warping's cost alone": partial(like_paths, area_power=0.0),
        "The skeleton's build alone": like_build,
        "The door's score": ACTIVITY.compare,
    }
    yield table([f"{reached.name}, in the clear", "EER"], [[part, _plain(reaches, how)] for part, how in parts.items()])
    header = ["Set", "EER in the clear", "From the syndrome", "Owners who read it", "Strangers who do"]
    yield table(header, [_syndrome_cost([walks], GAIT), _syndrome_cost(reaches, ACTIVITY)])
    header = ["Set", "Key, bits", "With indices averaged", "With neighbours tried", "Read by the average body"]
    yield table(header, [_secrecy(walks), _secrecy(reaches[0])])


def _halved(subjects: sets.Subjects) -> list[trials.Split]:
    return [(samples[:ENROLLED], samples[ENROLLED:]) for samples in subjects]


def _reaches(data: Path) -> tuple[str, list[trials.Split]]:
    folder = min(data.glob("activity/*/"), default=data / "activity")
    takes = [paths for paths in sets.image_paths(folder) if len(paths) > 1]
    return folder.name, [(_cut(first), _cut(second)) for first, second, *_ in takes]


def _cut(path: Path) -> list[Sample]:
    take = read_sample(path)
    try:
        labels = np.load(path)
        spans = np.searchsorted(labels["frame"], labels["span"][np.isin(labels["action"], REACHES)])
    except (KeyError, ValueError, IndexError):
        raise DoorvaultError(f"{path}: expected `frame`, `action` and `span` beside the joints") from None
    return [replace(take, pixels=take.pixels[max(start - AROUND, 0) : end + AROUND]) for start, end in spans]


def _plain(runs: Sequence[Trials], compare: Compare) -> str:
    scores: dict[bool, list[float]] = {True: [], False: []}
    for run in runs:
        for owner in run.subjects:
            details = pooled(owner.enrolled).details
            for other in run.subjects:
                scores[other is owner] += [compare(probe.details, details) for probe in other.probes]
    return f"{equal_error_rate(scores[True], scores[False]):.1%}"


def _syndrome_cost(runs: Sequence[Trials], trait: MotionTrait) -> list[str]:
    genuine, impostor = (np.concatenate(scores) for scores in zip(*(run.scores() for run in runs), strict=True))
    shares = equal_error_rate(genuine, impostor), np.mean(genuine > UNREAD), np.mean(impostor > UNREAD)
    return [runs[0].name, _plain(runs, trait.compare), *(f"{share:.1%}" for share in shares)]


def _secrecy(run: Trials) -> list[str]:
    """Bits are -log2 of the share of people whose key is the attacker's best guess."""
    people = [pooled(subject.enrolled) for subject in run.subjects]
    cells = [person.cell for person in people]
    around = [near for cell in cells for near in product(*((n - 1, n, n + 1) for n in cell))]
    guesses = Counter(cells), Counter(map(sum, cells)), Counter(around)
    bits = [f"{math.log2(len(people) / max(counts.values())):.1f}" for counts in guesses]
    read = [_reads(person, [*people[:n], *people[n + 1 :]]) for n, person in enumerate(people)]
    return [run.name, *bits, f"{sum(read)} of {len(read)}"]


def _reads(owner: Motion, others: Sequence[Motion]) -> bool:
    """Whether the mean of everyone else's measures decodes the owner's template.

    The cell is given, as trying all is cheap.
    """
    guess = replace(pooled(others), height=owner.height, stride=owner.stride)
    return syndrome.reveal(guess, syndrome.protect(owner)) is not None
