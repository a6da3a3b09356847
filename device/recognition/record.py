"""A person's record: one vault, its helper data, and ciphertext under the vault's key (docs/internals/vault.md)."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace

import msgpack

from device.errors import DoorvaultError
from device.stored_fields import StoredFields
from device.vault.seal import Key, Lock

FORMAT = 1
FINGERS = ("finger", "finger2")
DURESS, DURESS_SLOT = "duress", "finger2"
"""Touches that are enrolled as the first fill the second. Only the sealed Core tells that from an ordinary finger."""
PROOF = "proof"
"""Touches of an enrolled finger. They open the person's record, so that the rest of it can be kept."""


@dataclass(frozen=True, repr=False)
class Part:
    """One enrolled trait. A trait that has no points in the vault has neither helper data nor ordinates."""

    version: str
    first: int
    """The abscissa of its first point."""
    helper: bytes
    ordinates: bytes
    sealed: bytes
    """Its Hidden."""


@dataclass(frozen=True, repr=False)
class Hidden(StoredFields):
    """A trait's template, and all that is needed to lock its points under another polynomial."""

    template: bytes
    real: list[int]
    masks: list[int]
    """Of the real points."""
    strength: int
    recent: bytes = b""
    pending: bytes = b""
    """These two templates follow slow change: see updating.py."""

    def seal(self, key: Key, person: str, slot: str) -> bytes:
        return key.seal(msgpack.packb(self.to_fields()), _label(person, slot))


@dataclass(frozen=True, repr=False)
class Core(StoredFields):
    """What is sealed besides the templates."""

    secret: bytes
    digests: list[bytes]
    """Of the touches that last let the person in, oldest first."""
    card: list[int] | None = None
    """For an access panel: the credential's length in bits, and its data without parity."""
    duress: bool = False


@dataclass(frozen=True, repr=False)
class Record:
    person: str
    lock: Lock
    parts: dict[str, Part]
    core: bytes
    pin: bool = False
    """The ordinates are under a PIN's pad."""

    @property
    def lead(self) -> str:
        return lead_of(self.parts)

    @property
    def points(self) -> int:
        return max(part.first + len(part.ordinates) // 2 for part in self.parts.values())

    def pack(self) -> bytes:
        return msgpack.packb({"format": FORMAT, **asdict(self)})

    @classmethod
    def unpack(cls, packed: bytes) -> Record:
        try:
            fields = msgpack.unpackb(packed)
            if fields["format"] != FORMAT:
                raise DoorvaultError(f"the record has format {fields['format']!r}, which needs a newer doorvault")
            parts = {slot: Part(**part) for slot, part in fields["parts"].items()}
            return cls(fields["person"], Lock(**fields["lock"]), parts, fields["core"], fields.get("pin", False))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DoorvaultError("the record is damaged") from None

    def open_part(self, slot: str, key: Key) -> Hidden:
        return Hidden.from_fields(msgpack.unpackb(key.unseal(self.parts[slot].sealed, _label(self.person, slot))))

    def template(self, slot: str, key: Key) -> bytes:
        return self.open_part(slot, key).template

    def with_part(self, slot: str, hidden: Hidden, key: Key) -> Record:
        resealed = replace(self.parts[slot], sealed=hidden.seal(key, self.person, slot))
        return replace(self, parts=self.parts | {slot: resealed})

    def open_core(self, key: Key) -> Core:
        return Core.from_fields(msgpack.unpackb(key.unseal(self.core, _label(self.person, "core"))))

    def with_core(self, core: Core, key: Key) -> Record:
        return replace(self, core=key.seal(msgpack.packb(core.to_fields()), _label(self.person, "core")))


def _label(person: str, slot: str) -> str:
    """Binds a ciphertext to its owner and its place in the record."""
    return f"{person}/{slot}"


def lead_of(slots: Collection[str]) -> str:
    """The trait that opens a vault: a finger, or else the one that comes first."""
    return FINGERS[0] if set(slots) & set(FINGERS) else next(iter(slots), FINGERS[0])


def traits_of(packed: bytes) -> list[str]:
    return list(Record.unpack(packed).parts)


def without(packed: bytes, slot: str) -> bytes:
    """Withdraws a trait. Each is sealed apart, so the owner need not be there."""
    record = Record.unpack(packed)
    return replace(record, parts={name: part for name, part in record.parts.items() if name != slot}).pack()
