import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest

from firmware_bridge.base import HardwareError
from firmware_bridge.ef01 import Ef01Reader
from sim.hardware import R503, Rig
from sim.hardware.rig import STANDINS


@pytest.fixture
def finger():
    """A whorl of ridges on white, away from the middle of the image."""
    y, x = np.mgrid[:480, :504]
    radius = np.hypot(x - 300, (y - 200) / 1.3)
    spots = [(150, 260), (160, 340), (240, 250), (260, 330), (200, 365), (290, 290)]
    minutiae = sum((-1) ** n * np.arctan2(y - row, x - column) for n, (row, column) in enumerate(spots))
    ridges = 128 + 110 * np.sin(radius * 0.7 + minutiae)
    return np.where(radius < 110, ridges, 255).astype(np.uint8)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(stack):
    """Make a rig with the given sensor, and a driver on its port."""

    def connect(model=R503, paced=False, **options):
        rig = stack.enter_context(Rig(model, paced=paced))
        return rig, stack.enter_context(closing(Ef01Reader(rig.port, **options)))

    return connect


@pytest.fixture
def rig(monkeypatch):
    """A rig whose stand-in libraries are the ones that this process imports."""

    def ours(name):
        return name.partition(".")[0] in ("gpiod", "evdev", "picamera2")

    real = {name: sys.modules.pop(name) for name in list(sys.modules) if ours(name)}
    with Rig() as rig:
        monkeypatch.syspath_prepend(STANDINS)
        monkeypatch.setenv("DOORVAULT_RIG", rig.environment()["DOORVAULT_RIG"])
        yield rig
    for name in list(filter(ours, sys.modules)):
        del sys.modules[name]
    sys.modules.update(real)


@pytest.fixture
def recovered():
    """Keep calling a faulty device, as the daemon does, until it gives a true value."""

    def attempt(call):
        try:
            return call()
        except HardwareError:
            return None

    return lambda call: Rig.wait_until(lambda: attempt(call))
