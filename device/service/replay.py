"""Decides recorded visits with the door's own recognition, on a store that is open only for reading."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from device.access.face_demand import draw
from device.errors import DoorvaultError, Unusable
from device.inputs.images import read_sample
from device.inputs.manifest import Entry
from device.recognition.driver import RecordedSamples, drive
from device.schema.decisions import AttemptOptions, ReplayedVisit, in_words
from device.schema.samples import FINGER, FINGERS, Sample
from device.settings import read_settings
from device.store.store import Store
from device.traits.registry import catalogue
from device.worker.recognition import LocalRecognition


class Replayer:
    """Decides one recorded visit after another. There are no access rules and no lockout, and nothing is stored."""

    def __init__(self, store: Store, dpi: float | None) -> None:
        self._store, self._dpi = store, dpi
        self._recogniser = LocalRecognition(store).engine.recogniser
        self._demand_share = read_settings(store.folder.settings).recognition.demand_face

    def decide(self, visit: str, entries: Sequence[Entry]) -> ReplayedVisit:
        refused = ReplayedVisit(visit=visit, granted=False, person=None, traits=(), ms=0.0)
        if fault := next((entry.fault for entry in entries if entry.fault), None):
            return refused.changed(reason=fault)
        files = VisitFiles(entries, self._dpi)
        options = AttemptOptions(primary=files.primary, demand_face=draw(self._demand_share))
        attempt = self._recogniser.attempt(options)
        try:
            decision = drive(attempt, files, files.primary)
        except DoorvaultError as error:
            return refused.changed(traits=attempt.verdict.traits, reason=str(error))
        result = refused.changed(traits=decision.verdict.traits, ms=round(decision.seconds * 1000, 1))
        person = self._store.people.get(decision.verdict.person or "")
        if person and not person.damaged:
            return result.changed(granted=True, person=person.name)
        return result.changed(reason=in_words(decision.refusal) or "the person was revoked, or is damaged")


class VisitFiles(RecordedSamples):
    """One visit's files, each read only if it is asked for. An unusable one ends the visit."""

    def __init__(self, entries: Sequence[Entry], dpi: float | None) -> None:
        files: dict[str, list[Path]] = {}
        first = next((entry for entry in entries if entry.trait == FINGER), None)
        # Later touches may be of either finger, but the first is of the second finger only if there is no other.
        for entry in sorted(entries, key=lambda entry: entry is not first):
            files.setdefault(FINGER if entry.trait in FINGERS else entry.trait, []).append(entry.file)
        self.primary = next((trait for trait in files if FINGER not in files and catalogue()[trait].opens), FINGER)
        self._names: dict[str, str] = {}
        super().__init__({trait: self._read(trait, paths, dpi) for trait, paths in files.items()}, self.primary)

    def reject(self, trait: str, advice: Unusable) -> None:
        raise DoorvaultError(f"{self._names[trait]}: {advice}")

    def _read(self, trait: str, paths: Sequence[Path], dpi: float | None) -> Iterator[Sample]:
        for path in paths:
            self._names[trait] = path.name
            yield read_sample(path, dpi)
