"""The key that a vault protects, and the sealing of a record's contents under it."""

import secrets
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

NONCE = 12


class WrongKey(Exception):
    """The ciphertext was sealed under another key or label, or has been changed."""


@dataclass(frozen=True)
class Lock:
    """What a polynomial vault stores besides its points."""

    k: int
    salt: bytes
    check: int


class Key:
    """A ChaCha20-Poly1305 key, derived by HKDF-SHA256 from what a lock yields."""

    def __init__(self, material: bytes, salt: bytes) -> None:
        self._cipher = ChaCha20Poly1305(HKDF(SHA256(), 32, salt, b"doorvault vault key 1").derive(material))

    def seal(self, plain: bytes, label: str) -> bytes:
        nonce = secrets.token_bytes(NONCE)
        return nonce + self._cipher.encrypt(nonce, plain, label.encode())

    def unseal(self, sealed: bytes, label: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:NONCE], sealed[NONCE:], label.encode())
        except InvalidTag:
            raise WrongKey from None


def derive(secret: bytes, purpose: str) -> bytes:
    """A key for one use, which tells nothing of the person's secret or of their other keys."""
    return HKDF(SHA256(), 32, None, b"doorvault key for " + purpose.encode()).derive(secret)
