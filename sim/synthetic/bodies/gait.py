"""Rendered walkers, who cross the view of a level camera that is fixed 1.2 m above the ground.

A subject has a build and a way of walking. Each take has its own direction, distance, pace, clothes and light.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample
from sim.synthetic.bodies.hands import stroke
from sim.synthetic.prints.noise import smooth_noise

SEED = 0x6A17
ROWS, COLUMNS = SHAPE = 120, 160
FRAMES, FPS = 48, 12.0
FOCAL, CAMERA = 170, 1.2  # pixels, m
FINER = 3  # drawn at this many times the size, and then reduced

Limb = tuple[list[complex], float]
"""Joints as forward + i × upward, and a thickness, both in the walker's heights."""


@dataclass(frozen=True)
class Walker:
    """One simulated person's build and way of walking.

    Lengths are shares of their height, and angles are in radians.
    """

    height: float
    cadence: float
    leg: float
    girth: float
    head: float
    hip_swing: float
    knee_bend: float
    arm_swing: float
    elbow_bend: float
    lean: float
    stoop: float


TYPICAL = np.array([1.72, 0.93, 0.5, 0.14, 0.062, 0.4, 0.95, 0.35, 0.35, 0.04, 0.15])
BETWEEN_PEOPLE = np.array([0.09, 0.06, 0.018, 0.02, 0.004, 0.045, 0.13, 0.12, 0.15, 0.035, 0.13])
BETWEEN_TAKES = np.array([0.008, 0.025, 0, 0.004, 0.0005, 0.012, 0.03, 0.035, 0.04, 0.008, 0.03])


def sample(subject: int, take: int) -> Sample:
    unusual = np.random.default_rng([SEED, subject, 0]).standard_normal(len(TYPICAL)).clip(-2.5, 2.5)
    own = TYPICAL + BETWEEN_PEOPLE * unusual
    random = np.random.default_rng([SEED, subject, take + 1])
    walker = Walker(*(own + BETWEEN_TAKES * random.standard_normal(len(own))))
    way, slant, distance = int(random.choice([-1, 1])), random.uniform(-0.12, 0.12), random.uniform(4.0, 4.6)
    speed = 4 * walker.leg * walker.height * np.sin(walker.hip_swing) * walker.cadence
    midway, phase, clothes = random.uniform(1.7, 2.3), random.uniform(0, 2 * np.pi), random.uniform(30, 85)
    scene = 150 + 14 * smooth_noise(np.random.default_rng(SEED), SHAPE, 14) + random.uniform(-15, 15)
    frames = []
    for seconds in np.arange(FRAMES) / FPS:
        gone = speed * (seconds - midway)
        limbs = _pose(walker, phase + 2 * np.pi * walker.cadence * seconds)
        cover = _draw(limbs, walker.height, way, gone, FOCAL / (distance + slant * gone))
        frames.append(scene + cover * (clothes - scene) + 2 * random.standard_normal(SHAPE, np.float32))
    return Sample(np.clip(frames, 0, 255).astype(np.uint8), fps=FPS)


def _pose(walker: Walker, phase: float) -> list[Limb]:
    upward = 1j * np.exp(-1j * walker.lean)
    shoulder = (0.83 - walker.leg) * upward
    head = shoulder + 0.105 * upward * np.exp(-1j * walker.stoop)
    limbs = [
        ([0.03 * upward, shoulder - 0.04 * upward], walker.girth),
        ([shoulder, head], 0.06),
        ([head, head], 2 * walker.head),
    ]
    for side in (phase, phase + np.pi):
        thigh = walker.hip_swing * np.sin(side) + 0.08
        shin = thigh - 0.08 - walker.knee_bend * max(np.cos(side + 0.5), 0) ** 2
        knee = _hanging(walker.leg / 2, thigh)
        ankle = knee + _hanging(walker.leg / 2 - 0.02, shin)
        arm = -walker.arm_swing * np.sin(side)
        elbow = shoulder + _hanging(0.18, arm)
        limbs += [([0, knee], 0.6 * walker.girth), ([knee, ankle], 0.42 * walker.girth)]
        limbs += [([ankle, ankle + 0.08 * np.exp(0.7j * shin)], 0.04)]
        limbs += [([shoulder, elbow, elbow + _hanging(0.21, arm + walker.elbow_bend)], 0.05)]
    ground = min(joint.imag - thickness / 2 for joints, thickness in limbs for joint in joints)
    return [([joint - 1j * ground for joint in joints], thickness) for joints, thickness in limbs]


def _hanging(length: float, forward: float) -> complex:
    return complex(-1j * length * np.exp(1j * forward))


def _draw(limbs: list[Limb], height: float, way: int, gone: float, scale: float) -> NDArray[np.float32]:
    canvas = np.zeros((ROWS * FINER, COLUMNS * FINER), np.uint8)
    for joints, thickness in limbs:
        metres = np.array(joints) * height + gone - 1j * CAMERA
        pixels = scale * (way * metres.real - 1j * metres.imag) + complex(COLUMNS, ROWS) / 2
        stroke(canvas, pixels * FINER, round(thickness * height * scale * FINER))
    return np.asarray(cv2.resize(canvas, SHAPE[::-1], interpolation=cv2.INTER_AREA) / 255, np.float32)
