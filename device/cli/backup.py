"""Commands that make and restore backups."""

import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from device.backup import create as backups
from device.cli.common import doorvault, folder, service
from device.cli.keys import key_option
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.schema.events import Kind
from device.store.keys.file import PROTECTION


@doorvault.group(invoke_without_command=True)
def backup() -> None:
    """Make a backup now. The door goes on working meanwhile."""
    if click.get_current_context().invoked_subcommand:
        return
    try:
        say(f"wrote {backups.back_up(folder())}")
    except DoorvaultError as error:
        if folder().backup_plan.exists():  # Nobody sees a nightly backup fail, so the event raises an alert.
            with suppress(DoorvaultError), service(write=True) as door:
                door.log.note(Kind.BACKUP_FAILED, str(error))
        raise


@backup.command()
@click.argument("destination", metavar="DIR", type=Path)
@click.option("--keep", type=click.IntRange(1, 10_000), default=backups.KEEP, show_default=True, help="How many.")
@click.option("--same-disk", is_flag=True, help="Accept a DIR on the door's own disk, from which you copy them away.")
def setup(destination: Path, keep: int, same_disk: bool) -> None:
    """Name the place and passphrase for backups, and make the first. The passphrase is asked for, or piped in."""
    folder().require()
    path = backups.set_up(folder(), destination, _passphrase(confirm=True), keep=keep, same_disk=same_disk)
    say(f"wrote {path}")
    tell("Keep the passphrase away from the door. It is not stored, and without it no backup opens.")


@backup.command()
def off() -> None:
    """Stop making backups. Those that exist stay where they are."""
    backups.turn_off(folder())
    say("backups are off")


@doorvault.command()
@click.argument("path", metavar="FILE_OR_DIR", type=Path)
@click.option("--replace", is_flag=True, help="Give up the people and the log that the state folder holds now.")
@click.option("--check", is_flag=True, help="Only try the passphrase and the backup, and say what would happen.")
@key_option
def restore(path: Path, replace: bool, check: bool, key_source: str | None) -> None:
    """Restore a backup, or the newest in a folder. The passphrase is asked for, or piped in."""
    from device.backup import restore as restoring
    from device.setup.device_key import choose_source

    path = restoring.choose(path)
    if check:
        done = restoring.rehearse(folder(), path, _passphrase())
    else:
        restoring.check_vacant(folder(), replace)
        key_source = key_source or choose_source(folder(), ask=sys.stdin.isatty())
        done = restoring.restore(folder(), path, _passphrase(), key_source, replace=replace)
        tell(PROTECTION[key_source])

    def when(time: str) -> str:
        return datetime.fromisoformat(time).isoformat(" ", timespec="minutes")

    people = "1 person" if done.people == 1 else f"{done.people} people"
    say(f"{'would restore' if check else 'restored'} {people} from {path.name}, made {when(done.made)}")
    if done.other_door:
        say("this backup was made by another door")
    if done.ends_lockdown:
        say("the restore ends the lockdown")
    for line in [*(f"{name} is not in the backup, and loses all access" for name in done.lost), *done.losses]:
        say(line)
    for name in done.revoked:
        say(f"{name} was revoked since, and stays revoked")
    for name in done.restricted:
        say(f"{name} has lost a way in or some access since, and does not get it back")
    for start, end in done.unknown:
        period = f"from {when(start)} to {when(end)}"
        say(f"revocations, suspensions, lost fobs and changes to the rules {period} are unknown: repeat them")
    for line in done.kept:
        say(line)
    for warning in done.warnings:
        tell(f"warning: {warning}")


def _passphrase(*, confirm: bool = False) -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))
    try:
        line = sys.stdin.buffer.readline(8 * backups.LONGEST_PASSPHRASE).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DoorvaultError("the passphrase is not UTF-8 text") from None
    if not line.strip():
        raise DoorvaultError("no passphrase: run this on a terminal, or pipe the passphrase in")
    return line
