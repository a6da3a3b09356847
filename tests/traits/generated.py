"""Traits and the features of their generated samples, each made once."""

from functools import cache
from pathlib import Path

from device.traits.registry import load_trait
from sim.synthetic.bodies import activity, gait, palm, vein

DRAW = {"palm": palm.sample, "vein": vein.sample, "gait": cache(gait.sample), "activity": activity.sample}


@cache
def trait(name):
    return load_trait(name, Path())


@cache
def read(name, subject, take):
    return trait(name).extract(DRAW[name](subject, take))
