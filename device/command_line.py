"""What the programs `doorvault` and `doorvault-login` share: safe printing, hidden prompts and error handling."""

import io
import json
import logging
import sys
from pathlib import Path
from typing import cast

import click

from device.errors import DoorvaultError
from device.hardening import harden
from device.names import plain

SYSTEM_STATE = Path("/var/lib/doorvault")
LONGEST_LINE = 200


def run(group: click.Group, name: str) -> None:
    harden()
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("device").setLevel(logging.INFO)
    try:
        sys.exit(group.main(prog_name=name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        sys.exit(2)
    except click.ClickException as error:
        complain(error.format_message())
        sys.exit(error.exit_code)
    except click.Abort:
        complain("interrupted")
        sys.exit(130)
    except DoorvaultError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)


def say(text: str) -> None:
    click.echo(plain(text))


def print_json(value: object, indent: int | None = None) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=indent))


def tell(text: str) -> None:
    """Prints guidance or progress, which is no result, on standard error."""
    click.echo(plain(text), err=True)


def complain(text: str) -> None:
    tell(f"doorvault: {text}")


def confirm(question: str, default: bool | None = None) -> bool:
    """Without a default, it asks until yes or no is typed."""
    return click.confirm(question, default=default, err=True)


def ask_unseen(what: str, twice: bool = False) -> str:
    """Reads a secret from the terminal or standard input, since an argument would reach sudo's log and the history."""
    if sys.stdin.isatty():
        return str(click.prompt(what, hide_input=True, confirmation_prompt=twice, err=True)).strip()
    if line := sys.stdin.buffer.readline(LONGEST_LINE).decode("utf-8-sig", "replace").strip():
        return line
    raise DoorvaultError(f"{what} is wanted, as a line on standard input")


def typed_or_piped(question: str, most_bytes: int, undecodable: str, *, hidden: bool = True) -> str:
    """Asks on a terminal, and otherwise reads standard input. `undecodable` is the `errors` of `bytes.decode`."""
    if sys.stdin.isatty():
        return str(click.prompt(question, hide_input=hidden, err=True))
    return sys.stdin.buffer.read(most_bytes).decode("utf-8-sig", undecodable)
