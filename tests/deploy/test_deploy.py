"""What can be checked without root. The trial in tests/arm runs the installer itself."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
CONFIG = "dtoverlay=vc4-kms-v3d\n[cm4]\notg_mode=1\n"

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def boot(function, folder, *arguments):
    subprocess.run(
        ["bash", "-eu", "-c", '. "$0"; "$@"', ROOT / "deploy/boot.sh", function, folder, *arguments], check=True
    )


def test_the_boot_block_is_replaced_and_leaves_no_trace(tmp_path):
    config = tmp_path / "config.txt"
    config.write_text(CONFIG)
    boot("set_boot_block", tmp_path, "gpio=17=op,dl")
    boot("set_boot_block", tmp_path, "gpio=17=op,dh")
    assert config.read_text().removeprefix(CONFIG).splitlines()[1:-1] == ["[all]", "dtoverlay=", "gpio=17=op,dh"]
    boot("remove_boot_block", tmp_path)
    assert config.read_text() == CONFIG


def test_only_the_serial_console_is_removed(tmp_path):
    (tmp_path / "cmdline.txt").write_text("console=serial0,115200 console=tty1 console=ttyAMA0 rootwait")
    boot("remove_serial_console", tmp_path)
    assert (tmp_path / "cmdline.txt").read_text() == "console=tty1 rootwait\n"


@pytest.mark.parametrize("words", ["rootwait\r\n", "cgroup_disable=memory rootwait", "rootwait cgroup_enable=memory\n"])
def test_the_memory_controller_is_enabled_once_on_the_same_line(tmp_path, words):
    (tmp_path / "cmdline.txt").write_text(f"console=tty1 {words}")
    for _ in range(2):
        boot("enable_memory_controller", tmp_path)
    assert (tmp_path / "cmdline.txt").read_bytes() == b"console=tty1 rootwait cgroup_enable=memory\n"


@needs_systemd
def test_systemd_accepts_the_units(tmp_path):
    for unit in [*ROOT.glob("deploy/*.service"), *ROOT.glob("deploy/*.timer"), *ROOT.glob("deploy/*.path")]:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/doorvault/current/bin/doorvault", "/bin/true"))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0 and "doorvault" not in done.stderr, done.stderr


@needs_systemd
@pytest.mark.parametrize("unit", sorted(path.name for path in ROOT.glob("deploy/*.service")))
def test_the_units_stay_hardened(unit):
    command = ["systemd-analyze", "security", "--offline=yes", "--threshold=30", ROOT / "deploy" / unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_installer_knows_every_unit():
    lists = [
        line for line in (ROOT / "deploy/install.sh").read_text().splitlines() if re.match("(ENABLED|UNITS)=", line)
    ]
    script = "\n".join([*lists, 'echo "${UNITS[@]}"; echo "${ENABLED[@]}"'])
    installed, enabled = map(str.split, subprocess.check_output(["bash", "-c", script], text=True).splitlines())
    units = [*ROOT.glob("deploy/*.service"), *ROOT.glob("deploy/*.timer"), *ROOT.glob("deploy/*.path")]
    assert set(installed) == {unit.name for unit in units}
    assert set(enabled) == {unit.name for unit in units if "[Install]" in unit.read_text()}


@pytest.mark.parametrize("lock", ["newest", "oldest"])
def test_the_lock_pins_all_that_the_project_asks_for(lock):
    lines = (ROOT / f"requirements/{lock}.txt").read_text().splitlines()
    pins = [re.fullmatch(r"([a-z0-9-]+)==([\w.]+)( ; .*)?", line).groups()[:2] for line in lines]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for wanted in map(Requirement, project["dependencies"] + extras["sim"] + extras["dev"]):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        pinned = versions and all(version in wanted.specifier for version in versions)
        assert pinned or wanted.name == "doorvault", f"{wanted}: run requirements/update"


def test_dev_names_a_python_that_is_too_old(tmp_path):
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    for name in ("dev", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (old := tmp_path / "python").write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.2\n')
    old.chmod(0o755)
    done = subprocess.run([tmp_path / "dev", "demo"], env={"PYTHON": old}, capture_output=True, text=True)
    assert done.returncode and "3.11 or later" in done.stderr and "3.9.2" in done.stderr
