"""A person's record: one vault, its helper data, and ciphertext under the vault's key (docs/internals/vault.md)."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass, replace

import msgpack

from device.errors import DoorvaultError
from device.schema.message import Stored
from device.schema.samples import primary_trait
from device.vault.seal import Key, Lock

FORMAT = 1


@dataclass(frozen=True, repr=False)
class TraitEntry:
    """One enrolled trait. A trait that has no points in the vault has neither helper data nor ordinates."""

    version: str
    first: int
    """The abscissa of its first point."""
    helper: bytes
    ordinates: bytes
    sealed: bytes
    """The sealed template and the list of real points."""


class SealedTemplate(Stored):
    """A trait's template, and all that is needed to lock its points under another polynomial."""

    template: bytes
    real: list[int]
    masks: list[int]
    """The mask of each real point."""
    strength: int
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
    lock: Lock
    parts: dict[str, TraitEntry]
    core: bytes
    """The sealed secrets."""
    pin: bool = False
    """Whether the ordinates are encrypted under a PIN."""
    digest: bytes = b""
    """The digest of the bytes that this record was unpacked from."""

    @property
    def primary(self) -> str:
        return primary_trait(self.parts)

    @property
    def points(self) -> int:
        return max(part.first + len(part.ordinates) // 2 for part in self.parts.values())

    def pack(self) -> bytes:
        return msgpack.packb(
            {"format": FORMAT, **{name: value for name, value in asdict(self).items() if name != "digest"}}
        )

    @classmethod
    def unpack(cls, packed: bytes) -> Record:
        try:
            fields = msgpack.unpackb(packed)
            if fields["format"] != FORMAT:
                raise DoorvaultError(f"the record has format {fields['format']!r}, which needs a newer doorvault")
            parts = {slot: TraitEntry(**part) for slot, part in fields["parts"].items()}
            lock, pin = Lock(**fields["lock"]), fields.get("pin", False)
            return cls(fields["person"], lock, parts, fields["core"], pin, digest_of(packed))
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
    return replace(record, parts={name: part for name, part in record.parts.items() if name != slot}).pack()
