import functools

import pytest

from device.backup import format as backup_file
from device.store.folder import Folder


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "drive").mkdir()
    return tmp_path / "drive"


@pytest.fixture
def new(tmp_path):
    return Folder(tmp_path / "new")


@pytest.fixture(autouse=True)
def remembered_scrypt(monkeypatch):
    """The real function, paid for once a passphrase and salt."""
    monkeypatch.setattr(backup_file, "_stretch", functools.cache(backup_file._stretch))
