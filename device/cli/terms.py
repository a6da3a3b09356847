"""Commands about what one person may do, and what is held about them."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from device.cli.common import say, service, state_option, tell
from device.cli.log import read_events
from device.errors import DoorvaultError
from device.service.sealing import TRAITS

LONGEST_LINE = 200
OPTIONS = {
    "groups": click.option(
        "--group", "groups", multiple=True, metavar="GROUP", help="Repeat it to name all of theirs."
    ),
    "starts": click.option("--starts", metavar="DATE", help="Their first day."),
    "ends": click.option("--ends", metavar="DATE", help="Their last day."),
    "member": click.option("--member", metavar="NUMBER", help="Their number in your own records."),
    "consent": click.option("--consent/--no-consent", default=None, help="Record that they agree to be enrolled."),
}


def terms_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command those that were used, as `terms`. "none" clears one; an empty value is an error."""

    @functools.wraps(command)
    def with_terms(**arguments: Any) -> None:
        terms = {term: value for term in OPTIONS if (value := arguments.pop(term)) not in (None, ())}
        if terms.get("groups") == ("none",):
            terms["groups"] = []
        command(terms={term: None if value == "none" else value for term, value in terms.items()}, **arguments)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(OPTIONS.values()), with_terms)


def summary(person: dict[str, Any]) -> str:
    parts = (
        person["suspended"] and "suspended",
        person["needs_pin"] and "needs a PIN",
        f"in {', '.join(person['groups'])}" if person["groups"] else "in no group, so never let in",
        person["starts"] and f"from {person['starts']}",
        person["ends"] and f"until {person['ends']}",
        person["member"] and f"member {person['member']}",
    )
    return "; ".join(filter(None, parts))


@click.command()
@click.argument("name")
@terms_options
@state_option
def amend(name: str, terms: dict[str, Any]) -> None:
    """Change a person's groups, dates, member number or consent. The value "none" clears one."""
    if not terms:
        raise click.UsageError("say what to change; `doorvault amend --help` lists the options")
    _amend(name, terms)


@click.command()
@click.argument("name")
@state_option
def suspend(name: str) -> None:
    """Keep a person out, without erasing them."""
    _amend(name, {"suspended": True})


@click.command()
@click.argument("name")
@state_option
def resume(name: str) -> None:
    """End a suspension."""
    _amend(name, {"suspended": False})


@click.command()
@click.argument("name")
@state_option
def code(name: str) -> None:
    """Issue a personal code in place of any earlier one, and print it this once."""
    with service(write=True) as door:
        say(door.issue_code(name))
    tell("It cannot be shown again. It is typed, then Enter, on the keypad that `codes` in [keypad] names.")


@click.command()
@click.argument("name")
@state_option
def fob(name: str) -> None:
    """Issue a fob in place of any earlier one. Its number is read from standard input, as a USB reader types it."""
    if sys.stdin.isatty():
        number = click.prompt("Present the fob to a reader on this computer", hide_input=True, err=True)
    else:
        number = sys.stdin.buffer.read(LONGEST_LINE).decode("utf-8-sig", "replace").strip()
    if "\n" in number:
        raise DoorvaultError("give one fob's number, on one line")
    with service(write=True) as door:
        say(f"issued a fob to {door.issue_fob(name, number)['name']}")


@click.command()
@click.argument("name")
@click.argument("what", type=click.Choice([*TRAITS[2:], "fob", "code"], case_sensitive=False))
@state_option
def withdraw(name: str, what: str) -> None:
    """Erase a person's face, further trait, fob or code, and leave the rest."""
    with service(write=True) as door:
        say(f"withdrew the {what} of {door.withdraw(name, what)['name']}")


@click.command()
@click.argument("name")
@state_option
def disclose(name: str) -> None:
    """Print all that is held about a person, as JSON that they can be given."""
    with service(write=True) as door:
        held = door.disclose(name)
        held["events"] = list(read_events(door, 0, name, None))
    for holder, key in ((held, "added"), (held["consent"], "time")):
        if holder:
            holder[key] = datetime.fromtimestamp(holder[key]).astimezone().isoformat(timespec="seconds")
    click.echo(json.dumps(held, ensure_ascii=False, indent=2))


def _amend(name: str, terms: dict[str, Any]) -> None:
    with service(write=True) as door:
        person = door.amend(name, terms)
    say(f"{person['name']}: {summary(person)}")


COMMANDS = [amend, suspend, resume, code, fob, withdraw, disclose]
