"""What the ridge network learns from: patches of known ridges, spoilt as skin and sensors spoil them."""

from collections.abc import Sequence

import cv2
import numpy as np

from device.traits.common.convolution import Tensor
from device.traits.finger import ridges
from device.traits.finger.ridges import CELL, Plane, blur
from sim.ridge_network.labels import KnownPrint

SIDE = 128  # pixels of a patch
SHAPE = SIDE, SIDE
AS_RECORDED = 0.35  # the share of a recorded print's patches that are not spoilt


class Examples:
    """Draws patches at random, each from a recorded print or a generated one."""

    def __init__(self, prints: Sequence[KnownPrint], seed: int) -> None:
        self._prints, self._random = prints, np.random.default_rng(seed)
        self._centres = [_centres(known) for known in prints]
        areas = np.array([len(centres) for centres in self._centres])
        self._ends = np.cumsum(areas / areas.sum())[:-1]

    def draw(self) -> Tensor:
        """Three planes: the signal that the door would see, the ridges to be found, and each pixel's weight."""
        random = self._random
        number = int(np.searchsorted(self._ends, random.random()))
        known, (y, x) = self._prints[number], random.choice(self._centres[number]).tolist()
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(0.8, 1.25))[:, :2]
        linear = turn @ (np.diag([1, random.choice([-1, 1])]) + random.normal(0, 0.06, (2, 2)))
        move = np.column_stack([linear, SIDE / 2 - linear @ (x, y)])
        relief, clean, sure, contact = cv2.split(cv2.warpAffine(known.planes, move, SHAPE))
        if known.recorded and random.random() < AS_RECORDED:
            return np.array([relief, clean, sure])
        if random.random() < 0.25:
            contact = contact * np.clip(random.uniform(2, 8) + 4 * self._noise(28), 0, 1)
        real = random.uniform(0, 1.3)
        depth = self._worn(0.75 * real * relief + max(1 - real, 0) * clean) - 4 * (1 - contact)
        signal = ridges.normalise(*ridges.band_pass(self._exposed(depth)))
        # Well away from the finger there are no ridges to be found, whatever the sensor's noise looks like.
        away = blur(contact, 3) < 0.02
        return np.array([signal, clean * ~away, sure * (contact > 0.3) + 0.2 * away], np.float32)

    def _worn(self, depth: Plane) -> Plane:
        """How far the skin presses on the glass, with creases, pores, and pressure that varies at four scales."""
        random, uniform = self._random, self._random.uniform
        for _ in range(random.poisson(1.2)):
            headings = uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, 0.12, 6))
            steps = uniform(4, 20) * np.column_stack([np.cos(headings), np.sin(headings)])
            path, crease = (uniform(0, SIDE, 2) + np.cumsum(steps, axis=0)).astype(np.int32), np.zeros(SHAPE, np.uint8)
            cv2.polylines(crease, [path], False, (255,), int(random.integers(1, 6)), cv2.LINE_AA)
            depth = depth - blur(crease.astype(np.float32), uniform(0.6, 1.4)) * (uniform(1, 3) / 255)
        pores = (random.random(SHAPE, np.float32) < uniform(-0.02, 0.02)) & (depth > 0.5)
        depth = depth - blur(pores.astype(np.float32), 1.1) * uniform(5, 14)
        scales = ((0.55, 8, 24), (0.3, 4, 7), (0.65, 1.6, 3.2), (0.4, 0.8, 1.4))  # the most, and the range of σ
        uneven = sum(uniform(0.1, 1) * most * self._noise(uniform(low, high)) for most, low, high in scales)
        return depth + uniform(0.3, 1.4) * (uniform(-1.25, 1.35) + uneven)

    def _exposed(self, depth: Plane) -> np.ndarray:
        """The grey image, with one of many sensors' contrast, blur, noise and number of grey levels."""
        uniform = self._random.uniform
        optical = uniform() < 0.5
        ink = np.tanh(np.maximum(uniform(0.6, 2.5) * (depth + 0.25), 0) if optical else uniform(0.75, 3.5) * depth)
        ink = blur(ink if optical else (1 + ink) / 2, uniform(0.4, 1.3))
        ink *= np.clip(1 + uniform(0, 0.3) * self._noise(20), 0.2, 1.3)
        ground = uniform(150, 255)
        grey = ground - uniform(70, ground) * ink + uniform(0, 6) * self._noise(uniform(4, 16))
        if uniform() < 0.15:  # The columns of a capacitive sensor differ in gain.
            grey += uniform(0, 12) * self._noise(uniform(0.8, 3))[:1]
        grey += 14 * uniform() ** 2 * self._noise(uniform(0.5, 1.2))
        return np.clip(np.rint(grey / 17) * 17 if uniform() < 0.25 else grey, 0, 255).astype(np.uint8)

    def _noise(self, sigma: float) -> Plane:
        """Smooth noise with a standard deviation of 1. Broad noise is drawn small and enlarged, to save time."""
        step = max(int(sigma / 0.8), 1)
        small = blur(self._random.standard_normal((SIDE // step, SIDE // step), np.float32), sigma / step)
        noise = cv2.resize(small, SHAPE, interpolation=cv2.INTER_CUBIC)
        return (noise - noise.mean()) / noise.std()


def _centres(known: KnownPrint) -> np.ndarray:
    """The rows and columns on which a patch may be centred. Cores and deltas are rare, and so are listed many times."""
    tensor = blur(ridges.flow_vectors(np.ascontiguousarray(known.planes[..., 1])), 4)
    curving = 1 - np.hypot(tensor[..., 0], tensor[..., 1]) / (tensor[..., 2] + 1e-6)
    sure = known.planes[::CELL, ::CELL, 2] > 0.8
    return np.repeat(np.argwhere(sure) * CELL, 1 + (20 * curving[sure]).astype(np.intp), axis=0)
