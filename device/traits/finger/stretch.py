"""Works out how the skin was stretched between a vault and a touch, as far as their ridge flow shows it.

Every point of a vault faces along the ridges, chaff included. So all of them say how the touch must be bent to fit,
although nobody knows yet which are real. What the flow leaves open, such as a slide along straight ridges, is returned
as a covariance.

The stretch is a sum of basis functions (a shift, an affine part and a grid of bumps) with Gaussian weights. Places are
complex numbers, in the touch's frame.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.finger.ridges import CELL, Plane
from device.traits.finger.warp import Floats, rigid_turn

Places = NDArray[np.complex128]

SHIFT, STRAIN, BULGE = 15.0, 0.06, 9.0  # standard deviations: pixels, a ratio, and pixels
BUMP = 49.0  # pixels: the σ of one bump
BUMPS_APART = 1.35 * BUMP
GUESS_ERROR = 5.0  # pixels by which the pairs of the first guess may be off
FLOW_ERROR = 0.06  # radians, where the ridges are straight
FLOW_SLIP = 1.3  # pixels of error in a place, which adds to that where they curve
FLOW_WEIGHT = 0.55  # Neighbouring points share their errors, so those in one square count as at most this many.
USUAL_MISFIT = 0.6  # nats for each square, in a touch of the vault's own finger
SQUARE = 20  # pixels
STEPS = 2


@dataclass(frozen=True, repr=False)
class Stretch:
    """Where a touch's minutiae are expected among a vault's points. Offsets are along each minutia, then across it."""

    offsets: Places
    """[minutia, point]: how far the point lies from where the minutia is expected."""
    covariance: Floats
    """Of the expected places, with two rows for each minutia."""
    twists: Floats
    """[minutia, point]: the angle between their directions."""
    trust: Floats
    """For each point, the chance that the touch would show a minutia there."""
    misfit: float
    """How much stretch it took and how badly the flows still agree, in nats. It is about 0 for the owner."""


class ElasticTouch:
    """A touch that can be stretched onto any vault. `flow` is smoothed as a vault's is."""

    def __init__(self, minutiae: Floats, flow: Plane, trust: Plane) -> None:
        self.minutiae = minutiae
        down, across = ((np.gradient(flow, axis=axis) * flow.conj()).imag / (2 * CELL) for axis in (0, 1))
        self._flow = np.dstack([flow.real, flow.imag, across, down]).astype(np.float32)
        self._trust = trust.astype(np.float32)
        height, width = np.array(flow.shape) * CELL
        self._middle, self._xs, self._ys = complex(width, height) / 2, _bump_centres(width), _bump_centres(height)
        self._places, self._facing = minutiae[:, 0] + 1j * minutiae[:, 1], np.exp(1j * minutiae[:, 2])
        self._at_minutiae = self._basis(self._places)
        self._slope_at_minutiae = self._basis(self._places + self._facing) - self._at_minutiae
        along, sideways = (_component(self._at_minutiae, axis) for axis in (self._facing, 1j * self._facing))
        self._to_offsets = np.stack([along, sideways], axis=1).reshape(2 * len(minutiae), -1)

    def onto(self, points: Floats, partner: NDArray[np.intp]) -> Stretch:
        """`partner` is a first guess at each minutia's point, or -1. It only says where to start.

        Many of its pairs are with chaff, so none of them counts in the result.
        """
        paired = np.flatnonzero(partner >= 0)
        turn, places = rigid_turn(self.minutiae[paired], points[partner[paired]]), points[:, 0] + 1j * points[:, 1]
        places = (places - places[partner[paired]].mean()) * np.exp(-1j * turn) + self._places[paired].mean()
        facing, shares = np.exp(1j * (points[:, 2] - turn)), _shares(points)

        guessed = self._at_minutiae[paired] / GUESS_ERROR
        pull = guessed.T @ (places[partner[paired]] - self._places[paired]) / GUESS_ERROR
        weights = np.linalg.solve(guessed.T @ guessed + np.eye(len(pull)), pull)
        on_touch = places - self._basis(places) @ weights
        for step in range(STEPS):
            on_touch = places - self._basis(on_touch) @ weights
            trust = _sample(self._trust, on_touch)
            seen = trust > 0.1
            precision, information, misfit = self._equations(
                on_touch[seen], facing[seen], shares[seen] * trust[seen] ** 3, weights
            )
            if step < STEPS - 1:
                held = precision + np.kron(np.eye(2), guessed.T @ guessed)
                weights = _complex(np.linalg.solve(held, information + _real(pull)))

        solved = np.linalg.solve(precision, np.column_stack([information, self._to_offsets.T]))
        expected = self._places + self._at_minutiae @ _complex(solved[:, 0])
        turned = self._facing + self._slope_at_minutiae @ weights
        return Stretch(
            offsets=(places - expected[:, None]) * self._facing.conj()[:, None],
            covariance=self._to_offsets @ solved[:, 1:],
            twists=(np.angle(facing) - np.angle(turned)[:, None] + np.pi) % (2 * np.pi) - np.pi,
            trust=trust.astype(np.float64),
            misfit=misfit + float(np.vdot(weights, weights).real) / 2,
        )

    def _equations(
        self, on_touch: Places, facing: Places, shares: Floats, weights: Places
    ) -> tuple[Floats, Floats, float]:
        """One Gauss-Newton step: the precision of the weights, its product with their mean, and the flows' misfit.

        A weight changes the flow at a point in two ways: it turns the ridge there, and it brings another ridge there.
        """
        sampled = _sample(self._flow, on_touch)
        ridge = np.exp(0.5j * np.arctan2(sampled[:, 1], sampled[:, 0]))
        curving = sampled[:, 2] + 1j * sampled[:, 3]
        basis = self._basis(on_touch)
        slope = self._basis(on_touch + ridge) - basis
        turned = ridge + slope @ weights
        error = np.angle((facing * turned.conj()) ** 2) / 2
        jacobian = _component(slope, 1j / turned.conj()) - _component(basis, curving)
        spread = 4 * (FLOW_ERROR**2 + (FLOW_SLIP * np.abs(curving)) ** 2)
        weighted = jacobian.T * (5 * FLOW_WEIGHT * shares / (spread + error**2))  # Student's t, of 4 degrees
        misfit = FLOW_WEIGHT * float(shares @ (2.5 * np.log1p(error**2 / spread) - USUAL_MISFIT))
        return weighted @ jacobian + np.eye(len(weighted)), weighted @ (error + jacobian @ _real(weights)), misfit

    def _basis(self, places: Places) -> Floats:
        across = np.exp(-((places.real[:, None] - self._xs) ** 2) / (2 * BUMP**2))
        down = np.exp(-((places.imag[:, None] - self._ys) ** 2) / (2 * BUMP**2))
        down *= BULGE * BUMPS_APART / (BUMP * np.sqrt(np.pi))
        bumps = (across[:, :, None] * down[:, None]).reshape(len(places), len(self._xs) * len(self._ys))
        affine = STRAIN * (places - self._middle)
        return np.column_stack([np.full(len(places), SHIFT), affine.real, affine.imag, bumps])


def _bump_centres(length: float) -> Floats:
    count = int(np.ceil((length + 30) / BUMPS_APART)) + 1
    return length / 2 + (np.arange(count) - (count - 1) / 2) * BUMPS_APART


def _shares(points: Floats) -> Floats:
    """Each point's share of the weight of its square."""
    squares = points[:, 0] // SQUARE + 1j * (points[:, 1] // SQUARE)
    _, square, count = np.unique(squares, return_inverse=True, return_counts=True)
    return 1 / (count[square] + 1)


def _sample(cells: Plane, places: Places) -> NDArray[np.float32]:
    """A field's values between its cells; zero beyond its edge."""
    if not len(places):
        return np.zeros((0, *cells.shape[2:]), np.float32)
    x, y = ((axis[None] / CELL - 0.5).astype(np.float32) for axis in (places.real, places.imag))
    return cv2.remap(cells, x, y, cv2.INTER_LINEAR)[0]


def _component(basis: Floats, axes: Places) -> Floats:
    """What each weight's real part, and then each one's imaginary part, moves each place along its axis."""
    return np.hstack([basis * axes.real[:, None], basis * axes.imag[:, None]])


def _real(weights: Places) -> Floats:
    return np.concatenate([weights.real, weights.imag])


def _complex(parts: NDArray) -> Places:
    return parts[: len(parts) // 2] + 1j * parts[len(parts) // 2 :]
