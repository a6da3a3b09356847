"""Generated skeletons that stand, reach for a door's handle with the right hand, and let the arm fall."""

import numpy as np

from device.traits.activity.skeleton import LEFT_LEG, RIGHT_ARM, SPINE
from device.traits.base import Sample
from device.traits.common.syndrome import Floats

SEED = 0xAC71
FRAMES, FPS = 60, 15.0
PARENTS = (0, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18)
TRUNK = np.array([(0, 0, 0), (0, 0.07, 0), (0, 0.34, 0), (0, 0.2, 0)])
ARM = np.array([(0.17, -0.09, 0), (0.05, -0.27, 0), (0.01, -0.25, 0), (0, -0.07, 0)])
LEG = np.array([(0.08, -0.08, 0), (0.02, -0.5, 0), (0, -0.38, 0), (0, -0.05, -0.07)])
"""Each joint from its parent, in metres, on the right side of a person who faces the camera."""
JITTER = 0.004  # m


def sample(subject: int, take: int) -> Sample:
    own, random = np.random.default_rng([SEED, subject, 0]), np.random.default_rng([SEED, subject, take + 1])
    trunk, arm, leg = (part * own.uniform(0.78, 1.22, (4, 1)) for part in (TRUNK, ARM, LEG))
    bones = own.normal(1, 0.05) * np.vstack([trunk, arm * (-1, 1, 1), arm, leg * (-1, 1, 1), leg])
    habit = own.normal((1.0, 0.5, 0.2, 0.12, 1.8), (0.2, 0.2, 0.2, 0.06, 0.2))
    lift, bend, sweep, lean, seconds = habit * random.normal(1, 0.05, len(habit))
    progress = np.clip((np.arange(FRAMES) / FPS - random.uniform(0.5, 1.3)) / seconds, 0, 1)
    out = np.sin(np.pi * progress) ** 2
    posed = np.repeat((bones * random.normal(1, 0.012, (20, 1)))[None], FRAMES, axis=0)
    _turn(posed, RIGHT_ARM[2:], (1, 2), bend * np.sin(np.pi * progress))
    _turn(posed, RIGHT_ARM[1:], (1, 2), lift * out)
    _turn(posed, RIGHT_ARM[1:], (0, 2), sweep * out)
    _turn(posed, range(SPINE, LEFT_LEG[0]), (1, 2), -lean * out)
    _turn(posed, range(20), (0, 2), np.full(FRAMES, random.uniform(-0.5, 0.5)))
    posed[:, 0] = random.normal((0, 0, 2.5), (0.3, 0.01, 0.3))
    for joint, parent in enumerate(PARENTS[1:], 1):
        posed[:, joint] += posed[:, parent]
    return Sample((posed + random.normal(0, JITTER, posed.shape)).astype(np.float32), fps=FPS)


def _turn(bones: Floats, which: range, plane: tuple[int, int], angles: Floats) -> None:
    turned = (bones[:, which, plane[0]] + 1j * bones[:, which, plane[1]]) * np.exp(1j * angles)[:, None]
    bones[:, which, plane[0]], bones[:, which, plane[1]] = turned.real, turned.imag
