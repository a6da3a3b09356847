"""Commands about what one person may do, and what is held about them."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import click

from device.cli.common import person_named, service, state_option
from device.cli.log import read_events
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.schema.events import LogQuery
from device.schema.people import PersonChanges, PersonInfo
from device.service.enrolment.traits import TRAITS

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


def change_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds these options, and gives the command those that were used as `changes`. "none" clears a field."""

    @functools.wraps(command)
    def with_changes(**arguments: Any) -> None:
        given = {field: value for field in OPTIONS if (value := arguments.pop(field)) not in (None, ())}
        if given.get("groups") == ("none",):
            given["groups"] = []
        cleared = {field: None if value == "none" else value for field, value in given.items()}
        command(changes=PersonChanges.model_validate(cleared), **arguments)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(OPTIONS.values()), with_changes)


def summary(person: PersonInfo) -> str:
    parts = (
        "suspended" if person.suspended else None,
        "needs a PIN" if person.needs_pin else None,
        f"in {', '.join(person.groups)}" if person.groups else "in no group, so never let in",
        person.starts and f"from {person.starts}",
        person.ends and f"until {person.ends}",
        person.member and f"member {person.member}",
    )
    return "; ".join(filter(None, parts))


@click.command()
@click.argument("name")
@change_options
@state_option
def amend(name: str, changes: PersonChanges) -> None:
    """Change a person's groups, dates, member number or consent. The value "none" clears one."""
    if not changes.model_fields_set:
        raise click.UsageError("say what to change; `doorvault amend --help` lists the options")
    _amend(name, changes)


@click.command()
@click.argument("name")
@state_option
def suspend(name: str) -> None:
    """Keep a person out, without erasing them."""
    _amend(name, PersonChanges(suspended=True))


@click.command()
@click.argument("name")
@state_option
def resume(name: str) -> None:
    """End a suspension."""
    _amend(name, PersonChanges(suspended=False))


@click.command()
@click.argument("name")
@state_option
def code(name: str) -> None:
    """Issue a personal code in place of any earlier one, and print it this once."""
    with service(write=True) as door:
        say(door.people.issue_code(person_named(door, name).id))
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
        say(f"issued a fob to {door.people.issue_fob(person_named(door, name).id, number).name}")


@click.command()
@click.argument("name")
@click.argument("what", type=click.Choice([*TRAITS[2:], "fob", "code"], case_sensitive=False))
@state_option
def withdraw(name: str, what: str) -> None:
    """Erase a person's face, auxiliary trait, fob or code, and leave the rest."""
    with service(write=True) as door:
        say(f"withdrew the {what} of {door.people.withdraw(person_named(door, name).id, what).name}")


@click.command()
@click.argument("name")
@state_option
def disclose(name: str) -> None:
    """Print all that is held about a person, as JSON that they can be given."""
    with service(write=True) as door:
        held = door.people.disclose(person_named(door, name).id)
        shown: dict[str, Any] = held.as_json() | {"added": door.log.local_time(held.added)}
        if held.consent:
            shown["consent"]["time"] = door.log.local_time(held.consent.time)
        shown["events"] = [event.as_json() for event in read_events(door, LogQuery(person_id=held.id))]
    click.echo(json.dumps(shown, ensure_ascii=False, indent=2))


def _amend(name: str, changes: PersonChanges) -> None:
    with service(write=True) as door:
        person = door.people.amend(person_named(door, name).id, changes)
    say(f"{person.name}: {summary(person)}")


COMMANDS = [amend, suspend, resume, code, fob, withdraw, disclose]
