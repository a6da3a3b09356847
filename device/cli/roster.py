"""The command that brings the people into line with a member list."""

import shlex
import typing
from pathlib import Path

import click

from device.cli.common import doorvault, service
from device.command_line import complain, say, tell
from device.errors import DoorvaultError
from device.files import read_bytes
from device.inputs.roster import MissingColumns, SeveralSheets, UnclearColumns
from device.inputs.roster_columns import stated_columns
from device.inputs.table import LIMIT_MB
from device.schema.roster import DateOrder, RosterChoices, RosterPlan
from device.service.roster_client import BadRows, RosterClient


def _mappings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    mapped: dict[str, str] = {}
    for column, _equals, meaning in (text.rpartition("=") for text in texts):
        if not column.strip():
            raise click.BadParameter('write it as "Renewal=ends"')
        if mapped.setdefault(column.strip().casefold(), meaning) != meaning:
            raise click.BadParameter(f"{column} is mapped twice")
    return mapped


@doorvault.command()
@click.argument("file", type=Path)
@click.option("--apply", is_flag=True, help="Make the changes. Without it they are only shown.")
@click.option(
    "--map",
    "mapped",
    metavar="COLUMN=MEANING",
    multiple=True,
    callback=_mappings,
    help="Read a column as member, name, first-name, last-name, groups, starts, ends, suspended, active or fob.",
)
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Pass over a column.")
@click.option("--dates", type=click.Choice(typing.get_args(DateOrder)), help="The order of dates such as 05/01/2027.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet that holds the list.")
@click.option("--forget", is_flag=True, help="Forget the --map, --ignore, --dates and --sheet of earlier rosters.")
@click.option("--allow-many", is_flag=True, help="Go ahead even if many members lose access, fobs or end dates.")
def roster(
    file: Path,
    apply: bool,
    mapped: dict[str, str],
    ignore: tuple[str, ...],
    dates: DateOrder | None,
    sheet: str | None,
    forget: bool,
    allow_many: bool,
) -> None:
    """Sync people, their groups, dates and fobs with a member list in .xlsx, .ods or CSV.

    People are matched by member number. --map and --ignore can be repeated. They, --dates and --sheet are remembered
    when the roster is applied.
    """

    data = read_bytes(file, LIMIT_MB)
    stated = RosterChoices(columns=stated_columns(mapped, ignore), dates=dates, sheet=sheet)
    with service(write=apply) as door:
        plan = _sync(RosterClient(door, str(file), stated, forget=forget), data, apply, allow_many)
    _show(plan)
    if plan.many_affected and not allow_many:
        tell(f"Warning: {_warning(plan)}")
    say(f"{len(plan.changes)} {'changed' if apply else 'would change; add --apply to do it'}")


def _sync(client: RosterClient, data: bytes, apply: bool, allow_many: bool) -> RosterPlan:
    """Adds to each refusal the option that answers it."""

    try:
        plan = client.sync(read := client.read(client.text(data)))
        if apply and plan.many_affected and not allow_many:
            raise DoorvaultError(f"nothing was changed: {_warning(plan)}")
        return client.sync(read, plan.confirm, allow_many) if apply else plan
    except UnclearColumns as unclear:
        flags = (
            f"--map {shlex.quote(f'{column.name}={column.likely}')} or --ignore {shlex.quote(column.name)}"
            for column in unclear.columns
        )
        raise DoorvaultError(f"{unclear}: add {', and '.join(flags)}") from None
    except MissingColumns as error:
        raise DoorvaultError(f"{error}: add --map 'COLUMN={error.missing}'") from None
    except SeveralSheets as error:
        raise DoorvaultError(f"{error}: add --sheet NAME") from None
    except BadRows as bad:
        for row in bad.rows:
            complain(str(row).replace("state the order of the dates", "add --dates day-first or --dates month-first"))
        if len(bad.rows) > 1:
            complain(f"nothing was changed, because of these {len(bad.rows)} faults")
        raise click.exceptions.Exit(1) from None


def _warning(plan: RosterPlan) -> str:
    return f"{plan.many_affected}; check that the file is whole, and if so add --allow-many"


def _show(plan: RosterPlan) -> None:
    for change in plan.changes:
        terms = ", ".join(f"{term} {_plain(value)}" for term, value in change.terms.items())
        note = "; in no group, so cannot come in" if change.no_group else ""
        say(f"{change.action} {change.name} ({change.member}): {terms}{note}")
    for person in plan.still_suspended:
        tell(f"{person.name} ({person.member}) stays suspended: {person.reason}")
    for row in plan.skipped:
        tell(f"Skipped {row}")
    if read_as := [f"{name} as {meaning}" for name, meaning in plan.columns.items() if name.casefold() != meaning]:
        tell(f"These columns were read: {', '.join(read_as)}")
    if plan.ignored_columns:
        tell(f"These columns are not used: {', '.join(plan.ignored_columns)}")
    for note in plan.notes:
        tell(f"Note: {note}")


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str((" and ".join(value) if isinstance(value, list | tuple) else value) or "none")
