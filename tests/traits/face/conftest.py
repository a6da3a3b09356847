import pytest

from device.traits.base import Sample
from device.traits.face.trait import FaceTrait
from sim.synthetic.portraits import models_dir, portrait


@pytest.fixture(scope="session")
def trait():
    return FaceTrait(models_dir())


@pytest.fixture(scope="session")
def faces(trait):
    """Features by person and take."""
    return [[trait.extract(Sample(portrait(person, take))) for take in range(5)] for person in range(2)]
