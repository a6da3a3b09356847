"""A tracked skeleton's build, and the paths of its head and hands through each movement.

The 20 joints are in the order of the Kinect's first SDK, in metres, with y upward.
"""

import cv2
import numpy as np

from device.traits.common.syndrome import Floats

HIPS, SPINE, NECK, HEAD = range(4)
LEFT_ARM, RIGHT_ARM, LEFT_LEG, RIGHT_LEG = (range(first, first + 4) for first in (4, 8, 12, 16))
"""Shoulder, elbow, wrist, hand; hip, knee, ankle, foot."""
TRACKED = [HEAD, LEFT_ARM[3], RIGHT_ARM[3]]
TRUNK = [(HIPS, SPINE), (SPINE, NECK), (NECK, HEAD)]
LEGS = [(leg[n], leg[n + 1]) for leg in (LEFT_LEG, RIGHT_LEG) for n in (0, 1)]
ARMS = [(arm[n], arm[n + 1]) for arm in (LEFT_ARM, RIGHT_ARM) for n in (0, 1)]
BRACES = [(4, 8), (12, 16), (4, 12), (8, 16), (NECK, 4), (NECK, 8), (HEAD, 4), (HEAD, 8), (HIPS, 12), (HIPS, 16)]
SPANS = np.array([*TRUNK, *LEGS, *ARMS, *BRACES, (SPINE, 4), (SPINE, 8), (HIPS, HEAD)])
"""Pairs of joints that stay about as far apart, however a person moves."""

POINTS = 24  # along a trajectory
LEAST_SPEED, LEAST_REACH = 0.25, 0.15  # m/s, m
LONGEST_PAUSE = 0.5  # s
MOST_MOVEMENTS = 12


def lengths(joints: Floats) -> Floats:
    """The length of each of SPANS in each frame."""
    return np.linalg.norm(joints[:, SPANS[:, 0]] - joints[:, SPANS[:, 1]], axis=2)


def stature(build: Floats) -> tuple[float, float]:
    """The height from ankle to head, and the leg's share of that height, which stands in for the stride."""
    leg = build[len(TRUNK) : len(TRUNK) + len(LEGS)].sum() / 2
    return float(build[: len(TRUNK)].sum() + leg), float(leg)


def movements(joints: Floats, fps: float) -> list[Floats]:
    """The widest movements in the clip, each as POINTS rows of the positions of the head and both hands."""
    paths = _smooth(_in_body_frame(joints, fps), 0.07 * fps)
    speed = np.linalg.norm(np.gradient(paths, axis=0), axis=2).max(axis=1) * fps
    moving = np.flatnonzero(speed > LEAST_SPEED)
    runs = np.split(moving, np.flatnonzero(np.diff(moving) > LONGEST_PAUSE * fps + 1) + 1)
    found = [paths[run[0] : run[-1] + 1] for run in runs if len(run) > 2]
    wide = sorted((path for path in found if _reach(path) > LEAST_REACH), key=_reach, reverse=True)
    return [_resampled(path.reshape(len(path), -1)) for path in wide[:MOST_MOVEMENTS]]


def _in_body_frame(joints: Floats, fps: float) -> Floats:
    """The joints relative to the hips and shoulders, so that where the person and the camera stand does not matter."""
    shoulders = _smooth(joints[:, RIGHT_ARM[0]] - joints[:, LEFT_ARM[0]], 0.5 * fps)
    x, y, z = (joints[:, TRACKED] - joints[:, [HIPS]]).transpose(2, 0, 1)
    level = (x + 1j * z) * np.exp(-1j * np.arctan2(shoulders[:, [2]], shoulders[:, [0]]))
    return np.stack([level.real, y, level.imag], axis=2)


def _smooth(series: Floats, frames: float) -> Floats:
    flat = np.ascontiguousarray(series).reshape(len(series), -1)
    blurred = cv2.GaussianBlur(flat, (1, 0), 0, sigmaY=frames, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(blurred, np.float64).reshape(series.shape)


def _reach(path: Floats) -> float:
    return float(np.linalg.norm(np.ptp(path, axis=0), axis=1).max())


def _resampled(path: Floats) -> Floats:
    times = np.linspace(0, len(path) - 1, POINTS)
    return np.column_stack([np.interp(times, np.arange(len(path)), column) for column in path.T])
