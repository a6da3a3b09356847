"""Commands about fobs."""

import sys
import time
from typing import get_args

import click

from device.access.fob_numbers import LONGEST_TEXT, could_be_hex
from device.cli.common import doorvault, person_named, service
from device.command_line import ask_unseen, say, tell, typed_or_piped
from device.errors import DoorvaultError
from device.schema.fobs import Digits, FobFormat, FobInfo, PresentedFob
from device.schema.people import PersonInfo
from device.waiting import poll

WAIT_SECONDS, POLL_SECONDS = 60, 0.25
DIGITS = click.Choice(get_args(Digits))


@doorvault.command()
@click.argument("name")
@click.option("--add", is_flag=True, help="Let them keep the fobs that they have.")
@click.option("--at-door", is_flag=True, help="Take the fob that is held to the door's own reader.")
@click.option("--list", "listing", is_flag=True, help="Only list their fobs.")
def fob(name: str, add: bool, at_door: bool, listing: bool) -> None:
    """Issue a fob in place of a person's earlier ones. Its number is read from standard input.

    Write it like 9549657, 0009549657, 04:A2:5B:19 or 101:4711, or let a USB reader type it.
    """
    if listing and (add or at_door):
        raise click.UsageError("--list goes with no other option")
    with service(write=False) as door:
        before = door.people.get(person_named(door, name).id)
    if listing:
        for one in before.fobs:
            say(fob_line(one))
        return
    # All questions come before the folder is locked, or a forgotten prompt would keep the daemon from starting.
    chosen = _choose_presented(before) if at_door else _ask_number()
    with service(write=True) as door:
        issue = door.fobs.issue_presented if at_door else door.people.issue_fob
        person = issue(before.id, chosen, {"revisions": dict(before.revisions)}, add)
        warnings = door.fobs.warnings(person.id, "fob")
    say(f"issued a fob to {person.name}")
    if replaced := [one for one in before.fobs if one not in person.fobs]:
        earlier = (
            "earlier fob no longer works" if len(replaced) == 1 else f"{len(replaced)} earlier fobs no longer work"
        )
        tell(f"Their {earlier}. To give someone a further fob, use --add.")
    for warning in warnings:
        tell(f"Warning: {warning}.")


@doorvault.command("fob-pin")
@click.argument("name")
@click.option("--choose", is_flag=True, help="Ask for the PIN, in place of a random one.")
def fob_pin(name: str, choose: bool) -> None:
    """Set the PIN that a person types after their fob, at a door that asks for one. A random one is printed."""
    chosen = ask_unseen("The fob's PIN", twice=True) if choose else None
    with service(write=True) as door:
        pin = door.fobs.set_pin((person := person_named(door, name)).id, chosen)
    say(f"set the fob PIN of {person.name}" if choose else pin)
    tell("It is asked for where `fob_needs_pin` is set in [door]. It cannot be shown again.")


@doorvault.command("fob-format")
@click.option("--written", type=DIGITS, help="What digits alone mean in a roster, or from an administrator.")
@click.option("--reader", type=DIGITS, help="What they mean from the door's USB reader.")
@click.option("--card-bits", type=click.Choice([26, 34, 37]), help="The Wiegand format of FACILITY:NUMBER.")
def fob_format(**options: str | int | None) -> None:
    """Show or set how this site reads fob numbers that have more than one reading.

    03426034 can be a decimal number, a hexadecimal one, or the facility code 034 and the card number 26034.
    """
    changes = {name: value for name, value in options.items() if value is not None}
    with service(write=bool(changes)) as door:
        site = door.fobs.set_format(FobFormat.model_validate(changes)) if changes else door.fobs.format()
    say(f"written: {site.written}; reader: {site.reader}; card bits: {site.card_bits}")
    if changes.keys() - {"reader"}:
        tell("Fobs that are already issued keep the number that they were given.")


def fob_line(fob: FobInfo) -> str:
    if not fob.issued:
        return f"{fob.id}  issued by version 0.1.0"
    return f"{fob.id}  ending {fob.ending}, issued {time.strftime('%Y-%m-%d', time.localtime(fob.issued))}"


def _ask_number() -> str:
    question = "Type its number, or hold it to a reader on this computer"
    number = typed_or_piped(question, LONGEST_TEXT + 1, "replace").strip()
    if "\n" in number:
        raise DoorvaultError("give one fob's number, on one line")
    with service(write=False) as door:
        doubtful = could_be_hex(number) and not door.fobs.format().chosen
    if doubtful and sys.stdin.isatty():
        tell("These digits could be decimal, hex, or a facility code and a card number. This is asked only once.")
        written = click.prompt("How does this site write fob numbers?", "decimal", type=DIGITS, err=True)
        reader = click.prompt(
            "How does the door's USB reader type them, if it has one?", written, type=DIGITS, err=True
        )
        with service(write=True) as door:
            door.fobs.set_format(FobFormat(written=written, reader=reader))
    elif doubtful:
        tell("These digits are read as a decimal number. If they are not, see `doorvault fob-format --help`.")
    return number


def _choose_presented(person: PersonInfo) -> str:
    """The ID of the fob that the administrator confirms. A passer-by's fob may be among those that the door saw."""
    presented = _await_presented()
    if len(presented) > 1:
        tell(f"The door has seen {len(presented)} unknown fobs. Make sure that this is the right one.")
    for one in presented:
        held = f"held {f'at {one.door}' if one.door else 'there'} {one.seconds_ago} s ago"
        question = f"Issue the fob ending {one.ending}, which was {held}, to {person.name}?"
        if click.confirm(question, err=True):
            return one.id
    raise DoorvaultError("no fob was issued")


def _await_presented() -> list[PresentedFob]:
    with service(write=False) as door:
        has_other_doors = len(door.site.door_names()) > 1
        if not (has_other_doors or door.lock.status().running):
            raise DoorvaultError("the daemon is not running, so the door's reader cannot be used")
        if not (has_other_doors or door.lock.status().fob_reader):
            raise DoorvaultError("this door has no fob reader: set `fobs` in [keypad], or add [wiegand], and restart")
        tell("Hold the fob to the door's reader. The door will refuse it this once.")
        if presented := poll(door.fobs.presented, WAIT_SECONDS, POLL_SECONDS):
            return presented
    raise DoorvaultError(f"no unknown fob came within {WAIT_SECONDS} s; `doorvault log` shows an issued one")
