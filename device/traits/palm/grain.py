"""A palm's fine creases as 1,024 nearly independent numbers, and the search for the pose in which they recur.

The skin is band-passed so that samples 3.7 pixels apart hardly correlate, and evened out so that the principal lines,
which anyone can guess, weigh no more than the creases between them. Records depend on every constant here that shapes
a reading.
"""

from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from device.traits.common.elastic import Plane
from device.traits.common.hand import REGION
from device.traits.common.pictures import blur

Places = NDArray[np.complex128]
"""x + iy, in pixels from the middle of the region."""

CELLS, PITCH = 32, 3.7
DIMENSIONS = CELLS**2
REACH = 8  # half cells that the search shifts each way
POSES = np.array([scale * np.exp(1j * turn) for scale in (0.94, 1, 1.06) for turn in np.radians(range(-12, 13, 4))])
STARTS, STEPS = 4, 8
STIFFNESS = 1.2


def _lattice(count: int, pitch: float) -> Places:
    along = (np.arange(count) - (count - 1) / 2) * pitch
    return along + 1j * along[:, None]


GRID = _lattice(CELLS, PITCH).ravel()
_U, _V = GRID.real / GRID.real.max(), GRID.imag / GRID.imag.max()
_ACROSS, _DOWN = ([np.ones(DIMENSIONS), t, t**2 - 1 / 3, t**3 - 0.6 * t] for t in (_U, _V))  # Legendre's, monic
BENDS = np.array([_ACROSS[i] * _DOWN[j] for i in range(4) for j in range(4 - i)], np.float32)
"""The ways in which a palm moves, across and again down: cubics, as it is neither flat nor rigid."""


def _bands() -> Plane:
    """Ten overlapping patches of a reading's spectrum, each with its mirror image, that sum to 1."""
    cycles = np.fft.fftfreq(CELLS)
    near = [np.exp(-0.5 * (((cycles - quarter / 4 + 0.5) % 1 - 0.5) / 0.1) ** 2) for quarter in range(4)]
    centres = [(a, b) for a in range(4) for b in range(4) if (a, b) <= (-a % 4, -b % 4)]
    bands = np.array([np.outer(near[a], near[b]) + np.outer(near[-a], near[-b]) for a, b in centres])
    return np.asarray(bands / bands.sum(axis=0), np.float32)


BANDS = _bands()


def flatten(reading: Plane) -> Plane:
    """Evens out the local spectrum. Otherwise, where creases run one way, a sample would predict its neighbours."""
    parts = np.fft.ifft2(np.fft.fft2(_unit(reading).reshape(CELLS, CELLS)) * BANDS).real
    power = np.array([blur(part**2, 3) / np.mean(band**2) for part, band in zip(parts, BANDS, strict=True)])
    return _unit((parts / np.sqrt(power + 0.15)).sum(axis=0).ravel())


class Grain:
    """The fine creases of one palm, which can be read in any pose."""

    def __init__(self, skin: Plane) -> None:
        band = blur(skin, 0.9) - blur(skin, 1.6)
        local = np.sqrt(blur(band**2, 5))
        even = np.tanh(0.7 * band / (local + 0.3 * np.median(local) + 1e-6))
        self._sharp = (even - blur(even, 6)).astype(np.float32)
        soft = blur(self._sharp, 1)
        down, across = np.gradient(soft)
        self._soft = np.dstack([soft, across, down])

    def read(self, places: Places = GRID) -> Plane:
        """The creases at these positions, scaled to a mean square of 1."""
        return _unit(_at(self._sharp, places))

    def expect(self, places: Places) -> Plane:
        """A guess at another picture's reading, which discounts the finest detail: focus and pose disturb it most."""
        return _unit(_at(self._soft, places)[:, 0])

    def fits(self, patterns: Plane) -> Plane:
        """For each pose of the search, its correlation with each of some readings: (poses, shifts, readings)."""
        return np.array([_unit(_windows(view)) @ patterns.T / DIMENSIONS for view in self._views], np.float32)

    def align(self, basis: Plane, target: Plane) -> tuple[Places, float]:
        """The positions where the coordinates in the orthonormal `basis` best match `target`, and how well."""
        fits = self.fits((target @ basis)[None])[..., 0]
        shifts = _lattice(2 * REACH + 1, PITCH / 2).ravel()
        starts = (POSES[pose] * (GRID + shifts[fits[pose].argmax()]) for pose in fits.max(axis=1).argsort()[-STARTS:])
        ends = [self._settle(start, basis, _unit(target)) for start in starts]
        correlations = [float(_unit(basis @ self.expect(end)) @ _unit(target)) / len(target) for end in ends]
        return ends[int(np.argmax(correlations))], max(correlations)

    def _settle(self, places: Places, basis: Plane, target: Plane) -> Places:
        """Gauss-Newton steps on the correlation, as in Evangelidis and Psarakis's ECC."""
        for _ in range(STEPS):
            value, across, down = _at(self._soft, places).T
            seen = np.vstack([value, BENDS * across, BENDS * down]) @ basis.T
            gram = seen @ seen.T
            gram[1:, 1:] += np.eye(2 * len(BENDS)) * STIFFNESS
            # target ≈ gain × (value + slopes × step)
            gain, *scaled = np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), seen @ target)
            step = np.clip(np.array(scaled) / max(gain, 0.1), -1.5, 1.5).reshape(2, -1) @ BENDS
            places = places + step[0] + 1j * step[1]
        return places

    @cached_property
    def _views(self) -> list[Plane]:
        lattice = _lattice(2 * (CELLS + REACH) - 1, PITCH / 2)
        return [_at(self._soft, pose * lattice)[:, 0].reshape(lattice.shape).copy() for pose in POSES]


def _at(planes: Plane, places: Places) -> Plane:
    x, y = ((part.reshape(1, -1) + (REGION - 1) / 2).astype(np.float32) for part in (places.real, places.imag))
    return np.asarray(cv2.remap(planes, x, y, cv2.INTER_LINEAR)[0], np.float32)


def _windows(view: Plane) -> Plane:
    return sliding_window_view(view, (2 * CELLS - 1,) * 2)[..., ::2, ::2].reshape(-1, DIMENSIONS)


def _unit(values: Plane) -> Plane:
    squares = np.einsum("...i,...i", values, values)[..., None]
    return np.asarray(values / np.sqrt(squares / values.shape[-1] + 1e-12), np.float32)
