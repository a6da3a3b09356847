"""Deciding recorded visits with the door's own recognition, on a store that is open only for reading."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from device.access.face_demand import draw
from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.inputs.manifest import Entry
from device.recognition.record import FINGERS
from device.recognition.verdict import Outcome
from device.service.connect import OwnRecognition
from device.settings import read_settings
from device.store.folder import Folder
from device.store.store import Store
from device.traits.base import Unusable

if TYPE_CHECKING:
    from device.recognition.recogniser import Recogniser


@contextmanager
def replayer(folder: Folder, dpi: float | None) -> Iterator[Callable[[Sequence[Entry]], dict[str, Any]]]:
    with closing(Store(folder, writable=False)) as store:
        recogniser = OwnRecognition(folder, store).engine.recogniser
        demand_share = read_settings(folder.settings).recognition.demand_face

        def decide_and_name(entries: Sequence[Entry]) -> dict[str, Any]:
            result = decide(recogniser, entries, dpi, draw(demand_share))
            if result["granted"]:
                person = store.people.get(result["person"])
                if person is None or person.damaged:
                    return result | {
                        "granted": False,
                        "person": None,
                        "reason": "the person was revoked, or is damaged",
                    }
                result["person"] = person.name
            return result

        yield decide_and_name


def decide(recogniser: Recogniser, entries: Sequence[Entry], dpi: float | None, demand: bool = False) -> dict[str, Any]:
    """`person` is an ID. `ms` leaves out the reading of files."""
    shown = [entry.trait for entry in entries]
    substitutes = (trait for trait in shown if trait in recogniser.traits.substitutes)
    visit = recogniser.visit(demand=demand, lead=None if set(shown) & set(FINGERS) else next(substitutes, None))
    verdict, unused, seconds = visit.verdict, list(entries), 0.0
    fault = next((entry.fault for entry in entries if entry.fault), None)
    while verdict.outcome is Outcome.ASK and not fault:
        trait = verdict.wanted or "finger"
        entry = _take(unused, trait)
        if entry and trait not in visit.traits.key_slots and all(other.trait != trait for other in unused):
            unused.append(entry)  # The last picture of a trait serves for later touches too.
        try:
            sample = read_sample(entry.file, dpi) if entry else None
        except DoorvaultError as error:
            fault = str(error)
            break
        started = time.perf_counter()
        try:
            verdict = visit.offer(trait, sample) if sample else visit.decline(trait)
        except Unusable as advice:
            fault = f"{entry.file.name if entry else trait}: {advice}"
        seconds += time.perf_counter() - started
    granted = verdict.outcome is Outcome.ACCEPT
    result = {
        "granted": granted,
        "person": verdict.person if granted else None,
        "traits": list(verdict.traits),
        "ms": round(seconds * 1000, 1),
    }
    return result if granted else result | {"reason": fault or verdict.reason}


def _take(unused: list[Entry], wanted: str) -> Entry | None:
    """A further touch may be of either finger. A first one is of the second finger only if there is no other."""
    fitting = [entry for entry in unused if entry.trait == wanted]
    if wanted == "finger2" or (wanted == "finger" and not fitting):
        fitting = [entry for entry in unused if entry.trait in ("finger", "finger2")]
    if not fitting:
        return None
    unused.remove(fitting[0])
    return fitting[0]
