"""Salts blocks of an iriscode with random BCH(31, 6) words, whose messages become the masks of vault points.

    offset = a block's bits XOR the word of its message
    mask   = BLAKE2s(salt, block number, message), to 16 bits
    helper = salt, then for each bit its place in the code and its offset

Neighbouring bits of an iriscode mostly agree, so offsets over the whole code would give every word away, and the code
with them. The blocks therefore hold only a few strong bits, as unrelated as can be found, dealt out at random so that
a lid takes a little from each block instead of all of one. docs/internals/iris.md measures both designs.

Records depend on BLOCK, WORDS and the layout of the helper data. To change one is to start a new SCHEME.
"""

import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray

from device.traits.base import Selection
from device.traits.common.eye import Plane
from device.traits.iris.code import SHAPE, TURNS

SCHEME = "bch31-1"
BLOCK = 31
SALT_BYTES = 16
OFFSET = 15  # the bit of a stored place that holds the offset
STRONG = 3.5  # responses are capped here, as a larger one is no more reliable
SHARPNESS = 0.7
"""Half the log-odds that an enrolled bit agrees with the owner's response, for each unit of that response."""


def _words() -> Plane:
    """The codewords, a row for each message, with −1 for a set bit.

    They are zero, each shift of the sequence of x⁵ + x² + 1, and their complements.
    """
    sequence = [1, 0, 0, 0, 0]
    while len(sequence) < BLOCK:
        sequence.append(sequence[-3] ^ sequence[-5])
    signs = 1 - 2 * np.array([[0] * BLOCK, *(np.roll(sequence, shift) for shift in range(BLOCK))], np.float32)
    return np.vstack([signs, -signs])


WORDS = _words()


def commit(enrolled: Plane, blocks: int) -> tuple[bytes, NDArray[np.uint16]]:
    """The helper data and the masks for an owner's merged responses."""
    places = _unrelated_bits(enrolled, blocks * BLOCK)
    secrets.SystemRandom().shuffle(places)
    salt, messages = secrets.token_bytes(SALT_BYTES), [secrets.randbelow(len(WORDS)) for _ in range(blocks)]
    offsets = enrolled.ravel()[places] * WORDS[messages].ravel() < 0
    return salt + (np.array(places) + offsets * (1 << OFFSET)).astype("<u2").tobytes(), _masks(salt, messages)


def recover(responses: Plane, helper: bytes) -> Selection:
    """Decodes by maximum likelihood, at the turn that suits all the blocks best. A hidden bit counts for nothing."""
    places, offsets = read_helper(helper)
    plane, ring, column = np.unravel_index(places, SHAPE)
    spokes = (2 * column - TURNS[:, None, None]) % responses.shape[2]
    belief = SHARPNESS * responses[plane, ring, spokes].clip(-2.5, 2.5) * offsets
    likelihood = np.exp(belief @ WORDS.T)  # by turn, block and message; at most e⁵⁵, which float32 holds
    total = likelihood.sum(axis=2)
    by_turn = np.log(total / len(WORDS)).sum(axis=1) - np.log(np.cosh(belief)).sum(axis=(1, 2))
    turn = by_turn.argmax()
    masks = _masks(helper[:SALT_BYTES], likelihood[turn].argmax(axis=1).tolist())
    odds = (likelihood[turn].max(axis=1) / total[turn]).astype(np.float64)
    return Selection(np.arange(len(places)), masks, odds, float(np.logaddexp.reduce(by_turn) - np.log(len(TURNS))))


def read_helper(helper: bytes) -> tuple[NDArray[np.intp], Plane]:
    """A row a block: the places of its bits in a flattened code, and their offsets as signs."""
    stored = np.frombuffer(helper, "<u2", offset=SALT_BYTES).reshape(-1, BLOCK)
    return (stored % (1 << OFFSET)).astype(np.intp), 1 - 2 * (stored >> OFFSET).astype(np.float32)


def _unrelated_bits(enrolled: Plane, count: int) -> list[int]:
    """Picks strong, weakly correlated bits.

    It repeatedly takes the strongest, and penalises those that correlate with it.
    """
    shared = _autocorrelation(enrolled) ** 2
    aloofness = 1100 / max(count, 6 * BLOCK)  # the more bits are wanted, the closer they must lie
    merit, places = np.log(np.abs(enrolled).clip(1e-30, STRONG)), []
    for _ in range(count):
        places.append(int(merit.argmax()))
        plane, ring, column = np.unravel_index(places[-1], SHAPE)
        merit -= aloofness * np.roll(shared[plane], (ring, column), axis=(1, 2))[:, : SHAPE[1]]
        merit[plane, ring, column] = -np.inf
    return places


def _autocorrelation(enrolled: Plane) -> NDArray[np.float64]:
    """The correlation of two bits, indexed by their planes and by the rings and columns between them.

    It is 0 far off.
    """
    padded = (2 * SHAPE[1], SHAPE[2])
    spectra = np.fft.rfft2(enrolled / np.linalg.norm(enrolled, axis=(1, 2), keepdims=True), padded)
    correlation = np.fft.irfft2(spectra * spectra[:, None].conj(), padded)
    rings, columns = (np.abs(np.fft.fftfreq(size, 1 / size)) for size in padded)
    return correlation * ((rings[:, None] <= 4) & (columns <= 14))


def _masks(salt: bytes, messages: list[int]) -> NDArray[np.uint16]:
    digests = (hashlib.blake2s(salt + bytes([block, message])).digest() for block, message in enumerate(messages))
    return np.array([int.from_bytes(digest[:2], "big") for digest in digests], np.uint16)
