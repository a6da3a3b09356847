"""Gait cycles, the gait energy image of each, and its radial and circular integration transforms."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Unusable
from device.traits.common.syndrome import Floats
from device.traits.gait.silhouettes import COLUMNS, ROWS

Images = NDArray[np.float32]

STEP_SECONDS = np.arange(0.3, 0.95, 0.005)
LEAST_RHYTHM, LEAST_SWING = 0.55, 0.015
ANGLES, RADII = 64, 32
POLAR = np.outer(np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES), np.linspace(1, 0.56 * ROWS, RADII))
SHINS = slice(ROWS * 3 // 4, None)


@dataclass(frozen=True, repr=False)
class Cycles:
    """The gait cycles found in one walk."""

    energy: Images
    """A cycle's mean silhouette, for each cycle. A cycle is two steps, and one starts at every step."""
    stride: float
    """How far apart the shins get, in heights of the walker."""
    rhythm: float
    """How regular the walk is: the share of the variance in the legs' spread that one steady rhythm explains."""


def find_cycles(silhouettes: Images, fps: float) -> Cycles:
    spread = _spread(silhouettes)
    walking = _walking(spread, fps)
    silhouettes, spread = silhouettes[walking], spread[walking]
    frames = np.arange(len(spread))
    # The legs part once a step. Frames are too few to time that by peaks, so a sinusoid is fitted.
    beats = np.exp(-2j * np.pi * frames / (STEP_SECONDS[:, None] * fps)) @ (spread - spread.mean()) / len(frames)
    best = int(np.abs(beats).argmax())
    step, swing = STEP_SECONDS[best] * fps, 2 * abs(beats[best])
    rhythm = min(swing**2 / 2 / (spread.var() + 1e-12), 1)
    if rhythm < LEAST_RHYTHM or swing < LEAST_SWING or len(frames) < 2 * step:
        raise Unusable("no two whole steps can be seen: walk steadily across the camera's view, not towards it")
    starts = np.linspace(0, len(frames) - 2 * step, int(len(frames) / step) - 1)[:, None]
    shares = np.clip(np.minimum(frames + 1, starts + 2 * step) - np.maximum(frames, starts), 0, 1) / (2 * step)
    return Cycles(np.tensordot(shares.astype(np.float32), silhouettes, 1), 2 * (spread.mean() + swing), float(rhythm))


def transforms(energy: Images) -> Floats:
    """The mean along each ray from the centre of gravity, then the mean round each circle about it."""
    moments = cv2.moments(energy)
    places = POLAR + complex(moments["m10"], moments["m01"]) / moments["m00"]
    polar = cv2.remap(energy, places.real.astype(np.float32), places.imag.astype(np.float32), cv2.INTER_LINEAR)
    return np.concatenate([polar.mean(axis=1), polar.mean(axis=0)]).astype(np.float64)


def _spread(silhouettes: Images) -> Floats:
    weights, across = silhouettes[:, SHINS].sum(axis=1) + 1e-6, np.arange(COLUMNS) / ROWS
    weights /= weights.sum(axis=1, keepdims=True)
    return np.sqrt(np.maximum(weights @ across**2 - (weights @ across) ** 2, 0))


def _walking(spread: Floats, fps: float) -> slice:
    """The frames in which the person is walking, without any standing still before or after."""
    change = np.abs(np.diff(spread))
    moving, margin = np.flatnonzero(change >= 0.3 * change.max()), round(0.1 * fps)
    return slice(max(moving[0] - margin, 0), moving[-1] + margin + 2)
