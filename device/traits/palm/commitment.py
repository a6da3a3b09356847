"""A fuzzy commitment (Juels and Wattenberg) that binds one long random message to a palm.

    coordinates = a fixed rotation of the palm's reading
    pilot       = the first PILOT coordinates, in the clear: they find the pose, and rank the vaults
    chosen      = the LENGTH largest of the others, whose signs are the likeliest to recur
    offset      = their signs XOR the message's codeword
    masks       = SHAKE-256(salt, message)
    helper      = salt, pilot, chosen, offset

Every mask needs the whole message, so there is no part to attack by itself. The code is random, and has no structure
for a decoder to use: the owner can afford to decode it by ordered statistics (Fossorier and Lin) only because their
surest signs are nearly all right. Records depend on every constant here except DOUBTED.
"""

from __future__ import annotations

import hashlib
import secrets
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.common.elastic import Plane
from device.traits.palm.grain import DIMENSIONS

Bits = NDArray[np.uint8]

POINTS = 15
PILOT, LENGTH, MESSAGE = 256, 256, 72
PILOT_LEVELS = 2  # for a standard deviation
SALT_BYTES = 16
DOUBTED = 40  # the least sure signs of the information set, among which a third error is looked for


def _public_bits(label: bytes, rows: int, columns: int) -> Bits:
    stream = hashlib.shake_128(b"doorvault palm " + label).digest(rows * columns // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(rows, columns)


def _rotation() -> Plane:
    """Hadamard, sign flips, Hadamard, sign flips. The sums are of small integers, so exact on every machine."""
    hadamard = np.ones((1, 1), np.float32)
    while len(hadamard) < DIMENSIONS:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    first, second = 1 - 2 * _public_bits(b"rotation", 2, DIMENSIONS).astype(np.float32)
    return (hadamard * second) @ (hadamard * first) / np.float32(DIMENSIONS)


PUBLIC, PRIVATE = np.split(_rotation(), [PILOT])
GENERATOR = _public_bits(b"code", MESSAGE, LENGTH)


@dataclass(frozen=True, repr=False)
class Helper:
    """A palm's helper data, which is stored outside the vault's seal."""

    salt: bytes
    pilot: Plane
    chosen: NDArray[np.intp]
    offset: Bits

    def pack(self) -> bytes:
        chosen = np.isin(np.arange(len(PRIVATE)), self.chosen)
        return self.salt + self.pilot.astype(np.int8).tobytes() + np.packbits(np.append(chosen, self.offset)).tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> Helper:
        pilot = np.frombuffer(packed, np.int8, PILOT, SALT_BYTES).astype(np.float32)
        chosen, offset = np.split(np.unpackbits(np.frombuffer(packed[SALT_BYTES + PILOT :], np.uint8)), [len(PRIVATE)])
        return cls(packed[:SALT_BYTES], pilot, np.flatnonzero(chosen), offset)


def commit(reading: Plane) -> tuple[Helper, NDArray[np.uint16]]:
    salt, private = secrets.token_bytes(SALT_BYTES), PRIVATE @ reading
    message = np.unpackbits(np.frombuffer(secrets.token_bytes(MESSAGE // 8), np.uint8))
    chosen = np.sort(np.abs(private).argsort()[-LENGTH:])
    offset = ((private[chosen] < 0) ^ (message @ GENERATOR & 1)).astype(np.uint8)
    return Helper(salt, np.rint(PUBLIC @ reading * PILOT_LEVELS), chosen, offset), _masks(salt, message)


def recover(reading: Plane, helper: Helper) -> NDArray[np.uint16]:
    """The masks of the likeliest message that is found. They are the right ones only for the owner."""
    soft = (PRIVATE @ reading)[helper.chosen] * (1 - 2 * helper.offset.astype(np.float32))
    order = np.argsort(-np.abs(soft))
    rows = np.ascontiguousarray(np.hstack([GENERATOR[:, order], np.eye(MESSAGE, dtype=np.uint8)]))
    return _masks(helper.salt, _decode(rows, soft[order]))


def _masks(salt: bytes, message: Bits) -> NDArray[np.uint16]:
    stream = hashlib.shake_256(salt + np.packbits(message).tobytes()).digest(2 * POINTS)
    return np.frombuffer(stream, "<u2").astype(np.uint16)


@njit(cache=True, fastmath=True)
def _decode(rows: Bits, soft: Plane) -> Bits:
    """`rows` is the generator, surest column first, beside an identity that keeps track of the message."""
    word, column = np.zeros(rows.shape[1], np.uint8), 0
    pivots = np.zeros(MESSAGE, np.int64)
    for row in range(MESSAGE):
        while not rows[row:, column].any():
            column += 1
        if not rows[row, column]:
            rows[row] ^= rows[row + rows[row:, column].argmax()]
        for other in range(MESSAGE):
            if other != row and rows[other, column]:
                rows[other] ^= rows[row]
        pivots[row] = column
    for row in range(MESSAGE):
        if soft[pivots[row]] < 0:
            word ^= rows[row]
    # A row of zeros at the end stands for no error, so one loop tries none, one, two and three.
    rows = np.vstack((rows, np.zeros((1, rows.shape[1]), np.uint8)))
    signs = (1 - 2 * rows[:, :LENGTH].astype(np.float32)).astype(np.float32)
    agreed = (soft * (1 - 2 * word[:LENGTH].astype(np.float32))).astype(np.float32)
    best, errors = np.float32(-np.inf), (MESSAGE, MESSAGE, MESSAGE)
    for a in range(MESSAGE + 1):
        for b in range(min(a + 1, MESSAGE), MESSAGE + 1):
            flipped = agreed * signs[a] * signs[b]
            for c in range(min(max(b + 1, MESSAGE - DOUBTED), MESSAGE), MESSAGE + 1):
                fit = np.float32(0)
                for place in range(LENGTH):
                    fit += flipped[place] * signs[c, place]
                if fit > best:
                    best, errors = fit, (a, b, c)
    return (word ^ rows[errors[0]] ^ rows[errors[1]] ^ rows[errors[2]])[LENGTH:]
