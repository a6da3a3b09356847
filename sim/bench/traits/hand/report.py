"""`bench hand`: the palm and the veins across visits, and whether either is fit to open a vault."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import process_time

import numpy as np

from device.fusion.density import Tail
from device.recognition.driver import RecordedSamples, drive
from device.recognition.setup import load_recogniser
from device.schema.decisions import AttemptOptions
from device.traits.base import Enrolment, Sample, Unusable
from device.traits.palm import commitment
from device.traits.palm.trait import Palm, PalmTrait
from device.traits.vein.trait import VeinTrait
from device.vault.lock import lock, unlock
from sim.bench.common import sets, trials
from sim.bench.common.people import enrol
from sim.bench.common.rates import equal_error_rate, share, table
from sim.bench.common.trials import Subject, Trials
from sim.bench.traits.hand import attacks as hand_attacks
from sim.synthetic.bodies import palm, vein

PALM, VEIN = PalmTrait(), VeinTrait()
SECONDS = 3.0
VEIN_EVIDENCE = 5.0  # nats: 14 hands of each side make 182 pairs of strangers
FLOOR_RATE, DOOR_RATE = 5e-6, 1e-8
"""The most that a stranger may reach the floor; and what one comparison is allowed at a door of 100 people."""
ENROLLED, STRANGERS = 3, 20


def report(data: Path | None, fit: Path | None = None) -> Iterator[str]:
    (palm_set, pictures), (vein_set, backs) = _splits(data, "palm", palm.sample), _splits(data, "vein", vein.sample)
    palms, veins = trials.run(palm_set, PALM, pictures, sided=True), trials.run(vein_set, VEIN, backs, sided=True)
    yield trials.accuracy([palms, veins])
    yield trials.costs([palms, veins])
    yield trials.tails([palms, veins], (1e-2, 1e-3, 1e-4))
    if fit:
        trials.write(palms.fit(SECONDS, None), fit, "palm")
        trials.write(veins.fit(SECONDS, VEIN_EVIDENCE), fit, "vein")
    header = ["Set", "Highest stranger", *(f"Score for {rate:g}; owners over it" for rate in (FLOOR_RATE, DOOR_RATE))]
    yield table(header, [_reach(palms), _reach(veins)])
    at_floor = _tail(palms).rate_above(PALM.floor)
    yield f"Extrapolated to the palm's floor of {PALM.floor:g}: {at_floor:.1e} a comparison."
    yield from _vaults(palms.subjects)
    yield _door(pictures)
    yield _attacks(palms.subjects)


def _splits(data: Path | None, name: str, draw: sets.Draw) -> tuple[str, list[trials.Split]]:
    """The later half of a subject's pictures are the probes. Enrolment takes three, spread over the earlier half."""
    title, subjects = sets.largest_set(data, name, 6) if data else (f"generated {name}", sets.drawn(draw, 10, 6))
    splits: list[trials.Split] = []
    for samples in subjects:
        visit = math.ceil(len(samples) / 2)
        splits.append(([samples[round(n)] for n in np.linspace(0, visit - 1, ENROLLED)], samples[visit:]))
    return title, splits


def _tail(scored: Trials) -> Tail:
    tail = scored.fit(SECONDS, None).impostor.tail
    assert tail is not None
    return tail


def _reach(scored: Trials) -> list[str]:
    genuine, impostor = scored.scores()
    needed = map(_tail(scored).score_at, (FLOOR_RATE, DOOR_RATE))
    return [scored.name, f"{impostor.max():.3f}", *(f"{score:.3f}; {(genuine > score).mean():.1%}" for score in needed)]


def _vaults(subjects: Sequence[Subject]) -> Iterator[str]:
    enrolled, index = {}, PALM.index()
    for subject in subjects:
        with suppress(Unusable):
            enrolled[subject.number] = PALM.enrol(subject.enrolled)
            index.put(subject.number, enrolled[subject.number].helper)
    owners = [subject for subject in subjects if subject.number in enrolled and subject.probes]
    started = process_time()
    first = [index.rank(probe, 1) == [owner.number] for owner in owners for probe in owner.probes]
    ranking, started = (process_time() - started) / len(first), process_time()
    own = {o.number: np.array([_try(p, enrolled[o.number]) for p in o.probes]) for o in sets.progress(owners, "owners")}
    opening = (process_time() - started) / len(first)
    others = np.array(
        [_try(p, enrolled[o.number]) for o in sets.progress(owners, "strangers") for p in _strangers(o, owners)]
    )
    rows = []
    for half, parities in trials.HALVES.items():
        opens = [tried[:, 0] > 0 for number, tried in own.items() if number % 2 in parities]
        once, twice = np.concatenate(opens), np.concatenate([o | np.roll(o, len(o) // 2) for o in opens])
        never = f"{sum(not o.any() for o in opens)} of {len(opens)}"
        rows.append([half, str(len(once)), f"{once.mean():.1%}", f"{twice.mean():.1%}", never])
    yield table(["Palm vaults", "Pictures", "Opened", "By either of two", "Owners who never open theirs"], rows)
    evidence = np.concatenate(list(own.values()))[:, 1]
    yield (
        f"Strangers opened {int(others[:, 0].sum())} of {len(others):,}. "
        f"Evidence in nats: owners' median {np.median(evidence):.0f}, {(evidence > 25).mean():.1%} over 25; "
        f"strangers' median {np.median(others[:, 1]):.0f}, highest {others[:, 1].max():.0f}.\n"
        f"The pilot alone tells whose a picture is with an EER of {equal_error_rate(evidence, others[:, 1]):.1%}.\n"
        f"The index puts the owner first of {len(enrolled)} for {share(sum(first), len(first))}, "
        f"in {ranking * 1e3:.0f} CPU ms. Aligning and decoding take {opening * 1e3:.0f} CPU ms a vault."
    )


def _door(pictures: Sequence[trials.Split]) -> str:
    """Whole visits of one picture, by the daemon's own code and the shipped densities."""
    recogniser = load_recogniser(None)
    records = enrol(recogniser, {str(number): {"palm": enrolled} for number, (enrolled, _) in enumerate(pictures)})

    def let_in(picture: Sample) -> str | None:
        source = RecordedSamples({"palm": [picture]}, "palm")
        return drive(recogniser.attempt(AttemptOptions(primary="palm")), source, "palm").verdict.person

    granted = wrong = visits = strangers = 0
    for name in sets.progress(records, "visits"):
        probes = pictures[int(name)][1]
        people = [let_in(picture) for picture in probes]
        visits, granted = visits + len(people), granted + people.count(name)
        wrong += sum(person not in (None, name) for person in people)
        recogniser.remove(name)
        strangers += let_in(probes[0]) is not None
        recogniser.add(name, records[name])
    row = [f"{len(records)} of {len(pictures)}", str(visits), share(granted, visits), str(wrong)]
    header = ["Palms enrolled", "Visits", "Granted", "Wrong person", "Strangers let in"]
    return table(header, [[*row, f"{strangers} of {len(records)}"]])


def _try(probe: Palm, enrolled: Enrolment) -> tuple[bool, float]:
    vault, chosen = lock(enrolled.real, enrolled.masks, enrolled.strength), PALM.select(probe, enrolled.helper)
    key = unlock(vault.lock, chosen.points.astype(np.uint16), vault.ordinates[chosen.points] ^ chosen.masks)
    return key is not None, chosen.evidence


def _strangers(owner: Subject, subjects: Sequence[Subject]) -> list[Palm]:
    others = [subject for subject in subjects if subject is not owner and (subject.number - owner.number) % 2 == 0]
    drawn = np.random.default_rng(owner.number).permutation(len(others))[:STRANGERS]
    return [others[n].enrolled[owner.number % len(others[n].enrolled)] for n in drawn]


def _attacks(subjects: Sequence[Subject]) -> str:
    """The attacker learns from every hand but the one attacked, those of the other side in a mirror."""
    studied = {subject.number: hand_attacks.study([*subject.enrolled, *subject.probes]) for subject in subjects}
    modelled, hits = [], []
    for owner in sets.progress(subjects, "attacks"):
        reading, side = PALM.mean_reading(owner.enrolled), owner.number % 2
        target = hand_attacks.Target(commitment.commit(reading)[0], reading)
        known = [r if n % 2 == side else hand_attacks.mirrored(r) for n, r in studied.items() if n != owner.number]
        modelled.append(hand_attacks.correlation_bits(target, hand_attacks.Population.learn(np.concatenate(known))))
        hits += [hand_attacks.stranger_hits(target, stranger) for stranger in _strangers(owner, subjects)]
    guessing, bound = np.array(modelled).T
    from_strangers = hand_attacks.stranger_bits(np.array(hits))
    rows = [
        ["Brute force", str(commitment.MESSAGE), str(commitment.MESSAGE)],
        ["Information sets from strangers' palms, extrapolated", f"{from_strangers:.0f}", ""],
        ["Information sets from the correlations", f"{np.median(guessing):.0f}", f"{guessing.min():.0f}"],
        ["The correlations, if decoding cost nothing", f"{np.median(bound):.0f}", f"{bound.min():.0f}"],
    ]
    return table(["Attack on a palm's vault", "Bits, median vault", "Weakest vault"], rows)
