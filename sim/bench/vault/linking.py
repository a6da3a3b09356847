"""Whether two vaults of one finger, from two devices, can be told to belong together."""

from collections.abc import Sequence

import numpy as np

from device.traits.base import Sample
from device.traits.finger import chaff, pose
from device.traits.finger.extract import Print
from device.traits.finger.index import FlowSearch
from device.traits.finger.mosaic import mosaic
from sim.bench.common import sets
from sim.bench.common.rates import equal_error_rate
from sim.bench.vault.targets import FINGER


def error_rate(subjects: sets.Subjects) -> float:
    """By ridge flow alone, between vaults made from different touches."""
    halves = [[points_of(touches[half::2][:3]) for touches in subjects] for half in (0, 1)]
    maps = [pose.flow_map(pose.flow_of(chaff.unpack(helper))) for helper, _ in halves[0]]
    scores = []
    for helper, _ in halves[1]:
        flow = pose.flow_of(chaff.unpack(helper)).repeat(2, axis=0).repeat(2, axis=1)
        inside = (flow != 0).astype(np.float32)
        search = FlowSearch(Print(np.zeros((0, 4)), inside, inside, inside), flow)
        scores.append([search.closely(other) for other in maps])
    same = np.eye(len(scores), dtype=bool)
    return equal_error_rate(np.array(scores)[same], np.array(scores)[~same])


def points_of(samples: Sequence[Sample]) -> tuple[bytes, np.ndarray]:
    """A vault's points and which are real, from however few touches."""
    return chaff.hide(mosaic([touch.prepared for touch in sets.usable(FINGER.extract, samples)]).whole)
