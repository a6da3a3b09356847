import os
from pathlib import Path

import pytest

from device.hardening import THREAD_POOLS
from device.store.keys.chips import Tpm
from tests import seeding

# Tests run side by side, a process a core.
os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))
# No test may reach a door, a TPM or a service manager of whoever runs it by way of their environment.
for name in ("DOORVAULT_STATE", "TPM2TOOLS_TCTI", "NOTIFY_SOCKET"):
    os.environ.pop(name, None)

seeding.install()
CHILD_PROCESSES = str(Path(__file__).with_name("child_processes"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [CHILD_PROCESSES, os.environ.get("PYTHONPATH")]))


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    with seeding.seeded(fixturedef.argname):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with seeding.seeded("test"):
        return (yield)


@pytest.fixture
def no_tpm(monkeypatch, tmp_path):
    monkeypatch.setattr(Tpm, "DEVICE", tmp_path / "no-tpm")


def fail_unless_allowed(report):
    """CI lists the reasons for which a test may be skipped, so that no test stops running unnoticed."""
    allowed = os.environ.get("DOORVAULT_ALLOWED_SKIPS")
    if allowed is not None and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in allowed.splitlines():
            report.outcome, report.longrepr = "failed", f"skipped for a reason that is not on the list: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unless_allowed((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unless_allowed((yield))
