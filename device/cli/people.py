"""Commands about people."""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from device.access.claim import LONGEST_NUMBER
from device.cli.common import complain, dpi_option, folder, json_option, progress, say, service, state_option, tell
from device.cli.guided import enrol_at_sensors
from device.cli.samples import ImageLists, ask_unseen, images_options, read_files
from device.cli.terms import summary, terms_options
from device.errors import DoorvaultError
from device.recognition.record import DURESS, DURESS_SLOT, PROOF
from device.service.sealing import TRAITS

OTHER_WAYS = "or go without biometrics: `doorvault add NAME`, then `doorvault fob NAME` or `doorvault code NAME`"

replace_option = click.option("--replace", is_flag=True, help="Enrol afresh someone who is already enrolled.")


@click.command(cls=ImageLists)
@click.argument("name")
@images_options(
    finger="Three or more touches of one finger.",
    finger2="Three or more touches of a second finger.",
    duress="The same, of a second finger that opens as usual and raises a silent alarm.",
    face="Pictures of the face.",
    proof="A touch of an enrolled finger. It implies --keep.",
)
@click.option("--two-fingers", is_flag=True, help="At the sensors: take a second finger too.")
@click.option("--no-face", is_flag=True, help="At the sensors: leave the face out.")
@click.option("--take", type=click.Choice([*TRAITS, DURESS]), multiple=True, help="At the sensors: take just these.")
@click.option("--keep", is_flag=True, help="Once accepted on their record, keep its secret and all that is not given.")
@click.option("--pin/--no-pin", default=None, help="Ask for a PIN to harden the vault with; or drop it.")
@click.option("--card/--no-card", default=None, help="Ask for a card number to give an access panel; or drop it.")
@terms_options
@replace_option
@dpi_option
@state_option
def enrol(
    name: str,
    two_fingers: bool,
    no_face: bool,
    take: list[str],
    keep: bool,
    pin: bool | None,
    card: bool | None,
    replace: bool,
    dpi: float | None,
    terms: dict[str, Any],
    **files: list[Path],
) -> None:
    """Enrol NAME from image files or, with none given, at the door's sensors."""
    from device.traits.base import Unusable

    if any(files.values()) and (two_fingers or no_face or take):
        raise click.UsageError("--two-fingers, --no-face and --take are for enrolling at the sensors, without files")
    if keep and any(files.values()) and not files[PROOF]:
        raise click.UsageError("with files, --keep needs --proof: a touch of a finger that is already enrolled")
    keep = keep or bool(files[PROOF])
    if keep and (replace or two_fingers or no_face):
        raise click.UsageError("--keep and --proof do not go with --replace, --two-fingers or --no-face; see --take")
    given = [trait for trait, paths in files.items() if paths] or take
    given = given or ([] if keep else ["finger", *["finger2"] * two_fingers, *["face"] * (not no_face)])
    if not keep and not pin and "palm" in given and "finger" not in given:
        raise DoorvaultError("a photograph could pass for a palm, so without a finger it needs --pin and --member")
    if replace and sys.stdin.isatty():
        _confirm_replacing(name, given, bool(pin))
    sealing = _ask_sealing(name, keep, pin, card)
    options: dict[str, Any] = {"replace": replace or keep, "terms": terms, "sealing": sealing}
    with service(write=True) as door:
        try:
            if any(files.values()):
                person = door.enrol(name, read_files(files, dpi), **options)
            else:
                person = enrol_at_sensors(door, name, [*[PROOF] * keep, *given], **options)
        except Unusable as advice:
            raise DoorvaultError(str(advice) if keep or "--dpi" in str(advice) else f"{advice}; {OTHER_WAYS}") from None
    _tell_side_effects(person)
    say(_enrolled(person))
    if keep and (files["finger2"] or "finger2" in take):
        tell("The second finger is an ordinary one, even if it replaced a duress finger.")
    if person["pin"]:
        _warn_if_untypable(person["member"])


def _confirm_replacing(name: str, given: list[str], new_pin: bool) -> None:
    """A fresh enrolment cannot carry anything over, as the old record opens only to its owner."""
    with service(write=False) as door:
        known = door.person(name) or {"traits": [], "pin": False}
    slots = [DURESS_SLOT if trait == DURESS else trait for trait in given]
    lost = [*(trait for trait in known["traits"] if trait not in slots), *["PIN"] * (known["pin"] and not new_pin)]
    if lost:
        tell(f"--replace erases their {' and '.join(lost)}. To keep that, use --keep instead, or give it again now.")
        click.confirm("Go on?", abort=True, err=True)


def _warn_if_untypable(number: str) -> None:
    from device.settings import read_settings

    keypad = read_settings(folder().settings).keypad
    if not keypad.codes:
        tell("The settings name no keypad, so they can get a key or log in, but cannot come in at the door.")
    elif keypad.codes == keypad.fobs and not keypad.tell_by_speed and len(number) == LONGEST_NUMBER:
        tell("This keypad takes their member number for a fob: give them a shorter one, with `doorvault amend`.")


def _ask_sealing(name: str, keep: bool, pin: bool | None, card: bool | None) -> dict[str, str]:
    """Before the folder is locked, or a forgotten prompt would keep the daemon from starting."""
    sealing = {}
    if keep:
        with service(write=False) as door:
            known = door.person(name)
        if not (known and known["traits"]):
            raise DoorvaultError(f"{name} is not enrolled, so there is nothing to keep")
        if known["pin"]:
            sealing["pin"] = ask_unseen("The present PIN")
    if pin is not None:
        sealing["new_pin"] = ask_unseen("The new PIN", twice=True) if pin else ""
    if card is not None:
        sealing["card"] = ask_unseen("The card (BITS:FACILITY:NUMBER)", twice=True) if card else ""
    return sealing


@click.command("import")
@click.argument("table", metavar="PEOPLE.csv", type=Path)
@click.option("--group", "groups", multiple=True, metavar="GROUP", help="Put them in this group; it can be repeated.")
@replace_option
@dpi_option
@state_option
def import_people(table: Path, groups: list[str], replace: bool, dpi: float | None) -> None:
    """Enrol many people from a table with the columns name, trait and file."""
    from tqdm import tqdm

    from device.inputs.manifest import read_manifest

    rows = read_manifest(table, "name")
    terms = {"groups": groups} if groups else {}
    enrolled = skipped = failed = 0
    with service(write=True) as door:
        for name, entries in progress(rows.items(), "importing"):
            try:
                if not replace and (known := door.person(name)) and known["traits"]:
                    line, skipped = f"skipped {name}: already enrolled", skipped + 1
                else:
                    files: dict[str, list[Path]] = {}
                    for entry in entries:
                        if entry.fault:
                            raise DoorvaultError(entry.fault)
                        files.setdefault(entry.trait, []).append(entry.file)
                    person = door.enrol(name, read_files(files, dpi), replace, terms)
                    line, enrolled = _enrolled(person), enrolled + 1
                    with tqdm.external_write_mode():
                        _tell_side_effects(person)
                report = say
            except DoorvaultError as error:
                line, failed, report = f"{name}: {error}", failed + 1, complain
            with tqdm.external_write_mode():
                report(line)
    say(f"{enrolled} enrolled, {skipped} skipped, {failed} failed")
    if failed:
        tell(f"Those who failed can try again, {OTHER_WAYS}.")
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name")
@terms_options
@state_option
def add(name: str, terms: dict[str, Any]) -> None:
    """Add a person who will enrol later, or use a fob or a code."""
    with service(write=True) as door:
        person = door.add(name, terms)
    say(f"added {person['name']}")
    _tell_side_effects(person)


@click.command()
@click.argument("name")
@click.argument("new_name")
@state_option
def rename(name: str, new_name: str) -> None:
    """Change a person's name. Their ID, record and events stay theirs."""
    with service(write=True) as door:
        say(f"renamed {name} to {door.rename(name, new_name)['name']}")


@click.command()
@click.argument("name")
@state_option
def revoke(name: str) -> None:
    """Erase a person, and make their events anonymous."""
    with service(write=True) as door:
        say(f"revoked {door.revoke(name)['name']}")


@click.command()
@json_option
@state_option
def people(as_json: bool) -> None:
    """List everyone, with their ways in and their groups."""
    with service(write=False) as door:
        everyone = door.people()
    if as_json:
        click.echo(json.dumps(everyone, ensure_ascii=False))
        return
    width = max((len(person["name"]) for person in everyone), default=0)
    for person in everyone:
        ways = ", ".join([*person["traits"], *(way for way in ("pin", "fob", "code") if person[way])]) or "not enrolled"
        ways += " (needs a PIN: run `doorvault enrol NAME --keep --pin`)" * person["needs_pin"]
        say(f"{person['name']:{width}}  " + ("damaged" if person["damaged"] else f"{ways}; {summary(person)}"))


def _enrolled(person: dict[str, Any]) -> str:
    return f"enrolled {person['name']}: {', '.join(person['traits'])}"


def _tell_side_effects(person: dict[str, Any]) -> None:
    """A mistyped name creates a person, and a fresh enrolment drops what was not given. Neither may pass unnoticed."""
    if dropped := person.get("dropped"):
        tell(f"{person['name']} no longer has: {', '.join(dropped)}.")
    if not person.get("created"):
        return
    tell(f"Created a new person, {person['name']}: {summary(person)}.")
    if not person["groups"]:
        tell(f"To let them in, run: doorvault amend {shlex.quote(person['name'])} --group GROUP")
    if similar := person["similar"]:
        undo = f"doorvault revoke {shlex.quote(person['name'])}"
        tell(f"Did you mean {' or '.join(similar)}? If so, run `{undo}` and try again with that name.")


COMMANDS = [enrol, import_people, add, rename, revoke, people]
