"""Commands about what one person may do, and what is held about them."""

import functools
from collections.abc import Callable
from typing import Any

import click

from device.cli.common import doorvault, person_named, service
from device.cli.fobs import fob_line
from device.command_line import print_json, say, tell
from device.errors import DoorvaultError
from device.schema.people import PersonChanges, PersonInfo
from device.service.disclosure import disclosure
from device.service.enrolment.traits import TRAITS

OPTIONS = {
    "groups": click.option(
        "--group", "groups", multiple=True, metavar="GROUP", help="Repeat it to name all of theirs."
    ),
    "add_groups": click.option(
        "--add-group", "add_groups", multiple=True, metavar="GROUP", help="Add this group, and keep their others."
    ),
    "remove_groups": click.option(
        "--remove-group", "remove_groups", multiple=True, metavar="GROUP", help="Take only this group away."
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
    without_group = "a visitor" if person.visitor else "in no group, so never let in"
    parts = (
        "suspended" if person.suspended else None,
        "needs a PIN" if person.needs_pin else None,
        f"in {', '.join(person.groups)}" if person.groups else without_group,
        person.starts and f"from {person.starts}",
        person.ends and f"until {person.ends}",
        person.member and f"member {person.member}",
    )
    return "; ".join(filter(None, parts))


@doorvault.command()
@click.argument("name")
@change_options
def amend(name: str, changes: PersonChanges) -> None:
    """Change a person's groups, dates, member number or consent. The value "none" clears one."""
    if not changes.model_fields_set:
        raise click.UsageError("say what to change; `doorvault amend --help` lists the options")
    _amend(name, changes)


@doorvault.command()
@click.argument("name")
def suspend(name: str) -> None:
    """Keep a person out, without erasing them."""
    _amend(name, PersonChanges(suspended=True))


@doorvault.command()
@click.argument("name")
def resume(name: str) -> None:
    """End a suspension."""
    _amend(name, PersonChanges(suspended=False))


@doorvault.command()
@click.argument("name")
def code(name: str) -> None:
    """Issue a personal code in place of any earlier one, and print it this once."""
    with service(write=True) as door:
        say(door.people.issue_code(person_id := person_named(door, name).id))
        warnings = door.fobs.warnings(person_id, "code")
    tell("It cannot be shown again. It is typed on the door's keypad, and then Enter or #.")
    for warning in warnings:
        tell(f"Warning: {warning}.")


@doorvault.command()
@click.argument("name")
@click.argument(
    "what", type=click.Choice(["fingerprints", *TRAITS[2:], "fob", "fob-pin", "code"], case_sensitive=False)
)
@click.option(
    "--only", metavar="ENDING", help="Just one of their fobs: its last two digits, or its ID in `fob --list`."
)
def withdraw(name: str, what: str, only: str | None) -> None:
    """Erase a person's fingerprints, face, auxiliary trait, fobs or code. They and their events stay.

    The fingerprints take the face and all other traits with them, and the secret that `doorvault key` prints.
    """
    if only is not None and what != "fob":
        raise click.UsageError("--only is for a fob")
    with service(write=True) as door:
        before = person_named(door, name)
        if only is None:
            person = door.people.withdraw(before.id, what)
        else:
            person = door.fobs.withdraw_one(before.id, _one_fob(before, only))
    fobs = len(before.fobs) - len(person.fobs)
    say(f"withdrew the {f'{fobs} fobs' if fobs > 1 else what} of {person.name}")
    if what == "fingerprints" and not (person.fob or person.code):
        tell("They have no way in now. `doorvault fob` or `doorvault code` gives them one.")


def _one_fob(person: PersonInfo, ending: str) -> str:
    matching = [fob.id for fob in person.fobs if ending.casefold() in (fob.id, (fob.ending or fob.id).casefold())]
    if len(matching) != 1:
        fobs = "; ".join(map(fob_line, person.fobs)) or "none"
        raise DoorvaultError(f"{len(matching)} of the fobs of {person.name} fit that, so none was withdrawn: {fobs}")
    return matching[0]


@doorvault.command()
@click.argument("name")
def disclose(name: str) -> None:
    """Print all that is held about a person, as JSON that they can be given."""
    with service(write=True) as door:
        shown = disclosure(door, person_named(door, name).id)
    print_json(shown, indent=2)


def _amend(name: str, changes: PersonChanges) -> None:
    with service(write=True) as door:
        person = door.people.amend(person_named(door, name).id, changes)
    say(f"{person.name}: {summary(person)}")
