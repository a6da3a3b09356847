"""A keyed, many-to-one transform of feature vectors, and the two ways of comparing what comes out of it.

    projection = a sum of FAN_IN features, which the key picks and signs
    signs      = the sign of each of a first lot of projections            (compared by Hamming distance)
    winners    = which is largest in each four of a second lot             (index-of-max hashing; by collisions)

Both keep the angle between two vectors under one key, and nothing between keys, so a new key revokes a template. They
hide the features only while the key is secret: docs/internals/cancelable.md.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from device.errors import DoorvaultError

Vectors = NDArray[np.float32]

FORMAT = 1
KEY_BYTES = 32
FAN_IN = 32
MATCHERS = ("signs", "winners")
CORNERS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)
"""The corners of a tetrahedron, one for each possible winner, so that a dot product counts agreements beyond chance."""


@dataclass(frozen=True, repr=False)
class Protected:
    """A cancelable template, with a row for each feature vector that was transformed."""

    signs: Vectors
    winners: Vectors

    def agreement(self, other: Protected) -> Vectors:
        """The agreement of each of our rows with each of theirs, by matcher: 1 if equal, and about 0 if unrelated."""
        pairs = (self.signs, other.signs), (self.winners, other.winners)
        return np.array([ours @ theirs.T / ours.shape[1] for ours, theirs in pairs])


class Transform:
    """The keyed transform that turns feature vectors into a cancelable template."""

    def __init__(self, key: bytes, trait: str, features: int, bits: int) -> None:
        """Each matcher gets `bits` bits a vector."""
        if len(key) != KEY_BYTES:
            raise DoorvaultError(f"a cancelable template's key is {KEY_BYTES} bytes, not {len(key)}")
        seed = HKDF(SHA256(), 32, None, f"doorvault cancelable {trait} {FORMAT}".encode()).derive(key)
        stream = Cipher(ChaCha20(seed, bytes(16)), None).encryptor().update(bytes(4 * FAN_IN * 3 * bits))
        draws = np.frombuffer(stream, "<u4").reshape(FAN_IN, 3 * bits)
        self.picks, self.weights = (draws >> 1) % features, 1 - 2 * (draws & 1).astype(np.float32)
        self.bits = bits

    def protect(self, vectors: Vectors) -> bytes:
        """The stored template: a format byte, then for each vector its signs and two bits for each winner."""
        columns = np.ascontiguousarray(vectors.T)
        terms = [columns[picks] * signs[:, None] for picks, signs in zip(self.picks, self.weights, strict=True)]
        sums = np.sum(terms, axis=0).T
        winners = sums[:, self.bits :].reshape(len(vectors), -1, 4).argmax(axis=2)
        return bytes([FORMAT]) + np.packbits(np.hstack([sums[:, : self.bits] < 0, winners > 1, winners & 1])).tobytes()

    def read(self, template: bytes) -> Protected:
        if len(template) < 2 or template[0] != FORMAT or (len(template) - 1) % (self.bits // 4):
            raise DoorvaultError("the cancelable template is damaged, or of another format")
        rows = np.unpackbits(np.frombuffer(template, np.uint8, offset=1)).reshape(-1, 2 * self.bits)
        signs, high, low = np.split(rows, [self.bits, 3 * self.bits // 2], axis=1)
        return Protected(1 - 2 * signs.astype(np.float32), CORNERS[2 * high + low].reshape(len(signs), -1))
