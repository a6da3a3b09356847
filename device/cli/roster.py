"""The command that brings the people into line with a member list."""

from __future__ import annotations

from pathlib import Path

import click

from device.cli.common import say, service, state_option, tell


@click.command()
@click.argument("table", metavar="ROSTER.csv", type=Path)
@click.option("--apply", is_flag=True, help="Make the changes. Without it they are only shown.")
@state_option
def roster(table: Path, apply: bool) -> None:
    """Sync people by member number, from the columns member and name, and any of groups, starts, ends, suspended."""
    from device.service.roster_acts import read_roster

    lines = read_roster(table)
    with service(write=apply) as door:
        plan = door.sync_roster(lines)
        if apply:
            door.sync_roster(lines, plan["confirm"])
    for change in plan["changes"]:
        terms = ", ".join(f"{term} {value}" for term, value in change["terms"].items())
        say(f"{change['action']} {change['name']} ({change['member']}): {terms}")
    if plan["ignored_columns"]:
        tell(f"These columns are not used: {', '.join(plan['ignored_columns'])}")
    say(f"{len(plan['changes'])} {'changed' if apply else 'would change; add --apply to do it'}")


COMMANDS = [roster]
