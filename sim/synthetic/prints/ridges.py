"""Ridges, grown from scattered spots by repeated Gabor filtering.

Nothing places the minutiae. They form where ridges fan out and where two patches meet out of step, as on real skin.
"""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from numba import njit

from sim.synthetic.prints.flow import STEP, Flow
from sim.synthetic.prints.noise import Field

DIRECTIONS = 48
PERIODS = np.linspace(7.5, 12.5, 16)
RADIUS = 5
SIDE = 2 * RADIUS + 1
ROUNDS = 13
SPOTS = (200, 600)
GAIN = 2.2


def grow_ridges(flow: Flow, random: np.random.Generator) -> Field:
    """Height from -1 in a valley to 1 on a ridge, on the flow's grid."""
    direction = np.rint(flow.direction * (DIRECTIONS / np.pi)).astype(np.intp) % DIRECTIONS
    period = np.searchsorted(PERIODS[:-1], flow.period)
    choice = period * DIRECTIONS + direction

    height = np.zeros(choice.shape, np.float32)
    spots = random.integers(height.size, size=random.integers(*SPOTS))
    height.flat[spots] = random.choice([-1, 1], spots.size)
    for _ in range(ROUNDS):
        height = np.clip(GAIN * _filter(np.pad(height, RADIUS), _gabor_bank(), choice), -1, 1)
    height = _filter(np.pad(height, RADIUS), _gabor_bank(), choice)
    # The wave fades at each minutia and core. Skin does not, so divide by the local amplitude.
    return np.asarray(height / np.sqrt(2 * cv2.GaussianBlur(height**2, (0, 0), 1.3) + 0.02), np.float32)


@cache
def _gabor_bank() -> Field:
    """A kernel [x, y] for each period and direction, which passes its own wave unchanged and blocks a constant."""
    x, y = STEP * np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    kernels = []
    for period in PERIODS:
        envelope = np.exp(-(x**2 + y**2) / (2 * (0.48 * period) ** 2))
        for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
            wave = np.cos(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period)
            kernel = envelope * (wave - np.average(wave, weights=envelope))
            kernels.append(kernel / (kernel * wave).sum())
    return np.array(kernels, np.float32)


@njit(cache=True, fastmath=True)
def _filter(padded: Field, bank: Field, choice: np.ndarray) -> Field:
    rows, columns = choice.shape
    out = np.empty((rows, columns), np.float32)
    kernels = bank.reshape(len(bank), SIDE * SIDE)
    # With a band of rows stored column by column, each window is one contiguous run, and the sum vectorises.
    band = np.empty(padded.shape[1] * SIDE, np.float32)
    for row in range(rows):
        for column in range(padded.shape[1]):
            for i in range(SIDE):
                band[column * SIDE + i] = padded[row + i, column]
        for column in range(columns):
            window, kernel = band[column * SIDE :], kernels[choice[row, column]]
            total = np.float32(0)
            for i in range(SIDE * SIDE):
                total += window[i] * kernel[i]
            out[row, column] = total
    return out
