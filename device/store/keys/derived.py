"""The keys derived from the device key."""

import hmac
import os
from typing import Any

import msgpack
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from device.errors import DoorvaultError

KEY_BYTES = 32
NONCE_BYTES = 12
SEAL_VERSION = b"\x01"


class Damaged(DoorvaultError):
    """Stored data cannot be read. Sealed data was altered, moved to another person, or sealed under another key."""


class Keys:
    """Seals and tags values under keys that are derived from the device key."""

    def __init__(self, device_key: bytes) -> None:
        self.rekey(device_key)

    def rekey(self, device_key: bytes) -> None:
        def derive(use: bytes) -> bytes:
            return HKDF(SHA256(), KEY_BYTES, salt=None, info=b"doorvault store " + use).derive(device_key)

        # ChaCha20, because the Pi 4's processor has no AES instructions.
        self._cipher = ChaCha20Poly1305(derive(b"seal"))
        self.tag_key = derive(b"tag")

    def seal(self, plain: bytes, context: str) -> bytes:
        """version | nonce | ChaCha20-Poly1305(plain), with version | context as associated data."""
        nonce = os.urandom(NONCE_BYTES)
        return SEAL_VERSION + nonce + self._cipher.encrypt(nonce, plain, SEAL_VERSION + context.encode())

    def unseal(self, sealed: bytes, context: str) -> bytes:
        version, nonce, body = sealed[:1], sealed[1 : 1 + NONCE_BYTES], sealed[1 + NONCE_BYTES :]
        try:
            return self._cipher.decrypt(nonce, body, version + context.encode())
        except (InvalidTag, ValueError, TypeError):
            raise Damaged(f"the {context} is damaged") from None

    def seal_value(self, value: object, context: str) -> bytes:
        """Seals anything that msgpack can pack."""
        return self.seal(msgpack.packb(value), context)

    def unseal_value(self, sealed: bytes, context: str) -> Any:
        return msgpack.unpackb(self.unseal(sealed, context))

    def tag(self, *parts: object) -> bytes:
        return keyed_tag(self.tag_key, *parts)


def keyed_tag(key: bytes, *parts: object) -> bytes:
    """HMAC-SHA-256 of the parts as a msgpack array, which keeps their boundaries and types apart."""
    return hmac.digest(key, msgpack.packb(parts), "sha256")
