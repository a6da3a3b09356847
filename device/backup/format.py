"""A backup file. The device can write one but not read it, and nobody else can write one that its passphrase opens.

    private | pepper = scrypt(passphrase, salt)
    key              = HKDF(X25519(ephemeral, public) | pepper, info = SHA-256(header))
    file             = MAGIC | version | frame(header) | frame(seal(0, manifest)) | frame(seal(n, part))...

A frame is a 32-bit length and that many bytes. seal(n, ...) is ChaCha20-Poly1305 with the nonce n, and an empty part
ends the file. The device keeps the salt, the public key and the pepper, sealed under the device key.
The parts are a dump of the database (see backup_dump), or in version 1 the SQLite file itself.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from device.backup import dump as backup_dump
from device.errors import DoorvaultError
from device.files import drafting

MAGIC = b"doorvault backup\n"
VERSION = 2
PART_BYTES = 1 << 20
LONGEST_FRAME = 64 << 20


@dataclass(frozen=True)
class Recipient:
    """What is needed to encrypt a backup for a passphrase, without knowing the passphrase."""

    salt: bytes
    public: bytes
    pepper: bytes

    @classmethod
    def of(cls, passphrase: str) -> Recipient:
        salt = os.urandom(16)
        private, pepper = _stretch(passphrase, salt)
        return cls(salt, private.public_key().public_bytes_raw(), pepper)


def encode(recipient: Recipient, ledger: bytes, manifest: dict[str, Any], dump: Iterable[bytes]) -> Iterator[bytes]:
    """The file, a frame at a time. `ledger` goes in the header, where it can be had without the passphrase."""
    ephemeral = X25519PrivateKey.generate()
    header = msgpack.packb([recipient.salt, recipient.public, ephemeral.public_key().public_bytes_raw(), ledger])
    cipher = _cipher(ephemeral.exchange(X25519PublicKey.from_public_bytes(recipient.public)), recipient.pepper, header)
    yield MAGIC + bytes([VERSION]) + _frame(header)
    pieces = (item[start : start + PART_BYTES] for item in dump for start in range(0, len(item), PART_BYTES))
    for number, part in enumerate(itertools.chain([msgpack.packb(manifest)], pieces, [b""])):
        yield _frame(cipher.encrypt(number.to_bytes(12), part, None))


class Reader:
    """An open backup file. Its `ledger` is there at once; the rest needs the passphrase."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        if file.read(len(MAGIC)) != MAGIC:
            raise DoorvaultError(f"{file.name} is not a doorvault backup")
        if (version := int.from_bytes(file.read(1))) > VERSION:
            raise DoorvaultError(f"{file.name} was written by a newer doorvault (format {version}); upgrade doorvault")
        self._version = version
        self._header = self._next_frame()
        try:
            self._salt, self._public, self._ephemeral, self.ledger = fields = msgpack.unpackb(self._header)
        except (ValueError, TypeError):
            raise self._damaged() from None
        if version < 1 or not all(isinstance(field, bytes) for field in fields):
            raise self._damaged()

    def extract(self, passphrase: str, database: Path) -> dict[str, Any]:
        """Writes a new database file. Returns the manifest, and only if every byte was authentic."""
        parts = self._parts(passphrase)
        manifest: dict[str, Any] = msgpack.unpackb(next(parts))
        if self._version > 1:
            backup_dump.load(parts, database)
            return manifest
        first = next(parts, b"")
        if not first.startswith(b"SQLite format 3"):  # The version byte is not authenticated.
            raise self._damaged()
        with drafting(database) as file:
            file.writelines(itertools.chain([first], parts))
        return manifest

    def _parts(self, passphrase: str) -> Iterator[bytes]:
        private, pepper = _stretch(passphrase, self._salt)
        if private.public_key().public_bytes_raw() != self._public:
            raise DoorvaultError(f"that is not the passphrase of {self._file.name}")
        try:
            cipher = _cipher(private.exchange(X25519PublicKey.from_public_bytes(self._ephemeral)), pepper, self._header)
            for number in itertools.count():
                if not (part := cipher.decrypt(number.to_bytes(12), self._next_frame(), None)):
                    return
                yield part
        except (InvalidTag, ValueError):
            raise self._damaged() from None

    def _next_frame(self) -> bytes:
        length = int.from_bytes(self._file.read(4))
        if not 0 < length <= LONGEST_FRAME or len(frame := self._file.read(length)) != length:
            raise self._damaged()
        return frame

    def _damaged(self) -> DoorvaultError:
        return DoorvaultError(f"{self._file.name} is damaged or cut short; try an older backup")


def _frame(content: bytes) -> bytes:
    return len(content).to_bytes(4) + content


def _stretch(passphrase: str, salt: bytes) -> tuple[X25519PrivateKey, bytes]:
    """The format's version fixes the cost, 128 MB, so that no file can ask for more."""
    typed = unicodedata.normalize("NFKC", passphrase).strip().encode(errors="surrogateescape")
    secret = Scrypt(salt, length=64, n=2**17, r=8, p=1).derive(typed)
    return X25519PrivateKey.from_private_bytes(secret[:32]), secret[32:]


def _cipher(shared: bytes, pepper: bytes, header: bytes) -> ChaCha20Poly1305:
    info = MAGIC + hashlib.sha256(header).digest()
    return ChaCha20Poly1305(HKDF(SHA256(), 32, salt=None, info=info).derive(shared + pepper))
