"""Finds the pupil and the limbus in a close picture of one eye, for the iris and the periocular traits.

Both are fitted by Daugman's integro-differential operator, with two changes. The gradient is saturated, so that a long
faint edge beats a short strong one such as a lash or a spectacle frame. And the outlines are upright ellipses, because
eyes look aside and some cameras' pixels are not square.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample, Unusable
from device.traits.common.pictures import blur

Image = NDArray[np.uint8]
Plane = NDArray[np.float32]

WORKING_AREA = 320 * 240
SHORTEST_SIDE = 64
PUPILS = np.geomspace(4, 36, 18)  # radii, at half the working size
CANDIDATES = 3
ROUND = np.radians(np.arange(0, 360, 6))
SIDES = np.radians(np.r_[-24:52:4, 132:208:4])  # clockwise from the right: where lids seldom hide the limbus
LEAST_PUPIL_EDGE = 2.0  # times √radius, as a short outline more easily fits by chance
LEAST_LIMBUS_EDGE = 0.35
MOST_MOTTLING = 0.2  # of an iris: the median departure of its log brightness
LEAST_CONTRAST, EVENNESS = 0.15, 1.5  # a pupil's step in log brightness, and that over the spread inside it
NO_EYE = "no eye was found: bring one eye to the middle of the picture, open it wide and look at the lens"


class Ellipse(NamedTuple):
    """An upright ellipse, in pixels."""

    x: float
    y: float
    radius: float
    """Half the width."""
    aspect: float
    """Height over width."""

    def at(self, angles: NDArray[np.float64]) -> NDArray[np.complex128]:
        return self.x + self.radius * np.cos(angles) + 1j * (self.y + self.radius * self.aspect * np.sin(angles))


@dataclass(frozen=True, repr=False)
class Eye:
    """A picture of one eye, with the outlines of its pupil and its limbus (the iris's outer edge)."""

    grey: Image
    """The picture at the working size, to which the outlines refer."""
    matte: Image
    """The same, with highlights painted over."""
    highlights: NDArray[np.bool_]
    pupil: Ellipse
    limbus: Ellipse
    zoom: float
    """Working pixels to one of the camera's."""


def find_eye(sample: Sample) -> Eye:
    """Finds the pupil and the limbus. Raises Unusable if the picture shows no eye."""
    grey, zoom = _working_picture(sample)
    matte, highlights = _without_highlights(grey)
    light = np.log(matte + np.float32(10))
    sharp, soft = _edges(light, 1.0, 0.05), _edges(light, 2.0, 0.02)
    finds = []
    for guess in _dark_discs(light):
        pupil, pupil_edge = _climb(sharp, guess, ROUND, (2, 2, 2, 0.06))
        if _is_hole(light, pupil) and pupil_edge * pupil.radius**0.5 >= LEAST_PUPIL_EDGE:
            limbus, limbus_edge = _limbus(soft, pupil)
            if limbus_edge >= LEAST_LIMBUS_EDGE and _mottling(light, pupil, limbus) <= MOST_MOTTLING:
                shade = float(_rings(light, pupil, (0.4, 0.6, 0.8)).mean())
                finds.append((pupil_edge + limbus_edge - 0.5 * shade, pupil, limbus))
    if not finds:
        raise Unusable(NO_EYE)
    _, pupil, limbus = max(finds)
    return Eye(grey, matte, highlights, pupil, limbus, zoom)


def reference_of(scores: NDArray[np.float64], same_eye: float) -> int:
    """The index of the enrolment picture that all the others match, given their scores.

    Raises Unusable if none does.
    """
    if not len(scores):
        raise Unusable("enrolment needs a picture of the eye")
    reference = int(scores.min(axis=0).argmax())
    if scores[:, reference].min() < same_eye:
        first, second = sorted((reference + 1, int(scores[:, reference].argmin()) + 1))
        raise Unusable(
            f"pictures {first} and {second} do not show the same eye: take them again, of one eye, wide open"
        )
    return reference


def read_at(picture: NDArray, places: NDArray[np.complexfloating], border: int = cv2.BORDER_CONSTANT) -> NDArray:
    """The picture's values, interpolated at a grid of positions x + iy."""
    xs, ys = places.real.astype(np.float32), places.imag.astype(np.float32)
    return cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderMode=border)


def _working_picture(sample: Sample) -> tuple[Image, float]:
    # Melanin passes red best, so that channel is the nearest to infrared.
    grey = np.ascontiguousarray(sample.pixels if sample.pixels.ndim == 2 else sample.pixels[..., 0], np.uint8)
    if min(grey.shape) < max(SHORTEST_SIDE, max(grey.shape) / 4):
        raise Unusable("the picture is too small or too narrow to hold an eye: use a larger one")
    zoom = (WORKING_AREA / grey.size) ** 0.5
    if abs(zoom - 1) < 0.1:
        return grey, 1.0
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=interpolation), np.uint8), zoom


def _without_highlights(grey: Image) -> tuple[Image, NDArray[np.bool_]]:
    """Small spots that are far brighter than their surroundings take those surroundings' level."""
    under = cv2.morphologyEx(grey, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8))
    around = cv2.medianBlur(grey, 21)
    spots = (grey > 1.6 * around + 30) & (grey > under + 60.0)
    highlights = cv2.dilate(spots.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))) > 0
    clear = blur(~highlights, 2.5)
    filled = (blur(grey * ~highlights, 2.5) + 1e-3 * under) / (clear + 1e-3)
    return np.where(highlights, filled, grey).astype(np.uint8), highlights


def _edges(light: Plane, sigma: float, strong: float) -> Plane:
    """The gradient's two components, its length levelling off at 1 once it passes `strong`."""
    smooth = blur(light, sigma)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    length = np.sqrt(dx * dx + dy * dy) + np.float32(strong)
    return np.asarray(cv2.merge([dx / length, dy / length]), np.float32)


def _dark_discs(light: Plane) -> list[Ellipse]:
    small = np.asarray(cv2.pyrDown(light), np.float32)
    dx, dy = cv2.split(_edges(small, 0.7, 0.05))
    fits = []
    for radius in PUPILS:
        across, side = _ring(radius), 2 * round(0.6 * radius) + 1
        edge = sum(cv2.filter2D(d, -1, k, borderType=cv2.BORDER_CONSTANT) for d, k in ((dx, across), (dy, across.T)))
        # Darkness tells a pupil from a limbus, but a black margin must not be taken for a pupil.
        fits.append(edge - np.where(edge > 0.33, 0.4 * cv2.blur(small, (side, side)), 3))
    fit, discs = np.array(fits), []
    for _ in range(CANDIDATES):
        size, y, x = (int(n) for n in np.unravel_index(fit.argmax(), fit.shape))
        discs.append(Ellipse(2 * x, 2 * y, 2 * PUPILS[size], 1))
        reach = round(PUPILS[size])
        fit[max(size - 3, 0) : size + 4, max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach] = -np.inf
    return discs


@cache
def _ring(radius: float) -> Plane:
    """The x component of a circle's outward normal, as a kernel that averages round it."""
    span = np.arange(-round(1.15 * radius) - 1, round(1.15 * radius) + 2)
    distance = np.hypot(span, span[:, None])
    weight = np.exp(-0.5 * ((distance - radius) / (0.3 + 0.05 * radius)) ** 2)
    return (weight / weight.sum() * span / np.maximum(distance, 1)).astype(np.float32)


def _rings(light: Plane, pupil: Ellipse, shares: Sequence[float]) -> Plane:
    outlines = [pupil._replace(radius=share * pupil.radius).at(ROUND) for share in shares]
    return read_at(light, np.array(outlines), cv2.BORDER_REPLICATE)


def _is_hole(light: Plane, pupil: Ellipse) -> bool:
    """Whether this is a pupil: round, evenly dark and sharply bounded, unlike a nostril or a shadow."""
    if pupil.radius < 2 * PUPILS[0] - 1 or not 0.7 < pupil.aspect < 1.35:
        return False
    rings = _rings(light, pupil, (0.3, 0.45, 0.6, 0.75, 1.25))
    low, middle, high = np.quantile(rings[:-1], (0.15, 0.5, 0.65))
    return bool(np.median(rings[-1]) - middle > max(LEAST_CONTRAST, EVENNESS * (high - low)))


def _mottling(light: Plane, pupil: Ellipse, limbus: Ellipse) -> float:
    below = SIDES[np.sin(SIDES) > 0]  # clear of lashes
    iris = read_at(light, np.linspace(pupil.at(below), limbus.at(below), 12)[2:-2], cv2.BORDER_REPLICATE)
    return float(np.median(np.abs(iris - np.median(iris))))


def _limbus(edges: Plane, pupil: Ellipse) -> tuple[Ellipse, float]:
    aspect = float(np.clip(pupil.aspect, 0.85, 1.0))
    radii = np.arange(max(pupil.radius + 16, 1.3 * pupil.radius), min(5 * pupil.radius + 10, 150), 1.5)
    shifts = itertools.product(np.linspace(-0.12, 0.12, 11), np.linspace(-0.08, 0.08, 5))
    guesses = np.array([(pupil.x + dx * r, pupil.y + dy * r, r, aspect) for dx, dy in shifts for r in radii])
    best = Ellipse(*guesses[_outward(edges, guesses, SIDES).argmax()])
    return _climb(edges, best, SIDES, (0.5, 0.5, 0.5, 0))


def _climb(edges: Plane, start: Ellipse, angles: NDArray, steps: tuple[float, ...]) -> tuple[Ellipse, float]:
    moves = np.unique(np.array(list(itertools.product((-1, 0, 1), repeat=4))) * steps, axis=0)
    best = np.array(start, np.float64)
    for size in (1, 1, 0.5, 0.5, 0.25, 0.125):
        guesses = best + size * moves
        fit = _outward(edges, guesses, angles)
        best = guesses[fit.argmax()]
    return Ellipse(*best.tolist()), float(fit.max())


def _outward(edges: Plane, ellipses: NDArray[np.float64], angles: NDArray[np.float64]) -> Plane:
    """For each row of an Ellipse's numbers, the mean brightening across its outline."""
    gradient = read_at(edges, Ellipse(*ellipses.T[..., None]).at(angles))
    normals = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    return gradient.reshape(len(ellipses), -1) @ normals.ravel() / len(angles)
