import os

import pytest

from device.hardening import THREAD_POOLS
from device.store.keys.chips import Tpm

# Tests run side by side, a process a core.
os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))
# No test may reach a door, a TPM or a service manager of whoever runs it by way of their environment.
for name in ("DOORVAULT_STATE", "TPM2TOOLS_TCTI", "NOTIFY_SOCKET"):
    os.environ.pop(name, None)


@pytest.fixture
def no_tpm(monkeypatch, tmp_path):
    monkeypatch.setattr(Tpm, "DEVICE", tmp_path / "no-tpm")
