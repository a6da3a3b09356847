"""Who comes to the demo's door: generated people, or recorded ones."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.inputs.manifest import Entry, read_manifest
from device.inputs.table import read_table
from device.traits.base import Sample
from firmware_bridge.base import Image
from sim.synthetic.portraits import portrait
from sim.synthetic.prints import Finger

RESIDENTS = 4
VISITS = 32


@dataclass(frozen=True, repr=False)
class Visitor:
    """Someone who comes to the door, with the touches and the face that they present."""

    name: str | None
    """None for a stranger."""
    touches: list[Image]
    face: Image


@dataclass(frozen=True, repr=False)
class Cast:
    """The people whom the demo enrols, and its visitors. `source` is a sentence on where their samples came from."""

    source: str
    enrolments: dict[str, dict[str, list[Sample]]]
    genuine: list[Visitor]
    """Visits by enrolled people, each with a touch that was not used to enrol."""
    stranger: Visitor


def generated() -> Cast:
    """There are two portraits: the first resident has one, and the stranger the other."""
    fingers = {f"resident-{number}": Finger(number) for number in range(1, RESIDENTS + 1)}
    enrolments = {name: {"finger": [Sample(f.impression(n)) for n in range(4)]} for name, f in fingers.items()}
    enrolments["resident-1"]["face"] = [Sample(portrait(0, take)) for take in range(3)]
    stranger = Finger(100)
    return Cast(
        "Fingerprints are generated. The face probes are altered copies of two public-domain portraits.",
        enrolments,
        [Visitor("resident-1", [fingers["resident-1"].impression(n)], portrait(0, n)) for n in range(4, 4 + VISITS)],
        Visitor(None, [stranger.impression(0), stranger.impression(1)], portrait(1, 0)),
    )


def recorded(data: Path) -> Cast:
    """From door/people.csv and door/visits.csv, whose column `expect` names the person to let in."""
    people = dict(itertools.islice(read_manifest(data / "door/people.csv", "name").items(), 2 * RESIDENTS))
    table = data / "door/visits.csv"
    labels = {row["visit"]: row for row in read_table(table, ("visit", "kind", "expect"))}
    visits = read_manifest(table, "visit")

    def visitor(visit: str) -> Visitor | None:
        seen = _samples(visits[visit])
        if not (seen["finger"] and seen["face"]):
            return None
        # The virtual sensor takes grey images; any one channel of a print will do.
        touches = [touch.pixels if touch.pixels.ndim == 2 else touch.pixels[..., 1] for touch in seen["finger"]]
        return Visitor(labels[visit]["expect"] or None, touches, seen["face"][0].pixels)

    genuine = [found for visit in visits if labels[visit]["expect"] in people and (found := visitor(visit))]
    strangers = (visitor(visit) for visit in visits if labels[visit]["kind"].casefold() == "stranger")
    stranger = next(filter(None, strangers), None)
    if not (genuine and stranger):
        raise DoorvaultError(f"{table} needs a genuine visit and a stranger's, each with a finger and a face")
    enrolments = {name: _samples(entries) for name, entries in people.items()}
    return Cast(f"Fingerprints and faces are recorded ones, from {data}.", enrolments, genuine, stranger)


def _samples(entries: list[Entry]) -> dict[str, list[Sample]]:
    samples = defaultdict(list)
    for entry in entries:
        samples[entry.trait].append(read_sample(entry.file))
    return samples
