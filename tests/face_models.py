"""The optional face models and the recorded faces, which are kept in a folder beside the repository if at all."""

from pathlib import Path

import pytest

from device.traits.face import models
from sim.synthetic.portraits import models_dir

SHARED = Path(__file__).parents[2] / "shared"


def install_all(folder):
    """Installs every face model, or skips the test."""
    if not all((SHARED / part).exists() for part in ("models", "data/face-spoof", "data/face-light", "data/face")):
        pytest.skip("needs the optional face models and recorded faces")
    for source in (models_dir(), SHARED / "models"):
        models.fetch(folder, source)
