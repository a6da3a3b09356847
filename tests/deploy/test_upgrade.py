"""The order of the installer's steps. Its functions run in a scratch folder, with stand-ins for systemd and root."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from device.settings import TEMPLATE
from device.store.folder import Folder
from device.store.store import Store

ROOT = Path(__file__).parents[2]
SCRIPT = r"""
. "$1/deploy/install.sh"
cd "$2"
CURRENT=$PWD/current STATE=$PWD/state SAVED=$PWD/saved CACHE=$PWD/cache UNIT_DIR=$PWD/units
RULES=$PWD/rules WRAPPER=$PWD/wrapper LOGIN=$PWD/login previous=$PWD/old release=$PWD/new
record() { echo "$*" >>steps; }
booted() { true; }
udevadm() { true; }
systemctl() { record "${*//--quiet/}"; }
setpriv() { shift 5; "$@"; }
install() { if [ "$1" = -d ]; then mkdir "${!#}"; else command install "$@"; fi; }
as_door() { record check; shift; "$PYTHON" "$@"; }
sync() { if flock --nonblock $STATE/lock true; then record sync; else record "sync under the lock"; fi; }
health() { echo ready; }
unreadable_records() { echo 0; }
door() { record "$*"; }
eval "$3"
activate "$previous"
: >steps
upgrade
"""


@pytest.fixture
def upgrade(tmp_path):
    (folder := Folder(tmp_path / "state")).make()
    folder.settings.write_text(TEMPLATE)
    with folder.try_lock(), closing(Store.create(folder)):
        for name in ("old/numba", "new/numba", "cache", "units"):
            (tmp_path / name).mkdir(parents=True)
    for name in ("old", "new"):
        shutil.copytree(ROOT / "deploy", tmp_path / name / "deploy")

    def run(fault=""):
        store, environment = folder.database.read_bytes(), os.environ | {"PYTHON": sys.executable}
        line = ["bash", "-c", SCRIPT, "test", ROOT, tmp_path, fault]
        done = subprocess.run(line, env=environment, capture_output=True, text=True)
        assert folder.database.read_bytes() == store and not list(tmp_path.glob("saved*"))
        steps = [" ".join(step.split()) for step in (tmp_path / "steps").read_text().splitlines()]
        return done, steps, (tmp_path / "current").readlink().name

    return run


def test_only_the_switch_happens_while_no_daemon_runs(upgrade):
    done, steps, current = upgrade()
    assert (done.returncode, current) == (0, "new"), done.stderr
    stop = steps.index("stop doorvault.service")
    assert "check" in steps[:stop] and "doorvault-console.service" in steps[stop - 1]
    assert steps[stop + 1 : stop + 4] == ["daemon-reload", "start --no-block doorvault.service", "sync under the lock"]
    assert steps[-1] == "init"


def test_a_release_that_cannot_read_the_settings_stops_nothing(upgrade, tmp_path):
    (tmp_path / "state/settings.toml").write_text(TEMPLATE + "[dor]\n")
    done, steps, current = upgrade()
    assert done.returncode and "no such setting" in done.stderr and current == "old"
    assert not any(step.startswith("stop") for step in steps)


def test_the_installer_syncs_only_file_systems_that_it_names(upgrade, tmp_path):
    """A plain `sync` would wait for a hung network share."""
    assert not re.search(r"^[^#\n]*\bsync *($|[;&|])", (ROOT / "deploy/install.sh").read_text(), re.MULTILINE)
    recording = 'HOME_DIR=$PWD/new; sync() { ls -d "${@:2}" && record "$@"; }'
    done, steps, _ = upgrade(f"{recording}; door() {{ sync_installed; }}")
    option, *synced = steps[-1].split()
    assert (done.returncode, option) == (0, "-f"), done.stderr
    assert {str(tmp_path / name) for name in ("", "new", "state", "cache", "units", "rules", "wrapper")} <= set(synced)


@pytest.mark.parametrize("fault", ["sync() { false; }", "door() { echo migrated >$STATE/doorvault.db; false; }"])
def test_a_failed_copy_or_trial_brings_the_old_release_back(upgrade, fault):
    done, steps, current = upgrade(fault)
    assert done.returncode and "old is back in place" in done.stderr and current == "old"
    assert "start doorvault.service" in steps[-4:]
