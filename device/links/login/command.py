"""doorvault-login: the helper for pam_exec, and commands that tie people to accounts. Runs as root, with no store."""

import hmac
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from device.access.claim import is_pin
from device.command_line import SYSTEM_STATE, ask_unseen, run, say, tell
from device.errors import DoorvaultError
from device.links.login.seat import is_local, own_session
from device.links.login.ties import Tie, Ties, purpose, uid_of, verifier
from device.rpc.client import dial
from device.schema.events import Kind
from device.schema.people import PersonInfo
from device.schema.samples import primary_trait
from device.service.connect import remote_service
from device.service.enrolment.traits import about
from device.service.service import Service
from device.store.folder import Folder

TIES = Path("/etc/doorvault/logins")
LONGEST_TOKEN = 512  # PAM_MAX_RESP_SIZE

state_option = click.option("--state", type=Path, default=SYSTEM_STATE, show_default=True, help="The door's folder.")
ties_option = click.option("--ties", type=Path, default=TIES, show_default=True, help="The folder of ties.")


@click.group()
def login() -> None:
    """Log in, or sudo, by a touch."""


@login.command()
@click.option("--seconds", type=click.IntRange(1, 120), default=30, show_default=True, help="Give up after this long.")
@state_option
@ties_option
def pam(seconds: int, state: Path, ties: Path) -> None:
    """For pam_exec. Any exit but 0 falls through to the password."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(seconds)
    account = os.environ.get("PAM_USER", "")
    if os.environ.get("PAM_TYPE") != "auth" or not is_local(os.environ, own_session()):
        raise DoorvaultError("this is not a login at the machine itself")
    tie = Ties(ties).get(account)
    with _daemon(state) as door:
        # With expose_authtok, this is what was typed at the password prompt. Only a PIN is passed on.
        typed = "" if sys.stdin.isatty() else sys.stdin.buffer.read(LONGEST_TOKEN).decode("latin-1").rstrip("\0")
        if typed and not is_pin(typed):
            raise DoorvaultError("a password was typed")
        say(_prompt(door.people.get(tie.person)))
        key = door.keys.release(tie.person, "login", purpose(account), pin=typed or None)
    if not hmac.compare_digest(verifier(key), tie.verifier):
        raise DoorvaultError("the person has been enrolled afresh; tie them to the account again")


@login.command()
@click.argument("account")
@click.argument("name")
@state_option
@ties_option
def tie(account: str, name: str, state: Path, ties: Path) -> None:
    """Let the person NAME log in to ACCOUNT. They touch the sensor to agree."""
    uid = uid_of(account)
    with _daemon(state) as door:
        if not (person := door.people.named(name)):
            raise DoorvaultError(f"there is nobody called {name}")
        pin = ask_unseen("The PIN") if person.pin else None
        tell(_prompt(person))
        key = door.keys.release(person.id, "login", purpose(account), pin=pin)
        Ties(ties).put(account, Tie(uid, person.id, verifier(key)))
        door.log.note(Kind.LOGIN_TIED)
    say(f"{person.name} can log in as {account}")


@login.command()
@click.argument("account")
@ties_option
def untie(account: str, ties: Path) -> None:
    """Leave ACCOUNT with its password alone."""
    Ties(ties).drop(account)
    say(f"nobody logs in as {account} by touch")


def _prompt(person: PersonInfo) -> str:
    return about(primary_trait(person.traits)).prompt


@contextmanager
def _daemon(state: Path) -> Iterator[Service]:
    if not (state.is_dir() and (connection := dial(Folder(state)))):
        raise DoorvaultError("the daemon is not running")
    with connection:
        yield remote_service(connection)


def main() -> None:
    os.environ.pop("_DOORVAULT_LOGIN_COMPLETE", None)  # With this, click prints a script and exits with 0.
    run(login, "doorvault-login")
