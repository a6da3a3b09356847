"""The iris cryptosystem of Nandakumar (2008, section 5.4), and steps that improve on it.

A 2 × 48 × 360 iriscode is cut into 48 blocks of 720 bits, each padded with zeros to 1,023 and salted with a BCH word.
The words' messages are the abscissae of a vault's real points, among 500 of chaff. The door does not use this scheme,
because its helper data gives the iriscode away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.common.eye import Plane
from device.traits.iris.code import log_gabor, quantise
from device.traits.iris.sheet import SPOKES, Sheet
from device.vault.lock import Locked, lock, unlock
from device.vault.search import WITNESSES
from sim.bench.papers import bch as iris_bch
from sim.bench.papers.bch import CORRECTS, LENGTH, Numbers

SHAPE = (2, 48, 360)
BLOCKS, BITS = 48, 720
CHAFF, K = 500, 11
WAVELENGTH = 18
BY_RING = np.arange(BLOCKS * BITS).reshape(SHAPE).transpose(1, 0, 2).reshape(BLOCKS, BITS)
INTERLEAVED = np.random.default_rng(0).permutation(BLOCKS * BITS).reshape(BLOCKS, BITS)
HOPELESS = 3.5  # standard deviations; below this, one of the 65,535 wrong words almost always fits better


@dataclass(frozen=True, repr=False)
class Fine:
    """One picture's responses at the thesis's resolution."""

    responses: Plane
    clear: NDArray[np.bool_]


def fine_code(sheet: Sheet) -> Fine:
    phasors = log_gabor(sheet, WAVELENGTH)
    real, imaginary, clear = (
        cv2.resize(plane.astype(np.float32), SHAPE[:0:-1]) for plane in (phasors.real, phasors.imag, sheet.clear)
    )
    return Fine(np.array([real, imaginary]) / np.abs(phasors.real[sheet.clear]).mean(), clear > 0.5)


@dataclass(frozen=True, repr=False)
class Salted:
    """An enrolled iris: its salted blocks, and the vault that their messages open."""

    offsets: Plane
    abscissae: set[int]
    vault: Locked
    words: Plane
    """The secret, which only the measurements look at."""


@dataclass(frozen=True, repr=False)
class Scheme:
    """One variant of the cryptosystem."""

    places: Numbers
    shifts: Sequence[int]
    """The rotations to try, in degrees."""
    masked: bool = False
    """Masked bits and the padding are erasures, and the code's own share of the other bits may be wrong."""

    def blocks(self, pictures: Sequence[Fine], turns: Sequence[float]) -> Plane:
        """The blocks of the pictures' mean iriscode, after rotating each picture by its number of degrees."""
        seen = [one.responses * one.clear if self.masked else one.responses for one in pictures]
        mean = np.mean([np.roll(one, round(turn), axis=2) for one, turn in zip(seen, turns, strict=True)], axis=0)
        bits = quantise(mean) if self.masked else np.where(mean < 0, -1, 1)
        padding = 0 if self.masked else 1
        return np.pad(bits.ravel()[self.places], ((0, 0), (0, LENGTH - BITS)), constant_values=padding).astype("f4")

    def query(self, picture: Fine) -> Plane:
        return np.array([self.blocks([picture], [shift]) for shift in self.shifts])

    def salt(self, pictures: Sequence[Fine], spokes: Sequence[int], random: np.random.Generator) -> Salted:
        abscissae = random.choice(int(WITNESSES[0]), BLOCKS + CHAFF, replace=False)
        real = np.isin(np.arange(abscissae.max() + 1), abscissae[:BLOCKS])
        words, vault = iris_bch.encode(abscissae[:BLOCKS]), lock(real, np.zeros(len(real), np.uint16), K)
        offsets = self.blocks(pictures, [turn * 360 / SPOKES for turn in spokes]) * words
        return Salted(offsets, set(abscissae.tolist()), vault, words)

    def recover(self, query: Plane, salted: Salted) -> list[dict[int, int]]:
        """For each shift, the blocks that decode to one of the vault's abscissae, and those abscissae."""
        received = query * salted.offsets
        counted = np.count_nonzero(received, axis=2)
        least = counted * (LENGTH - 2 * CORRECTS) / LENGTH - 1e-6
        # To save time, a block is not decoded where its true word cannot win.
        hopeful = (received * salted.words).sum(axis=2) >= np.maximum(least, HOPELESS * np.sqrt(counted))
        found: list[dict[int, int]] = [{} for _ in query]
        for shift, block in np.argwhere(hopeful):
            message, fit = iris_bch.decode(received[shift, block])
            if fit >= least[shift, block] and message in salted.abscissae:
                found[shift][int(block)] = message
        return found


def opens(salted: Salted, found: Sequence[dict[int, int]]) -> bool:
    unlocking = (np.unique(list(messages.values())).astype(np.uint16) for messages in found)
    return any(unlock(salted.vault.lock, xs, salted.vault.ordinates[xs]) for xs in unlocking)


THESIS = Scheme(BY_RING, range(-3, 4))
SPREAD = Scheme(INTERLEAVED, range(-3, 4))
MASKED = Scheme(INTERLEAVED, range(-12, 13, 3), masked=True)
