"""The command that brings the people into line with a member list."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from device.cli.common import service, state_option
from device.command_line import say, tell
from device.errors import DoorvaultError
from device.schema.people import RosterPlan


def _mappings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    mapped: dict[str, str] = {}
    for column, _equals, meaning in (text.rpartition("=") for text in texts):
        if not column.strip():
            raise click.BadParameter('write it as "Expiry=ends"')
        if mapped.setdefault(column.strip().casefold(), meaning) != meaning:
            raise click.BadParameter(f"{column} is mapped twice")
    return mapped


@click.command()
@click.argument("table", metavar="ROSTER.csv", type=Path)
@click.option("--apply", is_flag=True, help="Make the changes. Without it they are only shown.")
@click.option(
    "--map",
    "mapped",
    metavar="COLUMN=MEANING",
    multiple=True,
    callback=_mappings,
    help="Read a column as member, name, groups, starts, ends, suspended or active. Can be repeated.",
)
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Pass over a column. Can be repeated.")
@click.option("--allow-many", is_flag=True, help="Go ahead even if many members lose access, or their end dates.")
@state_option
def roster(table: Path, apply: bool, mapped: dict[str, str], ignore: tuple[str, ...], allow_many: bool) -> None:
    """Sync people by member number, from the columns member and name, and any of groups, starts, ends, suspended."""
    from device.files import read_text
    from device.inputs.roster import ColumnChoices, UnclearColumns, parse_roster
    from device.inputs.table import LIMIT_MB

    text = read_text(table, LIMIT_MB)
    with service(write=apply) as door:
        groups = [group.name for group in door.rules.groups()]
        try:
            read = parse_roster(text, str(table), ColumnChoices(mapped, ignore), groups)
        except UnclearColumns as unclear:
            flags = (
                f"--map {shlex.quote(f'{column.name}={column.likely}')} or --ignore {shlex.quote(column.name)}"
                for column in unclear.columns
            )
            raise DoorvaultError(f"{unclear}: add {', and '.join(flags)}") from None
        plan = door.roster.sync(read.lines)
        warning = None
        if plan.many_affected and not allow_many:
            warning = f"{plan.many_affected}; check that the file is whole, and if so add --allow-many"
            if apply:
                raise DoorvaultError(f"nothing was changed: {warning}")
        if apply:
            door.roster.sync(read.lines, plan.confirm, allow_many)
    _show(plan)
    if read.ignored_columns:
        tell(f"These columns are not used: {', '.join(read.ignored_columns)}")
    if warning:
        tell(f"Warning: {warning}")
    say(f"{len(plan.changes)} {'changed' if apply else 'would change; add --apply to do it'}")


def _show(plan: RosterPlan) -> None:
    for change in plan.changes:
        terms = ", ".join(f"{term} {_plain(value)}" for term, value in change.terms.items())
        note = "; in no group, so cannot come in" if change.no_group else ""
        say(f"{change.action} {change.name} ({change.member}): {terms}{note}")
    for person in plan.still_suspended:
        tell(f"{person.name} ({person.member}) stays suspended: {person.reason}")


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str((" and ".join(value) if isinstance(value, list | tuple) else value) or "none")


COMMANDS = [roster]
