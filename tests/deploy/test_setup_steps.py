"""What the installer and the wrapper do around set-up, in a scratch folder with stand-ins for root's tools."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENDING = r"""
. "$1/deploy/install.sh"
STATE=$PWD WRAPPER=echo
install() { cp "${@: -2}"; }
door() { echo "$*"; [ -f doorvault.db ]; }
step() { true; }
eval "$2"
is_blank=true
[ ! -f doorvault.db ] || is_blank=false
prepare_state
end_with_setup $is_blank
"""
RESTART = [
    "install.sh --boot",
    "systemctl start doorvault.service doorvault-backup.timer doorvault-links.path doorvault-site.path",
    "systemctl restart doorvault-console.service doorvault-links.service",
]


@pytest.mark.parametrize(
    ("before", "on_terminal", "commands"),
    [
        ("", True, ["setup"]),
        ("", False, ["init", "the device key is left for set-up to make"]),
        ("setup_options=(--answers a.toml)", False, ["setup --answers a.toml"]),
        ("touch doorvault.db", True, ["init", "device-key offer"]),
        ("touch doorvault.db; wants_setup=false", True, ["init"]),
    ],
)
def test_a_new_door_ends_in_setup_and_an_old_one_in_the_offer(tmp_path, before, on_terminal, commands):
    master, slave = pty.openpty()
    stdin = slave if on_terminal else subprocess.DEVNULL
    line = ["bash", "-c", ENDING, "test", ROOT, before]
    done = subprocess.run(line, cwd=tmp_path, stdin=stdin, capture_output=True, text=True)
    os.close(master)
    os.close(slave)
    assert (done.returncode, done.stdout.splitlines()) == (0, commands), done.stderr
    assert (tmp_path / "settings.toml").exists()


@pytest.mark.parametrize(
    ("is_mounted", "exists", "made"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_a_new_door_gets_a_folder_on_a_mounted_backup_drive(tmp_path, is_mounted, exists, made):
    if exists:
        (tmp_path / "door").mkdir()
    script = f"""
        . "$1/deploy/install.sh"
        BACKUP_DRIVE=$PWD
        mountpoint() {{ {str(is_mounted).lower()}; }}
        install() {{ echo "$*"; }}
        make_backup_folder"""
    printed = subprocess.check_output(["bash", "-c", script, "test", ROOT], cwd=tmp_path, text=True)
    assert (f"-d -o doorvault -g doorvault -m 700 {tmp_path}/door" in printed) == made


@pytest.fixture
def wrapper(tmp_path):
    scripts = {
        "wrapper": re.sub(r"/(opt|var|run)/", rf"{tmp_path}/\1/", (ROOT / "deploy/doorvault").read_text()),
        "bin/id": "#!/bin/sh\necho 0",
        "bin/setpriv": '#!/bin/bash\nshift 10; exec "$@"',
        "bin/systemctl": '#!/bin/sh\n[ "$1" = is-active ] || echo systemctl "$@"',
        "opt/doorvault/current/deploy/install.sh": '#!/bin/sh\necho install.sh "$@"',
        "opt/doorvault/current/bin/doorvault": '#!/bin/sh\necho "$@"; [ "$*" != "$FAILING" ]',
        "var/lib/doorvault/doorvault.db": "",
        "run/systemd/system/unit": "",
    }
    for name, text in scripts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(*words, failing=""):
        environment = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "FAILING": failing}
        done = subprocess.run([tmp_path / "wrapper", *words], env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()

    return run


@pytest.mark.parametrize(("failing", "status"), [("", 0), ("setup", 1)])
def test_the_door_is_started_again_however_setup_ends(wrapper, failing, status):
    steps = ["setup --check", "systemctl stop doorvault.service", "setup", *RESTART]
    assert wrapper("setup", failing=failing) == (status, steps)


def test_wrong_answers_help_and_other_commands_stop_nothing(wrapper):
    assert wrapper("setup", failing="setup --check") == (1, ["setup --check"])
    for command in ("setup --help", "setup --check", "--state other setup", "backup setup folder"):
        assert wrapper(*command.split()) == (0, [command])
