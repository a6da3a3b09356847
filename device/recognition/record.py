"""A person's record: one vault, its helper data, and ciphertext under the vault's key (docs/internals/vault.md)."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass, replace

import msgpack

from device.errors import DoorvaultError
from device.schema.message import Stored
from device.schema.samples import primary_trait
from device.vault.seal import Key, Lock
from device.vault.sketch_lock import SketchLock

POLYNOMIAL_FORMAT, SKETCH_FORMAT = 1, 2
FEWEST_K, MOST_K = 9, 15  # coefficients of a polynomial vault. Only the strict profile of 0.1.0 made more.


@dataclass(frozen=True, repr=False)
class TraitEntry:
    """One enrolled trait. Only a trait with points in a polynomial vault has ordinates."""

    version: str
    first: int
    """The abscissa of its first point."""
    helper: bytes
    ordinates: bytes
    sealed: bytes
    """The sealed template and the list of real points."""


class SealedTemplate(Stored):
    """A trait's template, and all that is needed to lock its points again."""

    template: bytes
    real: list[int]
    masks: list[int]
    """The mask of each real point."""
    strength: int
    least_bits: int = 0
    recent: bytes = b""
    pending: bytes = b""
    """The recent and the pending template follow slow change, as updating.py describes."""

    def seal(self, key: Key, person: str, slot: str) -> bytes:
        return key.seal(msgpack.packb(self.model_dump()), _label(person, slot))


class SealedSecrets(Stored):
    """What a record holds under the vault's key besides its templates."""

    secret: bytes
    digests: list[bytes]
    """The digests of the touches that last let the person in, oldest first."""
    card: list[int] | None = None
    """For an access panel: the credential's length in bits, and its data without parity."""
    duress: bool = False


@dataclass(frozen=True, repr=False)
class Record:
    """All that is stored of one person's biometrics."""

    person: str
    lock: Lock | SketchLock
    parts: dict[str, TraitEntry]
    core: bytes
    """The sealed secrets."""
    pin: bool = False
    """Whether the vault needs a PIN."""
    digest: bytes = b""
    """The digest of the bytes that this record was unpacked from."""

    @property
    def primary(self) -> str:
        return primary_trait(self.parts)

    @property
    def strict(self) -> bool:
        """Whether it was made in the strict profile, and so needs both fingers."""
        return self.lock.needs_both if isinstance(self.lock, SketchLock) else self.lock.k > MOST_K

    @property
    def needs_more_than_a_finger(self) -> bool:
        return self.pin or self.strict

    @property
    def bits(self) -> int | None:
        """The vault's estimated strength. A polynomial vault has no estimate."""
        return self.lock.bits if isinstance(self.lock, SketchLock) else None

    @property
    def points(self) -> int:
        return max(part.first + len(part.ordinates) // 2 for part in self.parts.values())

    def pack(self) -> bytes:
        number = SKETCH_FORMAT if isinstance(self.lock, SketchLock) else POLYNOMIAL_FORMAT
        fields = {name: value for name, value in asdict(self).items() if name != "digest"}
        return msgpack.packb({"format": number, **fields})

    @classmethod
    def unpack(cls, packed: bytes) -> Record:
        try:
            fields = msgpack.unpackb(packed)
            if fields["format"] not in (POLYNOMIAL_FORMAT, SKETCH_FORMAT):
                raise DoorvaultError(f"the record has format {fields['format']!r}, which needs a newer doorvault")
            parts = {slot: TraitEntry(**part) for slot, part in fields["parts"].items()}
            sketched = fields["format"] == SKETCH_FORMAT
            lock = SketchLock.from_fields(fields["lock"]) if sketched else Lock(**fields["lock"])
            return cls(fields["person"], lock, parts, fields["core"], fields.get("pin", False), digest_of(packed))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DoorvaultError("the record is damaged") from None

    def open_part(self, slot: str, key: Key) -> SealedTemplate:
        return SealedTemplate.model_validate(
            msgpack.unpackb(key.unseal(self.parts[slot].sealed, _label(self.person, slot)))
        )

    def template(self, slot: str, key: Key) -> bytes:
        return self.open_part(slot, key).template

    def with_part(self, slot: str, template: SealedTemplate, key: Key) -> Record:
        resealed = replace(self.parts[slot], sealed=template.seal(key, self.person, slot))
        return replace(self, parts=self.parts | {slot: resealed})

    def open_secrets(self, key: Key) -> SealedSecrets:
        return SealedSecrets.model_validate(msgpack.unpackb(key.unseal(self.core, _label(self.person, "core"))))

    def with_secrets(self, secrets: SealedSecrets, key: Key) -> Record:
        return replace(self, core=key.seal(msgpack.packb(secrets.model_dump()), _label(self.person, "core")))


def _label(person: str, slot: str) -> str:
    """Binds a ciphertext to its owner and its place in the record."""
    return f"{person}/{slot}"


def digest_of(packed: bytes) -> bytes:
    return hashlib.sha256(packed).digest()


def traits_of(packed: bytes) -> list[str]:
    return list(Record.unpack(packed).parts)


def without(packed: bytes, slot: str) -> bytes:
    """The record without one trait. Each trait is sealed apart, so its owner need not be there."""
    record = Record.unpack(packed)
    lock = record.lock.without(slot) if isinstance(record.lock, SketchLock) else record.lock
    return replace(record, lock=lock, parts={name: part for name, part in record.parts.items() if name != slot}).pack()
