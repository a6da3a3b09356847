import pytest

from device.traits.iris.trait import IrisTrait
from sim.synthetic.bodies.iris import sample


@pytest.fixture(scope="session")
def trait():
    return IrisTrait()


@pytest.fixture(scope="session")
def irises(trait):
    """Features by eye and take."""
    return [[trait.extract(sample(eye, take)) for take in range(4)] for eye in range(3)]
