"""The activity trait: a person's reach for the door. It adds evidence, and cannot open a vault."""

import math
from pathlib import Path

import numpy as np

from device.traits.activity import skeleton
from device.traits.activity.skeleton import POINTS, SPANS
from device.traits.activity.warping import dissimilarity
from device.traits.base import Sample, Unusable
from device.traits.common.syndrome import Floats, Motion, MotionTrait

LEVEL = 0.025  # m
HEIGHTS = 0.7, 2.3  # m, from ankle to head
MOST_JITTER = 0.2  # of a span's length
FEWEST_POSES = 8
PATH_WEIGHT = 0.4
AREA_POWER = 0.2
"""Less than the published 1, because one person's timing varies too much (docs/internals/gait.md)."""


class ActivityTrait(MotionTrait):
    """Recognises a person's build and reach.

    Each row of its details holds the build and one movement's trajectories.
    """

    version = "activity-warping-1/ldpc-1"
    name = "activity"
    same_person = 3.9

    def extract(self, sample: Sample) -> Motion:
        if not sample.fps or sample.pixels.dtype.kind != "f" or sample.pixels.shape[1:] != (20, 3):
            raise Unusable("activity is read from a clip of a depth camera's 20 joints, not from pictures")
        joints = sample.pixels.astype(np.float64)
        # A tracker that has lost the person reports zeros, or no numbers.
        joints = joints[(np.abs(joints) < 1e4).all(axis=(1, 2)) & joints.any(axis=(1, 2))]
        if len(joints) < FEWEST_POSES:
            raise Unusable("nobody is tracked in the clip: stand where the depth camera sees you from head to foot")
        lengths = skeleton.lengths(joints)
        build = np.median(lengths, axis=0)
        height, leg = skeleton.stature(build)
        jitter = float(np.median(np.abs(lengths - build) / (build + 1e-6)))
        if not HEIGHTS[0] < height < HEIGHTS[1] or leg < height / 4 or jitter > MOST_JITTER:
            raise Unusable("the joints are not those of one person, in metres: check the depth camera's tracking")
        movements = skeleton.movements(joints, sample.fps)
        if not movements:
            raise Unusable("the person does not move in the clip: reach for the door as you usually do")
        details = np.array([np.append(build, movement) for movement in movements])
        return Motion(height, leg, build / LEVEL, details, 1 - jitter / MOST_JITTER)

    def compare(self, probe: Floats, enrolled: Floats) -> float:
        return like_build(probe, enrolled) + PATH_WEIGHT * like_paths(probe, enrolled)


def like_build(probe: Floats, enrolled: Floats) -> float:
    """-log of the mean difference of the spans, in metres, from the nearest clip's."""
    return -math.log(np.abs(probe[0, : len(SPANS)] - enrolled[:, : len(SPANS)]).mean(axis=1).min() + 1e-3)


def like_paths(probe: Floats, enrolled: Floats, area_power: float = AREA_POWER) -> float:
    """-log of each movement's dissimilarity from the nearest enrolled one, averaged."""
    ours, theirs = (
        np.ascontiguousarray(rows[:, len(SPANS) :]).reshape(len(rows), POINTS, -1) for rows in (probe, enrolled)
    )
    return -float(np.mean([math.log(min(dissimilarity(a, b, area_power) for b in theirs) + 0.01) for a in ours]))


def load(models: Path) -> ActivityTrait:
    dissimilarity(np.zeros((POINTS, 9)), np.zeros((POINTS, 9)), AREA_POWER)  # so that no visitor waits for the compiler
    return ActivityTrait()
