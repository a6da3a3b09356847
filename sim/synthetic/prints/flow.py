"""The direction and spacing of a finger's ridges. Lengths are pixels at 500 dpi; y grows away from the fingertip."""

from dataclasses import dataclass

import numpy as np

from sim.synthetic.prints.noise import Field, centred_grid, smooth_noise

PAD = (544, 416)
"""Rows and columns of skin that can reach the sensor."""
STEP = 2
"""Flow and ridges are computed at half resolution, which still has four samples to a ridge period."""
SHARES = {"arch": 0.037, "tented arch": 0.029, "left loop": 0.338, "right loop": 0.317, "whorl": 0.279}


@dataclass(frozen=True)
class Flow:
    """One finger's pattern class, with the direction and period of its ridges at each place."""

    pattern: str
    direction: Field
    period: Field


def draw_flow(random: np.random.Generator) -> Flow:
    pattern = str(random.choice(list(SHARES), p=list(SHARES.values())))
    x, y = centred_grid(PAD, STEP)
    x, y = x - random.normal(0, 12), y - random.normal(0, 18)
    cores, deltas = _singularities(pattern, random)

    # Sherlock and Monro's zero-pole model: half of (the bearings from the cores less those from the deltas).
    direction = np.zeros_like(x)
    for sign, points in ((0.5, cores), (-0.5, deltas)):
        for point in points:
            bearing = np.arctan2(y - point.imag, x - point.real)
            direction += sign * (bearing + random.uniform(0, 0.22) * np.sin(bearing + random.uniform(0, 2 * np.pi)))

    # Its loops are parabolas. Real ones are hairpins, whose ridges leave the core side by side.
    if len(cores) == 1:
        offset = x - cores[0].real + 1j * (y - cores[0].imag)
        from_mouth = np.angle(offset * (cores[0] - deltas[0]))
        direction -= random.uniform(0.25, 0.5) * np.sin(from_mouth) * np.exp(-np.abs(offset) / 130)

    # It is also flat far from its poles, but real ridges follow the outline of the fingertip.
    if cores:
        rise = random.uniform(0.3, 0.9) / len(cores) * np.clip((60 - y) / 200, 0, 1)
    else:
        rise = random.uniform(0.8, 1.5) * np.clip((190 - y) / 220, 0, 1)
    direction += np.arctan(rise * np.tanh(x / random.uniform(50, 110)))
    direction += random.normal(0, 0.06) + 0.09 * smooth_noise(random, x.shape, 60)

    # Ridges are widest towards the joint, and a little wider at the tip than in the middle.
    widening = 0.18 * np.clip((y - 70) / 150, 0, 1) + 0.08 * np.clip((-y - 70) / 150, 0, 1)
    period = random.uniform(8.2, 10.0) * (1 + widening + 0.04 * smooth_noise(random, x.shape, 45))
    return Flow(pattern, direction, np.asarray(period, np.float32))


def _singularities(pattern: str, random: np.random.Generator) -> tuple[list[complex], list[complex]]:
    """Cores and deltas, as x + iy."""
    uniform = random.uniform
    core = complex(0, -25)
    if pattern == "arch":
        return [], []
    if pattern == "tented arch":
        return [core], [core + complex(uniform(-10, 10), uniform(45, 110))]
    if pattern == "whorl":
        lower = core + complex(uniform(-28, 28), uniform(12, 65))
        return [core, lower], [lower + complex(side * uniform(95, 175), uniform(70, 145)) for side in (-1, 1)]
    side = 1 if pattern == "left loop" else -1
    return [core], [core + complex(side * uniform(45, 150), uniform(75, 175))]
