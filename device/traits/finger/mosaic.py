"""Joins several touches of one finger into one print, which covers more and knows which minutiae recur."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from device.traits.finger.extract import Print
from device.traits.finger.matcher import Prepared, match, prepare
from device.traits.finger.minutiae import best
from device.traits.finger.ridges import CELL, Plane, at
from device.traits.finger.texture import PHASES
from device.traits.finger.warp import Floats, Warp

SAME_FINGER = 6.5  # a score that about one pair of different fingers in 10,000 reaches
SAME_MINUTIA = 7.0  # pixels
MOST_MINUTIAE = 140
BORDER = 60  # cells of room round the first touch for the others to spread into
RECURS, CHANCE = 0.9, 0.12  # how often a touch shows a true minutia, and a false one again


class Join(NamedTuple):
    """A touch, some of its minutiae, and where those lie on the mosaic's canvas."""

    touch: Print
    source: Floats
    target: Floats


@dataclass(frozen=True, repr=False)
class Layer:
    """A touch, laid on the mosaic's canvas."""

    minutiae: Floats
    sums: Plane
    """For each cell: clarity² × (cos 2θ, sin 2θ, period, clarity, 1), ready to be averaged."""
    trust: Plane


@dataclass(frozen=True, repr=False)
class Mosaic:
    """Several touches of one finger, joined into one print."""

    whole: Print
    strays: list[int]
    """The touches that would not join it."""


def mosaic(touches: Sequence[Prepared]) -> Mosaic:
    scores = np.zeros((len(touches), len(touches)))
    for a, b in combinations(range(len(touches)), 2):
        scores[a, b] = scores[b, a] = max(match(touches[a], touches[b]).score, 0)
    # Start from a touch that matches the others well enough, and of those from the largest.
    first = int(np.argmax(np.minimum(scores, 60).sum(1) + [touch.print.area / 100 for touch in touches]))
    shape = (touches[first].print.flow.shape[0] + 2 * BORDER, touches[first].print.flow.shape[1] + 2 * BORDER)
    own = touches[first].print.minutiae
    joins = [Join(touches[first].print, own, _shifted(own, BORDER, BORDER))]
    layers = [_lay(*joins[0], shape)]
    waiting = [number for number in range(len(touches)) if number != first]
    while waiting:
        whole = prepare(_merge(layers))
        found, number = max(((match(touches[n], whole), n) for n in waiting), key=lambda pair: pair[0].score)
        if found.score < SAME_FINGER:
            break
        touch = touches[number].print
        joins.append(Join(touch, touch.minutiae[found.pairs[:, 0]], whole.print.minutiae[found.pairs[:, 1]]))
        layers.append(_lay(*joins[-1], shape))
        waiting.remove(number)
    layers = [_lay(join.touch, join.source, _in_mean_shape(join.target, joins), shape) for join in joins]
    return Mosaic(_trim(_merge(layers)), waiting)


def _in_mean_shape(points: Floats, joins: Sequence[Join]) -> Floats:
    """Moves points of the canvas to the mean of their places in all the touches.

    The canvas has the first touch's stretch. The mean shape is nearer to that of a later touch.
    """
    places = []
    for _, source, target in joins:
        back = Warp.through(target, source)
        places.append((back(points)[:, :2] - source[:, :2].mean(0)) @ back.rotation.T + target[:, :2].mean(0))
    return np.column_stack([np.mean(places, axis=0), points[:, 2:]])


def _lay(touch: Print, source: Floats, target: Floats, shape: tuple[int, int]) -> Layer:
    forth, centre = Warp.through(source, target), (CELL - 1) / 2
    back = Warp.through(target, source).grid(np.arange(shape[1]) * CELL + centre, np.arange(shape[0]) * CELL + centre)
    cells = (back - centre) / CELL
    doubled = 2 * (touch.flow + forth.turn)
    fields = [np.cos(doubled), np.sin(doubled), touch.period, touch.clarity, np.ones_like(doubled)]
    weight = touch.trust * touch.clarity
    *sums, trust = (
        cv2.remap(plane.astype(np.float32), cells[..., 0], cells[..., 1], cv2.INTER_LINEAR)
        for plane in [*(weight * field for field in fields), touch.trust]
    )
    return Layer(forth(touch.minutiae), np.dstack(sums), trust)


def _merge(layers: Sequence[Layer]) -> Print:
    sums = np.sum([layer.sums for layer in layers], axis=0)
    covered, weight = sums[..., 4] > 0.02, np.maximum(sums[..., 4], 1e-6)
    flow = np.arctan2(sums[..., 1], sums[..., 0]) / 2 % np.float32(np.pi)
    period = np.where(covered, sums[..., 2] / weight, np.float32(9))
    return Print(_consensus(layers), flow, period, sums[..., 3] / weight * covered)


def _consensus(layers: Sequence[Layer]) -> Floats:
    """Gathers each minutia's sightings, and weighs them against the touches that should have shown it and did not."""
    marks = np.vstack([layer.minutiae for layer in layers])
    source = np.concatenate([np.full(len(layer.minutiae), n) for n, layer in enumerate(layers)])
    place, facing = marks[:, 0] + 1j * marks[:, 1], np.exp(1j * marks[:, 2])
    apart = np.abs(place - place[:, None]) + 1e3 * ((facing * facing[:, None].conj()).real < 0.8)
    trust = np.array([at(layer.trust, marks) for layer in layers])
    free, merged = np.ones(len(marks), bool), []
    for lead in np.argsort(-marks[:, 3]):
        if not free[lead]:
            continue
        near = np.flatnonzero(free & (apart[lead] < SAME_MINUTIA))
        near = near[np.argsort(apart[lead, near])]
        seen_in, firsts = np.unique(source[near], return_index=True)
        group = near[firsts]
        free[group] = False
        absent = np.delete(trust[:, lead], seen_in)
        odds = marks[lead, 3] / (1.05 - marks[lead, 3]) * (RECURS / CHANCE) ** (len(group) - 1)
        odds *= np.prod((1 - RECURS * absent) / (1 - CHANCE * absent))
        centre = np.average(place[group], weights=marks[group, 3])
        phases = np.angle(marks[group, 3] @ np.exp(1j * marks[group][PHASES]))
        merged.append((centre.real, centre.imag, np.angle(facing[group].sum()), odds / (1 + odds), *phases))
    return best(np.array(merged), MOST_MINUTIAE)


def _shifted(minutiae: Floats, columns: int, rows: int) -> Floats:
    return np.column_stack([minutiae[:, :2] + np.array([columns, rows]) * CELL, minutiae[:, 2:]])


def _trim(whole: Print) -> Print:
    left, top, width, height = cv2.boundingRect((whole.clarity > 0).view(np.uint8))
    cells = np.s_[top : top + height, left : left + width]
    moved = _shifted(whole.minutiae, -left, -top)
    return Print(moved, whole.flow[cells].copy(), whole.period[cells].copy(), whole.clarity[cells].copy())
