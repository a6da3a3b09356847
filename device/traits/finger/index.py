"""Ranks every vault for a touch by ridge flow alone, so that only the best few need to be aligned and decoded.

Every vault gets a coarse sweep, which takes a few microseconds. The best of them are then fitted closely.
"""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from device.traits.finger import pose, sweep
from device.traits.finger.extract import Print
from device.traits.finger.ridges import Plane

FITTED, FITTED_SHARE = 64, 0.025  # this many vaults are fitted closely, and this share of all vaults besides
POSES = 2  # the rough poses that are refined, for each of them
BATCH = 256  # maps swept in one call


class Probe(Protocol):
    """What the index reads of a touch: the print, and its ridge flow smoothed as a vault's is."""

    @property
    def print(self) -> Print: ...

    @property
    def flow(self) -> Plane: ...


class FlowIndex:
    """Holds the ridge flow of every vault. `read_flow` takes it from helper data, in the form of `pose.flow_of`."""

    def __init__(self, read_flow: Callable[[bytes], NDArray[np.complex64]]) -> None:
        self._read_flow = read_flow
        self._maps: dict[Hashable, bytes] = {}

    def put(self, key: Hashable, helper: bytes) -> None:
        self._maps[key] = sweep.pack(pose.flow_map(self._read_flow(helper)))

    def drop(self, key: Hashable) -> None:
        self._maps.pop(key, None)

    def rank(self, probe: Probe, most: int) -> list[Any]:
        search, keys, maps = FlowSearch(probe.print, probe.flow), list(self._maps), list(self._maps.values())
        likely = np.argsort(-search.roughly(maps))[: max(most, FITTED + int(FITTED_SHARE * len(maps)))]
        agreement = {n: search.closely(sweep.unpack(maps[n])) for n in likely}
        return [keys[n] for n in sorted(agreement, key=agreement.__getitem__, reverse=True)[:most]]


class FlowSearch:
    """Measures how well one touch agrees with vaults' maps of ridge flow. Higher is more alike."""

    def __init__(self, finger: Print, flow: Plane) -> None:
        self._touch = pose.TouchFlow(finger, flow)
        self._stencil, self._work = sweep.stencil(self._touch), sweep.workspace()

    def roughly(self, packed: list[bytes]) -> NDArray[np.float64]:
        agreements: list[float] = []
        for start in range(0, len(packed), BATCH):
            joined = np.frombuffer(b"".join(packed[start : start + BATCH]), np.uint8)
            agreements += sweep.best_agreements(joined, self._stencil, self._work)
        return np.array(agreements)

    def closely(self, flow: pose.Map) -> float:
        poses = sorted(sweep.best_poses(flow, self._stencil, self._work).tolist(), reverse=True)[:POSES]
        return max(pose.fit(flow, self._touch.spots, self._touch.angles, x, y, turn) for _, x, y, turn in poses)
