"""The trial on a booted ARM machine. `./dev arm` runs it; its files are named so that `./dev test` does not."""

import os
from pathlib import Path

import pytest

from tests.arm.cards import Cards


@pytest.fixture(scope="session")
def cards():
    return Cards(os.environ["DOORVAULT_ARM_SUITE"], Path(os.environ["DOORVAULT_ARM_FOLDER"]).resolve())
