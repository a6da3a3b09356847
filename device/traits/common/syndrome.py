"""Stores a gait or activity template so that only a similar sample can read it.

    symbols  = the enrolled measures, rounded, modulo 16
    cell     = height, and height over stride, each on a coarse grid
    stored   = salt, AES-GCM(key from the cell; LDPC syndrome of the symbols), AES-GCM(key from the symbols; details)

A probe tries its own cell and the eight around it, and decodes the syndrome with its own measures as side information.
The details then give a graded score. The cell holds only a few bits, and the symbols are not much harder to guess
(docs/internals/gait.md), so all of this is sealed under the vault's key like any other template.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import ArrayLike, NDArray

from device.traits.base import Enrolment, Trait, Unusable
from device.traits.common import ldpc

Floats = NDArray[np.float64]
Cell = tuple[int, int]

HEIGHT_STEP, RATIO_STEP = 0.06, 0.12  # of the logarithms
SPREAD = 1.2  # levels by which the decoder expects a probe's measure to be off
SALT_BYTES, TAG_BYTES = 16, 16
NONCE = bytes(12)  # each key is salted, and encrypts once
DETAIL = np.dtype("<f2")
UNREAD = -20.0
"""The score of a probe that cannot read the template. It is below all others."""
MOST_CLIPS = 12


@dataclass(frozen=True, repr=False)
class Motion:
    """The features of one clip of a walk or a reach."""

    height: float
    stride: float
    measures: Floats
    """The measures in quantiser levels. One person's differ by about one level from day to day."""
    details: Floats
    """A row for each gait cycle or movement."""
    quality: float

    @property
    def cell(self) -> Cell:
        ratio = self.height / self.stride
        return math.floor(math.log(self.height) / HEIGHT_STEP), math.floor(math.log(ratio) / RATIO_STEP)


def pooled(clips: Sequence[Motion]) -> Motion:
    height, stride, quality = np.median([(clip.height, clip.stride, clip.quality) for clip in clips], axis=0)
    measures = np.mean([clip.measures for clip in clips], axis=0)
    return Motion(height, stride, measures, np.concatenate([clip.details for clip in clips]), quality)


def protect(enrolled: Motion) -> bytes:
    salt, symbols = secrets.token_bytes(SALT_BYTES), np.rint(enrolled.measures).astype(np.int64) % ldpc.LEVELS
    syndrome = _cipher(salt, b"cell", enrolled.cell).encrypt(NONCE, np.packbits(ldpc.syndrome(symbols)).tobytes(), None)
    details = _cipher(salt, b"symbols", symbols).encrypt(NONCE, enrolled.details.astype(DETAIL).tobytes(), None)
    return salt + syndrome + details


def reveal(probe: Motion, stored: bytes) -> Floats | None:
    """The enrolled details, if the probe is near enough."""
    checks = len(ldpc.SHIFTS) * len(probe.measures)
    salt, end = stored[:SALT_BYTES], SALT_BYTES + math.ceil(checks / 8) + TAG_BYTES
    cells = product(*((index, index - 1, index + 1) for index in probe.cell))
    tries = (_decrypt(_cipher(salt, b"cell", cell), stored[SALT_BYTES:end]) for cell in cells)
    if (packed := next(filter(None, tries), None)) is None:
        return None
    syndrome = np.unpackbits(np.frombuffer(packed, np.uint8), count=checks).reshape(len(ldpc.SHIFTS), -1)
    symbols = ldpc.decode(_log_odds(probe.measures), syndrome)
    details = None if symbols is None else _decrypt(_cipher(salt, b"symbols", symbols), stored[end:])
    if details is None:
        return None
    return np.frombuffer(details, DETAIL).astype(np.float64).reshape(-1, probe.details.shape[1])


def _log_odds(measures: Floats) -> Floats:
    """The log likelihood of each level, by Student's t with four degrees of freedom, as a few measures are always far
    out.
    """
    apart = (np.arange(ldpc.LEVELS)[:, None] - measures + ldpc.LEVELS / 2) % ldpc.LEVELS - ldpc.LEVELS / 2
    return -2.5 * np.log1p((apart / SPREAD) ** 2 / 4)


def _cipher(salt: bytes, label: bytes, numbers: ArrayLike) -> AESGCM:
    return AESGCM(HKDF(SHA256(), 16, salt, b"doorvault motion " + label).derive(np.array(numbers, "<i4").tobytes()))


def _decrypt(cipher: AESGCM, sealed: bytes) -> bytes | None:
    try:
        return cipher.decrypt(NONCE, sealed, None)
    except InvalidTag:
        return None


class MotionTrait(Trait[Motion]):
    """The base of the gait and activity traits. Neither has points in the vault."""

    name: str
    same_person: float
    """The least that a clip for enrolment must score against the others."""

    def compare(self, probe: Floats, enrolled: Floats) -> float:
        """Scores a probe's details against the enrolled ones. Higher is more alike."""
        raise NotImplementedError

    def appraise(self, features: Motion) -> dict[str, float]:
        return {"quality": round(features.quality, 2)}

    def enrol(self, samples: Sequence[Motion], most_points: int | None = None) -> Enrolment:
        if not 1 <= len(samples) <= MOST_CLIPS:
            raise Unusable(f"{self.name} is enrolled from 1 to {MOST_CLIPS} clips, not {len(samples)}")
        template = protect(pooled(samples))
        for n, clip in enumerate(samples):
            others = [*samples[:n], *samples[n + 1 :]]
            unlike = others and self.compare(clip.details, pooled(others).details) < self.same_person
            if unlike or reveal(clip, template) is None:
                raise Unusable(f"clip {n + 1} is unlike the others: record one person, moving as they usually do")
        return Enrolment.without_points(template)

    def template(self, probe: Motion) -> bytes:
        return protect(probe)

    def score(self, probe: Motion, template: bytes, /) -> float:
        details = reveal(probe, template)
        return UNREAD if details is None else self.compare(probe.details, details)
