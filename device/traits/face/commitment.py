"""A fuzzy commitment (Juels and Wattenberg) that binds three random symbols to the signs of an embedding.

    coordinates = rotation × (embedding − population mean), cut into three chunks
    offset      = signs of a chunk XOR the codeword of its symbol
    mask        = BLAKE2s(salt, point number, symbol), to 16 bits
    helper      = salt, offsets

Records depend on every constant here except SHARPNESS. To change one is to start a new SCHEME.
"""

import hashlib
import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from device.traits.face.network import DIMENSIONS, Tensor

SCHEME = "signs-1"
POINTS = 3
CHUNK = 42
SALT_BYTES = 16
GENERATOR = (
    0x3CABA146828,
    0x3E3B971D19D,
    0x18F27A7C79D,
    0x3605C3B4912,
    0x0537BE1CC77,
    0x19B9D29E831,
    0x0F6F585EBA9,
    0x02D72DEFCFA,
    0x2CEBC2E40D7,
)
"""The rows of a binary linear code of length CHUNK, found by hill climbing for few words of low weight."""
SYMBOLS = 1 << len(GENERATOR)
SHARPNESS = 1.1
"""Half the log-odds that the enrolled sign agrees with a probe's coordinate, for each unit of that coordinate's size.

For Gaussian coordinates with correlation ρ it is about 0.8 ρ / √(1 − ρ²). An owner's poorer pictures have ρ ≈ 0.8.
"""


def _codebook() -> Tensor:
    """A row for each symbol: 1 for a bit that is clear, −1 for one that is set."""
    words = [0]
    for row in GENERATOR:
        words += [word ^ row for word in words]
    bits = np.array(words, np.int64)[:, None] >> np.arange(CHUNK) & 1
    return (1 - 2 * bits).astype(np.float32)


def _rotation() -> Tensor:
    """Three rounds of sign flips from SHAKE-128 and a Hadamard transform, which is exact on every machine."""
    hadamard = np.ones((1, 1))
    while len(hadamard) < DIMENSIONS:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    rotation = np.eye(DIMENSIONS)
    for flips in _signs(hashlib.shake_128(b"doorvault face rotation").digest(3 * DIMENSIONS // 8)).reshape(3, -1):
        rotation = (hadamard * flips) @ rotation
    return np.asarray(rotation[: POINTS * CHUNK] / DIMENSIONS**1.5, np.float32)


def _signs(packed: bytes) -> Tensor:
    return 1 - 2 * np.unpackbits(np.frombuffer(packed, np.uint8)).astype(np.float32)


CODEBOOK = _codebook()
ROTATION = _rotation()


def coordinates(embedding: Tensor, mean: Tensor) -> Tensor:
    """POINTS rows of CHUNK numbers, with a mean square of 1."""
    rotated = ROTATION @ (embedding - mean)
    return (rotated * np.sqrt(len(rotated) / (rotated @ rotated))).reshape(POINTS, CHUNK)


def commit(enrolled: Tensor) -> tuple[bytes, NDArray[np.uint16]]:
    """The helper data and the masks for an owner's coordinates."""
    salt = secrets.token_bytes(SALT_BYTES)
    symbols = [secrets.randbelow(SYMBOLS) for _ in range(POINTS)]
    return salt + np.packbits((enrolled < 0) ^ (CODEBOOK[symbols] < 0)).tobytes(), _masks(salt, symbols)


def recover(probe: Tensor, helper: bytes) -> tuple[NDArray[np.uint16], NDArray[np.float64]]:
    """The likeliest masks, and the posterior chance of each if the probe is the owner's."""
    fit = correlations(probe, helper)
    return _masks(helper[:SALT_BYTES], fit.argmax(axis=1).tolist()), _odds(fit)


def odds_of_many(probe: Tensor, helpers: Sequence[bytes]) -> NDArray[np.float64]:
    """The odds that `recover` would give, with a row for each helper."""
    signs = _signs(b"".join(helper[SALT_BYTES:] for helper in helpers)).reshape(len(helpers), -1)
    words = (probe.ravel() * signs[:, : POINTS * CHUNK]).reshape(-1, CHUNK)
    return _odds(words @ CODEBOOK.T).reshape(-1, POINTS)


def _odds(fit: Tensor) -> NDArray[np.float64]:
    return 1 / np.exp(SHARPNESS * (fit - fit.max(axis=1, keepdims=True))).sum(axis=1).astype(np.float64)


def correlations(probe: Tensor, helper: bytes) -> Tensor:
    """For each point and symbol, how well the probe fits the signs that the symbol implies."""
    offsets = _signs(helper[SALT_BYTES:])[: POINTS * CHUNK].reshape(POINTS, CHUNK)
    return (probe * offsets) @ CODEBOOK.T


def _masks(salt: bytes, symbols: list[int]) -> NDArray[np.uint16]:
    messages = (salt + bytes([point]) + symbol.to_bytes(2, "big") for point, symbol in enumerate(symbols))
    return np.array([int.from_bytes(hashlib.blake2s(m).digest()[:2], "big") for m in messages], np.uint16)
