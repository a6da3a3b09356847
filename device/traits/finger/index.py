"""Ranks every vault for a touch by ridge flow alone, so that only the best few need to be aligned and decoded."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from device.traits.finger import pose
from device.traits.finger.extract import Print
from device.traits.finger.ridges import Plane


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
        self._maps: dict[Hashable, pose.Map] = {}

    def put(self, key: Hashable, helper: bytes) -> None:
        self._maps[key] = pose.flow_map(self._read_flow(helper))

    def drop(self, key: Hashable) -> None:
        self._maps.pop(key, None)

    def rank(self, probe: Probe, most: int) -> list[Any]:
        stencil, scratch, keys = pose.stencil(probe.print, probe.flow), pose.blank(), list(self._maps)
        agreement = [pose.best_pose(flow, stencil.offsets, stencil.levels, scratch) for flow in self._maps.values()]
        return [keys[i] for i in np.argsort(agreement)[::-1][:most]]
