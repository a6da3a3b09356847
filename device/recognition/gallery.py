"""The records whose vaults one trait opens, held in memory, with the index that ranks them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from device.errors import DoorvaultError
from device.recognition.record import Record
from device.recognition.slots import Traits
from device.traits.base import Revised, WordTrait
from device.vault.sketch_lock import SketchLock


class Gallery:
    """The records of everyone who has the same primary trait."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.records: dict[str, Record] = {}
        self.index = traits.key.index()
        self.fingers = 0
        """How many enrolled key slots a stranger's touch is tried against."""
        self._with_points = Counter[str]()
        self._versions: dict[str, Callable[[Any], Any]] = {traits.key.version: lambda features: features}
        if isinstance(traits.key, Revised):
            self._versions[traits.key.earlier_version] = traits.key.as_earlier

    def add(self, person: str, record: Record) -> None:
        self.remove(person)
        if record.person != person:
            raise DoorvaultError("the record is another person's")
        slots = self.primary_slots(record)
        for slot in slots:
            if (version := record.parts[slot].version) not in self._versions:
                raise DoorvaultError(f"the record's {slot} was enrolled by {version!r}, which needs a newer doorvault")
        if not self._sketches_fit(record):
            raise DoorvaultError("the record is damaged")
        self.records[person] = record
        self.fingers += len(slots)
        self._with_points.update(self._pointed(record))
        try:
            for slot in slots:
                self.index.put((person, slot), record.parts[slot].helper)
        except (ValueError, TypeError):
            self.remove(person)
            raise DoorvaultError("the record is damaged") from None

    def remove(self, person: str) -> None:
        if record := self.records.pop(person, None):
            self._with_points.subtract(self._pointed(record))
            for slot in self.primary_slots(record):
                self.index.drop((person, slot))
                self.fingers -= 1

    def primary_slots(self, record: Record) -> list[str]:
        return [slot for slot in self.traits.primary_slots if slot in record.parts]

    def as_enrolled(self, features: Any, record: Record, slot: str) -> Any:
        """A sample's features, as found by the extractor that enrolled this part of the record."""
        return self._versions[record.parts[slot].version](features) if slot in self.traits.primary_slots else features

    def can_read(self, record: Record, slot: str) -> bool:
        """An auxiliary trait from another model is passed over, and the finger carries on alone."""
        return slot in record.parts and record.parts[slot].version == self.traits[slot].version

    def with_points(self) -> list[str]:
        """The auxiliary traits that could help to open some vault."""
        return list(+self._with_points)

    def _sketches_fit(self, record: Record) -> bool:
        if not isinstance(record.lock, SketchLock):
            return True
        lengths = {slot: len(sketch.offset) for slot, sketch in record.lock.sketches.items()}
        key, slots = self.traits.key, self.primary_slots(record)
        return isinstance(key, WordTrait) and lengths == {s: key.word_length(record.parts[s].helper) for s in slots}

    def _pointed(self, record: Record) -> list[str]:
        """This also loads each trait that the record has, so that no visit waits for one."""
        return [slot for slot in self.traits.auxiliary if self.can_read(record, slot) and record.parts[slot].ordinates]
