"""Commands that show and check the audit log."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

import click

from device.cli.common import json_option, person_named, service, state_option
from device.command_line import say
from device.names import plain
from device.schema.events import Event, LogQuery
from device.service.log_csv import csv_lines
from device.service.service import Service


@click.group(invoke_without_command=True)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@click.option("--last", type=click.IntRange(0, 10**9), metavar="N", help="Only the newest N events.")
@click.option("--person", metavar="NAME", help="Only this person's events.")
@click.option("--kind", multiple=True, help="Only this kind, such as granted, refused or alarm. Repeat it for several.")
@state_option
def log(as_json: bool, as_csv: bool, last: int | None, person: str | None, kind: tuple[str, ...]) -> None:
    """Show the audit log, oldest first."""
    if click.get_current_context().invoked_subcommand:
        return
    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    with service(write=False) as door:
        door.log.check_kinds(list(kind))
        query = LogQuery(kinds=kind, person_id="" if person is None else person_named(door, person).id)
        events = read_events(door, query if last is None else query.changed(after=door.log.before_last(last, query)))
        if as_csv:
            sys.stdout.writelines(csv_lines(events))
        else:
            for event in events:
                click.echo(json.dumps(event.as_json(), ensure_ascii=False) if as_json else plain(_line(event)))


@log.command()
@state_option
def verify() -> None:
    """Check that no event was altered, deleted or cut off."""
    with service(write=False) as door:
        chain = door.log.verify()
    say(f"the log is intact: {chain.last - chain.first + 1} events, up to {chain.last} ({chain.link[:16]})")


def read_events(door: Service, query: LogQuery) -> Iterator[Event]:
    while page := door.log.read(query):
        yield from page
        query = query.changed(after=page[-1].seq)


def _line(event: Event) -> str:
    took = None if event.ms is None else f"{event.ms} ms"
    by = event.by and "by " + " as ".join(filter(None, (event.account, event.by)))
    parts = (event.person, event.alarm, event.use, "+".join(event.traits), took, event.reason, by)
    return f"{event.seq:6}  {event.time}  {event.kind:13}  {'  '.join(filter(None, parts))}".rstrip()


COMMANDS = [log]
