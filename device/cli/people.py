"""Commands about people."""

import shlex
import sys
from pathlib import Path

import click

from device.access.claim import LONGEST_NUMBER
from device.cli.common import doorvault, dpi_option, folder, json_option, person_named, progress, service
from device.cli.guided import enrol_at_sensors
from device.cli.person_fields import change_options, summary
from device.cli.samples import ImageLists, images_options, read_files
from device.command_line import ask_unseen, complain, print_json, say, tell
from device.errors import DoorvaultError, Unusable
from device.schema.enrolment import EnrolmentRequest
from device.schema.people import PersonChanges, PersonInfo, SavedPerson
from device.schema.samples import DURESS, FINGER, PROOF, SECOND_FINGER
from device.service.enrolment.traits import TRAITS
from device.service.spreadsheet_csv import people_lines, ways_in
from device.settings import read_settings

OTHER_WAYS = "or go without biometrics: `doorvault add NAME`, then `doorvault fob NAME` or `doorvault code NAME`"

replace_option = click.option("--replace", is_flag=True, help="Enrol afresh someone who is already enrolled.")


@doorvault.command(cls=ImageLists)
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
@change_options
@replace_option
@dpi_option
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
    changes: PersonChanges,
    **files: list[Path],
) -> None:
    """Enrol NAME from image files or, with none given, at the door's sensors."""
    if any(files.values()) and (two_fingers or no_face or take):
        raise click.UsageError("--two-fingers, --no-face and --take are for enrolling at the sensors, without files")
    if keep and any(files.values()) and not files[PROOF]:
        raise click.UsageError("with files, --keep needs --proof: a touch of a finger that is already enrolled")
    keep = keep or bool(files[PROOF])
    if keep and (replace or two_fingers or no_face):
        raise click.UsageError("--keep and --proof do not go with --replace, --two-fingers or --no-face; see --take")
    given = [trait for trait, paths in files.items() if paths] or take
    given = given or ([] if keep else ["finger", *["finger2"] * two_fingers, *["face"] * (not no_face)])
    # All questions come before the folder is locked, or a forgotten prompt would keep the daemon from starting.
    with service(write=False) as door:
        known = door.people.named(name, changes.member)
    if known and known.member and changes.member and known.member.casefold() != changes.member.casefold() and not keep:
        raise DoorvaultError(
            f"{known.name} has the member number {known.member}; change it with `amend`, or for another person of that "
            "name run `add NAME --member NUMBER` and then `enrol NUMBER`"
        )
    if known and replace and sys.stdin.isatty():
        _confirm_replacing(known, given, bool(pin))
    request = _request(name, known, replace, changes).changed(keep=keep, **_ask_secrets(known, keep, pin, card))
    with service(write=True) as door:
        try:
            if any(files.values()):
                person = door.enrolment.from_samples(request, read_files(files, dpi))
            else:
                person = enrol_at_sensors(door, request, list(given))
        except Unusable as advice:
            raise DoorvaultError(str(advice) if keep or "--dpi" in str(advice) else f"{advice}; {OTHER_WAYS}") from None
    _tell_side_effects(person)
    say(_enrolled(person))
    if keep and (files["finger2"] or "finger2" in take):
        tell("The second finger is an ordinary one, even if it replaced a duress finger.")
    if FINGER in person.traits and SECOND_FINGER not in person.traits:
        command = f"doorvault enrol {shlex.quote(person.name)} --keep --take {SECOND_FINGER}"
        tell(f"A cut finger would keep them out. To add a second one, from the other hand, run: {command}")
    if person.pin:
        _warn_if_untypable(person.member or "")


def _request(name: str, known: PersonInfo | None, replace: bool, changes: PersonChanges) -> EnrolmentRequest:
    return EnrolmentRequest(person_id=known.id if known else None, name=name, replace=replace, changes=changes)


def _confirm_replacing(known: PersonInfo, given: list[str], new_pin: bool) -> None:
    """A fresh enrolment cannot carry anything over, as the old record opens only to its owner."""
    slots = [SECOND_FINGER if trait == DURESS else trait for trait in given]
    if lost := [*(trait for trait in known.traits if trait not in slots), *["PIN"] * (known.pin and not new_pin)]:
        tell(f"--replace erases their {' and '.join(lost)}. To keep that, use --keep instead, or give it again now.")
        click.confirm("Go on?", abort=True, err=True)


def _warn_if_untypable(number: str) -> None:
    keypad = (settings := read_settings(folder().settings)).keypad
    if not settings.takes_codes:
        tell("The settings name no keypad, so they can get a key or log in, but cannot come in at the door.")
    elif keypad.codes and keypad.codes == keypad.fobs and not keypad.tell_by_speed and len(number) == LONGEST_NUMBER:
        tell("This keypad takes their member number for a fob: give them a shorter one, with `doorvault amend`.")


def _ask_secrets(known: PersonInfo | None, keep: bool, pin: bool | None, card: bool | None) -> dict[str, str]:
    typed = {"pin": ask_unseen("The present PIN")} if keep and known and known.pin else {}
    if pin is not None:
        typed["new_pin"] = ask_unseen("The new PIN", twice=True) if pin else ""
    if card is not None:
        typed["card"] = ask_unseen("The card (BITS:FACILITY:NUMBER)", twice=True) if card else ""
    return typed


@doorvault.command("import")
@click.argument("table", metavar="PEOPLE.csv", type=Path)
@click.option("--group", "groups", multiple=True, metavar="GROUP", help="Put them in this group; it can be repeated.")
@replace_option
@dpi_option
def import_people(table: Path, groups: list[str], replace: bool, dpi: float | None) -> None:
    """Enrol many people from a table with the columns name, trait and file."""
    from tqdm import tqdm

    from device.inputs.manifest import read_manifest

    rows = read_manifest(table, "name")
    changes = PersonChanges(groups=groups) if groups else PersonChanges()
    enrolled = skipped = failed = 0
    with service(write=True) as door:
        for name, entries in progress(rows.items(), "importing"):
            try:
                if (known := door.people.named(name)) and known.traits and not replace:
                    line, skipped = f"skipped {name}: already enrolled", skipped + 1
                else:
                    files: dict[str, list[Path]] = {}
                    for entry in entries:
                        if entry.fault:
                            raise DoorvaultError(entry.fault)
                        files.setdefault(entry.trait, []).append(entry.file)
                    person = door.enrolment.from_samples(
                        _request(name, known, replace, changes), read_files(files, dpi)
                    )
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


@doorvault.command()
@click.argument("name")
@change_options
def add(name: str, changes: PersonChanges) -> None:
    """Add a person who will enrol later, or use a fob or a code."""
    with service(write=True) as door:
        person = door.people.add(name, changes)
    say(f"added {person.name}")
    _tell_side_effects(person)


@doorvault.command()
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Change a person's name. Their ID, record and events stay theirs."""
    with service(write=True) as door:
        say(f"renamed {name} to {door.people.rename(person_named(door, name).id, new_name).name}")


@doorvault.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Erase a person, and make their events anonymous."""
    with service(write=True) as door:
        door.people.revoke((person := person_named(door, name)).id)
    say(f"revoked {person.name}")


@doorvault.command()
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet, in the columns of a roster.")
def people(as_json: bool, as_csv: bool) -> None:
    """List everyone, with their ways in and their groups."""
    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    with service(write=False) as door:
        everyone = door.people.find().people
    if as_csv:
        sys.stdout.writelines(people_lines(everyone))
        return
    if as_json:
        print_json([person.as_json() for person in everyone])
        return
    width = max((len(person.name) for person in everyone), default=0)
    for person in everyone:
        ways = ", ".join(ways_in(person)) or "not enrolled"
        say(f"{person.name:{width}}  " + ("damaged" if person.damaged else f"{ways}; {summary(person)}"))


def _enrolled(person: SavedPerson) -> str:
    return f"enrolled {person.name}: {', '.join(person.traits)}"


def _tell_side_effects(person: SavedPerson) -> None:
    """A mistyped name creates a person, and a fresh enrolment drops what was not given. Neither may pass unnoticed."""
    if dropped := person.dropped:
        tell(f"{person.name} no longer has: {', '.join(dropped)}.")
    if not person.created:
        return
    tell(f"Created a new person, {person.name}: {summary(person)}.")
    if not person.groups:
        tell(f"To let them in, run: doorvault amend {shlex.quote(person.member or person.name)} --group GROUP")
    if similar := person.similar:
        undo = f"doorvault revoke {shlex.quote(person.member or person.name)}"
        tell(f"Did you mean {' or '.join(similar)}? If so, run `{undo}` and try again with that name.")
