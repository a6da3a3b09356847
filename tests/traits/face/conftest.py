import pytest

from device.traits.base import Sample
from device.traits.face.trait import FaceTrait
from sim.synthetic.portraits import models_dir, portrait
from tests.face_models import install_all


@pytest.fixture(scope="session")
def trait():
    """With dlib's models alone."""
    return FaceTrait(models_dir())


@pytest.fixture(scope="session")
def all_models(tmp_path_factory):
    install_all(folder := tmp_path_factory.mktemp("models"))
    return folder


@pytest.fixture(scope="session")
def best_trait(all_models):
    return FaceTrait(all_models)


@pytest.fixture(scope="session")
def faces(trait):
    """Features by person and take."""
    return [[trait.extract(Sample(portrait(person, take))) for take in range(5)] for person in range(2)]
